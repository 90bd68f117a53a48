"""CAM++ on spkengine's own layers, with the weights of its ONNX export."""

from collections import deque
from pathlib import Path

import numpy as np

from spkengine import kernels
from spkengine.plugin import Frames, Vectors
from spkengine_neural.export import weights_in

_FILTERS, _CHANNELS = 80, 32
_BLOCKS = (12, 1), (24, 2), (16, 2)
"""The layers of each masked block, and their dilation."""
_SEGMENT = 100


class CamPlusPlus:
    """Raises `LookupError` or `ValueError` if the file does not hold the layers of CAM++ in their usual order."""

    def __init__(self, path: Path) -> None:
        take = deque(weights_in(path)).popleft

        def plane(stride: int = 1, *, relu: bool = False) -> kernels.Convolution:
            factors, bias = take()
            return kernels.Convolution(factors.transpose(3, 2, 1, 0), bias, stride=(1, stride), relu=relu)

        def line(dilation: int = 1, *, relu: bool = False) -> kernels.Convolution:
            factors, bias = take()
            return kernels.Convolution(factors.T[:, None], bias, dilation=dilation, relu=relu)

        def normed(*, relu: bool) -> kernels.Normed:
            return kernels.Normed(*take(), line(relu=relu))

        def dense() -> kernels.Dense:
            factors, bias = take()
            return kernels.Dense(factors[..., 0].T, bias)

        blocks = [kernels.Block([plane(relu=True)])]
        for stride in (2, 1, 2, 1):
            pair = [plane(stride, relu=True), plane()]
            blocks.append(kernels.Block(pair, True, plane(stride) if stride > 1 else None, relu=True))
        blocks.append(kernels.Block([plane(2, relu=True)]))
        # The export has each channel's frequencies together, and our rows have each frequency's channels.
        factors, bias = take()
        merging = factors.reshape(len(bias), _CHANNELS, -1, factors.shape[-1]).T.reshape(
            factors.shape[-1], 1, -1, len(bias)
        )
        blocks.append(kernels.Block([kernels.Convolution(merging, bias, stride=(2, 1), relu=True)]))
        self._front = kernels.Network(blocks, _FILTERS)

        self._blocks = []
        for number, (count, dilation) in enumerate(_BLOCKS, 1):
            layers = [
                kernels.MaskedLayer(normed(relu=True), line(dilation), dense(), dense()) for _ in range(count)
            ]
            self._blocks.append(kernels.MaskedBlock(layers, normed(relu=number == len(_BLOCKS)), _SEGMENT))
        self._head, self._last = dense(), take()

    def __call__(self, frames: Frames) -> Vectors:
        steps = self._front(frames)
        for block in self._blocks:
            steps = block(steps)
        pooled = np.concatenate([steps.mean(axis=0), steps.std(axis=0, ddof=1)])
        embedding: Vectors = self._head(pooled[None])[0] * self._last.factors + self._last.bias
        return embedding
