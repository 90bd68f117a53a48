"""Scores relative to a cohort of other people, which cancels much of what a recording adds to all of them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkengine import kernels
from spkengine.arrays import Scores
from spkengine.config import Options

Side = NDArray[np.float32]
"""(..., 5): what the host knows of one side of a trial besides the voice, in the columns below."""

SECONDS, SNR_DB, COHORT_MEAN, COHORT_SPREAD, NARROWBAND = range(5)
"""Net speech, its level over the noise, what its scores are measured from and in, and its share of telephone speech.

The spread is 0 where that side is not normalised.
"""

_NEAREST, _NEAREST_TO_USUAL = 100, 30
CROWDED_WEIGHT, _UNLIKE_WEIGHT = 0.7, 6


class UsualLikeness(Options):
    """How like their nearest in the cohort clips usually are, and the least that enrolments usually are.

    With these, a cohort only ever lowers scores. S-norm would raise those of whatever is unlike all of the cohort, and
    strangers in such a place are the very ones who sound alike.
    """

    clips: float
    least_enrolled: float
    high_voices: int = 0
    bonus: float = 0
    """The first `high_voices` of the cohort count as so much nearer, since such voices are told apart less well."""

    def likeness(self, cohort_scores: Scores) -> Scores:
        """(rows,), from (rows, cohort)."""
        size = cohort_scores.shape[1]
        mean: Scores = kernels.top_moments(cohort_scores + self._bonuses(size), min(_NEAREST_TO_USUAL, size))[
            0
        ]
        return mean

    def likeness_of(self, vectors: ArrayLike, cohort: kernels.VectorGallery, size: int) -> Scores:
        """The same from `vectors` (rows, dimensions), with no score leaving the core but the nearest."""
        bonuses = self._bonuses(size)
        places, scores = cohort.search(vectors, min(_NEAREST_TO_USUAL, size), offsets=bonuses)
        mean: Scores = (scores + bonuses[places]).mean(axis=1)
        return mean

    def _bonuses(self, size: int) -> Scores:
        return self.bonus * (np.arange(size) < self.high_voices)

    def measured(self, side: Side, likeness: Scores, *, enrolled: bool) -> Side:
        """`side`, with what its `likeness` (rows,) says."""
        # One short clip is often unlike everything, and that alone makes no stranger score high.
        unlike = _UNLIKE_WEIGHT * np.maximum(self.least_enrolled - likeness, 0) if enrolled else 0
        return _measured(side, CROWDED_WEIGHT * np.maximum(likeness - self.clips, 0) + unlike, 1)


def side_information(seconds: ArrayLike, snr_db: ArrayLike, narrowband: ArrayLike = 0) -> Side:
    """(rows, 5), from `seconds` (rows,), before it has met a cohort."""
    side = np.zeros((np.size(seconds), 5), np.float32)
    side[:, SECONDS], side[:, SNR_DB], side[:, NARROWBAND] = seconds, snr_db, narrowband
    return side


def against_cohort(side: Side, scores: Scores | None, usual: UsualLikeness | None, *, enrolled: bool) -> Side:
    """`side`, with what its `scores` (rows, cohort) say."""
    if scores is None:
        return _measured(side, 0, 0)
    if usual:
        return usual.measured(side, usual.likeness(scores), enrolled=enrolled)
    mean, deviation = kernels.top_moments(scores, min(_NEAREST, max(scores.shape[1] // 2, 2)))
    return _measured(side, mean, np.maximum(deviation, 1e-9))


def _measured(side: Side, mean: ArrayLike, spread: ArrayLike) -> Side:
    side = side.copy()
    side[:, COHORT_MEAN], side[:, COHORT_SPREAD] = mean, spread
    return side


def normalize(scores: Scores, probes: Side, speakers: Side, usual: UsualLikeness | None = None) -> Scores:
    """Adaptive s-norm, or t-norm where only the probes have met the cohort, or what `usual` says."""
    sides = [side for side in (probes[:, None], speakers) if side[..., COHORT_SPREAD].all()]
    normalized = [(scores - side[..., COHORT_MEAN]) / side[..., COHORT_SPREAD] for side in sides]
    scores = np.asarray(sum(normalized) / len(sides)) if sides else scores
    # Those scores are cosines, which crowd below 1. Fisher's transform gives them a normal tail.
    return np.arctanh(0.99 * scores.clip(-1, 1)) if usual else scores
