"""Dense layers, and the networks that are made of such: the speech gate's kind, and speaker networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spkengine import _native
from spkengine.errors import ArgumentError
from spkengine.kernels.arguments import Floats, contiguous, instance, matrix, real_array, vector, whole
from spkengine.kernels.features import framing
from spkengine.kernels.runtime import instruction_set


class Dense:
    """`rows @ weights + bias`, with `weights` (inputs, outputs) packed once and `bias` (outputs,)."""

    def __init__(self, weights: ArrayLike, bias: ArrayLike | None = None) -> None:
        factors = matrix("weights", weights)
        offsets = np.zeros(factors.shape[1], np.float32) if bias is None else vector("bias", bias)
        self._packed, self._given = _native.Dense(instruction_set(), factors, offsets), (factors, offsets)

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
        if len(layers) != len(taps) + 2:
            raise ArgumentError("each layer but the first and the last must have taps")
        blocks: list[Any] = []
        for index, (layer, own) in enumerate(zip(layers, [[0], *taps, [0]], strict=True)):
            shape = list(own), 1, len(layer._given[0]), 0
            convolution = _native.Convolution(
                instruction_set(), *layer._given, shape, index <= len(taps), False
            )
            blocks.append(([convolution], 0 < index <= len(taps), None, False))
        self._packed = _native.Network(blocks, len(layers[0]._given[0]))

    def __call__(self, bands: ArrayLike) -> Floats:
        """The last layer's outputs for each step of `time_delay_inputs(bands)`: (steps, outputs)."""
        return self._packed.apply_to_bands(matrix("bands", bands))


def time_delay_inputs(bands: ArrayLike) -> Floats:
    """From log-mel (frames, B), a step for every two frames that is free of their level: (steps, 4 * (B + 1)).

    Each frame is measured against the loudest band of the last fifty, and says how that peak moved. A step
    holds its own two frames and one on either side.
    """
    return _native.time_delay_inputs(matrix("bands", bands))


