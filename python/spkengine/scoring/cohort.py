"""Scores relative to a cohort of other people, which cancels much of what a recording adds to all of them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkengine import kernels
from spkengine.arrays import Scores

Side = NDArray[np.float32]
"""(..., 4): what the host knows of one side of a trial besides the voice, in the columns below."""

SECONDS, SNR_DB, COHORT_MEAN, COHORT_SPREAD = range(4)
"""Net speech, its level over the noise, and its scores against the nearest of the cohort.

The spread is 0 where that side is not normalised.
"""

_NEAREST = 100


def side_information(seconds: ArrayLike, snr_db: ArrayLike, cohort_scores: Scores | None = None) -> Side:
    """(rows, 4), from `seconds` (rows,) and `cohort_scores` (rows, cohort)."""
    side = np.zeros((np.size(seconds), 4), np.float32)
    side[:, SECONDS], side[:, SNR_DB] = seconds, snr_db
    if cohort_scores is not None:
        mean, spread = kernels.top_moments(cohort_scores, min(_NEAREST, max(cohort_scores.shape[1] // 2, 2)))
        side[:, COHORT_MEAN], side[:, COHORT_SPREAD] = mean, np.maximum(spread, 1e-9)
    return side


def normalize(scores: Scores, probes: Side, speakers: Side) -> Scores:
    """Adaptive s-norm, or t-norm where only the probes have met the cohort."""
    sides = [side for side in (probes[:, None], speakers) if side[..., COHORT_SPREAD].all()]
    normalized = [(scores - side[..., COHORT_MEAN]) / side[..., COHORT_SPREAD] for side in sides]
    return np.asarray(sum(normalized) / len(sides)) if sides else scores
