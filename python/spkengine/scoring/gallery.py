"""Enrolled people, in blocks that are packed for scoring once and searched many times."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Arrays, Scores
from spkengine.scoring.calibration import Calibration
from spkengine.scoring.correction import Correction
from spkengine.stack import Stack


class Packer(Protocol):
    """What a gallery needs of a `SpeakerModel`."""

    @property
    def calibration(self) -> Calibration | None: ...

    def pack(self, voiceprints: Stack) -> Any: ...


class Probe(Protocol):
    """Speech that a `SpeakerModel` has made ready for scoring: one clip, or several."""

    @property
    def model(self) -> Packer: ...

    @property
    def seconds(self) -> float:
        """Its net speech; that of the shortest, if there are several."""

    def score(self, packs: Sequence[Any]) -> Scores:
        """(probes, people) against what the model packed, on the calibrated scale if it has one."""


@dataclass(frozen=True, eq=False)
class Block:
    """Some people, in order of `ids`, with all the speech that each has enrolled."""

    ids: NDArray[np.int64]
    names: Sequence[str]
    speech_seconds: NDArray[np.float64]
    voiceprints: Stack
    _packs: dict[Packer, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def one(cls, id: int, name: str, speech_seconds: float, voiceprint: Arrays) -> Self:
        return cls(np.array([id]), [name], np.array([speech_seconds], float), Stack.of([voiceprint]))

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([block.ids for block in blocks]),
            [name for block in blocks for name in block.names],
            np.concatenate([block.speech_seconds for block in blocks]),
            Stack.join(block.voiceprints for block in blocks),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Block":
        listed = list(self.names)
        names = [listed[row] for row in np.arange(len(self))[rows].tolist()]
        return Block(self.ids[rows], names, self.speech_seconds[rows], self.voiceprints[rows])

    def __reduce__(self) -> tuple[type["Block"], tuple[Any, ...]]:
        return Block, (self.ids, self.names, self.speech_seconds, self.voiceprints)

    def pack(self, model: Packer) -> Any:
        if model not in self._packs:
            self._packs[model] = model.pack(self.voiceprints)
        return self._packs[model]


class Match(NamedTuple):
    name: str
    score: float
    speech_seconds: float


class Gallery:
    """People as they were at one moment. It can meet any probe of the model that made their voiceprints."""

    def __init__(self, blocks: Iterable[Block], correction: Correction | None = None, peers: int = 0) -> None:
        """`correction` is that of the store which they are from, and `peers` the number of people in it."""
        self.correction, self.peers = correction or Correction(), peers
        self.blocks = [block for block in blocks if len(block)]
        self._starts = list(accumulate(map(len, self.blocks), initial=0))

    @classmethod
    def of(cls, people: Mapping[str, tuple[float, Arrays]], correction: Correction | None = None) -> Self:
        """People who are in no store: each name's seconds of speech and voiceprint."""
        seconds, voiceprints = [one[0] for one in people.values()], [one[1] for one in people.values()]
        return cls(
            [Block(np.arange(len(people)), list(people), np.array(seconds), Stack.of(voiceprints))],
            correction,
        )

    def __len__(self) -> int:
        return self._starts[-1]

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        return np.concatenate([np.zeros(0, np.int64), *(block.ids for block in self.blocks)])

    @cached_property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in block.names]

    @cached_property
    def speech_seconds(self) -> NDArray[np.float64]:
        return np.concatenate([np.zeros(0), *(block.speech_seconds for block in self.blocks)])

    def some(self, ids: Sequence[int]) -> "Gallery":
        parts = [block[rows] for block in self.blocks if len(rows := np.flatnonzero(np.isin(block.ids, ids)))]
        return Gallery([Block.join(parts)] if parts else [], self.correction, self.peers)

    def scores(self, probe: Probe) -> Scores:
        """(probes, people), in the order of `names`. There must be somebody."""
        return self.correction.apply(self.uncorrected(probe))

    def uncorrected(self, probe: Probe) -> Scores:
        return probe.score([block.pack(probe.model) for block in self.blocks])

    def search(self, probe: Probe, k: int) -> list[Match]:
        """The `k` best matches for one clip, best first."""
        scores = self.scores(probe)[0]
        best = np.argpartition(-scores, k)[:k] if k < len(scores) else np.arange(len(scores))
        best = best[np.lexsort((best, -scores[best]))]
        return [
            Match(block.names[row], float(scores[place]), float(block.speech_seconds[row]))
            for place in best.tolist()
            for block, row in [self._find(place)]
        ]

    def name(self, place: int) -> str:
        """`names[place]`, without listing them all."""
        block, row = self._find(place)
        return block.names[row]

    def _find(self, place: int) -> tuple[Block, int]:
        index = bisect_right(self._starts, place) - 1
        return self.blocks[index], place - self._starts[index]
