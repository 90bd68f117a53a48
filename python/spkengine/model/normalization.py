"""Scores relative to a cohort of other people, which cancels much of what a recording adds to all of them."""

import numpy as np

from spkengine import kernels
from spkengine.arrays import Scores
from spkengine.model.traits import Traits

_NEAREST = 100


def note_cohort(traits: Traits, cohort_scores: Scores) -> None:
    """Write into `traits` the mean and spread of the best of each row of (len(traits), cohort)."""
    nearest = min(_NEAREST, max(cohort_scores.shape[1] // 2, 2))
    mean, spread = kernels.top_moments(cohort_scores, nearest)
    traits["cohort_mean"], traits["cohort_spread"] = mean, np.maximum(spread, 1e-9)


def normalize(scores: Scores, probes: Traits, speakers: Traits) -> Scores:
    """Adaptive s-norm, or t-norm where only the probes have met the cohort."""
    sides = [side for side in (probes[:, None], speakers[None, :]) if side["cohort_spread"].all()]
    if not sides:
        return scores
    first, *second = ((scores - side["cohort_mean"]) / side["cohort_spread"] for side in sides)
    return np.asarray((first + second[0]) / 2 if second else first)
