"""Moving stores off the first release's default backend, which lets strangers in where people share a room."""

import logging

from spkengine.config import BUILT_IN_BACKEND, Config
from spkengine.engine.cache import Cache
from spkengine.engine.impostors import all_trials
from spkengine.engine.rebuild import rebuild
from spkengine.errors import SpkEngineError
from spkengine.model.choose import choose_model, speaker_model
from spkengine.model.recipe import Recipe
from spkengine.plugin.registry import Registry
from spkengine.store import Store, trials
from spkengine.store.schema import JUST_MIGRATED

_OUTDATED = "gmm-ubm"
_MOST_PEOPLE = 200  # So that opening takes seconds, not hours.

_log = logging.getLogger("spkengine")


def is_outdated(recipe: Recipe) -> bool:
    return recipe.backend.name == _OUTDATED and recipe.backend.options.get("scoring") != "llr"


def keeping_detection(recipe: Recipe, backend: str) -> Config:
    """Another backend, with the same speech detection and noise reduction."""
    return Config(backend=backend, vad=recipe.vad.choice, gate=recipe.gate, denoise=recipe.denoise)


def finish_migration(store: Store, config: Config, registry: Registry, cache: Cache) -> None:
    """Move the store if that is due, and make its impostor trials. If cut short, the next opening does it again."""
    with store.transaction():
        if store.setting(JUST_MIGRATED) is None:
            return
        began, recipe = store.state().model_revision, store.recipe()
        movable = is_outdated(recipe) and store.model_is_shipped() and not config.chooses_backend
        people = store.speakers() if movable else []
    try:
        if movable and len(people) <= _MOST_PEOPLE and all(person.speech_kept for person in people):
            model = choose_model(keeping_detection(recipe, BUILT_IN_BACKEND), registry)
            if all(one.calibration for one in model.subsystems.values()):
                rebuild(
                    store, speaker_model(model, registry, store.noise()), began, shipped=True, progress=None
                )
                _log.warning(
                    "Moved %s from %s to %s, which lets far fewer strangers in. "
                    "To go back: spkengine rebuild --backend %s",
                    *(store.path, _OUTDATED, BUILT_IN_BACKEND, _OUTDATED),
                )
        with store.change() as db:
            if not trials.correction(db):
                trials.replace(db, all_trials(store, cache.model()))
            store.set_setting(JUST_MIGRATED, None)
    except SpkEngineError as error:  # The store still answers as it did.
        if movable and is_outdated(store.recipe()):
            _log.warning("%s stays on %s for now: %s", store.path, _OUTDATED, error)
