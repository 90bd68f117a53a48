"""Loudness over time, mirrored about a middle line, in Braille dots: two by four to a cell."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Mask
from spkengine.tui.text import Lines, line

_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_BRAILLE = 0x2800


def pooled(values: NDArray[np.generic], count: int) -> NDArray[np.float64]:
    """The first axis stretched, or shrunk by averaging, to `count`."""
    if not len(values):
        return np.zeros((count, *values.shape[1:]))
    starts = np.arange(count) * len(values) // count
    sizes = np.maximum(np.diff(starts, append=len(values)), 1)
    means: NDArray[np.float64] = (np.add.reduceat(values.astype(np.float64), starts).T / sizes).T
    return means


def waveform(heights: NDArray[np.float64], marked: Mask, rows: int, colours: tuple[str, str]) -> Lines:
    """`heights`, from 0 to 1, has two for each cell of `marked`, which chooses the second colour."""
    from_middle = np.abs(np.arange(4 * rows) - (4 * rows - 1) / 2)
    dots = from_middle[:, None] < np.maximum(heights * 2 * rows, 1)
    codes = _BRAILLE + np.einsum("rycx,yx->rc", dots.reshape(rows, 4, -1, 2).astype(int), _DOTS)
    lines = []
    for row in codes.tolist():
        runs = groupby(zip(marked.tolist(), row, strict=True), lambda cell: cell[0])
        lines.append(line(*(("".join(chr(code) for _, code in run), colours[mark]) for mark, run in runs)))
    return lines
