"""What Python adds to the core's layers, which have tests of their own: the order of axes, and the arguments."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from kernels import oracles
from spkengine import kernels
from spkengine.errors import ArgumentError
from spkengine.kernels import Block, Convolution, Dense, Network, SpeakerNetwork, TimeFilter

each_instruction_set = pytest.mark.usefixtures("_each_instruction_set")


def convolved(rows, weights, bias, stride=(1, 1)):
    steps, columns, channels, _ = weights.shape
    planes = np.pad(rows.reshape(len(rows), -1, channels), [[steps // 2] * 2, [columns // 2] * 2, [0, 0]])
    seen = sliding_window_view(planes, (steps, columns), axis=(0, 1))[:: stride[0], :: stride[1]]
    return (np.einsum("tcikl,klio->tco", seen, weights) + bias).reshape(len(seen), -1)


def drawn(rng, *shape):
    """Weights and a bias that keep values near their size."""
    return rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1])), rng.normal(size=shape[-1])


@each_instruction_set
@pytest.mark.parametrize(
    ("shape", "stride", "steps", "columns"),
    [
        ((1, 1, 1, 1), (1, 1), 1, 1),
        ((3, 3, 1, 33), (2, 2), 31, 9),
        ((5, 3, 6, 7), (1, 2), 14, 8),
        ((3, 5, 3, 16), (3, 1), 2, 2),
        ((3, 3, 16, 16), (2, 1), 3_201, 10),
    ],
)
def test_convolution(rng, shape, stride, steps, columns):
    (weights, bias), rows = drawn(rng, *shape), rng.normal(size=(steps, columns * shape[2]))
    network = Network([Block([Convolution(weights, bias, stride=stride, relu=True)])], rows.shape[1])
    assert_allclose(network(rows), convolved(rows, weights, bias, stride).clip(0), atol=3e-3)
    assert len(network(rows[:0])) == 0


@each_instruction_set
def test_a_block_with_a_filter_and_a_shortcut(rng):
    rows, taps = rng.normal(size=(45, 12)), rng.normal(size=(5, 12)) / 2
    main, shortcut = drawn(rng, 3, 3, 4, 5), drawn(rng, 1, 1, 4, 5)
    layers = [TimeFilter(taps), Convolution(*main, stride=(2, 2))]
    block = Block(layers, residual=True, shortcut=Convolution(*shortcut, stride=(2, 2)), relu=True)
    filtered = np.einsum("tvk,kv->tv", sliding_window_view(np.pad(rows, [[2, 2], [0, 0]]), 5, axis=0), taps)
    expected = convolved(filtered, *main, (2, 2)) + convolved(rows, *shortcut, (2, 2))
    assert_allclose(Network([block], 12)(rows), expected.clip(0), atol=3e-3)


@each_instruction_set
@pytest.mark.parametrize("steps", [1, 10, 23])
def test_a_masked_block(rng, steps):
    def normed(rows, outputs, relu):
        (scale, offset), weights = (
            rng.normal(size=(2, rows.shape[1])),
            drawn(rng, 1, 1, rows.shape[1], outputs),
        )
        result = convolved((rows * scale + offset).clip(0), *weights)
        return kernels.Normed(scale, offset, Convolution(*weights, relu=relu)), result.clip(
            0 if relu else None
        )

    rows = grown = rng.normal(size=(steps, 6))
    layers = []
    for dilation in (1, 2):
        bottleneck, narrow = normed(grown, 8, True)
        (local, bias), squeeze, excite = drawn(rng, 3, 1, 8, 4), drawn(rng, 8, 5), drawn(rng, 5, 4)
        spaced = np.zeros((2 * dilation + 1, 1, 8, 4))
        spaced[::dilation] = local
        context = narrow.mean(axis=0) + [narrow[step // 10 * 10 :][:10].mean(axis=0) for step in range(steps)]
        logits = (context @ squeeze[0] + squeeze[1]).clip(0) @ excite[0] + excite[1]
        grown = np.hstack([grown, convolved(narrow, spaced, bias) / (1 + np.exp(-logits))])
        spread = Convolution(local, bias, dilation=dilation)
        layers.append(kernels.MaskedLayer(bottleneck, spread, Dense(*squeeze), Dense(*excite)))
    transit, expected = normed(grown, 7, False)
    assert_allclose(kernels.MaskedBlock(layers, transit, 10)(rows), expected, atol=5e-3)
    assert len(kernels.MaskedBlock(layers, transit, 10)(rows[:0])) == 0
    with pytest.raises(ArgumentError, match="fit together"):
        kernels.MaskedBlock(layers[::-1], transit, 10)


def test_no_span_gives_no_embedding(rng):
    assert oracles.speaker_network()(oracles.voice(rng, 4_000), np.zeros((0, 2), int)).shape == (0, 5)


def layer(channels=4, outputs=4, **choices):
    return Convolution(np.ones((1, 1, channels, outputs)), np.zeros(outputs), **choices)


def alone(*layers, inputs=4, **choices):
    return Network([Block(layers, **choices)], inputs)


def speaker(steps=16, attention=16, head=32):
    return SpeakerNetwork(
        alone(layer(80, steps), inputs=80),
        alone(layer(steps, attention), inputs=steps),
        Dense(np.ones((head, 3))),
    )


SECOND = np.sin(np.arange(16_000) ** 2)
MISUSES = [
    ("weights", lambda: Convolution(np.ones((3, 4)), np.zeros(4))),
    ("odd", lambda: Convolution(np.ones((2, 1, 4, 4)), np.zeros(4))),
    ("odd", lambda: Convolution(np.ones((1, 2, 4, 4)), np.zeros(4))),
    ("shape", lambda: Convolution(np.ones((1, 1, 0, 4)), np.zeros(4))),
    ("finite", lambda: Convolution(np.full((1, 1, 4, 4), np.nan), np.zeros(4))),
    ("bias", lambda: Convolution(np.ones((1, 1, 4, 4)), np.zeros(3))),
    ("stride", lambda: layer(stride=2)),
    ("stride", lambda: layer(stride=(1, 1, 1))),
    ("stride", lambda: layer(stride=(1.5, 1))),
    ("stride", lambda: layer(stride=(-1, 1))),
    ("stride", lambda: alone(layer(stride=(0, 1)))),
    ("stride", lambda: alone(layer(stride=(1, 0)))),
    ("strides", lambda: alone(*[layer(stride=(64, 1))] * 2)),
    ("finite", lambda: alone(TimeFilter(np.full((3, 4), np.inf)), layer())),
    ("rows of 4", lambda: alone(TimeFilter(np.ones((3, 5))), layer())),
    ("rows of 3", lambda: alone(layer(), inputs=3)),
    ("inputs", lambda: alone(layer(), inputs=0)),
    ("end in a convolution", alone),
    ("end in a convolution", lambda: alone(TimeFilter(np.ones((3, 4))))),
    ("added", lambda: alone(layer(4, 6), residual=True)),
    ("added", lambda: alone(layer(), residual=True, shortcut=layer(stride=(2, 1)))),
    ("Block", lambda: Network([layer()], 4)),
    ("Convolution", lambda: alone(Dense(np.ones((4, 4))))),
    ("dimensions", lambda: alone(layer())(np.ones((3, 5)))),
    ("multiple of 16", lambda: speaker(steps=8, attention=8, head=16)),
    ("attention", lambda: speaker(attention=32)),
    ("head", lambda: speaker(head=16)),
    ("frame", lambda: speaker()(SECOND[:399])),
    ("spans", lambda: speaker()(SECOND, [0, 10])),
    ("spans", lambda: speaker()(SECOND, [[0, 10, 20]])),
    ("spans", lambda: speaker()(SECOND, [[-1, 10]])),
    ("spans", lambda: speaker()(SECOND, [[0.5, 10]])),
    ("local", lambda: speaker()(SECOND, local=-1)),
    ("taps", lambda: kernels.TimeDelayNetwork([Dense(np.ones((4, 4)))] * 3, [])),
    ("tap", lambda: kernels.TimeDelayNetwork([Dense(np.ones((4, 4)))] * 3, [[-1, 0, 1]])),
]


@pytest.mark.parametrize(("cause", "call"), MISUSES, ids=[cause for cause, _ in MISUSES])
def test_errors_name_their_cause(cause, call):
    with pytest.raises(ArgumentError, match=cause):
        call()
