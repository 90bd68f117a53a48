"""The audio by which the voices of a recording will be named, kept before it is known whose it is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import TICK, TICKS_PER_SECOND, Mask, Ticks
from spkengine.frontend.segments import LEAST_SECONDS, PROBE_SECONDS, Segment
from spkengine.plugin import Vectors, unit

_TICKS = 4 * TICKS_PER_SECOND
_ALWAYS_KEPT, _MOST_KEPT, _KEPT_ALIKE, _ALIKE = 120, 400, 10, 0.45
_LEAST_WINDOWS = 5


class _Excerpt(NamedTuple):
    samples: NDArray[np.int16]
    start: int

    def holds(self, ticks: NDArray[np.integer]) -> Mask:
        speech = np.zeros(len(self.samples) // TICK, bool)
        first, end = ticks.searchsorted(np.array([self.start, self.start + len(speech)], ticks.dtype))
        speech[ticks[first:end] - self.start] = True
        return speech


class Excerpts:
    """Past the first minutes, an excerpt is kept only while few like it are, so that each voice gets its share."""

    def __init__(self) -> None:
        self._kept: list[_Excerpt] = []
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._offered = 0

    def offer(self, segment: Segment, vectors: Vectors, middles: Ticks) -> None:
        """A whole stretch of the recording, with the vectors of its windows and the ticks of their middles."""
        assert segment.times is not None
        for start in range(0, len(segment.times), _TICKS):
            if not segment.speech[start : start + _TICKS].any():
                continue
            self._offered += 1
            inside = vectors[(middles - segment.times[start]) // _TICKS == 0]
            vector = unit(inside.sum(axis=0))
            if len(self._kept) < _ALWAYS_KEPT or (len(inside) >= _LEAST_WINDOWS and self._is_wanted(vector)):
                samples = segment.samples[start * TICK : (start + _TICKS) * TICK]
                self._keep(_Excerpt((samples * 32_767).astype(np.int16), int(segment.times[start])), vector)

    def of(self, ticks: NDArray[np.integer]) -> list[Segment]:
        """Up to a minute, from all over, of whoever speaks at these `ticks`."""
        marked = [(excerpt, excerpt.holds(ticks)) for excerpt in self._kept]
        own = [pair for pair in marked if pair[1].sum() >= LEAST_SECONDS * TICKS_PER_SECOND]
        seconds = sum(int(speech.sum()) for _, speech in own) / TICKS_PER_SECOND
        chosen = np.linspace(0, len(own), int(len(own) * PROBE_SECONDS / max(seconds, PROBE_SECONDS)), False)
        return [
            Segment.around(excerpt.samples.astype(np.float32), speech, excerpt.start)
            for excerpt, speech in (own[int(index)] for index in chosen)
        ]

    def _is_wanted(self, vector: Vectors) -> bool:
        room = _KEPT_ALIKE * math.log2(1 + self._offered / _ALWAYS_KEPT) / 2
        return bool(np.count_nonzero(self._vectors[_ALWAYS_KEPT:] @ vector > _ALIKE) < room)

    def _keep(self, excerpt: _Excerpt, vector: Vectors) -> None:
        self._kept.append(excerpt)
        self._vectors = np.vstack([self._vectors.reshape(-1, len(vector)), vector])
        if len(self._kept) > _MOST_KEPT:  # The one that is most like others makes way.
            common = int((self._vectors @ self._vectors.T > _ALIKE).sum(axis=1).argmax())
            del self._kept[common]
            self._vectors = np.delete(self._vectors, common, axis=0)
