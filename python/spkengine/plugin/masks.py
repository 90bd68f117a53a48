"""What voice activity detectors do to their decisions: runs, gaps and hangover, counted in frames."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.arrays import TICK, Mask

ScalarT = TypeVar("ScalarT", np.float32, np.bool_)


def widen(values: NDArray[ScalarT], early: int, late: int) -> NDArray[ScalarT]:
    """Let each of `values` (frames,) begin `early` frames sooner and last `late` frames longer.

    This is a running maximum, so it serves levels as well as masks.
    """
    return kernels.running_max(values.astype(np.float32), early, late).astype(values.dtype)


def runs(mask: Mask) -> NDArray[np.intp]:
    """(runs, 2): where each stretch of true values starts, and where it has ended."""
    padded = np.zeros(len(mask) + 2, np.bool_)
    padded[1:-1] = mask
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def bridge(mask: Mask, gap: int) -> Mask:
    """Fill the gaps of at most `gap` frames that have true values on both sides."""
    bridged = mask.copy()
    for start, end in runs(mask).ravel()[1:-1].reshape(-1, 2).tolist():
        if end - start <= gap:
            bridged[start:end] = True
    return bridged


def to_ticks(mask: Mask, hop: int, samples: int, offset: int = 0) -> Mask:
    """One decision per 10 ms of `samples`, from one per `hop` samples that begin at sample `offset`."""
    centres = np.arange(samples // TICK) * TICK + (TICK // 2 - offset)
    return mask.take(centres // hop, mode="clip") if len(mask) else np.zeros(len(centres), np.bool_)
