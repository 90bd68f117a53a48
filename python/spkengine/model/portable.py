"""A recognizer that can be sent to another machine."""

from collections.abc import Callable, Sequence
from typing import Any

from spkengine.arrays import Samples
from spkengine.config import Config
from spkengine.errors import ModelError
from spkengine.model.choose import choose_recipe
from spkengine.model.file import Model
from spkengine.model.recognizer import Recognizer
from spkengine.plugin import Plugin
from spkengine.plugin.registry import Registry


class PortableRecognizer(Recognizer):
    """It is pickled as its model, and made again from the plugins that are installed where it arrives."""

    def __init__(self, model: Model, registry: Registry, noise: Samples | None = None) -> None:
        super().__init__(model, registry, noise)
        self._noise = noise

    def __reduce__(self) -> tuple[Callable[..., Recognizer], tuple[Any, ...]]:
        return _arrive, (self.model, self._registry.classes, self._noise)


def _arrive(model: Model, plugins: Sequence[type[Plugin]], noise: Samples | None) -> Recognizer:
    registry = Registry(plugins)
    if differences := choose_recipe(Config(), registry, model.recipe).differences(model.recipe):
        raise ModelError(f"a worker's plugins are not those of the model, in which {'; '.join(differences)}")
    return PortableRecognizer(model, registry, noise)
