"""A few numbers that sum up many."""

import numpy as np
from numpy.typing import ArrayLike

from spkengine import _native
from spkengine.kernels.arguments import Doubles, contiguous, vector, whole
from spkengine.kernels.runtime import instruction_set


def peak_and_mean(samples: ArrayLike) -> tuple[float, float]:
    """The largest size of `samples` (N,), and their mean; 0 for none. If any is not finite, neither is the peak."""
    return _native.peak_and_mean(instruction_set(), vector("samples", samples))


def top_moments(scores: ArrayLike, count: int) -> Doubles:
    """The mean and the standard deviation of the `count` highest in each row of `scores`: (2, rows) float64."""
    return _native.top_moments(contiguous("scores", scores, 2, np.float64), whole("count", count))
