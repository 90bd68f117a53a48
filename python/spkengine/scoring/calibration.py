"""One scale for every backend and condition: that on which like strangers' scores are standard normal.

A score of 2.33 is then one that 1 stranger in 100 reaches, and 3.09 one in 1,000. Only the upper tail is
fitted, since only it decides.
"""

import math
from functools import lru_cache, reduce
from itertools import product
from operator import add, mul
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from spkengine.arrays import Scores
from spkengine.config import Options
from spkengine.scoring.cohort import NARROWBAND, SECONDS, SNR_DB, Side, side_information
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
    return -NormalDist().inv_cdf(max(-math.expm1(math.log1p(-false_accept_rate) / candidates), 1e-300))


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
    """The lowest false-accept rate that the calibration speech supports."""
    correction: Correction = Correction()
    """What `calibrate` found on the user's own speakers."""

    def apply(self, scores: Scores, probes: Side, speakers: Side) -> Scores:
        """Map `scores` (probes, speakers). The map rises strictly for each pair."""
        start, log_spread = self._lines(probes, speakers)
        return self.correction.apply(self.straighten((scores - start) * np.exp(-log_spread)))

    def ceiling(self, score: float, probe: Side, least: Side, most: Side) -> float:
        """No less than `apply` makes of `score`, for one `probe` and anybody whose side is from `least` to `most`."""
        # Each term is monotonic in one column, but for a turn where both sides are as noisy.
        turn = min(max(probe[0, SNR_DB], least[SNR_DB]), most[SNR_DB])
        seconds, snr_db, narrowband = (
            (least[column], most[column]) for column in (SECONDS, SNR_DB, NARROWBAND)
        )
        corners = side_information(*np.array(list(product(seconds, (*snr_db, turn), narrowband))).T)
        start, log_spread = self._lines(probe, corners)
        excess = (score - float(start.min())) * np.exp(-log_spread, dtype=np.float64).ravel()
        return float(self.correction.apply(self.straighten(excess)).max())

    def _lines(self, probes: Side, speakers: Side) -> NDArray[np.float32]:
        """The tail's start and the log of its spread: (2, probes, speakers)."""
        # Both at once, since on one probe it is the number of steps that takes the time.
        lines = np.array([self.start, self.log_spread], np.float32).T[:, :, None, None]
        return np.asarray(reduce(add, map(mul, lines, terms(probes[:, None], speakers))))

    def straighten(self, excess: Scores) -> Scores:
        """From spreads above the tail's start to the scale."""
        above = excess / (0.5 + np.sqrt(0.25 + self.bend * np.maximum(excess, 0)))
        scaled: Scores = above + (threshold_for(TAIL_RATE) - self.margin)
        return scaled
