"""Make clean audio sound as if it came through another room, microphone or line.

Everything takes and gives float32 samples at 16 kHz, leaves its input alone, and keeps the length
unless it says otherwise. Chance comes only from the generator that is passed in.
"""

from pathlib import Path
from typing import Any

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from spkengine import audio
from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.errors import ArgumentError

Rng = np.random.Generator
Curve = NDArray[np.floating[Any]]


def load_folder(folder: Path) -> list[Samples]:
    """Every noise or impulse response under `folder` that is not all silence, in the order of their paths."""
    clips = [clip for path in audio.audio_files(folder) if (clip := audio.read(path)).any()]
    if not clips:
        raise ArgumentError(f"{folder} holds no audio")
    return clips


def rms(samples: Samples) -> float:
    """The root mean square. Never zero, so that it can be divided by."""
    return max(float(np.sqrt(np.square(samples).sum() / max(len(samples), 1))), 1e-12)


def log_uniform(rng: Rng, low: float, high: float) -> float:
    """A number between `low` and `high`, as likely in one octave as in another."""
    return float(low * (high / low) ** rng.random())


def excerpt(rng: Rng, clip: Samples, length: int) -> Samples:
    """`length` samples from a random place in `clip`, which is looped if it is too short."""
    if len(clip) < length:
        return np.resize(np.roll(clip, rng.integers(len(clip))), length)
    start = rng.integers(len(clip) - length + 1)
    return clip[start : start + length]


def _fft_size(length: int) -> int:
    """The least of 2^k times 4, 5, 6 or 8 that holds `length`: sizes that transform quickly."""
    unit = 1 << max(length.bit_length() - 3, 1)
    return next(unit * factor for factor in (4, 5, 6, 8) if unit * factor >= length)


def convolve(samples: Samples, impulse: Samples) -> Samples:
    """Play `samples` through an impulse response. Its peak is taken as time zero, and the level is kept."""
    size = _fft_size(len(samples) + len(impulse))
    delay = int(np.abs(impulse).argmax())
    wet = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(impulse, size), size)
    aligned = wet[delay : delay + len(samples)].astype(np.float32)
    return aligned * (rms(samples) / rms(aligned))


def equalise(samples: Samples, hz: Curve, gain_db: Curve) -> Samples:
    """Filter with no delay, by gains that are joined with straight lines and held beyond the ends."""
    size = _fft_size(len(samples) + 1024)  # The margin keeps the ringing at one end out of the other.
    decibels = np.interp(np.fft.rfftfreq(size, 1 / SAMPLE_RATE), hz, gain_db).astype(np.float32)
    spectrum = np.fft.rfft(samples, size) * np.exp(decibels * np.float32(np.log(10) / 20))
    return np.fft.irfft(spectrum, size)[: len(samples)].astype(np.float32)


def coloured_noise(rng: Rng, length: int, slope: float = 0) -> Samples:
    """Noise of unit RMS whose power falls as 1 / f^slope above 20 Hz: 0 is white, 1 pink and 2 brown."""
    hz = np.geomspace(20, SAMPLE_RATE / 2, 40)
    noise = equalise(rng.standard_normal(length, np.float32), hz, -10 * slope * np.log10(hz / 1000))
    return noise / rms(noise)


def mix(samples: Samples, noise: Samples, snr_db: float) -> Samples:
    """Add `noise` of the same length, `snr_db` below the mean power of `samples`."""
    return samples + noise * np.float32(rms(samples) / rms(noise) * 10 ** (-snr_db / 20))


