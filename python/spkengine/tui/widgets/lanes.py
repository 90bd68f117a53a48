"""A conversation sorted by speaker, so that drawing it costs the same for ten turns and for ten thousand."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spkengine.reports import speaker_of
from spkengine.results import Turn
from spkengine.tui import theme


@dataclass(frozen=True, eq=False)
class Lane:
    """One speaker. `edges` are the starts and ends of their turns, and `spoken` their talk time up to each."""

    label: str
    colour: str
    turns: Sequence[Turn]
    edges: NDArray[np.float64]
    spoken: NDArray[np.float64]

    @classmethod
    def of(cls, label: str, colour: str, turns: Sequence[Turn]) -> Self:
        edges = np.array([(turn.start, turn.end) for turn in turns]).ravel()
        steps = np.diff(edges, prepend=0)
        steps[::2] = 0
        return cls(label, colour, turns, edges, steps.cumsum())

    @property
    def name(self) -> str | None:
        return self.turns[0].name

    @property
    def seconds(self) -> float:
        return float(self.spoken[-1])

    def shares(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """How much of the time between each two of `times` they speak, from 0 to 1."""
        return np.diff(np.interp(times, self.edges, self.spoken)) / np.diff(times)


@dataclass(frozen=True, eq=False)
class Talk:
    """The turns of a recording of so many `seconds`, and their lanes by label, in order of first speech."""

    turns: Sequence[Turn] = ()
    seconds: float = 0
    lanes: Mapping[str, Lane] = field(default_factory=dict)

    @classmethod
    def of(cls, turns: Sequence[Turn], seconds: float = 0) -> Self:
        own: dict[str, list[Turn]] = {}
        for turn in turns:
            own.setdefault(speaker_of(turn), []).append(turn)
        colours = theme.distinct_colours(own)
        lanes = {label: Lane.of(label, colours[label], theirs) for label, theirs in own.items()}
        return cls(turns, max(seconds, turns[-1].end if turns else 0), lanes)

    def index_at(self, time: float) -> int:
        """That of the last turn to have begun by then, or else of the first."""
        return max(bisect_right(self.turns, time, key=lambda turn: turn.start) - 1, 0)

    def lane_of(self, turn: Turn) -> Lane:
        return self.lanes[speaker_of(turn)]

    def named(self, lane: Lane, name: str) -> Self:
        """With the turns of `lane` given to `name`. Their scores were of somebody else, and go."""
        theirs = {"name": name, "speaker": name, "score": None}
        turns = [
            turn.model_copy(update=theirs) if speaker_of(turn) == lane.label else turn for turn in self.turns
        ]
        return self.of(turns, self.seconds)
