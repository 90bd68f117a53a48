"""The people whom a conversation's turns can be given to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Scores
from spkengine.model.lineup import Lineup

LONGEST_PAUSE = 100
"""In ticks. A longer pause ends a turn, and is nobody's."""

LEAST_TICKS = 20
"""Less speech than this is not scored."""


@dataclass(frozen=True)
class Cast:
    """A lineup, who of it has enough enrolled to be named, and the score that a name takes; none in a closed set."""

    lineup: Lineup
    ready: NDArray[np.intp]
    threshold: float | None

    def name(self, state: int) -> str | None:
        """A state is a place in `ready`, or any other number for somebody unknown."""
        return self.lineup.names[self.ready[state]] if 0 <= state < len(self.ready) else None

    def evidence(self, scores: Scores, slack: float = 0) -> Scores:
        """From (windows, ready) to (windows, states): somebody unknown scores `slack` below the threshold.

        A calibrated scale is taken as it is. Any other is measured in its spread over the states.
        """
        calibrated = self.lineup.lowest_rate is not None
        if self.threshold is not None:
            unknown = np.full((len(scores), 1), self.threshold - slack * calibrated)
            scores = np.hstack([scores, unknown])
        scaled: Scores = scores if calibrated else scores * (1.5 / max(scores.std(axis=1).mean(), 1e-30))
        return scaled
