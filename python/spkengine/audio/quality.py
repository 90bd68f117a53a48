"""What a recording has done to the voice: its bandwidth, noise and clipping."""

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICK, Mask, Samples

_WINDOW = 512
_TAPER = np.blackman(_WINDOW).astype(np.float32)
_HERTZ = np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE)
_BELOW_EDGE = (_HERTZ >= 2_000) & (_HERTZ <= 3_400)
_ABOVE_EDGE = (_HERTZ >= 4_700) & (_HERTZ <= 6_500)
_EDGE_DB = 30
_STEADY_DB, _OVER_HISS_DB = 4, 15
_TINY = 1e-20


def tick_power(samples: Samples, *, ticks: int = 1) -> Samples:
    """The mean square of the `ticks` times 10 ms that start at each tick."""
    return kernels.frame_energy(samples, SAMPLE_RATE, frame_ms=10 * ticks, shift_ms=10)


def is_narrowband(samples: Samples, speech: Mask) -> bool:
    """Whether the voice ends near 4 kHz, as on a telephone, whatever rate the file claims.

    Above that there is then next to nothing, or a faint hiss that does not follow the speech.
    """
    starts = np.flatnonzero(speech) * TICK
    starts = starts[starts + _WINDOW <= len(samples)]
    if not len(starts):
        return False
    windows = np.lib.stride_tricks.sliding_window_view(samples, _WINDOW)[starts[:: max(2, len(starts) // 48)]]
    spectra = np.fft.rfft(windows * _TAPER)
    power = spectra.real**2 + spectra.imag**2
    below, above = (10 * np.log10(power[:, edge].mean(axis=1) + _TINY) for edge in (_BELOW_EDGE, _ABOVE_EDGE))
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
    return float(np.clip(10 * np.log10((float(spoken.mean()) + _TINY) / (float(floor) + _TINY)), 0, 60))


def is_clipped(samples: Samples) -> bool:
    """Whether samples pile up at the peak. Undistorted speech has about one in 10,000 within a tenth of it."""
    size = np.abs(samples)
    return bool(np.count_nonzero(size > 0.9 * size.max(initial=0)) > 0.004 * len(samples))
