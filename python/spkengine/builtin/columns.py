"""Matrices whose columns differ widely in spread, as those of MFCC and LPC do."""

import numpy as np

from spkengine.plugin import Arrays, Frames

_LEVELS = 255


def spreads(frames: Frames) -> Frames:
    """Each column's standard deviation, or 1 where it is constant: (dimensions,)."""
    found = frames.std(axis=0, dtype=np.float64)
    return np.where(found > 1e-12, found, 1).astype(np.float32)


def to_bytes(name: str, matrix: Frames) -> Arrays:
    """`matrix` rounded to 256 levels over the range of each column, which keeps a cohort small."""
    low = matrix.min(axis=0)
    step = (matrix.max(axis=0) - low) / _LEVELS
    levels = np.rint((matrix - low) / np.maximum(step, 1e-30)).clip(0, _LEVELS)
    return {name: levels.astype(np.uint8), f"{name}_grid": np.array([low, step], np.float32)}


def from_bytes(name: str, arrays: Arrays) -> Frames:
    """The matrix that `to_bytes` put into `arrays`."""
    low, step = arrays[f"{name}_grid"]
    matrix: Frames = low + step * arrays[name]
    return matrix
