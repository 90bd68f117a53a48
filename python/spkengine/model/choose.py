"""From what the user asked for to the recipe and the model that serve it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

from spkengine.config import DEFAULT_BACKEND, Choice, Config, FrontEnd
from spkengine.errors import ModelError
from spkengine.model.file import Model
from spkengine.model.recipe import Recipe
from spkengine.plugin.contracts import Backend
from spkengine.plugin.registry import Registry


def choose_recipe(config: Config, registry: Registry, base: Recipe | None = None) -> Recipe:
    """What `config` asks for. The rest is as in `base`, if that has the same backend, or else the backend's own."""
    name = config.backend or (base.backend.name if base else DEFAULT_BACKEND)
    if not base or base.backend.name != name or _other_variant(base, config, registry):
        backend = Choice(name=name, options=config.options or {})
        return Recipe.resolve(backend, config.front_end(_own_front_end(backend, registry)), registry, base)
    backend, front_end = (
        Choice(name=name, options=base.backend.options | (config.options or {})),
        base.front_end,
    )
    if config.options:
        own = _own_front_end(backend, registry)
        if own != _own_front_end(base.backend.choice, registry):
            front_end = own
    return Recipe.resolve(backend, config.front_end(front_end), registry, base)


def _other_variant(base: Recipe, config: Config, registry: Registry) -> bool:
    """Whether the options choose another method under the same name, to which the old options mean nothing."""
    plugin, before = (
        registry.find("backend", base.backend.name, base.backend.package).plugin,
        base.backend.options,
    )
    return plugin.variant(before | (config.options or {})) is not plugin.variant(before)


def _own_front_end(backend: Choice, registry: Registry) -> FrontEnd:
    return cast(Backend, registry.find("backend", backend.name).create(backend.options)).front_end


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
    backend = recipe.create_backend(registry)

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
        if recipe.frame_differences(model.recipe):
            continue
        found = next(
            (one.calibrations for one in model.alternatives if not recipe.differences(one.recipe)), {}
        )
        bands = {band: replace(part, calibration=found.get(band)) for band, part in model.bands.items()}
        if found:
            return Model(recipe, bands, model.card)
        partly = partly or Model(recipe, bands, model.card)
    return partly
