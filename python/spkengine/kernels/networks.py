"""Dense layers, and the speech gate's kind of network, which is made of such."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from spkengine import _native
from spkengine.errors import ArgumentError
from spkengine.kernels.arguments import Floats, contiguous, matrix, vector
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


class DenseStack:
    """`rows @ weights` for each of several layers, with `weights` (layers, inputs, outputs) packed once."""

    def __init__(self, weights: ArrayLike) -> None:
        stack = contiguous("weights", weights, 3, np.float32)
        if not stack.size:
            raise ArgumentError(f"weights must not be empty, as those of shape {stack.shape} are")
        self._weights, (self._layers, inputs, self._outputs) = stack, stack.shape
        self._packed = _native.DenseStack(instruction_set(), stack.reshape(-1, self._outputs), inputs)

    def __reduce__(self) -> tuple[type["DenseStack"], tuple[Floats]]:
        return DenseStack, (self._weights,)

    def __call__(self, rows: ArrayLike) -> Floats:
        """Map `rows` (layers, rows, inputs) to (layers, rows, outputs)."""
        stack = contiguous("rows", rows, 3, np.float32)
        layers, count, inputs = stack.shape
        if layers != self._layers:
            raise ArgumentError(f"rows must be for {self._layers} layers, not {layers}")
        return self._packed.apply(stack.reshape(layers * count, inputs)).reshape(layers, count, self._outputs)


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
