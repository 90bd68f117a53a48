"""The spectrum of the steady noise behind a clip, for `kernels.ltsd` and `kernels.denoise` at 16 kHz."""

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICK, Mask, Samples
from spkengine.errors import AudioError

_LEAST_TICKS = 5  # One frame of 46 ms.


def live_ticks(samples: Samples) -> Mask:
    """False for each 10 ms of digital silence, with or without a DC offset."""
    ticks = samples[: len(samples) // TICK * TICK].reshape(-1, TICK)
    return np.asarray((ticks != ticks[:, :1]).any(axis=1), np.bool_)


def _spectrum(samples: Samples, quietest: float) -> Samples | None:
    live = live_ticks(samples)  # Digital silence says nothing about the noise.
    if np.count_nonzero(live) < _LEAST_TICKS:
        return None
    heard = samples[: len(live) * TICK].reshape(-1, TICK)[live].ravel()
    return kernels.noise_spectrum(heard, SAMPLE_RATE, quietest=quietest)


def noise_colour(samples: Samples) -> Samples:
    """(bins,) power spectrum of a recording of noise alone, with its peak at 1 and no zeros."""
    spectrum = _spectrum(standardise(samples), 1)
    if spectrum is None or not spectrum.any():
        raise AudioError("the noise sample is digital silence, or shorter than 50 ms")
    return np.asarray(np.maximum(spectrum / spectrum.max(), 1e-12), np.float32)


def background(samples: Samples, colour: Samples | None, quietest: float = 0.1) -> Samples | None:
    """(bins,) power spectrum of the noise in `samples`, or None if they are all but digital silence.

    It is that of the `quietest` share of the frames. A recorded `colour` gives the shape, and those
    frames only the level, since a microphone's gain seldom stays as it was.
    """
    noise = _spectrum(samples, quietest)
    if noise is None or colour is None:
        return noise
    return np.asarray(colour * np.median(noise / colour), np.float32)


def standardise(samples: Samples) -> Samples:
    """`samples` without DC, and with the peak at 1 unless all is silent."""
    centred: Samples = samples - np.float32(samples.mean(dtype=np.float64) if len(samples) else 0)
    centred /= np.abs(centred).max(initial=1e-20)
    return centred
