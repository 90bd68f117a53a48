"""From what the user asked for to the recipe and the model that serve it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import cast

from spkengine.arrays import Samples
from spkengine.config import BUILT_IN_BACKEND, Choice, Config, FrontEnd
from spkengine.errors import ConfigError, ModelError, SpkEngineError
from spkengine.model.file import MAIN, Model, Subsystem
from spkengine.model.recipe import Recipe
from spkengine.model.speaker_model import Scorer, SpeakerModel
from spkengine.model.two_bands import BANDS, TwoBands
from spkengine.plugin import EmbeddingBackend, checked
from spkengine.plugin.contracts import Backend
from spkengine.plugin.registry import Registry

_log = logging.getLogger("spkengine")


def choose_recipe(config: Config, registry: Registry, base: Recipe | None = None) -> Recipe:
    """What `config` asks for. The rest is as in `base`, if that has the same backend, or else the backend's own."""
    name = config.backend or (base.backend.name if base else default_backend(config, registry))
    if not base or base.backend.name != name or _other_variant(base, config, registry):
        backend = Choice(name=name, options=config.options or {})
        return Recipe.resolve(backend, config.front_end(_own_front_end(backend, registry)), registry, base)
    before, front_end = base.backend.inherited("backend", registry), base.front_end(registry)
    backend = Choice(name=name, options=before.options | (config.options or {}))
    if config.options:
        own = _own_front_end(backend, registry)
        if own != _own_front_end(before, registry):
            front_end = own
    return Recipe.resolve(backend, config.front_end(front_end), registry, base)


def default_backend(config: Config, registry: Registry) -> str:
    """The best that offers itself and can be had. Options and features are meant for the built-in one."""
    if config.chooses_backend:
        return BUILT_IN_BACKEND
    offers = [
        entry
        for entry in registry.entries()
        if issubclass(entry.plugin, Backend) and entry.plugin.precedence > 1
    ]
    chosen, failures = BUILT_IN_BACKEND, {}
    for entry in sorted(offers, key=lambda entry: -cast(type[Backend], entry.plugin).precedence):
        try:
            checked.fetch(cast(Backend, entry.create({})))
            chosen = entry.plugin.name
            break
        except SpkEngineError as error:
            failures[entry.plugin.name] = str(error)
    for name, cause in failures.items() if checked.may_download() else ():
        _log.warning(
            "Using %s, as %s cannot be had now (%s). To move a store later: spkengine rebuild --backend %s",
            *(chosen, name, cause, name),
        )
    return chosen


def asked_recipe(
    config: Config, registry: Registry, recipe: Callable[[], Recipe], model: Callable[[], Model], store: str
) -> Recipe | None:
    """What `config` asks for, if anything, which must be the `recipe` and the `model` of the store."""
    if not config.chooses_model:
        return None
    asked = choose_recipe(config, registry, made := recipe())
    differences = asked.differences(made)
    if config.model and not Model.load(config.model).learnt_the_same(model()):
        differences.append(f"the model is not {config.model}")
    if differences:
        raise ConfigError(
            f"in {store} {differences[0]}: to move everyone over, "
            "run `spkengine rebuild` (or Engine.rebuild) with these choices"
        )
    return asked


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
    return blank_model(recipe, registry)


def choose_successor(
    config: Config, registry: Registry, base: Recipe, own: Model | None, shipped: bool
) -> Model:
    """The model that a store under `base` moves to. `shipped` gives up choices that no shipped one fits."""
    try:
        return choose_model(config, registry, base, filter(None, [own]))
    except (ConfigError, ModelError):
        if not shipped:
            raise
        return choose_model(
            config.model_copy(update={"backend": config.backend or base.backend.name}), registry
        )


def blank_model(recipe: Recipe, registry: Registry) -> Model:
    """One that has learnt nothing yet."""
    backend = recipe.create_backend(registry)
    if isinstance(backend, EmbeddingBackend):
        own = Recipe.resolve(recipe.backend.choice, backend.front_end, registry)
        if recipe.frame_differences(own):
            raise ConfigError(
                f"{backend.name!r} has its own features and framing: name a backend such as gmm or gmm-ubm"
            )
    names = BANDS if backend.two_bands else [MAIN]
    return Model(recipe, dict.fromkeys(names, Subsystem()))


def speaker_model(model: Model, registry: Registry, noise: Samples | None = None) -> SpeakerModel:
    """`model`, ready for use. `noise` is a recording of the room."""
    return (Scorer if MAIN in model.subsystems else TwoBands)(model, registry, noise)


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
        subsystems = {
            name: replace(one, calibration=found.get(name)) for name, one in model.subsystems.items()
        }
        if found:
            return Model(recipe, subsystems, model.card)
        partly = partly or Model(recipe, subsystems, model.card)
    return partly
