"""Fit the upper tail of strangers' scores, and how it moves with the length and noise of the speech."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from spkengine.arrays import Scores
from spkengine.errors import CalibrationError
from spkengine.scoring.calibration import TAIL_RATE, Calibration, threshold_for

AIM = 0.8
"""Thresholds aim at this share of the rate asked, as folders do not say which strangers are of one sex."""

_MOST_BEND = 0.39
_UNKNOWN_BEND = 0.6  # Over the root of the speakers' number: a bend that so few could hide is assumed.
_COUNTABLE_PAIRS = 3
_RIDGE = np.diag([0, *[1e-4] * 6])  # Holds a term that the speech leaves constant at zero.


@dataclass(frozen=True)
class Trials:
    """Normalised `scores` (trials,), with their `calibration.terms` (trials, 7) and `weights` (trials,)."""

    scores: Scores
    terms: Scores
    weights: Scores

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def fit_tail(strangers: Trials, speakers: int, pairs: int, aim: float = AIM) -> Calibration:
    """`pairs` counts the distinct pairs of `speakers` people that `strangers` were drawn from."""
    start = _quantile_line(strangers, 1 - TAIL_RATE * aim)
    excess = strangers.scores - strangers.terms @ start
    tail = excess > 1e-3 * strangers.scores.std() + 1e-12
    if tail.sum() < 10:
        raise CalibrationError("these speakers' scores hardly differ, so no threshold can be fitted to them")
    log_spread = _log_mean_line(Trials(excess[tail], strangers.terms[tail], strangers.weights[tail]))
    excess *= np.exp(-strangers.terms @ log_spread)

    rates = np.geomspace(TAIL_RATE / 2, min(_COUNTABLE_PAIRS / pairs, 0.01), 12)
    counted = np.quantile(excess, 1 - rates * aim, weights=strangers.weights, method="inverted_cdf")
    steps = np.array([threshold_for(rate) for rate in rates]) - threshold_for(TAIL_RATE)
    bend = _bend(steps, counted, _UNKNOWN_BEND / math.sqrt(speakers))
    curve = steps + bend * steps**2
    log_spread[0] += math.log(counted @ curve / (curve @ curve))

    return Calibration(
        start=tuple(start),
        log_spread=tuple(log_spread),
        bend=bend,
        margin=1 / math.sqrt(speakers),  # About the standard error of the threshold for 1 %.
        lowest_rate=pairs**-2.0,  # In orders of magnitude, twice as far as the pairs can count.
    )


def _least_squares(terms: Scores, values: Scores, weights: Scores) -> Scores:
    weighted = terms.T * (weights / weights.sum())
    solution: Scores = np.linalg.solve(weighted @ terms + _RIDGE, weighted @ values).astype(np.float64)
    return solution


def _quantile_line(trials: Trials, level: float) -> Scores:
    """Quantile regression, by reweighted least squares."""
    line: Scores = np.zeros(trials.terms.shape[1])
    floor = 0.02 * trials.scores.std() + 1e-12
    line[0] = np.quantile(trials.scores, level)
    for _ in range(40):
        misses = trials.scores - trials.terms @ line
        pull = np.where(misses > 0, level, 1 - level) / np.maximum(np.abs(misses), floor)
        line = _least_squares(trials.terms, trials.scores, trials.weights * pull)
    return line


def _log_mean_line(trials: Trials) -> Scores:
    """The log of the mean of positive scores, as a line: gamma regression, by Fisher scoring."""
    line: Scores = np.zeros(trials.terms.shape[1])
    line[0] = np.log(trials.scores.mean())
    for _ in range(10):
        logs = trials.terms @ line
        line = _least_squares(trials.terms, logs + trials.scores * np.exp(-logs) - 1, trials.weights)
    return line


def _bend(steps: Scores, counted: Scores, least: float) -> float:
    """The bend whose curve, at some spread, lies nearest the `counted` quantiles."""
    bends = np.linspace(least, _MOST_BEND, 35)
    curves = steps + bends[:, None] * steps**2
    return float(bends[np.argmax(curves @ counted / np.linalg.norm(curves, axis=1))])
