"""What a recording has done to the voice: its bandwidth, noise and clipping."""

import math

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICK, Mask, Samples

_WINDOW = 512
_WINDOW_MS = 1_000 * _WINDOW / SAMPLE_RATE
# The bins from 2 to 3.4 kHz, and those from 4.7 to 6.5 kHz.
_EDGES = np.array([64, 109, 151, 209])
_BINS = np.diff(_EDGES)[::2, None]
_EDGE_DB = 30
_STEADY_DB, _OVER_HISS_DB = 4, 15
_TINY = 1e-20


def tick_power(samples: Samples, *, ticks: int = 1) -> Samples:
    """The mean square of the `ticks` times 10 ms that start at each tick."""
    return kernels.frame_energy(samples, SAMPLE_RATE, frame_ms=10 * ticks, shift_ms=10)


def tick_variance(samples: Samples) -> Samples:
    """The power of each tick, less that of any offset."""
    ticks = samples[: len(samples) // TICK * TICK].reshape(-1, TICK)
    return tick_power((ticks - ticks[:, :1]).ravel())


def is_narrowband(samples: Samples, speech: Mask) -> bool:
    """Whether the voice ends near 4 kHz, as on a telephone, whatever rate the file claims.

    Above that there is then next to nothing, or a faint hiss that does not follow the speech.
    """
    starts = np.flatnonzero(speech) * TICK
    starts = starts[starts + _WINDOW <= len(samples)]
    if not len(starts):
        return False
    windows = np.concatenate(
        [samples[at : at + _WINDOW] for at in starts[:: max(2, len(starts) // 48)].tolist()]
    )
    power = kernels.spectrogram(
        windows, SAMPLE_RATE, frame_ms=_WINDOW_MS, shift_ms=_WINDOW_MS, preemphasis=0, window="blackman"
    )
    below, above = 10 * np.log10(np.add.reduceat(power, _EDGES, axis=1).T[::2] / _BINS + _TINY)
    # Ranks, not means, since a splice or a clipped peak splashes over all frequencies.
    drop, below, above = np.sort([below - above, below, above])
    low, middle, high = (len(drop) * tenths // 10 for tenths in (1, 5, 9))
    only_hiss = above[high] - above[low] < _STEADY_DB and below[high] - above[high] > _OVER_HISS_DB
    return bool(only_hiss or drop[middle] > _EDGE_DB)


def snr_db(samples: Samples, speech: Mask) -> float:
    """The level of the speech over that of the quietest twentieth of the audio, from 0 to 60 dB."""
    power = tick_power(samples, ticks=3)
    spoken = power[speech[: len(power)]]
    if not len(spoken):
        return 0.0
    floor = np.partition(power, len(power) // 20)[len(power) // 20]
    return min(max(10 * math.log10((float(spoken.mean()) + _TINY) / (float(floor) + _TINY)), 0.0), 60.0)


def is_clipped(samples: Samples) -> bool:
    """Whether samples pile up at the peak. Undistorted speech has about one in 10,000 within a tenth of it."""
    edge = 0.9 * kernels.peak_and_mean(samples)[0]
    return bool(np.count_nonzero(samples > edge) + np.count_nonzero(samples < -edge) > 0.004 * len(samples))


def pitch_hz(samples: Samples, speech: Mask) -> float:
    """The median pitch of the most periodic frames of the speech, from 70 to 400 Hz."""
    power = kernels.spectrogram(samples, SAMPLE_RATE, frame_ms=64, shift_ms=10, preemphasis=0, window="hann")
    # A flatter spectrum keeps one strong harmonic from passing for the pitch.
    lags = np.fft.irfft(power[speech[: len(power)]] ** 0.4 * (np.arange(power.shape[1]) < 130))
    shortest = SAMPLE_RATE // 400
    likeness = lags[:, shortest : SAMPLE_RATE // 70] / (lags[:, :1] + _TINY)
    clearest = likeness[likeness.max(axis=1) >= np.quantile(likeness.max(axis=1), 0.6)]
    return SAMPLE_RATE / float(np.median(shortest + clearest.argmax(axis=1)))
