"""What the owner of a store should know about it."""

from spkengine.engine.upgrade import is_outdated
from spkengine.store import Store, trials

_ALIKE_RATE = 0.025


def of(store: Store) -> list[str]:
    with store.transaction() as db:
        recipe, shipped, correction = store.recipe(), store.model_is_shipped(), trials.correction(db)
    notes = []
    if is_outdated(recipe):
        notes.append(
            f"This store uses {recipe.backend.name}, which makes more errors in rooms, in noise and on calls than "
            f"today's default. `spkengine rebuild{'' if shipped else ' --shipped'}` moves it, if all speech was kept."
        )
    if correction and correction.uncorrected_rate > _ALIKE_RATE:
        notes.append(
            "The people enrolled are hard to tell apart, as when all use one room or telephone line. Decisions are "
            "stricter to keep strangers out, so true speakers are turned away more often. More speech, from other "
            "days and in a quieter place, will help."
        )
    return notes
