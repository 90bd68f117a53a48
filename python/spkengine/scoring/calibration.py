"""One scale for every backend and condition: that on which like strangers' scores are standard normal.

A score of 2.33 is then one that 1 stranger in 100 reaches, and 3.09 one in 1,000. Only the upper tail is
fitted, since only it decides.
"""

import math
from functools import lru_cache, reduce
from operator import add, mul
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from spkengine.arrays import Scores
from spkengine.config import Options
from spkengine.scoring.cohort import NARROWBAND, SECONDS, SNR_DB, Side
from spkengine.scoring.correction import Correction

TAIL_RATE = 0.1
"""The fitted tail begins at the score that this share of strangers reach."""

_HALF_KNOWN_SECONDS = 8
_QUIET_DB, _LOUD_DB = 20, 8  # Above the first, a short clip's measured noise says more of its pauses.

Coefficients = tuple[float, float, float, float, float, float, float]
"""A weight for each of `terms`."""


@lru_cache
def threshold_for(false_accept_rate: float, candidates: int = 1) -> float:
    """The score that a stranger passes with that chance, in one try against each of `candidates` people."""
    return -NormalDist().inv_cdf(rate_per_candidate(false_accept_rate, candidates))


def rate_per_candidate(false_accept_rate: float, candidates: int) -> float:
    return max(-math.expm1(math.log1p(-false_accept_rate) / candidates), 1e-300)


def _condition(side: Side) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """How well so much speech tells a voice, and how noisy it is, both from 0 to 1."""
    seconds, snr_db = side[..., SECONDS], side[..., SNR_DB]
    noise = np.minimum(np.maximum(_QUIET_DB - snr_db, 0) / (_QUIET_DB - _LOUD_DB), 1)
    return np.sqrt(seconds / (seconds + _HALF_KNOWN_SECONDS)), noise


def terms(probes: Side, speakers: Side) -> list[NDArray[np.float32]]:
    """What moves strangers' scores, each in a shape that broadcasts with both sides.

    More speech on both sides shows a true likeness more plainly. Noise on both sides makes a false
    one, and noise on one side hides any. Telephones on both sides make a false one too.
    """
    (heard, noise), (enrolled, enrolled_noise) = _condition(probes), _condition(speakers)
    shared, unequal = np.minimum(noise, enrolled_noise), np.abs(noise - enrolled_noise)
    called = np.minimum(probes[..., NARROWBAND], speakers[..., NARROWBAND])
    return [np.ones_like(heard), heard, enrolled, heard * enrolled, shared, unequal, called]


class Calibration(Options):
    """How normalised scores map onto the scale.

    A score that lies `t` above the tail's start on the scale lies `spread * (t + bend * t**2)` above it raw.
    """

    start: Coefficients
    log_spread: Coefficients
    bend: float = Field(ge=0)
    """0 for a normal tail, and 0.39 for one that is nearly exponential."""
    margin: float
    """Taken off every score, for what so few calibration speakers leave unknown."""
    lowest_rate: float
    """The lowest false-accept rate per candidate that the calibration speech supports."""
    correction: Correction = Correction()
    """What `calibrate` found on the user's own speakers."""

    def apply(self, scores: Scores, probes: Side, speakers: Side) -> Scores:
        """Map `scores` (probes, speakers). The map rises strictly for each pair."""
        # Both lines at once, since on one probe it is the number of steps that takes the time.
        lines = np.array([self.start, self.log_spread], np.float32).T[:, :, None, None]
        start, log_spread = reduce(add, map(mul, lines, terms(probes[:, None], speakers)))
        return self.correction.apply(self.straighten((scores - start) * np.exp(-log_spread)))

    def straighten(self, excess: Scores) -> Scores:
        """From spreads above the tail's start to the scale."""
        above = excess / (0.5 + np.sqrt(0.25 + self.bend * np.maximum(excess, 0)))
        scaled: Scores = above + (threshold_for(TAIL_RATE) - self.margin)
        return scaled
