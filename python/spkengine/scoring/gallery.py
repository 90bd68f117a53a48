"""Enrolled people, in blocks that are packed for scoring once and searched many times."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Arrays, Scores
from spkengine.scoring.calibration import Calibration
from spkengine.scoring.correction import Correction
from spkengine.scoring.index import Index, VectorProbe
from spkengine.stack import Stack

_INDEXED_FROM = 2_048  # Fewer people are as soon all calibrated.


class Packer(Protocol):
    """What a gallery needs of a `SpeakerModel`."""

    @property
    def calibration(self) -> Calibration | None: ...

    def pack(self, voiceprints: Stack) -> Any: ...

    def index(self, packs: Sequence[Any]) -> Index | None: ...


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
        chosen = np.arange(len(self))[rows].tolist()
        listed = (
            self.names if 16 * len(chosen) < len(self) else list(self.names)
        )  # A store's are decoded on demand.
        names = [listed[row] for row in chosen]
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
        self._indexes: dict[Packer, Index | None] = {}

    def __reduce__(self) -> tuple[type["Gallery"], tuple[Any, ...]]:
        return Gallery, (self.blocks, self.correction, self.peers)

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
        return probe.score(self._packs(probe.model))

    def search(self, probe: Probe, k: int) -> list[Match]:
        """The `k` best matches for one clip, best first."""
        places, scores = self.best(probe, k)
        return [
            Match(block.names[row], score, float(block.speech_seconds[row]))
            for place, score in zip(places.tolist(), self.correction.apply(scores).tolist(), strict=True)
            for block, row in [self.locate(place)]
        ]

    def best(self, probe: Probe, k: int) -> tuple[NDArray[np.int64], Scores]:
        """The places of the `k` best matches, and their uncorrected scores. Of equals, the earlier comes first."""
        index = self.index(probe.model)
        found = index.shortlist(cast(VectorProbe, probe), k) if index else None
        places, scores = found or (np.arange(len(self)), self.uncorrected(probe)[0])
        rows = (
            np.flatnonzero(scores >= np.partition(scores, -k)[-k])
            if k < len(scores)
            else np.arange(len(scores))
        )
        rows = rows[np.lexsort((places[rows], -scores[rows]))[:k]]
        return places[rows], scores[rows]

    def index(self, model: Packer) -> Index | None:
        """None if a search calibrates everyone."""
        if model not in self._indexes:
            self._indexes[model] = model.index(self._packs(model)) if len(self) >= _INDEXED_FROM else None
        return self._indexes[model]

    def _packs(self, model: Packer) -> list[Any]:
        return [block.pack(model) for block in self.blocks]

    def name(self, place: int) -> str:
        """`names[place]`, without listing them all."""
        block, row = self.locate(place)
        return block.names[row]

    def name_of(self, id: int) -> str:
        block = self.blocks[bisect_right(self.blocks, id, key=lambda block: block.ids[0]) - 1]
        return block.names[int(block.ids.searchsorted(id))]

    def locate(self, place: int) -> tuple[Block, int]:
        """The block and the row of `names[place]`."""
        index = bisect_right(self._starts, place) - 1
        return self.blocks[index], place - self._starts[index]
