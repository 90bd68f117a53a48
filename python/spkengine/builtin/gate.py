"""The speech gate: a small time-delay network that tells speech from every other sound."""

import math
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from safetensors import SafetensorError
from safetensors.numpy import load

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICK, Arrays, Frames, Mask, Samples
from spkengine.config import GATE, Options
from spkengine.errors import ModelError
from spkengine.plugin import Vad
from spkengine.plugin.masks import bridge, to_ticks, widen

Floats = NDArray[np.float32]

WEIGHTS = Path(__file__).parent / "models" / "gate.safetensors"

HOP = 320
"""Samples per mel frame: 20 ms."""
STEP = 2 * HOP
"""Samples per decision of the network: 40 ms."""
BANDS, LOW_HZ, HIGH_HZ = 40, 60, 7600
INPUTS = 4 * (BANDS + 1)
WIDTH = 64
TAPS = ((-1, 0, 1), (-2, 0, 2), (-4, 0, 4), (-2, -1, 0), (-12, -6, 0), (-24, -12, 0))
"""The steps that each residual layer reads, relative to its own: 280 ms ahead in all, and 1.8 s back."""
SHAPES = ((INPUTS, WIDTH), *((len(taps) * WIDTH, WIDTH) for taps in TAPS), (WIDTH, 1))
"""(inputs, outputs) of each layer."""

_PEAK_FRAMES = 50
_RANGE = 14.0  # In nepers of power: 61 dB.
_HELD_STEPS = 3
_GAP_STEPS = 7
_WORD_SAMPLES, _WORD_STEPS = 3 * SAMPLE_RATE // 4, 5
_REACHES = ((0, 5, 15), (2, 25, 25))
"""Log odds above the opening threshold, and how many steps before and after it such a belief vouches for."""


def log_mel(samples: Samples) -> Frames:
    """(frames, BANDS) natural logs of mel power, one row per `HOP`."""
    # Kaldi's style removes DC frame by frame. Its floor is meant for samples on the scale of int16.
    return kernels.fbank(
        samples * np.float32(32768 / max(samples.max(initial=1e-20), -samples.min(initial=0))),
        SAMPLE_RATE,
        frame_ms=32,
        shift_ms=1000 * HOP / SAMPLE_RATE,
        preemphasis=0,
        window="hann",
        filters=BANDS,
        low_hz=LOW_HZ,
        high_hz=HIGH_HZ,
        style="kaldi",
    )


def network_input(bands: Floats) -> Floats:
    """Make (..., frames, BANDS) log-mel into (..., steps, INPUTS) that do not depend on the level.

    Each frame is measured against the loudest band of the last second, and says how that peak moved.
    """
    frames = bands.shape[-2]
    peak = widen(bands.max(axis=-1), 0, _PEAK_FRAMES)
    rows = np.zeros((*bands.shape[:-2], frames, BANDS + 1), np.float32)
    rows[..., :BANDS] = np.maximum(bands - peak[..., None], -_RANGE) * (4 / _RANGE) + 2
    rows[..., 1:, BANDS] = np.clip(peak[..., 1:] - peak[..., :-1], -4, 4)
    around = np.arange(0, frames, 2)[:, None] + np.arange(-1, 3)
    return rows.take(around, axis=-2, mode="clip").reshape(*bands.shape[:-2], -1, INPUTS)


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


class Network:
    """The gate's weights, ready to run."""

    def __init__(self, arrays: Arrays) -> None:
        self._first, *self._residual, self._last = (
            kernels.Dense(arrays[f"weight{n}"].astype(np.float32), arrays[f"bias{n}"].astype(np.float32))
            for n in range(len(SHAPES))
        )

    def log_odds(self, inputs: Frames) -> Floats:
        """(steps,) log odds of speech, from (steps, INPUTS)."""
        hidden = self._first(inputs, relu=True)
        for layer, taps in zip(self._residual, TAPS, strict=True):
            hidden += layer(splice(hidden, taps), relu=True)
        return self._last(hidden)[:, 0]


class GateConfig(Options):
    open_at: float = Field(
        0.75, gt=0, lt=1, description="The belief in speech that must last 120 ms to open it"
    )
    close_at: float = Field(0.25, gt=0, lt=1, description="The belief below which it closes")
    weights: Path | None = Field(None, description="A file made by `train-gate`, in place of the shipped one")


class Gate(Vad):
    """Keeps speech, and neither silence nor other sounds. Needs no noise sample."""

    name = GATE
    Config = GateConfig
    config: GateConfig

    def __init__(self, config: Options | None = None) -> None:
        super().__init__(config)
        self._network, self._checksum = _load(self.config.weights or WEIGHTS)
        self._open, self._close = (math.log(p / (1 - p)) for p in (self.config.open_at, self.config.close_at))

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"weights": self._checksum if self.config.weights else None}

    def detect(self, samples: Samples) -> Mask:
        bands = log_mel(samples)
        if not len(bands):
            return np.zeros(len(samples) // TICK, np.bool_)
        log_odds = self._network.log_odds(network_input(bands))
        # Hysteresis with a bounded reach: what may be speech counts only near what surely is.
        held = -widen(-log_odds, 0, _HELD_STEPS - 1)
        sure, certain = (widen(held > self._open + margin, *reach) for margin, *reach in _REACHES)
        # One word gives the network too little to be sure of, and is too short for any decision but a closed set's.
        word = len(samples) <= _WORD_SAMPLES and np.count_nonzero(log_odds > self._close) >= _WORD_STEPS
        speech = bridge(log_odds > self._close, _GAP_STEPS) & (sure | certain | word)
        return to_ticks(speech, STEP, len(samples))


def _load(path: Path) -> tuple[Network, str]:
    try:
        content = path.read_bytes()
        arrays = load(content)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot read the speech gate's weights from {path}: {error}") from None
    expected: dict[str, tuple[int, ...]] = {f"weight{n}": shape for n, shape in enumerate(SHAPES)}
    expected |= {f"bias{n}": shape[1:] for n, shape in enumerate(SHAPES)}
    shapes = {name: array.shape for name, array in arrays.items()}
    if shapes != expected or not all(np.isfinite(array).all() for array in arrays.values()):
        raise ModelError(
            f"{path} does not hold a speech gate's weights: make them with `spkengine train-gate`"
        )
    return Network(arrays), sha256(content).hexdigest()
