"""A store at one moment, so that drawing and searching never wait for the disk."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from spkengine import names
from spkengine.engine import Engine
from spkengine.engine.upgrade import is_outdated
from spkengine.errors import PluginError
from spkengine.model.recipe import Recipe
from spkengine.plugin import EmbeddingBackend
from spkengine.plugin.registry import Registry
from spkengine.results import Speaker

_ACCENTS = re.compile("[\u0300-\u036f]")


def _loose(text: str) -> str:
    return " " + _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).strip()


@cache
def _has_own_features(backend: str) -> bool:
    try:
        return issubclass(Registry().find("backend", backend).plugin, EmbeddingBackend)
    except PluginError:
        return False


@dataclass(frozen=True, eq=False)
class StoreView:
    revision: int
    people: Sequence[Speaker]
    keys: Sequence[str]
    recipe: Recipe
    input_device: str | None
    has_noise: bool
    own_features: bool
    """Whether the backend takes no features but its own."""
    outdated: bool
    """Whether to offer a move to the default backend. Whoever names the backend has chosen it."""
    advice: Sequence[str]
    """The engine's, but for that on an outdated backend, which is written for the command line."""
    strictness: float
    """The false-accept rate to start with: that of the settings, else the one that was last chosen."""

    @classmethod
    def of(cls, engine: Engine) -> Self:
        revision, people = engine.revision, engine.speakers()
        keys = [_loose(one.name) for one in people]
        recipe, config = engine.recipe, engine.config
        remembered = None if "false_accept_rate" in config.model_fields_set else engine.strictness
        return cls(
            revision,
            people,
            keys,
            recipe,
            engine.input_device,
            engine.has_noise,
            own_features=_has_own_features(recipe.backend.name),
            outdated=is_outdated(recipe) and not config.chooses_backend,
            advice=engine.advice()[is_outdated(recipe) :],
            strictness=remembered or config.false_accept_rate,
        )

    @property
    def uses_noise(self) -> bool:
        return self.recipe.vad.name == "ltsd" or self.recipe.denoise

    def person(self, name: str | None) -> Speaker | None:
        """Whoever has this name, in any spelling of it."""
        key, folded = _loose(name or ""), names.fold(name or "")
        alike = (one for one, other in zip(self.people, self.keys, strict=True) if other == key)
        return next((one for one in alike if names.fold(one.name) == folded), None)

    def search(self, typed: str) -> Sequence[Speaker]:
        """Those whose name holds `typed`, whatever its case and accents.

        The very name comes first, then names that begin with it, then those with a word that does.
        """
        start = _loose(typed)
        if not (part := start[1:]):
            return self.people
        ranks: list[list[Speaker]] = [[], [], [], []]
        for person, key in zip(self.people, self.keys, strict=True):
            if part in key:
                rank = 0 if key == start else 1 if key.startswith(start) else 2 if start in key else 3
                ranks[rank].append(person)
        ranks[0].sort(key=lambda person: names.fold(person.name) != names.fold(typed))
        return [person for alike in ranks for person in alike]
