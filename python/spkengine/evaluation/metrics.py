"""Error rates from scored trials, with intervals from resampling the speakers."""

from dataclasses import dataclass, fields
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from spkengine.results import Result

Sessions = Literal["same", "cross", "all"]
Doubles = NDArray[np.float64]

TARGET_PRIOR = 0.01
_RESAMPLES = 500
_MOST_THRESHOLDS = 2_000


@dataclass(frozen=True)
class Trials:
    """A row for each comparison. One that could not be scored has the score -inf."""

    scores: Doubles
    accepted: NDArray[np.bool_]
    target: NDArray[np.bool_]
    cross: NDArray[np.bool_]
    """Whether the probe is from another session than its speaker's enrolment."""
    probe: NDArray[np.intp]
    speaker: NDArray[np.intp]
    """Who speaks in the probe."""

    def where(self, rows: NDArray[np.bool_]) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


class Figure(Result):
    """A value with its 95 % interval."""

    value: float
    low: float
    high: float


class Evaluation(Result):
    """One backend on one kind of trial. Rates are fractions; those at the threshold need a calibration."""

    backend: str
    sessions: Sessions
    speakers: int
    target_trials: int
    impostor_trials: int
    top1: Figure | None
    eer: Figure
    min_dcf: Figure
    """The least detection cost, for a target prior of 0.01 and equal costs. Rejecting everyone costs 1."""
    false_accept_rate: float
    true_accepted: Figure | None
    impostors_accepted: Figure | None


def error_curve(trials: Trials, weights: Doubles) -> tuple[Doubles, Doubles]:
    """Miss and false-accept rates (rows, thresholds), each row of `weights` (rows, speakers) being one resample."""
    # Between two targets' scores only false accepts change, so the best thresholds are among those scores.
    levels = np.unique(trials.scores[trials.target & np.isfinite(trials.scores)])
    levels = np.append(levels[:: len(levels) // _MOST_THRESHOLDS + 1], np.inf)
    reached = np.searchsorted(levels, trials.scores, side="right")

    def share_below(rows: NDArray[np.bool_]) -> Doubles:
        cells = trials.speaker[rows] * len(levels) + reached[rows]
        counts = np.bincount(cells, minlength=weights.shape[1] * len(levels)).reshape(-1, len(levels))
        below: Doubles = (weights @ counts.astype(float)).cumsum(axis=1)
        return _ratio(below, below[:, -1:])

    return share_below(trials.target), 1 - share_below(~trials.target)


def measure(trials: Trials, backend: str, sessions: Sessions, rate: float, *, calibrated: bool) -> Evaluation:
    present = np.unique(trials.speaker)
    weights = np.zeros((_RESAMPLES + 1, present[-1] + 1))
    weights[0, present] = 1
    chances = np.full(len(present), 1 / len(present))
    weights[1:, present] = np.random.default_rng(0).multinomial(len(present), chances, _RESAMPLES)

    def share(hits: NDArray[np.bool_], speakers: NDArray[np.intp]) -> Figure | None:
        if not len(hits):
            return None
        tallies = (np.bincount(speakers, count, weights.shape[1]).astype(float) for count in (hits, None))
        return _figure(_ratio(*(weights @ tally for tally in tallies)), len(hits))

    misses, false_accepts = error_curve(trials, weights)
    targets, impostors = trials.where(trials.target), trials.where(~trials.target)
    cost = misses + false_accepts * (1 - TARGET_PRIOR) / TARGET_PRIOR
    return Evaluation(
        backend=backend,
        sessions=sessions,
        speakers=len(present),
        target_trials=len(targets.scores),
        impostor_trials=len(impostors.scores),
        top1=share(*_ranked_first(trials)),
        eer=_figure(np.maximum(misses, false_accepts).min(axis=1), len(targets.scores)),
        min_dcf=_figure(cost.min(axis=1), len(targets.scores)),
        false_accept_rate=rate,
        true_accepted=share(targets.accepted, targets.speaker) if calibrated else None,
        impostors_accepted=share(impostors.accepted, impostors.speaker) if calibrated else None,
    )


def _ranked_first(trials: Trials) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """For each probe that met both its speaker and others, whether its speaker won, and who that is."""
    best = np.full((2, trials.probe.max() + 1), np.nan)
    np.fmax.at(best, (trials.target.astype(np.intp), trials.probe), trials.scores)
    speakers = np.zeros(best.shape[1], np.intp)
    speakers[trials.probe] = trials.speaker
    met = ~np.isnan(best).any(axis=0)
    return (best[1] > best[0])[met], speakers[met]


def _ratio(part: Doubles, whole: Doubles) -> Doubles:
    """NaN where a resample drew no such trial."""
    return part / np.where(whole > 0, whole, np.nan)


def _figure(values: Doubles, trials: int) -> Figure:
    low, high = np.nanquantile(values, [0.025, 0.975])
    # Resampling cannot find an error that never happened; the rule of three bounds its rate.
    unseen = min(3 / trials, 1)
    return Figure(
        value=values[0],
        low=min(low, 1 - unseen) if values[0] == 1 else low,
        high=max(high, unseen) if values[0] == 0 else high,
    )
