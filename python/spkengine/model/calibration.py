"""One scale for every backend and condition: that on which strangers' scores are standard normal.

A score of 2.33 is then one that 1 stranger in 100 reaches, and 3.09 one in 1,000.
"""

import math
from statistics import NormalDist
from typing import Self

import numpy as np

from spkengine.arrays import Scores
from spkengine.config import Options
from spkengine.errors import CalibrationError
from spkengine.model.traits import Traits


def threshold_for(false_accept_rate: float, candidates: int = 1) -> float:
    """The score that a stranger passes with that chance, in one try against each of `candidates` people."""
    return -NormalDist().inv_cdf(rate_per_candidate(false_accept_rate, candidates))


def rate_per_candidate(false_accept_rate: float, candidates: int) -> float:
    return max(-math.expm1(math.log1p(-false_accept_rate) / candidates), 1e-300)


def rate_at(score: float) -> float:
    """The share of strangers who reach `score` against one person."""
    return math.erfc(score / math.sqrt(2)) / 2


class Calibration(Options):
    """How one band's normalised scores map onto the scale."""

    centre: float
    spread: float
    lowest_rate: float
    """The lowest false-accept rate per candidate that the calibration speech supports."""
    mismatch_score: float
    """Below this, a clip is clearly not the enrolled person's."""

    @classmethod
    def fit(cls, strangers: Scores) -> Self:
        if len(strangers) < 1_000:
            raise CalibrationError(
                f"a calibration needs 1,000 trials between strangers, not {len(strangers)}"
            )
        low, high = np.quantile(strangers, [0.9, 0.995])
        spread = float(high - low) / (threshold_for(0.005) - threshold_for(0.1))
        return cls(
            centre=low - spread * threshold_for(0.1), spread=spread, lowest_rate=1e-8, mismatch_score=1
        )

    def apply(self, scores: Scores, probes: Traits, speakers: Traits) -> Scores:
        return (scores - self.centre) / self.spread
