"""From scores to decisions, with their reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from spkengine.config import Config
from spkengine.conversation.cast import Cast
from spkengine.errors import ArgumentError, CalibrationError
from spkengine.model.calibration import rate_per_candidate, threshold_for
from spkengine.model.lineup import Lineup
from spkengine.pipeline.listener import LEAST_SECONDS
from spkengine.pipeline.pieces import Piece, speech_seconds
from spkengine.results import Candidate, Identification, Verification, strictness


@dataclass(frozen=True)
class Policy:
    """How one call decides. Unless the set is closed, it has either a rate or a threshold."""

    false_accept_rate: float | None
    threshold: float | None
    min_probe_seconds: float
    min_enrolled_seconds: float

    @classmethod
    def of(
        cls, config: Config, rate: float | None, threshold: float | None, closed_set: bool = False
    ) -> "Policy":
        if (rate is not None) + (threshold is not None) + bool(closed_set) > 1:
            raise ArgumentError("give only one of false_accept_rate, threshold and closed_set")
        if rate is not None and not (isinstance(rate, Real) and 1e-300 < float(rate) < 1):
            raise ArgumentError(f"false_accept_rate is a chance between 0 and 1, such as 0.01, not {rate!r}")
        if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
            raise ArgumentError(f"threshold must be a finite number, not {threshold!r}")
        if closed_set:
            return cls(None, None, LEAST_SECONDS, LEAST_SECONDS)
        if threshold is None:
            rate = rate or config.false_accept_rate
        return cls(rate, threshold, config.min_probe_seconds, config.min_enrolled_seconds)

    def threshold_among(self, lineup: Lineup) -> float | None:
        """The score to reach against these speakers; none in a closed set."""
        if self.false_accept_rate is None:
            return self.threshold
        people, lowest = len(lineup.names), lineup.lowest_rate
        if lowest is None:
            raise CalibrationError(
                f"{lineup.recognizer.model.recipe.backend.name!r} has no calibration for these options and this "
                "front end: run `spkengine calibrate`, or give a threshold"
            )
        if rate_per_candidate(self.false_accept_rate, people) < lowest * (1 - 1e-9):
            among = f" among {people:,} people" if people > 1 else ""
            raise CalibrationError(
                f"the calibration supports false-accept rates{among} down to {1 - (1 - lowest) ** people:.2g}, not "
                f"{self.false_accept_rate:.2g}: run `spkengine calibrate` on more speakers, or give a threshold"
            )
        return threshold_for(self.false_accept_rate, people)

    def cast(self, lineup: Lineup) -> Cast:
        """Who of `lineup` a conversation's turns can be given to, and at what score."""
        ready = np.flatnonzero(np.array(lineup.speech_seconds) >= self.min_enrolled_seconds)
        return Cast(lineup, ready, self.threshold_among(lineup) if len(ready) else None)


def identify(
    lineup: Lineup, pieces: Sequence[Piece], policy: Policy, top: int, source: str | None
) -> Identification:
    seconds, scores = lineup.score(pieces) if lineup.names else (speech_seconds(pieces), None)
    return decide(lineup, seconds, scores, policy, top, source)


def decide(
    lineup: Lineup,
    seconds: float,
    scores: NDArray[np.float64] | None,
    policy: Policy,
    top: int,
    source: str | None,
) -> Identification:
    """From what `lineup.score` gave."""
    facts: dict[str, Any] = {"speech_seconds": seconds, "source": source}

    def answer(decision: Literal["identified", "unknown", "inconclusive"], reason: str) -> Identification:
        return Identification(decision=decision, reason=reason, **facts)

    if seconds < policy.min_probe_seconds:
        heard = f"only {math.floor(seconds * 10) / 10} s of speech was" if seconds >= 0.1 else "no speech was"
        return answer("inconclusive", f"{heard} heard, and a decision needs {policy.min_probe_seconds:g} s")
    if scores is None:
        return answer("unknown", "nobody is enrolled")

    order = _best(scores, max(top, 2))
    name, score, enrolled = lineup.names[order[0]], float(scores[order[0]]), lineup.speech_seconds[order[0]]
    facts["score"] = score
    facts["candidates"] = tuple(Candidate(name=lineup.names[i], score=scores[i]) for i in order[:top])
    facts["margin"] = score - scores[order[1]] if len(order) > 1 else None
    try:
        facts["threshold"] = threshold = policy.threshold_among(lineup)
    except CalibrationError as error:
        return answer("inconclusive", str(error))
    facts["false_accept_rate"] = policy.false_accept_rate

    if enrolled < policy.min_enrolled_seconds:
        whose = f"{name}, the best match," if len(order) > 1 else name
        lack = f"has only {math.floor(enrolled * 10) / 10} s of speech enrolled"
        return answer(
            "inconclusive", f"{whose} {lack}, and a decision needs {policy.min_enrolled_seconds:g} s"
        )
    if threshold is None:
        facts["name"] = name
        return answer("identified", f"{name} is the best match, and the set is closed")
    limit = f"the threshold {threshold:.2f}"
    if policy.false_accept_rate:
        limit += f", which lets {strictness(policy.false_accept_rate)} through"
    if score < threshold:
        return answer("unknown", f"the {'best ' * (len(order) > 1)}score {score:.2f} is below {limit}")
    facts["name"] = name
    return answer("identified", f"the score {score:.2f} reaches {limit}")


def verify(lineup: Lineup, pieces: Sequence[Piece], policy: Policy) -> Verification:
    """A claim is an identification among one person, so the two calls cannot disagree."""
    found = identify(lineup, pieces, policy, 1, None)
    decision = {"identified": "accept", "unknown": "reject"}.get(found.decision, found.decision)
    return Verification.model_validate(dict(found) | {"name": lineup.names[0], "decision": decision})


def _best(scores: np.ndarray[Any, Any], count: int) -> list[int]:
    leaders = np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
    return list(leaders[np.lexsort((leaders, -scores[leaders]))].tolist())
