"""The speech gate: a small time-delay network that tells speech from every other sound."""

import math
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field
from safetensors import SafetensorError
from safetensors.numpy import load

from spkengine import kernels
from spkengine.plugin import SAMPLE_RATE, TICK, Arrays, Frames, Mask, ModelError, Options, Samples, Vad
from spkengine.plugin.masks import bridge, to_ticks, widen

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

_HELD_STEPS = 3
_GAP_STEPS = 7
_WORD_SAMPLES, _WORD_STEPS = 11 * SAMPLE_RATE // 20, 5
_REACHES = ((1.5, 5, 15), (2, 25, 25))
"""Log odds above the opening threshold, and how many steps before and after it such a belief vouches for.

Stores are bound to the options' defaults, so it is the first margin that keeps a bark from passing for a command.
"""
_RUMBLE_BANDS, _RUMBLE_MARGIN, _RUMBLE_FRAMES = 5, 1.5, 50
"""The bands up to about 350 Hz, the log power by which they may top the others, and how far back those count."""
_LOOPED_SAMPLES, _LOOP_BEFORE, _LOOP_AFTER = range(_WORD_SAMPLES + 1, 2 * SAMPLE_RATE + 1), 20, 7
"""The lengths of clip that are heard in a loop, and the steps of the loop on either side of the clip."""
_SILENT_DEPTH = 16
"""A frame whose log power lies so far below the clip's loudest, about 70 dB, is digital silence."""


def log_mel(samples: Samples) -> Frames:
    """(frames, BANDS) natural logs of mel power, one row per `HOP`."""
    # Kaldi's style removes DC frame by frame. Its floor is meant for samples on the scale of int16.
    return kernels.fbank(
        samples * np.float32(32768 / max(kernels.peak_and_mean(samples)[0], 1e-20)),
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


def network(arrays: Arrays) -> kernels.TimeDelayNetwork:
    """The gate's weights, ready to give (steps, 1) log odds of speech from `log_mel`."""
    layers = [kernels.Dense(arrays[f"weight{n}"], arrays[f"bias{n}"]) for n in range(len(SHAPES))]
    return kernels.TimeDelayNetwork(layers, TAPS)


def _limit_rumble(bands: Frames) -> Frames:
    """`bands` with the lowest held down to about the others' recent peak, which a voice alone seldom passes.

    The network measures everything against the loudest band, so a thump would hide a quiet voice for a second.
    """
    ceiling = widen(bands[:, _RUMBLE_BANDS:].max(axis=1), 0, _RUMBLE_FRAMES) + _RUMBLE_MARGIN
    limited = bands.copy()
    limited[:, :_RUMBLE_BANDS] = np.minimum(bands[:, :_RUMBLE_BANDS], ceiling[:, None])
    return limited


class GateConfig(Options):
    open_at: float = Field(
        0.75, gt=0, lt=1, description="The belief in speech that must be well passed for 120 ms to open it"
    )
    close_at: float = Field(0.25, gt=0, lt=1, description="The belief below which it closes")
    weights: Path | None = Field(None, description="A file made by `train-gate`, in place of the shipped one")


class Gate(Vad):
    """Keeps speech, and neither silence nor other sounds. Needs no noise sample."""

    name = "gate"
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
        bands = _limit_rumble(bands)
        # One syllable over and over would sound like a hoot.
        looped = len(samples) in _LOOPED_SAMPLES
        log_odds = self._in_a_loop(bands) if looped else self._network(bands)[:, 0]
        # Hysteresis with a bounded reach: what may be speech counts only near what surely is.
        held = -widen(-log_odds, 0, _HELD_STEPS - 1)
        sure, certain = (widen(held > self._open + margin, *reach) for margin, *reach in _REACHES)
        # One word gives the network too little to be sure of, and by default is too short for a decision.
        word = len(samples) <= _WORD_SAMPLES and np.count_nonzero(log_odds > self._close) >= _WORD_STEPS
        speech = bridge(log_odds > self._close, _GAP_STEPS) & (sure | certain | word)
        return to_ticks(speech, STEP, len(samples))

    def _in_a_loop(self, bands: Frames) -> Frames:
        # The network is unsure near the ends of a clip, and a short command is nearly all ends.
        # A noise gate makes more of them, so its silences are left out of the loop.
        peaks = bands.max(axis=1)
        sounding = np.flatnonzero(peaks > peaks.max() - _SILENT_DEPTH)
        loop = sounding.take(np.arange(-2 * _LOOP_BEFORE, len(sounding) + 2 * _LOOP_AFTER), mode="wrap")
        by_frame = np.full(len(bands), -np.inf, np.float32)
        by_frame[sounding] = self._network(bands[loop])[_LOOP_BEFORE:, 0].repeat(2)[: len(sounding)]
        by_step: Frames = np.maximum(by_frame[:-1:2], by_frame[1::2])
        return by_step


def _load(path: Path) -> tuple[kernels.TimeDelayNetwork, str]:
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
    return network(arrays), sha256(content).hexdigest()
