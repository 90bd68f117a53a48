"""From what the user asked for to the recipe and the model that serve it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

from spkengine.config import DEFAULT_BACKEND, Choice, Config
from spkengine.errors import ModelError
from spkengine.model.file import BandModel, Model
from spkengine.model.recipe import Recipe
from spkengine.plugin.contracts import Backend
from spkengine.plugin.registry import Registry


def choose_recipe(config: Config, registry: Registry, base: Recipe | None = None) -> Recipe:
    """What `config` asks for. The rest is as in `base`, if that has the same backend, or else the backend's own."""
    name = config.backend or (base.backend.name if base else DEFAULT_BACKEND)
    if base and base.backend.name == name:
        options, front_end = base.backend.options, base.front_end
    else:
        options, front_end = {}, _backend_class(name, registry).front_end
    backend = Choice(name=name, options=options | (config.options or {}))
    return Recipe.resolve(backend, config.front_end(front_end), registry, base)


def choose_model(
    config: Config, registry: Registry, base: Recipe | None = None, preferred: Iterable[Model] = ()
) -> Model:
    """The model file that `config` names, else the first of `preferred` and the backend's own that fits."""
    if config.model:
        model = Model.load(config.model)
        recipe = choose_recipe(config, registry, model.recipe)
        if differences := recipe.frame_differences(model.recipe):
            raise ModelError(f"{config.model} does not fit: in it {'; '.join(differences)}")
        return _best(recipe, [model]) or model
    recipe = choose_recipe(config, registry, base)
    backend = _backend_class(recipe.backend.name, registry)

    def models() -> Iterator[Model]:
        yield from preferred
        yield from map(Model.load, backend.models)

    if found := _best(recipe, models()):
        return found
    if backend.needs_training:
        raise ModelError(
            f"{recipe.backend.name!r} has no model for these options and this front end: "
            "make one with `spkengine train`, and give it as `model`"
        )
    return Model(recipe)


def _best(recipe: Recipe, models: Iterable[Model]) -> Model | None:
    """A model made under `recipe`, or else one whose shared arrays fit it, without its calibration."""
    partly = None
    for model in models:
        if not recipe.differences(model.recipe):
            return replace(model, recipe=recipe)
        if partly is None and not recipe.frame_differences(model.recipe):
            bands = {band: BandModel(part.shared, part.cohort) for band, part in model.bands.items()}
            partly = Model(recipe, bands, model.card)
    return partly


def _backend_class(name: str, registry: Registry) -> type[Backend]:
    return cast(type[Backend], registry.find("backend", name).plugin)
