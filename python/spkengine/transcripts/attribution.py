"""Who says a cue, or each of its words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from spkengine.reports import speaker_of
from spkengine.results import Turn

Times = tuple[float, float]

_NOBODY = Turn(start=0, end=0, name=None)


class Run(NamedTuple):
    """Words in a row that one speaker says: those from `first` to before `stop`."""

    speaker: str
    first: int
    stop: int


class Speakers:
    def __init__(self, turns: Iterable[Turn]) -> None:
        self._turns = sorted(turns, key=lambda turn: turn.start) or [_NOBODY]
        self._starts = [turn.start for turn in self._turns]
        # A caller's turns may overlap, so the one that started last need not end last.
        self._reach = list(accumulate((turn.end for turn in self._turns), max))

    def overlapping(self, start: float, end: float) -> dict[str, float]:
        """The seconds that each speaker has between these times."""
        seconds: dict[str, float] = {}
        for turn in self._turns[bisect_right(self._reach, start) : bisect_left(self._starts, end)]:
            if turn.end > start:
                speaker = speaker_of(turn)
                seconds[speaker] = seconds.get(speaker, 0) + min(end, turn.end) - max(start, turn.start)
        return seconds

    def during(self, start: float, end: float) -> str:
        """Whoever speaks most between these times, or else nearest to them."""
        if seconds := self.overlapping(start, end):
            return max(seconds, key=seconds.__getitem__)
        after = bisect_right(self._reach, start)
        before = bisect_left(self._reach, self._reach[max(after - 1, 0)])
        near = [self._turns[before], *self._turns[after : after + 1]]
        return speaker_of(min(near, key=lambda turn: max(turn.start - end, start - turn.end)))

    def runs(self, words: Sequence[Times | None]) -> list[Run]:
        """A word with no times goes with the one before it. There are no runs if none has any."""
        own = [word and self.during(*word) for word in words]
        if not (opener := next(filter(None, own), None)):
            return []
        speakers = list(accumulate(own, lambda before, speaker: speaker or before, initial=opener))[1:]
        runs: list[Run] = []
        for speaker, alike in groupby(speakers):
            first = runs[-1].stop if runs else 0
            runs.append(Run(speaker, first, first + len(list(alike))))
        return runs
