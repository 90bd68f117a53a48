"""Back-propagation and Adam for the speech gate's network."""

from collections.abc import Sequence

import numpy as np

from spkengine.arrays import Arrays
from spkengine.builtin.gate import SHAPES, TAPS, WIDTH
from spkengine.kernels.arguments import Floats
from spkengine.training.augment import Curve, Rng

_WEIGHT_DECAY = 0.05
_MOMENTUM, _VARIANCE_MOMENTUM = 0.9, 0.99


def spans(taps: Sequence[int], steps: int) -> list[tuple[slice, slice]]:
    """For each tap, the steps that can read it and the steps that they read."""
    return [
        (slice(max(-tap, 0), max(steps - tap, 0)), slice(max(tap, 0), max(steps + tap, 0))) for tap in taps
    ]


def splice(hidden: Floats, taps: Sequence[int]) -> Floats:
    """Lay the `taps` of (..., steps, WIDTH) side by side, with zeros beyond the ends."""
    spliced = np.zeros((*hidden.shape[:-1], len(taps), WIDTH), hidden.dtype)
    for index, (readers, read) in enumerate(spans(taps, hidden.shape[-2])):
        spliced[..., readers, index, :] = hidden[..., read, :]
    return spliced.reshape(*hidden.shape[:-1], -1)


class Learner:
    """The network in training. Call `forward`, then `backward`, then `update`."""

    def __init__(self, rng: Rng) -> None:
        self.arrays: Arrays = {}
        for n, (inputs, outputs) in enumerate(SHAPES):
            # Residual layers start small, so that their sum starts near the first layer's scale.
            deviation = (1 if n == 0 else 0.4) / np.sqrt(inputs)
            self.arrays[f"weight{n}"] = rng.normal(0, deviation, (inputs, outputs)).astype(np.float32)
            self.arrays[f"bias{n}"] = np.zeros(outputs, np.float32)
        self._mean = {name: np.zeros_like(array) for name, array in self.arrays.items()}
        self._square = {name: np.zeros_like(array) for name, array in self.arrays.items()}
        self._updates = 0
        self._inputs: list[Floats] = []
        self._outputs: list[Floats] = []

    def forward(self, inputs: Floats) -> Floats:
        """(scenes, steps) log odds of speech, from (scenes, steps, INPUTS)."""
        self._inputs, self._outputs = [], []
        hidden = self._layer(inputs)
        for taps in TAPS:
            hidden = hidden + self._layer(splice(hidden, taps))
        return self._layer(hidden, rectify=False)[..., 0]

    def _layer(self, inputs: Floats, rectify: bool = True) -> Floats:
        n, rows = len(self._inputs), inputs.reshape(-1, inputs.shape[-1])
        outputs: Floats = rows @ self.arrays[f"weight{n}"]
        outputs += self.arrays[f"bias{n}"]
        if rectify:
            np.maximum(outputs, 0, out=outputs)
        self._inputs.append(rows)
        self._outputs.append(outputs)
        return outputs.reshape(*inputs.shape[:-1], -1)

    def backward(self, slope: Floats) -> Arrays:
        """The loss's gradient for each array, from its (scenes, steps) gradient for the log odds."""
        gradients: Arrays = {}
        ones = np.ones(slope.size, np.float32)

        def record(n: int, outputs: Floats) -> Floats:
            gradients[f"weight{n}"], gradients[f"bias{n}"] = self._inputs[n].T @ outputs, ones @ outputs
            return outputs

        last = len(SHAPES) - 1
        rows = record(last, slope.reshape(-1, 1)) * self.arrays[f"weight{last}"].T
        hidden = rows.reshape(*slope.shape, WIDTH)
        for n, taps in reversed(list(enumerate(TAPS, 1))):
            spliced = record(n, rows * (self._outputs[n] > 0)) @ self.arrays[f"weight{n}"].T
            spliced = spliced.reshape(*slope.shape, len(taps), WIDTH)
            for index, (readers, read) in enumerate(spans(taps, slope.shape[1])):
                hidden[:, read] += spliced[:, readers, index]
        record(0, rows * (self._outputs[0] > 0))
        return gradients

    def update(self, gradients: Arrays, rate: float) -> None:
        """One step: Muon (Jordan et al. 2024) for the hidden layers' weights, and Adam for the rest."""
        self._updates += 1
        scale = 1 / max(sum(float(np.square(gradient).sum()) for gradient in gradients.values()) ** 0.5, 1)
        unbias = (1 - _VARIANCE_MOMENTUM**self._updates) ** 0.5 / (1 - _MOMENTUM**self._updates)
        for name, array in self.arrays.items():
            # The offset keeps the moments of a dead unit from sinking to denormals, which are slow.
            gradient, mean, square = gradients[name] * scale + 1e-15, self._mean[name], self._square[name]
            mean += (1 - _MOMENTUM) * (gradient - mean)
            if array.ndim == 2 and array.shape[1] > 2:
                array *= 1 - rate * _WEIGHT_DECAY
                array -= (
                    rate
                    * 0.2
                    * len(array) ** 0.5
                    * _orthogonalise(mean + (1 - _MOMENTUM) * (gradient - mean))
                )
            else:
                square += (1 - _VARIANCE_MOMENTUM) * (gradient**2 - square)
                array -= rate * unbias * mean / (np.sqrt(square) + 1e-8)


def _orthogonalise(matrix: Curve) -> Curve:
    """Bring a tall matrix's singular values near to 1, by Newton-Schulz iteration."""
    matrix = matrix / np.linalg.norm(matrix)
    for _ in range(5):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return matrix
