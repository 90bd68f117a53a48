"""Telling a microphone's colour from a voice's, as far as one recording can.

Both shift the mean of the spectral envelope. A shift that is usual among voices says who speaks. A larger one is the
microphone's, and would make everyone who uses it sound alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkengine.plugin import Arrays, Frames

_PRIOR_VOICES = 20  # So many voices' worth of belief that columns are independent, for when there are few.
_WORDING_SHARE = 0.25  # Of the spread between the segments learnt from. More speech averages it out.
_LEEWAY = 1.3  # A squared shift of up to this times the average is left whole, as most voices' is.


@dataclass(frozen=True)
class UsualColour:
    """The mean (columns,) of voices' mean envelopes, and the inverse of their covariance."""

    colour_mean: Frames
    colour_precision: Frames

    @staticmethod
    def learn(envelopes: Sequence[Frames]) -> Arrays:
        """This class's arguments, from the mean envelope (columns,) of a segment of each of some voices."""
        rows = np.array(envelopes, np.float64)
        mean = rows.mean(axis=0)
        scatter = (rows - mean).T @ (rows - mean)
        prior = np.diag(_PRIOR_VOICES * (scatter.diagonal() / len(envelopes) + 1e-6))
        precision = np.linalg.inv((scatter + prior) / (len(envelopes) + _PRIOR_VOICES))
        return {"colour_mean": mean.astype(np.float32), "colour_precision": precision.astype(np.float32)}

    def excess(self, envelope: Frames, segments: float) -> Frames | None:
        """What to take from a recording with this mean envelope: the more of its shift, the odder that is.

        Its length is counted in `segments` such as were learnt from. None if nothing is to be taken.
        """
        shift = envelope - self.colour_mean
        usual = _LEEWAY * max(len(shift), 1) * (1 - _WORDING_SHARE + _WORDING_SHARE / segments)
        oddness = float(shift @ self.colour_precision @ shift) / usual
        return shift * np.float32(1 - oddness**-3) if oddness > 1 else None
