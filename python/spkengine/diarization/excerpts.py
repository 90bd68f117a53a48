"""The audio by which the voices of a recording will be named, kept before it is known whose it is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import TICK, TICKS_PER_SECOND, Mask, Ticks
from spkengine.diarization.windows import cosines
from spkengine.frontend.segments import LEAST_SECONDS, PROBE_SECONDS, Segment
from spkengine.plugin import Vectors, unit

_TICKS = 4 * TICKS_PER_SECOND
_ALWAYS_KEPT, _MOST_KEPT, _KEPT_ALIKE, _ALIKE = 90, 220, 3, 0.45
_LEAST_WINDOWS = 5


class Excerpt(NamedTuple):
    """Up to 4 s from the tick `start`, with the mean direction of so many `windows`."""

    samples: NDArray[np.int16]
    start: int
    vector: Vectors
    windows: int

    def holds(self, ticks: NDArray[np.integer]) -> Mask:
        speech = np.zeros(len(self.samples) // TICK, bool)
        first, end = ticks.searchsorted(np.array([self.start, self.start + len(speech)], ticks.dtype))
        speech[ticks[first:end] - self.start] = True
        return speech


def excerpts_of(segment: Segment, start: int, vectors: Vectors, middles: Ticks) -> list[Excerpt]:
    """Of a whole stretch from the tick `start`, given the vectors of its windows and the ticks of their middles."""
    found = []
    for first in range(0, len(segment.speech), _TICKS):
        if segment.speech[first : first + _TICKS].any():
            inside = vectors[(middles - start - first) // _TICKS == 0]
            samples = (segment.samples[first * TICK : (first + _TICKS) * TICK] * 32_767).astype(np.int16)
            found.append(Excerpt(samples, start + first, unit(inside.sum(axis=0)), len(inside)))
    return found


class Excerpts:
    """Past the first minutes, an excerpt is kept only while few like it are, so that each voice gets its share."""

    def __init__(self) -> None:
        self._kept: list[Excerpt] = []
        self._offered = 0
        # One block: many small ones that stay would pin the memory between them. Rows cost nothing until written.
        self._rows = np.empty((_MOST_KEPT, _TICKS * TICK), np.int16)
        self._vectors: Vectors = np.zeros((0, 0), np.float32)

    def offer(self, excerpt: Excerpt) -> None:
        self._offered += 1
        if not self._kept:
            self._vectors = np.zeros((_MOST_KEPT, len(excerpt.vector)), np.float32)
        if (row := len(self._kept)) >= _ALWAYS_KEPT and not self._is_wanted(excerpt):
            return
        if row == _MOST_KEPT:  # The one that is most like others makes way.
            row = int((cosines(self._vectors, self._vectors) > _ALIKE).sum(axis=1).argmax())
        samples = self._rows[row, : len(excerpt.samples)]
        samples[:], self._vectors[row] = excerpt.samples, excerpt.vector
        self._kept[row : row + 1] = [excerpt._replace(samples=samples)]

    def of(self, ticks: NDArray[np.integer]) -> list[Segment]:
        """Up to a minute, from all over, of whoever speaks at these `ticks`."""
        marked = [(one, one.holds(ticks)) for one in sorted(self._kept, key=lambda one: one.start)]
        own = [pair for pair in marked if pair[1].sum() >= LEAST_SECONDS * TICKS_PER_SECOND]
        seconds = sum(int(speech.sum()) for _, speech in own) / TICKS_PER_SECOND
        chosen = np.linspace(0, len(own), int(len(own) * min(PROBE_SECONDS / (seconds or 1), 1)), False)
        return [
            Segment.around(excerpt.samples.astype(np.float32), speech, excerpt.start)
            for excerpt, speech in (own[int(index)] for index in chosen)
        ]

    def _is_wanted(self, excerpt: Excerpt) -> bool:
        room = _KEPT_ALIKE * (1 + math.log2(self._offered / _ALWAYS_KEPT))
        alike = np.einsum("kd,d->k", self._vectors[_ALWAYS_KEPT:], excerpt.vector) > _ALIKE
        return excerpt.windows >= _LEAST_WINDOWS and int(np.count_nonzero(alike)) < room
