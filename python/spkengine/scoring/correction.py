"""How much more alike some people are than the calibration expects, from their trials against each other.

On the calibrated scale the upper part of strangers' scores is standard normal. Here it is a normal with some other
centre and width, which are believed to be ordinary until the trials show otherwise, beyond chance.
A search among many people is decided far out in that tail, so the people's own searches are heard on that part.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Scores
from spkengine.config import Options

_PIVOT = NormalDist().inv_cdf(0.99)
_CENTRES, _WIDTHS = np.r_[-1:2:0.05, 2:12:0.1][:, None], np.geomspace(0.8, 2.6, 11)
_ORDINARY_SHARE, _ORDINARY_CENTRE, _ORDINARY_SPREAD = 0.7, -0.2, 0.25
_MEAN_EXCESS = 0.9  # Of the centre, among people who are not ordinary.
_LEAST_SCORE = 0.3  # Lower ones say only that they are low: the scale is not fitted there.
_INDEPENDENT_TRIALS = 8  # For each person, whose trials all share one voice.
_SAME_VOICE_DENSITY, _SAME_VOICE_FROM = 1 / 8, 3
_CAUTION = 0.6  # Too small a shift lets in more strangers than too large a one keeps out.
_STEP = 0.15

_LEAST_AMONG, _LEAST_SEARCHES = 150, 48
_AT_RUNNERS_UP_DECILE = 0.53  # Where so many people are expected above a score, one search in ten finds two.
_SURELY_SAME = 8  # No stranger scores so.
# From the runner-up's ninth decile to the winner's last percentile, in steps from the runner-up's median to that
# decile. It is 2.9 for normal scores that are all independent, and 1.5 to 2.9 in eight sets of real voices.
_REACH = 2.5


class Correction(Options):
    """Scores near the threshold for 1 % fall by `shift`, and their distances from it shrink by `scale`.

    Distances above it then shrink by `stretch` too.
    """

    shift: float = 0
    scale: float = 1
    stretch: float = 1

    def apply(self, scores: Scores) -> Scores:
        """It never raises a score."""
        if self.shift or self.scale != 1:
            scores = np.minimum(scores, _PIVOT + (scores - _PIVOT - self.shift) / self.scale)
        return scores if self.stretch == 1 else np.minimum(scores, _PIVOT + (scores - _PIVOT) / self.stretch)

    @property
    def uncorrected_rate(self) -> float:
        """The share of these strangers who would pass without it, where 1 % is asked."""
        return NormalDist().cdf(self.shift / self.scale - _PIVOT)


def fit_correction(scores: Scores, people: int) -> Correction:
    """From the calibrated `scores` (trials,) of so many people against each other, of whom a few may be the same."""
    if not len(scores):
        return Correction()
    # The more trials, the nearer the threshold they can be looked at.
    edge = max(
        _LEAST_SCORE, float(np.quantile(scores, 1 - np.clip(6 / math.sqrt(len(scores)), 0.15, 1))) - _STEP
    )
    steps, counts = np.unique(((scores[scores > edge] - edge) // _STEP).clip(max=200), return_counts=True)
    values = edge + _STEP * (steps + 0.5)

    same = min(0.25, 0.5 / people)  # The chance that a pair is one person under two names.
    density = np.exp(-0.5 * ((values[:, None, None] - _CENTRES) / _WIDTHS) ** 2) / (
        _WIDTHS * math.sqrt(2 * math.pi)
    )
    density = (1 - same) * density + same * _SAME_VOICE_DENSITY * (values >= _SAME_VOICE_FROM)[:, None, None]
    below = np.interp((edge - _CENTRES) / _WIDTHS, *_log_normal_cdf())
    likelihood = np.tensordot(counts, np.log(density + 1e-300), 1) + (len(scores) - counts.sum()) * below
    belief = _log_prior() + min(1, _INDEPENDENT_TRIALS * people / len(scores)) * likelihood
    weights = np.exp(belief - belief.max())

    # Quantiles, so that one explanation is chosen and not a blend with the one that was ruled out.
    shift = _quantile(_CENTRES + _PIVOT * (_WIDTHS - 1), _CAUTION, weights)
    scale = _quantile(_WIDTHS + 0 * _CENTRES, 0.5, weights)
    return Correction(shift=round(shift, 3), scale=round(max(scale, 1), 3)) if shift > 0 else Correction()


def stretched(correction: Correction, highest: Scores, among: Scores) -> Correction:
    """`correction`, made stricter in the far tail if searches of a whole store call for that.

    `highest` (searches, 2) are their two best scores, `among` so many people. The runners-up decide, since a winner
    might be the same person under another name.
    """
    highest = correction.apply(highest)
    telling = (among >= _LEAST_AMONG) & (highest[:, 1] < _SURELY_SAME)
    if telling.sum() < _LEAST_SEARCHES:
        return correction
    level, people = NormalDist().inv_cdf, float(np.median(among[telling]))
    # As if all had been among the same number.
    moves = [level(1 / own) - level(1 / people) for own in among[telling].tolist()]
    winners, runners_up = highest[telling].T + moves
    median, decile = np.quantile(runners_up, [0.5, 0.9])
    # The tail may lie too high already, or start low and rise too steeply.
    seen = np.array([decile, min(decile + _REACH * (decile - median), winners.max() + _STEP)])
    allowed = np.array([-level(_AT_RUNNERS_UP_DECILE / people), -level(0.01 / people)])
    stretch = max(float(((seen - _PIVOT) / (allowed - _PIVOT)).max()), 1)
    return correction.model_copy(update={"stretch": round(stretch, 3)})


def _quantile(values: NDArray[np.float64], share: float, weights: NDArray[np.float64]) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


@cache
def _log_prior() -> NDArray[np.float64]:
    ordinary = np.exp(-0.5 * ((_CENTRES - _ORDINARY_CENTRE) / _ORDINARY_SPREAD) ** 2) / (
        2.5 * _ORDINARY_SPREAD
    )
    alike = np.exp(-_CENTRES / _MEAN_EXCESS) / _MEAN_EXCESS * (_CENTRES >= 0)
    width = -0.5 * (np.log(_WIDTHS) / (0.08 + 0.05 * _CENTRES.clip(0, 4))) ** 2
    width -= np.log(np.exp(width).sum(axis=1, keepdims=True))
    mass = (_ORDINARY_SHARE * ordinary + (1 - _ORDINARY_SHARE) * alike) * np.gradient(_CENTRES, axis=0)
    return np.asarray(np.log(mass) + width)


@cache
def _log_normal_cdf() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    places = np.linspace(-20, 8, 561)
    return places, np.log([math.erfc(-place / math.sqrt(2)) / 2 for place in places])