class Convolution:
    """A layer of a `Network`, centred on its inputs, with zeros beyond their edges.

    Args:
        weights: (steps, columns, input channels, output channels), with an odd number of steps and of columns.
        stride: In steps and in columns.
        dilation: The steps from one that it reads to the next.
        relu: Whether negative results become zero.
    """

    def __init__(
        self,
        weights: ArrayLike,
        bias: ArrayLike,
        *,
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
        relu: bool = False,
    ) -> None:
        factors = contiguous("weights", weights, 4, np.float32)
        steps, columns, channels, outputs = factors.shape
        if not (steps % 2 and columns % 2 and factors.size):
            raise ArgumentError(
                f"weights must have odd numbers of steps and columns, not the shape {factors.shape}"
            )
        if np.shape(stride) != (2,):
            raise ArgumentError(f"stride must be two numbers, not {stride!r}")
        time, column = (whole("stride", one) for one in stride)
        taps = [whole("dilation", dilation) * (step - steps // 2) for step in range(steps)]
        shape = taps, time, column * channels, columns // 2 * channels
        self._layer = _native.Convolution(
            instruction_set(), factors.reshape(-1, outputs), vector("bias", bias), shape, bool(relu), True
        )


class TimeFilter:
    """A layer of a `Network` that filters each value of a row over time, by `weights` (steps, values)."""

    def __init__(self, weights: ArrayLike) -> None:
        self._layer = instruction_set(), matrix("weights", weights)


@dataclass(frozen=True)
class Block:
    """Layers that end in a `Convolution`.

    If it is `residual`, its input is added to its result, through any `shortcut`, and `relu` rectifies the sum.
    """

    layers: Sequence[Convolution | TimeFilter]
    residual: bool = False
    shortcut: Convolution | None = None
    relu: bool = False

    def _described(self) -> Any:
        if not all(isinstance(layer, Convolution | TimeFilter) for layer in self.layers):
            raise ArgumentError("each layer must be a Convolution or a TimeFilter")
        shortcut = self.shortcut and instance("shortcut", self.shortcut, Convolution)._layer
        return [layer._layer for layer in self.layers], bool(self.residual), shortcut, bool(self.relu)


class Network:
    """Blocks in a row, over rows of `inputs` values. A row is some columns of some channels each.

    With AVX2 and AVX-512 it multiplies in 16-bit whole numbers, which leaves about three digits exact.
    Its memory does not grow with the number of rows.
    """

    def __init__(self, blocks: Sequence[Block], inputs: int) -> None:
        described = [instance("each block", one, Block)._described() for one in blocks]
        self._packed = _native.Network(described, whole("inputs", inputs))

    def __call__(self, rows: ArrayLike) -> Floats:
        """Map `rows` (steps, inputs) to (steps / stride, outputs)."""
        return self._packed.apply(matrix("rows", rows))


@dataclass(frozen=True)
class Normed:
    """`convolution` of `max(rows * scale + offset, 0)`, with `scale` and `offset` (values,)."""

    scale: ArrayLike
    offset: ArrayLike
    convolution: Convolution

    def _described(self) -> Any:
        layer = instance("convolution", self.convolution, Convolution)._layer
        return vector("scale", self.scale), vector("offset", self.offset), layer


@dataclass(frozen=True)
class MaskedLayer:
    """`local` of `bottleneck`, times a mask for each segment of time.

    The mask is the sigmoid of `excite` of the rectified `squeeze` of two means of the bottleneck added up: that over
    all steps, and that over the segment.
    """

    bottleneck: Normed
    local: Convolution
    squeeze: Dense
    excite: Dense

    def _described(self) -> Any:
        return (
            instance("bottleneck", self.bottleneck, Normed)._described(),
            instance("local", self.local, Convolution)._layer,
            instance("squeeze", self.squeeze, Dense)._packed,
            instance("excite", self.excite, Dense)._packed,
        )


class MaskedBlock:
    """A densely connected block of CAM++, with `segment` steps to a mask. It is as exact as a `Network`.

    Each of `layers` reads all the values of a row so far and appends its own, and `transit` reads them all.
    """

    def __init__(self, layers: Sequence[MaskedLayer], transit: Normed, segment: int) -> None:
        described = [instance("each layer", one, MaskedLayer)._described() for one in layers]
        last = instance("transit", transit, Normed)._described()
        self._packed = _native.MaskedBlock(instruction_set(), described, last, whole("segment", segment))

    def __call__(self, rows: ArrayLike) -> Floats:
        """Map `rows` (steps, inputs) to (steps, outputs)."""
        return self._packed.apply(matrix("rows", rows))


class SpeakerNetwork:
    """From audio at 16 kHz to embeddings, in one call.

    The front end is Kaldi's filter bank, with 80 filters from 20 to 7,600 Hz every 10 ms, floored 40 dB below its
    mean and less each filter's mean. `attention` weights what `steps` makes of that, and `head` maps the weighted
    means and deviations to an embedding.
    """

    def __init__(self, steps: Network, attention: Network, head: Dense) -> None:
        mel = 80, 20.0, 7_600.0, "kaldi"
        filter_bank = _native.Extractor(instruction_set(), framing(16_000, 25, 10), 0.97, "povey", mel)
        self._packed = _native.SpeakerNetwork(filter_bank, steps._packed, attention._packed, head._packed)

    def __call__(self, samples: ArrayLike, spans: ArrayLike | None = None, *, local: int = 0) -> Floats:
        """An embedding, not of unit length, for each of `spans` (windows, 2) of frames, or one for all of them.

        The network runs once, whatever the spans. Each filter's mean is taken over `local` frames, or all for 0.
        """
        audio = vector("samples", samples)
        windows = real_array("spans", [[0, len(audio)]] if spans is None else spans, 2)
        if windows.shape[1] != 2 or (windows.size and (windows.dtype.kind == "f" or windows.min() < 0)):
            raise ArgumentError("spans must be frame indices, in two columns")
        return self._packed.embed(audio, whole("local", local), windows.tolist())
