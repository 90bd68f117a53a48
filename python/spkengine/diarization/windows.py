"""Speech as the built-in network hears it: a vector for each short window."""

from functools import cache
from typing import Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkengine.arrays import TICKS_PER_SECOND, Frames
from spkengine.config import BUILT_IN_BACKEND, Config
from spkengine.model.choose import choose_model
from spkengine.model.speaker_model import Scorer
from spkengine.plugin import Survey, Vectors, unit
from spkengine.plugin.registry import Registry

HOP_SECONDS = Survey.HOP / TICKS_PER_SECOND

_HALF_KNOWN_SECONDS = 1.5


class _Surveyor(Protocol):
    def survey(self, frames: Frames) -> Survey: ...


@cache
def built_in() -> Scorer:
    return Scorer(choose_model(Config(backend=BUILT_IN_BACKEND), registry := Registry()), registry)


def survey(frames: Frames) -> Survey:
    """Of frames from `built_in().extractor`, which are one for each tick."""
    return cast(_Surveyor, built_in().backend).survey(frames)


def likeness(sums: Vectors, seconds: ArrayLike) -> NDArray[np.float64]:
    """(voices, voices), from the sum of each one's windows and its seconds of speech.

    It is their cosine, scaled up for how little there is of each, so that it is near 1 for one person.
    """
    known = unit(sums) * _scale(seconds)[:, None]
    return np.asarray(known @ known.T)


def steadiness(means: Vectors, seconds: ArrayLike) -> NDArray[np.float64]:
    """(voices, voices), from the mean of each one's windows: how alike two windows of one of them are.

    It is about 0.3 for read speech, and less in noise, in a room or in lively talk.
    """
    lengths = np.linalg.norm(means, axis=1) / _scale(seconds)
    return np.outer(lengths, lengths)


def _scale(seconds: ArrayLike) -> NDArray[np.float64]:
    return np.sqrt(1 + _HALF_KNOWN_SECONDS / np.asarray(seconds, float))


def beyond_chance(alike: ArrayLike, seconds: ArrayLike) -> NDArray[np.float64]:
    """Above 0 where voices so `alike` are one person, of whom the lesser has `seconds` of speech.

    Little speech that was picked for being different stays different by chance, so less is asked of it.
    """
    return np.asarray(np.subtract(alike, np.interp(np.log(seconds), np.log([2, 15]), [0.29, 0.72])))
