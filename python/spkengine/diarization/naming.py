"""Giving the voices of a conversation the names of people who are enrolled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from spkengine.frontend.segments import LEAST_SECONDS, Segment
from spkengine.model.speaker_model import SpeakerModel
from spkengine.scoring.calibration import threshold_for
from spkengine.scoring.gallery import Gallery
from spkengine.scoring.policy import Policy

_CANDIDATES = 8
_LEVEL_SHARE = 0.65
_COMMON_RATE = 0.1


class Name(NamedTuple):
    """Who a voice is, if anybody, and the score of its best match."""

    name: str | None = None
    score: float | None = None


@dataclass(frozen=True)
class Naming:
    """Who can be named, and the score that a name takes: none in a closed set."""

    model: SpeakerModel
    gallery: Gallery
    threshold: float | None
    least_seconds: float

    @classmethod
    def of(cls, policy: Policy, model: SpeakerModel, gallery: Gallery) -> Self:
        if not (gallery.speech_seconds >= policy.min_enrolled_seconds).any():
            return cls(model, Gallery([], gallery.correction), None, 0)
        return cls(
            model, gallery, policy.threshold_among(gallery, model.calibration), policy.min_enrolled_seconds
        )

    def name(self, speech: Sequence[Segment]) -> Name:
        if not self.gallery or (probe := self.model.probe(speech)).seconds < LEAST_SECONDS:
            return Name()
        for name, score, seconds in self.gallery.search(probe, _CANDIDATES):
            if seconds >= self.least_seconds:
                return Name(name if self.threshold is None or score >= self.threshold else None, score)
        return Name()

    def rules_out(self, one: Name) -> bool:
        """Whether even its best match scores as strangers commonly do."""
        return (
            bool(self.model.calibration)
            and one.name is None
            and (one.score or 0) < threshold_for(_COMMON_RATE)
        )

    def stands(self, one: Name, others: Sequence[Name], *, distinct: bool = False) -> bool:
        """Whether a voice keeps its name beside the `others` of its conversation, which may be known to be `distinct`.

        Somebody who scores 7 here does not also score 3.5, though a stranger who resembles them may.
        """
        best = max((other.score or 0 for other in others if other.name == one.name), default=None)
        if one.score is None or best is None or one.score >= best or self.threshold is None:
            return True
        return not distinct and (not self.model.calibration or one.score >= _LEVEL_SHARE * best)


def stranger(number: int) -> str:
    return f"Speaker {number}"


def number_of(label: str) -> int:
    """Of a `stranger`, or of RTTM's spelling of one; 0 for any other label."""
    found = re.fullmatch(r"(?:speaker[ _]?)?([0-9]{1,9})", label, re.IGNORECASE)
    return int(found[1]) if found else 0
