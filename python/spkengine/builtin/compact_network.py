"""The layers of the `compact` network, from the weights that its recipe writes, with batch norms folded in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.kernels import Block
from spkengine.plugin import Arrays

_FILTERS = 80
_PLANE_STRIDES = (1, 1), (2, 2), (1, 1), (1, 2)
_TIME_BLOCKS = 4
_EPSILON = 1e-5

Floats = NDArray[np.floating[Any]]


def layers(weights: Arrays) -> tuple[kernels.Network, kernels.Network, Floats]:
    """The steps, the attention, and the head's weights with its bias as their last row.

    Raises `KeyError` or `ValueError` if `weights` are not those of such a network.
    """

    def norm(name: str) -> tuple[Floats, Floats]:
        """A batch norm as a scale and an offset."""
        scale = weights.get(f"{name}.weight", 1) / np.sqrt(weights[f"{name}.running_var"] + _EPSILON)
        return scale, weights.get(f"{name}.bias", 0) - scale * weights[f"{name}.running_mean"]

    def folded(name: str) -> tuple[Floats, Floats]:
        """A convolution and its norm, as weights (steps, columns, inputs, outputs) and a bias."""
        scale, offset = norm(f"{name}.1")
        return np.multiply(weights[f"{name}.0.weight"].transpose(2, 3, 1, 0), scale, order="C"), offset

    def layer(name: str, stride: tuple[int, int] = (1, 1), *, relu: bool = False) -> kernels.Convolution:
        return kernels.Convolution(*folded(name), stride=stride, relu=relu)

    def linear(name: str, *, relu: bool) -> kernels.Convolution:
        return kernels.Convolution(
            weights[f"{name}.weight"].T[None, None], weights[f"{name}.bias"], relu=relu
        )

    blocks = [Block([layer("stem", (2, 2), relu=True)])]
    for index, stride in enumerate(_PLANE_STRIDES):
        pair = [layer(f"planes.{index}.first", stride, relu=True), layer(f"planes.{index}.second")]
        shortcut = None if stride == (1, 1) else layer(f"planes.{index}.shortcut", stride)
        blocks.append(Block(pair, residual=True, shortcut=shortcut, relu=True))
    blocks.append(Block([layer("merge")]))
    for index in range(_TIME_BLOCKS):
        (taps, offset), (expand, bias) = folded(f"times.{index}.filter"), folded(f"times.{index}.expand")
        expanded = kernels.Convolution(expand, bias + offset @ expand[0, 0], relu=True)
        blocks.append(
            Block(
                [kernels.TimeFilter(taps[:, 0, 0]), expanded, layer(f"times.{index}.reduce")], residual=True
            )
        )
    blocks.append(Block([layer("widen", relu=True)]))

    attention = Block([linear("pooling.attention.0", relu=True), linear("pooling.attention.2", relu=False)])
    (scale, offset), (last_scale, last_offset) = norm("pooling.norm"), norm("pooling.centre")
    out = weights["pooling.out.weight"].T * last_scale
    head = np.vstack([out * scale[:, None], offset @ out + last_offset])
    return kernels.Network(blocks, _FILTERS), kernels.Network([attention], len(out) // 2), head
