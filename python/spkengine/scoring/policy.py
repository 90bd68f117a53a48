"""From scores to decisions, with their reasons."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

from spkengine.config import Config
from spkengine.errors import ArgumentError, CalibrationError
from spkengine.frontend.segments import LEAST_SECONDS
from spkengine.results import Candidate, Identification, Verification, strictness
from spkengine.scoring.calibration import Calibration, threshold_for
from spkengine.scoring.gallery import Gallery, Probe
from spkengine.scoring.impostors import MOST_PROBES


@dataclass(frozen=True)
class Policy:
    """How one call decides. Unless the set is closed, it has either a rate or a threshold."""

    false_accept_rate: float | None
    threshold: float | None
    min_probe_seconds: float
    min_enrolled_seconds: float

    @classmethod
    def of(
        cls,
        config: Config,
        rate: float | None = None,
        threshold: float | None = None,
        closed_set: bool = False,
    ) -> Self:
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

    def threshold_among(self, gallery: Gallery, calibration: Calibration | None) -> float | None:
        """The score to reach against these people; none in a closed set."""
        if self.false_accept_rate is None:
            return self.threshold
        if calibration is None:
            raise CalibrationError(
                "the backend has no calibration for these options and this front end: "
                "run `spkengine calibrate`, or give a threshold"
            )
        # The store's own people are checked against the calibration, so their pairs count as its speakers' do.
        pairs = max(min(gallery.peers, MOST_PROBES) * (gallery.peers - 1) // 2, 1)
        if self.false_accept_rate < (lowest := min(calibration.lowest_rate, pairs**-2.0)) * (1 - 1e-9):
            raise CalibrationError(
                f"the calibration supports false-accept rates down to {lowest:.2g}, not "
                f"{self.false_accept_rate:.2g}: run `spkengine calibrate` on more speakers, or give a threshold"
            )
        return threshold_for(self.false_accept_rate, len(gallery))

    def identify(
        self, gallery: Gallery, probe: Probe, top: int = 1, source: str | None = None
    ) -> Identification:
        seconds = probe.seconds
        facts: dict[str, Any] = {"speech_seconds": seconds, "source": source}

        def answer(decision: Literal["identified", "unknown", "inconclusive"], reason: str) -> Identification:
            return Identification(decision=decision, reason=reason, **facts)

        if seconds < self.min_probe_seconds:
            heard = f"only {_rounded_down(seconds)} s of speech was" if seconds >= 0.1 else "no speech was"
            return answer("inconclusive", f"{heard} heard, and a decision needs {self.min_probe_seconds:g} s")
        if not gallery:
            return answer("unknown", "nobody is enrolled")

        matches = gallery.search(probe, max(top, 2))
        (name, score, enrolled), several = matches[0], len(matches) > 1
        facts["score"] = score
        facts["candidates"] = tuple(Candidate(name=one.name, score=one.score) for one in matches[:top])
        facts["margin"] = score - matches[1].score if several else None
        try:
            facts["threshold"] = threshold = self.threshold_among(gallery, probe.model.calibration)
        except CalibrationError as error:
            return answer("inconclusive", str(error))
        facts["false_accept_rate"] = self.false_accept_rate

        if enrolled < self.min_enrolled_seconds:
            whose = f"{name}, the best match," if several else name
            lack = f"has only {_rounded_down(enrolled)} s of speech enrolled"
            return answer(
                "inconclusive", f"{whose} {lack}, and a decision needs {self.min_enrolled_seconds:g} s"
            )
        if threshold is None:
            facts["name"] = name
            return answer("identified", f"{name} is the best match, and the set is closed")
        limit = f"the threshold {threshold:.2f}"
        if self.false_accept_rate:
            limit += f", which lets {strictness(self.false_accept_rate)} through"
        if not score >= threshold:  # So that no NaN is accepted.
            return answer("unknown", f"the {'best ' * several}score {score:.2f} is below {limit}")
        facts["name"] = name
        return answer("identified", f"the score {score:.2f} reaches {limit}")

    def verify(self, gallery: Gallery, probe: Probe) -> Verification:
        """A claim is an identification among one person, so the two calls cannot disagree."""
        found = self.identify(gallery, probe)
        decision = {"identified": "accept", "unknown": "reject"}.get(found.decision, found.decision)
        return Verification.model_validate(dict(found) | {"name": gallery.names[0], "decision": decision})


def _rounded_down(seconds: float) -> float:
    return math.floor(seconds * 10) / 10
