"""A recognizer and a listener that can be sent to another machine.

Each is pickled as what it was made from, and made again with the plugins that are installed where it arrives.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from spkengine.arrays import Samples
from spkengine.config import Config
from spkengine.errors import ModelError
from spkengine.model.choose import choose_recipe
from spkengine.model.file import Model
from spkengine.model.recipe import Recipe
from spkengine.model.recognizer import Recognizer
from spkengine.pipeline.listener import Listener
from spkengine.plugin import Plugin
from spkengine.plugin.registry import Registry


class PortableRecognizer(Recognizer):
    def __init__(self, model: Model, registry: Registry, noise: Samples | None = None) -> None:
        super().__init__(model, registry, noise)
        self._noise = noise

    def __reduce__(self) -> tuple[Callable[..., Recognizer], tuple[Any, ...]]:
        return _recognizer, (self.model, self._registry.classes, self._noise)


@dataclass(frozen=True)
class PortableListener(Listener):
    recipe: Recipe
    plugins: Sequence[type[Plugin]]

    @classmethod
    def of(cls, recipe: Recipe, registry: Registry) -> Self:
        return cls(**vars(recipe.create_listener(registry)), recipe=recipe, plugins=registry.classes)

    def __reduce__(self) -> tuple[Callable[..., Listener], tuple[Any, ...]]:
        return _listener, (self.recipe, self.plugins)


def _recognizer(model: Model, plugins: Sequence[type[Plugin]], noise: Samples | None) -> Recognizer:
    return PortableRecognizer(model, _registry(model.recipe, plugins), noise)


def _listener(recipe: Recipe, plugins: Sequence[type[Plugin]]) -> Listener:
    return PortableListener.of(recipe, _registry(recipe, plugins))


def _registry(recipe: Recipe, plugins: Sequence[type[Plugin]]) -> Registry:
    registry = Registry(plugins)
    if differences := choose_recipe(Config(), registry, recipe).differences(recipe):
        raise ModelError(f"a worker's plugins are not those of the model, in which {'; '.join(differences)}")
    return registry
