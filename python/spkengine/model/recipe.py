"""Exactly which plugins, versions and options made some numbers.

Voiceprints and calibrations are bound to a recipe, so a change that would spoil them is noticed.
"""

from typing import Any, Self, cast

from spkengine.arrays import Samples
from spkengine.config import GATE, Choice, FrontEnd, Options
from spkengine.forks import forked
from spkengine.jobs import Mapper, parallel
from spkengine.pipeline.listener import Listener
from spkengine.plugin import checked
from spkengine.plugin.contracts import Backend, Feature, Plugin, Vad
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

    @property
    def front_end(self) -> FrontEnd:
        choices = {"features": tuple(part.choice for part in self.features), "vad": self.vad.choice}
        return FrontEnd(**{key: getattr(self, key) for key in FrontEnd.model_fields} | choices)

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
        return (
            self.frame_differences(made)
            + self.vad.differences(made.vad, "vad")
            + self._changed(made, "gate", "denoise")
        )

    def _changed(self, made: "Recipe", *keys: str) -> list[str]:
        pairs = ((key, getattr(made, key), getattr(self, key)) for key in keys)
        return [f"{key} is {then}, not {now}" for key, then, now in pairs if then != now]

    def mapper(self, registry: Registry) -> Mapper:
        """The quickest way to spread a batch over this machine that all the plugins allow."""
        parts: list[tuple[Kind, Part]] = [("backend", self.backend), ("vad", self.vad)]
        parts += [("feature", part) for part in self.features]
        classes = [registry.find(kind, part.name, part.package).plugin for kind, part in parts]
        return forked if all(vars(plugin).get("forkable") for plugin in classes) else parallel

    def create_backend(self, registry: Registry) -> Backend:
        return cast(Backend, self.backend.create("backend", registry))

    def create_listener(self, registry: Registry, noise: Samples | None = None) -> Listener:
        """`noise` is a recording of the room."""
        vad = cast(Vad, self.vad.create("vad", registry))
        if noise is not None:
            checked.call(vad, vad.hear_noise, noise)
        gated = self.gate and vad.name != GATE
        return Listener(
            gate=registry.gate() if gated else vad,
            vad=vad if gated else None,
            features=[cast(Feature, part.create("feature", registry)) for part in self.features],
            frame_ms=self.frame_ms,
            shift_ms=self.shift_ms,
            narrow_hz=self.narrow_hz,
            denoise=self.denoise,
            noise_colour=None if noise is None else noise_colour(noise),
        )
