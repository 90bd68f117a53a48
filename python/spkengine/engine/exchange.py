"""Between a model's own voiceprints and the `Voiceprint`s that programs hold."""

from collections.abc import Sequence
from functools import lru_cache
from typing import cast

import numpy as np

from spkengine.arrays import Arrays
from spkengine.config import Options
from spkengine.errors import VoiceprintError
from spkengine.model.recipe import Recipe
from spkengine.model.speaker_model import SIDE, Scorer, SpeakerModel
from spkengine.plugin import VectorBackend, unit
from spkengine.plugin.vectors import voiceprints_of
from spkengine.scoring.cohort import NARROWBAND, SECONDS
from spkengine.stack import Stack
from spkengine.voiceprint import Voiceprint


class _Origin(Options):
    """What a voiceprint's numbers depend on. The cohort and the calibration are no part of that."""

    recipe: Recipe
    learnt: str
    dimensions: int | None


def exported(model: SpeakerModel, speech_seconds: float, arrays: Arrays) -> Voiceprint:
    vector = None
    plain = arrays.keys() == {"vector", "scale", SIDE}
    if plain and isinstance(model, Scorer) and isinstance(model.backend, VectorBackend):
        vector, arrays = unit(arrays["vector"].astype(np.float32)), {SIDE: arrays[SIDE]}
    origin = _origin(model.identity, None if vector is None else len(vector))
    copies = {key: array.copy() for key, array in arrays.items()}  # Or they would keep a whole block alive.
    return Voiceprint(vector, speech_seconds, model.recipe.backend.name, origin, copies)


@lru_cache
def _origin(identity: tuple[str, str], dimensions: int | None) -> str:
    recipe = Recipe.model_validate_json(identity[0])
    return _Origin(recipe=recipe, learnt=identity[1], dimensions=dimensions).model_dump_json()


def imported(model: SpeakerModel, voiceprints: Sequence[Voiceprint]) -> Stack:
    """Checked, and measured against this model's cohort."""
    if others := [one for one in voiceprints if not isinstance(one, Voiceprint)]:
        raise VoiceprintError(f"a Voiceprint from embed is needed, not {type(others[0]).__name__}")
    sizes = {_dimensions(model, origin) for origin in {one.model for one in voiceprints}}
    try:
        seconds = np.array([one.speech_seconds for one in voiceprints], float)
        if not (np.isfinite(seconds) & (seconds > 0)).all():
            raise ValueError("speech_seconds must be above 0")
        if (dimensions := sizes.pop()) is None:
            stack = Stack.of([cast(Arrays, one.arrays) for one in voiceprints])
            if not all(any(key.endswith(SIDE) for key in one.arrays) for one in voiceprints):
                raise ValueError("its arrays are missing")
        else:
            side = np.array([one.arrays[SIDE] for one in voiceprints], np.float32)
            stack = Stack({**_vectors(voiceprints, dimensions).columns, SIDE: side}, len(side))
        _check_numbers(stack)
    except (ValueError, TypeError, KeyError) as error:
        raise VoiceprintError(f"a voiceprint is damaged: {error}") from None
    return model.renormalize(stack)


def _check_numbers(stack: Stack) -> None:
    """A checksum shows only that nothing changed after saving, and any of these would make a score meaningless."""
    for key, column in stack.columns.items():
        rows = (
            [column] if isinstance(column, np.ndarray) else [row[None] for row in column if row is not None]
        )
        for some in rows:
            if not np.isfinite(some).all():
                raise ValueError("it has NaN or infinity")
            if key.endswith(SIDE) and not (
                some.shape[1:] == (NARROWBAND + 1,)
                and (some[:, SECONDS] > 0).all()
                and (some[:, NARROWBAND] >= 0).all()
                and (some[:, NARROWBAND].round(3) <= 1).all()
            ):
                raise ValueError("what it says of its recording cannot be")


def _vectors(voiceprints: Sequence[Voiceprint], dimensions: int) -> Stack:
    if shapes := {np.asarray(one.vector).shape for one in voiceprints} - {(dimensions,)}:
        raise ValueError(f"its vector must have the shape ({dimensions},), not {shapes.pop()}")
    vectors = np.array([one.vector for one in voiceprints], np.float32)
    if not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
        raise ValueError("its vector must be finite, and not zero")
    return voiceprints_of(vectors)


def _dimensions(model: SpeakerModel, text: str) -> int | None:
    try:
        origin = _Origin.model_validate_json(text)
    except ValueError:
        raise VoiceprintError("a voiceprint is damaged: it does not say which model made it") from None
    differences = model.recipe.differences(origin.recipe)
    if differences or origin.learnt != model.identity[1]:
        cause = differences[0] if differences else "the backend was trained otherwise"
        raise VoiceprintError(
            f"this voiceprint was made by another model, in which {cause}: "
            "use the backend and options that made it, or embed the speech again"
        )
    return origin.dimensions
