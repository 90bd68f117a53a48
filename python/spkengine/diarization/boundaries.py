"""Placing a change of speaker to a frame, by how the sound itself changes.

Windows tell who speaks, but blur a change over their length. Within one recording a Gaussian over the
cepstra tells two people apart well enough to find the moment.
"""

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, Frames, Samples, Ticks

SHIFT_TICKS = 2
_CEPSTRA = 20
_SHRINKAGE = 0.6  # A side may have only a second of speech.
_MOST_PER_FRAME = 3  # So that one odd frame cannot decide.


def cepstra(samples: Samples) -> Frames:
    """A row for every `SHIFT_TICKS`."""
    return kernels.mfcc(
        samples, SAMPLE_RATE, shift_ms=10 * SHIFT_TICKS, filters=40, high_hz=7_600, cepstra=_CEPSTRA
    )


def ticks(frames: int) -> Ticks:
    """The tick in which the middle of each row of `cepstra` lies."""
    return np.arange(frames) * SHIFT_TICKS + 1


def change_point(before: Frames, between: Frames, after: Frames) -> int:
    """How many frames of `between` belong with `before` rather than with `after`."""
    leaning = (_log_density(before, between) - _log_density(after, between)).clip(
        -_MOST_PER_FRAME, _MOST_PER_FRAME
    )
    return int(np.cumsum(np.append(0, leaning)).argmax())


def _log_density(sample: Frames, frames: Frames) -> Samples:
    mean = sample.mean(axis=0)
    centred = (sample - mean).astype(np.float64)
    covariance = centred.T @ centred / len(sample)
    covariance += np.diag(_SHRINKAGE * covariance.diagonal() + 1e-3)
    factor = np.linalg.cholesky(covariance)
    whitened = (frames - mean) @ np.linalg.inv(factor).T
    densities: Samples = -np.einsum("td,td->t", whitened, whitened) / 2 - np.log(factor.diagonal()).sum()
    return densities
