"""Trials of one enrolled person against others, which show how alike the people in a store are."""

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Scores

TRIAL = np.dtype([("id", "<i8"), ("score", "<f4")])
Trials = NDArray[np.void]
"""(trials,) of `TRIAL`: whom a person's speech was tried against, and its score before any correction."""

MOST_PROBES = 128
"""The people whose trials a store keeps."""

SAMPLE_SECONDS = 4
"""The speech that stands for a person whose voiceprint cannot be a probe."""

_MOST_TRIALS = 32


def impostor_trials(ids: NDArray[np.int64], scores: Scores, own: int | None) -> Trials:
    """Some of one person's `scores` (people,) against those with `ids`, among whom their `own` may be."""
    rows = np.flatnonzero(ids != own)
    if len(rows) > _MOST_TRIALS:
        rows = np.random.default_rng([len(rows), own or 0]).choice(rows, _MOST_TRIALS, replace=False)
    trials = np.zeros(len(rows), TRIAL)
    trials["id"], trials["score"] = ids[rows], scores[rows]
    return trials
