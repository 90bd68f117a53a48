"""Exactly which plugins, versions and options made some numbers.

Voiceprints and calibrations are bound to a recipe, so a change that would spoil them is noticed.
"""

from typing import Any, Self, cast

from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.config import GATE, Choice, FrontEnd, Options
from spkengine.errors import PluginError
from spkengine.frontend.features import Extractor
from spkengine.plugin import checked
from spkengine.plugin.contracts import Backend, Feature, Framing, Plugin, Vad
from spkengine.plugin.noise import noise_colour
from spkengine.plugin.registry import Kind, Registry


class Part(Options):
    """One plugin as configured. `options` makes it again; `identity` is what decides its numbers."""

    name: str
    version: str
    package: str | None
    options: dict[str, Any]
    identity: dict[str, Any]

    @classmethod
    def resolve(cls, kind: Kind, choice: Choice, registry: Registry, package: str | None = None) -> Self:
        entry = registry.find(kind, choice.name, package)
        plugin = entry.create(choice.options)
        return cls(
            name=plugin.name,
            version=plugin.version,
            package=entry.package,
            options=plugin.config.model_dump(mode="json"),
            identity=checked.call(plugin, plugin.identity),
        )

    @property
    def choice(self) -> Choice:
        return Choice(name=self.name, options=self.options)

    def inherited(self, kind: Kind, registry: Registry) -> Choice:
        """`choice`, less any option that the plugin has since dropped or renamed."""
        try:
            plugin = registry.find(kind, self.name, self.package).plugin
        except PluginError:  # That is reported if it is chosen, and not if another takes its place.
            return self.choice
        known = checked.call(plugin, plugin.variant, self.options).Config.model_fields
        return Choice(
            name=self.name, options={key: value for key, value in self.options.items() if key in known}
        )

    def create(self, kind: Kind, registry: Registry) -> Plugin:
        return registry.find(kind, self.name, self.package).create(self.options)

    def differences(self, made: "Part", kind: str) -> list[str]:
        if self.name != made.name:
            return [f"the {kind} is {made.name!r}, not {self.name!r}"]
        # An option that the plugin has gained since is no difference, or its version would have changed.
        now, then = self.identity | {"version": self.version}, made.identity | {"version": made.version}
        return [
            f"{key} of {self.name!r} is {value!r}, not {now.get(key)!r}"
            for key, value in then.items()
            if now.get(key) != value
        ]


class Recipe(Options):
    """A backend and its front end, fully resolved."""

    backend: Part
    features: tuple[Part, ...]
    vad: Part
    gate: bool
    denoise: bool = False
    frame_ms: float
    shift_ms: float
    narrow_hz: tuple[float, float] = (200, 3_600)

    @classmethod
    def resolve(
        cls, backend: Choice, front_end: FrontEnd, registry: Registry, known: "Recipe | None" = None
    ) -> Self:
        """Resolve with the plugins installed now. `known` tells which packages missing ones came from."""
        packages = {p.name: p.package for p in (known.backend, known.vad, *known.features)} if known else {}

        def part(kind: Kind, choice: Choice) -> Part:
            return Part.resolve(kind, choice, registry, packages.get(choice.name))

        parts = {
            "backend": part("backend", backend),
            "features": tuple(part("feature", choice) for choice in front_end.features),
            "vad": part("vad", front_end.vad),
        }
        return cls(**dict(front_end) | parts)

    def anonymous(self) -> str:
        """As JSON, less the options as they were given, which may name the user's files."""

        def bare(part: Part) -> Part:
            return part.model_copy(update={"options": {}, "package": None})

        parts = {
            "backend": bare(self.backend),
            "vad": bare(self.vad),
            "features": tuple(map(bare, self.features)),
        }
        return self.model_copy(update=parts).model_dump_json()

    def front_end(self, registry: Registry) -> FrontEnd:
        features = tuple(part.inherited("feature", registry) for part in self.features)
        choices = {"features": features, "vad": self.vad.inherited("vad", registry)}
        return FrontEnd(**{key: getattr(self, key) for key in FrontEnd.model_fields} | choices)

    def installed(self, registry: Registry) -> "Recipe":
        """What the same choices come to with the plugins that are installed now."""
        return self.resolve(
            self.backend.inherited("backend", registry), self.front_end(registry), registry, self
        )

    def frame_differences(self, made: "Recipe") -> list[str]:
        """Why arrays that were trained under `made` do not fit this recipe; none if they do."""
        found = self.backend.differences(made.backend, "backend")
        ours, theirs = (" + ".join(part.name for part in recipe.features) for recipe in (self, made))
        if ours != theirs:
            found.append(f"the features are {theirs}, not {ours}")
        else:
            for part, other in zip(self.features, made.features, strict=True):
                found += part.differences(other, "feature")
        return found + self._changed(made, "frame_ms", "shift_ms", "narrow_hz")

    def differences(self, made: "Recipe") -> list[str]:
        """Why voiceprints and calibrations that were made under `made` do not fit this recipe; none if they do."""
        return self.frame_differences(made) + self.speech_differences(made) + self._changed(made, "denoise")

    def speech_differences(self, made: "Recipe") -> list[str]:
        """Why what counted as speech under `made` may not now."""
        return self.vad.differences(made.vad, "vad") + self._changed(made, "gate")

    def _changed(self, made: "Recipe", *keys: str) -> list[str]:
        pairs = ((key, getattr(made, key), getattr(self, key)) for key in keys)
        return [f"{key} is {then}, not {now}" for key, then, now in pairs if then != now]

    def create_backend(self, registry: Registry) -> Backend:
        return cast(Backend, self.backend.create("backend", registry))

    def create_extractor(self, registry: Registry, noise: Samples | None = None) -> Extractor:
        """`noise` is a recording of the room."""
        vad = cast(Vad, self.vad.create("vad", registry))
        if noise is not None:
            checked.call(vad, vad.hear_noise, noise)
        gated = self.gate and vad.name != GATE
        return Extractor(
            gate=registry.gate() if gated else vad,
            vad=vad if gated else None,
            stack=[cast(Feature, part.create("feature", registry)) for part in self.features],
            framing=Framing(SAMPLE_RATE, self.frame_ms, self.shift_ms, 0, SAMPLE_RATE / 2),
            denoise=self.denoise,
            noise_colour=None if noise is None else noise_colour(noise),
        )