def room(rng: Rng, rt60: float, direct_db: float = 0) -> Samples:
    """The impulse response of a made-up room, `rt60` seconds long, in which high notes die sooner.

    `direct_db` is the direct sound's energy over the echoes': about 10 near the talker, -5 across the room.
    """
    length = max(int(rt60 * SAMPLE_RATE), 64)
    decay = np.logspace(0, -3, length, dtype=np.float32)
    dull = np.convolve(rng.standard_normal(length), np.hanning(7) / np.sqrt(2.25), "same")
    echoes = (dull * decay + rng.standard_normal(length) * decay**1.5).astype(np.float32)
    echoes[: rng.integers(16, min(160, length // 2))] = 0
    echoes *= 10 ** (-direct_db / 20) / np.linalg.norm(echoes)
    echoes[0] = 1
    return echoes


def random_eq(rng: Rng, samples: Samples, spread_db: float = 5) -> Samples:
    """Colour the sound as an unknown microphone would, by gains that deviate by `spread_db`. Keeps the level."""
    hz = np.geomspace(60, SAMPLE_RATE / 2, rng.integers(4, 14))
    coloured = equalise(samples, hz, rng.normal(0, spread_db, len(hz)))
    return coloured * (rms(samples) / rms(coloured))


def band_pass(samples: Samples, low_hz: float, high_hz: float) -> Samples:
    """Keep `low_hz` to `high_hz`. The gain falls 30 dB in the octave below, and 90 dB in the 400 Hz above."""
    hz = np.array([low_hz / 2, low_hz, high_hz, high_hz + 400])
    return equalise(samples, hz, np.array([-30.0 if low_hz else 0.0, 0, 0, -90]))


def telephone(samples: Samples) -> Samples:
    """The band of a landline, 300-3400 Hz."""
    return band_pass(samples, 300, 3400)


def clip(samples: Samples, fraction: float) -> Samples:
    """Overload the input so that this fraction of the samples is cut flat."""
    limit = np.float32(np.quantile(np.abs(samples), 1 - fraction))
    return np.clip(samples, -limit, limit)


def change_speed(samples: Samples, factor: float) -> Samples:
    """Play `factor` times as fast, which moves pitch and formants alike: len(samples) / factor samples."""
    return np.asarray(soxr.resample(samples, SAMPLE_RATE * factor, SAMPLE_RATE, "MQ"), np.float32)


_VOCODER_HOP = 256
_VOCODER_WINDOW = np.sin(np.pi * (np.arange(2 * _VOCODER_HOP, dtype=np.float32) + 0.5) / (2 * _VOCODER_HOP))


def _vocoder_frames(samples: Samples) -> Samples:
    padded = np.pad(samples, (_VOCODER_HOP, 2 * _VOCODER_HOP))
    return sliding_window_view(padded, 2 * _VOCODER_HOP)[::_VOCODER_HOP] * _VOCODER_WINDOW


def vocode(samples: Samples, source: Samples, order: int = 18, emphasis: float = 0) -> Samples:
    """Give a flat-sounding `source` the LPC envelope and level of `samples`, pre-emphasised by `emphasis`.

    The result is as long as `source`: the envelope's course is stretched to fit.
    """
    frames = _vocoder_frames(samples - emphasis * np.roll(samples, 1)) * _VOCODER_WINDOW
    lags = np.fft.irfft(np.abs(np.fft.rfft(frames)) ** 2)[:, : order + 1].astype(np.float64)
    lags[:, 0] = lags[:, 0] * 1.0001 + 1e-20
    toeplitz = lags[:, np.abs(np.subtract.outer(np.arange(order), np.arange(order)))]
    predictor = np.linalg.solve(toeplitz, lags[:, 1:, None])[..., 0]
    gain = np.sqrt(np.maximum(lags[:, 0] - (predictor * lags[:, 1:]).sum(axis=1), 0))
    inverse = np.fft.rfft(np.hstack([np.ones((len(frames), 1)), -predictor]), 2 * _VOCODER_HOP)
    envelopes = (gain[:, None] / np.abs(inverse)).astype(np.float32)

    spectra = np.fft.rfft(_vocoder_frames(source))
    part, whole = np.modf(np.linspace(0, len(envelopes) - 1, len(spectra), dtype=np.float32))
    before, after = (envelopes.take(whole.astype(np.intp) + n, axis=0, mode="clip") for n in (0, 1))
    shaped = np.fft.irfft(spectra * (before + part[:, None] * (after - before))) * _VOCODER_WINDOW
    joined = (
        (shaped[1:, :_VOCODER_HOP] + shaped[:-1, _VOCODER_HOP:]).ravel()[: len(source)].astype(np.float32)
    )
    return joined * (rms(samples) / rms(joined))


def whisper(rng: Rng, samples: Samples, order: int = 18, emphasis: float = 0.9) -> Samples:
    """Take the pitch out of speech, by driving its envelope with noise. Real whisper is weak in the bass."""
    return vocode(samples, rng.standard_normal(len(samples), np.float32), order, emphasis)
