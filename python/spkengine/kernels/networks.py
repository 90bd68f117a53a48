"""A dense layer, and the speech gate's kind of network, which is made of such."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from spkengine import _native
from spkengine.kernels.arguments import Floats, matrix, vector
from spkengine.kernels.runtime import instruction_set


class Dense:
    """`rows @ weights + bias`, with `weights` (inputs, outputs) packed once and `bias` (outputs,)."""

    def __init__(self, weights: ArrayLike, bias: ArrayLike | None = None) -> None:
        factors = matrix("weights", weights)
        offsets = np.zeros(factors.shape[1], np.float32) if bias is None else vector("bias", bias)
        self._packed = _native.Dense(instruction_set(), factors, offsets)

    def __call__(self, rows: ArrayLike, *, relu: bool = False) -> Floats:
        """Map `rows` (rows, inputs) to (rows, outputs). With `relu`, negative results become zero."""
        return self._packed.apply(matrix("rows", rows), bool(relu))


class TimeDelayNetwork:
    """A rectified layer, then rectified layers that each add to the sum so far, then a linear one.

    Each of the middle `layers` reads its `taps`: steps relative to its own, side by side, and zero beyond the ends.
    """

    def __init__(self, layers: Sequence[Dense], taps: Sequence[Sequence[int]]) -> None:
        self._packed = _native.TimeDelayNetwork([layer._packed for layer in layers], list(map(list, taps)))

    def __call__(self, bands: ArrayLike) -> Floats:
        """The last layer's outputs for each step of `time_delay_inputs(bands)`: (steps, outputs)."""
        return self._packed.apply(matrix("bands", bands))


def time_delay_inputs(bands: ArrayLike) -> Floats:
    """From log-mel (frames, B), a step for every two frames that is free of their level: (steps, 4 * (B + 1)).

    Each frame is measured against the loudest band of the last fifty, and says how that peak moved. A step
    holds its own two frames and one on either side.
    """
    return _native.time_delay_inputs(matrix("bands", bands))
