"""What the host knows of each side of a comparison, besides the voice."""

import numpy as np
from numpy.typing import NDArray

TRAITS = np.dtype([("seconds", "<f4"), ("snr_db", "<f4"), ("cohort_mean", "<f4"), ("cohort_spread", "<f4")])
"""Net speech, its level over the noise, and its scores against the nearest of the cohort.

The spread is 0 where that side is not normalised.
"""

Traits = NDArray[np.void]
"""(probes,) or (speakers,) of `TRAITS`."""
