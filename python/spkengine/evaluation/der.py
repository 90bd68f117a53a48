"""The diarization error rate and its parts, by pyannote.metrics."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic import computed_field

from spkengine.errors import ArgumentError
from spkengine.extras import needing
from spkengine.results import Result, Turn

# Times are written rounded, so turns that only touch may seem to overlap by so much.
_ROUNDING_SECONDS = 0.011


class DiarizationErrors(Result):
    """One recording, or the sum of all. Rates are fractions of `speech_seconds`, and `None` without any."""

    recording: str | None
    """`None` for the sum."""
    speech_seconds: float
    """The reference's speech that is scored. Where two people speak at once, both count."""
    missed_seconds: float
    false_alarm_seconds: float
    confused_seconds: float
    reference_speakers: int
    found_speakers: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def der(self) -> float | None:
        """The three other rates together."""
        return self._rate(self.missed_seconds + self.false_alarm_seconds + self.confused_seconds)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def missed(self) -> float | None:
        return self._rate(self.missed_seconds)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_alarm(self) -> float | None:
        return self._rate(self.false_alarm_seconds)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def confused(self) -> float | None:
        return self._rate(self.confused_seconds)

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        amounts = (name for name in cls.model_fields if name != "recording")
        return cls(
            recording=None, **{name: round(sum(getattr(one, name) for one in parts), 6) for name in amounts}
        )

    def _rate(self, seconds: float) -> float | None:
        return seconds / self.speech_seconds if self.speech_seconds else None


class DiarizationEvaluation(Result):
    """How well some recordings were labelled."""

    recordings: tuple[DiarizationErrors, ...]
    total: DiarizationErrors
    collar: float
    """The seconds that are not scored on each side of every start and end in the reference."""
    skip_overlap: bool
    warnings: tuple[str, ...] = ()
    """Which recordings only one side has, and what became of them."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def right_counts(self) -> int:
        """In how many recordings the number of speakers was found."""
        return sum(one.found_speakers == one.reference_speakers for one in self.recordings)


class ErrorRate:
    """Make it before the labelling: it refuses at once a bad collar, and says if pyannote is missing."""

    def __init__(self, collar: float, *, skip_overlap: bool) -> None:
        if not (isinstance(collar, int | float) and 0 <= collar < math.inf):
            raise ArgumentError(f"the collar is a number of seconds from 0 up, not {collar!r}")
        with needing("metrics"):
            from pyannote.metrics.diarization import DiarizationErrorRate
        # Its collar is the whole width, where NIST's and ours is that of one side.
        self._metric = DiarizationErrorRate(collar=2 * collar, skip_overlap=skip_overlap)

    def measure(
        self,
        recording: str,
        reference: Sequence[Turn],
        found: Sequence[Turn],
        stretches: Sequence[tuple[float, float]] | None,
    ) -> DiarizationErrors:
        """Within `stretches`, or else wherever either side has a turn."""
        from pyannote.core import Segment, Timeline

        stretches = stretches or [(0, max((turn.end for turn in (*reference, *found)), default=0))]
        scored = Timeline([Segment(*stretch) for stretch in stretches]).support()
        truth, guess = _annotation(reference), _annotation(found)
        parts = self._metric.compute_components(truth, guess, uem=scored)
        return DiarizationErrors(
            recording=recording,
            speech_seconds=round(parts["total"], 6),
            missed_seconds=round(parts["missed detection"], 6),
            false_alarm_seconds=round(parts["false alarm"], 6),
            confused_seconds=round(parts["confusion"], 6),
            reference_speakers=len(truth.crop(scored).labels()),
            found_speakers=len(guess.crop(scored).labels()),
        )


def _annotation(turns: Iterable[Turn]) -> Any:
    """A person's turns are joined where they overlap, or pyannote would hear two people there."""
    from pyannote.core import Annotation, Segment

    own: dict[tuple[str | None, str], list[list[float]]] = {}
    for turn in sorted(turns, key=lambda turn: turn.start):
        spans = own.setdefault((turn.name, turn.speaker), [])
        if spans and turn.start < spans[-1][1] - _ROUNDING_SECONDS:
            spans[-1][1] = max(spans[-1][1], turn.end)
        else:
            spans.append([turn.start, turn.end])
    annotation = Annotation()
    for number, spans in enumerate(own.values()):
        for span in spans:
            annotation[Segment(*span), number] = number
    return annotation
