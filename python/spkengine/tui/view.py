"""A store at one moment, so that drawing and searching never wait for the disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from spkengine.engine import Engine
from spkengine.engine.directory import Directory, People
from spkengine.engine.upgrade import is_outdated
from spkengine.errors import PluginError
from spkengine.model.recipe import Recipe
from spkengine.plugin import EmbeddingBackend
from spkengine.plugin.registry import Registry
from spkengine.results import Speaker

_MOST_SORTED = 50_000  # More people would take too long, and are listed as they were enrolled.


@cache
def _has_own_features(backend: str) -> bool:
    try:
        return issubclass(Registry().find("backend", backend).plugin, EmbeddingBackend)
    except PluginError:
        return False


@dataclass(frozen=True, eq=False)
class StoreView:
    revision: int
    directory: Directory
    people: People
    """Everyone, in the order in which they are listed."""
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
        revision, directory = engine.revision, engine.directory()
        directory.prepare_search()  # Or the first key would wait for it.
        recipe, config = engine.recipe, engine.config
        remembered = None if "false_accept_rate" in config.model_fields_set else engine.strictness
        return cls(
            revision,
            directory,
            directory.by_name() if len(directory) <= _MOST_SORTED else directory,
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
        place = self.directory.place(name) if name else None
        return None if place is None else self.directory[place]

    def search(self, typed: str) -> People:
        """As `Directory.search`, but everyone while nothing is typed."""
        return self.directory.search(typed) if typed.strip() else self.people

    def row_of(self, name: str | None, among: People) -> int:
        """0 for somebody who is not there."""
        place = self.directory.place(name) if name else None
        return int(np.argmax(among.places == place)) if among and place is not None else 0
