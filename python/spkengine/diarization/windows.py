"""Speech as the built-in network hears it: a vector for each short window."""

from functools import cache
from typing import Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkengine import kernels
from spkengine.arrays import TICKS_PER_SECOND, Frames, Ticks
from spkengine.config import BUILT_IN_BACKEND, Config
from spkengine.model.choose import choose_model
from spkengine.model.speaker_model import Scorer
from spkengine.plugin import Survey, Vectors, unit
from spkengine.plugin.registry import Registry

HOP_SECONDS = Survey.HOP / TICKS_PER_SECOND

_HALF_KNOWN_SECONDS = 1.5
_PART_HOPS = 36


class _Surveyor(Protocol):
    def survey(self, frames: Frames) -> Survey: ...


@cache
def built_in() -> Scorer:
    return Scorer(choose_model(Config(backend=BUILT_IN_BACKEND), registry := Registry()), registry)


def survey(frames: Frames) -> Survey:
    """Of frames from `built_in().extractor`, which are one for each tick."""
    return cast(_Surveyor, built_in().backend).survey(frames)


def long_survey(frames: Frames) -> tuple[Vectors, Ticks]:
    """The windows' vectors and middle frames, a part at a time: the network's memory grows with what it is given."""
    hops = max(len(frames) - Survey.WINDOW, 0) // Survey.HOP + 1
    edges = np.linspace(0, hops, -(-hops // _PART_HOPS) + 1).astype(np.intp) * Survey.HOP
    ends = [*(edges[1:-1] + Survey.WINDOW - Survey.HOP), len(frames)]
    parts = [(start, survey(frames[start:end])) for start, end in zip(edges, ends, strict=False)]
    middles = np.concatenate([start + one.spans.sum(axis=1) // 2 for start, one in parts])
    return np.vstack([one.vectors for _, one in parts]), middles.clip(max=len(frames) - 1)


def cosines(rows: Vectors, columns: Vectors) -> Vectors:
    """Of unit vectors. NumPy's product would wake threads of its own, which then spin on our cores."""
    return kernels.Dense(columns.T)(rows)


def likeness(sums: Vectors, seconds: ArrayLike) -> NDArray[np.float64]:
    """(voices, voices), from the sum of each one's windows and its seconds of speech.

    It is their cosine, scaled up for how little there is of each, so that it is near 1 for one person.
    """
    directions, scale = unit(sums), _scale(seconds)
    return cosines(directions, directions) * np.outer(scale, scale)


def steadiness(means: Vectors, seconds: ArrayLike) -> NDArray[np.float64]:
    """(voices, voices), from the mean of each one's windows: how alike two windows of one of them are.

    It is about 0.3 for read speech, and less in noise, in a room or in lively talk.
    """
    lengths = np.linalg.norm(means, axis=1) / _scale(seconds)
    return np.outer(lengths, lengths)


def _scale(seconds: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(np.sqrt(1 + _HALF_KNOWN_SECONDS / np.asarray(seconds, float)))


def beyond_chance(alike: ArrayLike, seconds: ArrayLike) -> NDArray[np.float64]:
    """Above 0 where voices so `alike` are one person, of whom the lesser has `seconds` of speech.

    Little speech that was picked for being different stays different by chance, so less is asked of it.
    """
    return np.asarray(np.subtract(alike, np.interp(np.log(seconds), np.log([2, 15]), [0.29, 0.72])))
