"""The continuous restricted Boltzmann machine of Chen and Murray (2003).

A unit's state is `tanh(gain * (input + noise))`: their sigmoid, between -1 and 1. The noise is Gaussian while
the machine learns, and absent when it reconstructs.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels

Floats = NDArray[np.float32]

_BATCH = 64
_RATE = 0.1
_GAIN_RATE = 0.3
_MOMENTUM = 0.9
_FIRST_WEIGHTS = 0.1
_GAINS = 0.2, 5


@dataclass(frozen=True)
class Machine:
    """`weights` is (visible, hidden). `biases` and `gains` hold the visible units' and then the hidden ones'."""

    weights: Floats
    biases: Floats
    gains: Floats


class Reconstructor:
    """A machine packed for one pass up and down, with the gains folded into the weights."""

    def __init__(self, machine: Machine) -> None:
        size, gains, biases = len(machine.weights), machine.gains, machine.gains * machine.biases
        self._up = kernels.Dense(machine.weights * gains[size:], biases[size:])
        self._down = kernels.Dense(machine.weights.T * gains[:size], biases[:size])

    def errors(self, states: Floats) -> Floats:
        """The distance from each row of `states` (rows, visible) to its reconstruction: (rows,)."""
        missed = np.tanh(self._down(np.tanh(self._up(states)))) - states
        distances: Floats = np.sqrt(np.einsum("rv,rv->r", missed, missed))
        return distances


def fit(states: Floats, hidden: int, *, steps: int, noise: float) -> Machine:
    """Learn `states` (rows, visible), within -1 to 1, by one-step contrastive divergence. It is seeded."""
    rng, size = np.random.default_rng(0), states.shape[1]
    weights = rng.standard_normal((size, hidden), np.float32) * _FIRST_WEIGHTS
    biases, gains = np.zeros(size + hidden, np.float32), np.ones(size + hidden, np.float32)
    biases[:size] = np.arctanh(states.mean(axis=0).clip(-0.99, 0.99))
    weight_speed, bias_speed = np.zeros_like(weights), np.zeros_like(biases)
    # Drawing afresh would take half of each step, so steps read from anywhere in one table.
    jitter = rng.standard_normal((16 * _BATCH, size + hidden), np.float32) * noise
    average = np.full(_BATCH, 1 / _BATCH, np.float32)
    visible_units, hidden_units = slice(size), slice(size, None)

    def sample(inputs: Floats, units: slice, start: int) -> Floats:
        state: Floats = np.tanh(
            gains[units] * (inputs + biases[units] + jitter[start : start + _BATCH, units])
        )
        return state

    rows = rng.integers(len(states), size=(steps, _BATCH))
    starts = rng.integers(len(jitter) - _BATCH, size=(steps, 3)).tolist()
    for step in range(steps):
        data = states[rows[step]]
        cause = sample(data @ weights, hidden_units, starts[step][0])
        echo = sample(cause @ weights.T, visible_units, starts[step][1])
        echo_cause = sample(echo @ weights, hidden_units, starts[step][2])
        heard, dreamt = np.hstack([data, cause]), np.hstack([echo, echo_cause])

        pace = 1 - step / steps
        weight_speed = _MOMENTUM * weight_speed + (data.T @ cause - echo.T @ echo_cause) / _BATCH
        bias_speed = _MOMENTUM * bias_speed + average @ (heard - dreamt)
        weights += _RATE * pace * weight_speed
        biases += _RATE * pace * bias_speed
        gains += _GAIN_RATE * pace * (average @ (heard**2 - dreamt**2)) / gains**2
        gains.clip(*_GAINS, out=gains)
    return Machine(weights, biases, gains)
