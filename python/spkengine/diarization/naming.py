"""The people whom a conversation's turns can be given to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Scores
from spkengine.model.speaker_model import SpeakerModel
from spkengine.scoring.gallery import Gallery
from spkengine.scoring.policy import Policy

LONGEST_PAUSE = 120
"""In ticks. A longer pause ends a turn, and is nobody's."""

LEAST_TICKS = 20
"""Less speech than this is not scored."""

_LEVEL_SHARE = 0.52


@dataclass(frozen=True)
class Naming:
    """A gallery, who of it has enough enrolled to be named, and the score that a name takes; none in a closed set."""

    model: SpeakerModel
    gallery: Gallery
    ready: NDArray[np.intp]
    threshold: float | None

    @classmethod
    def of(cls, policy: Policy, model: SpeakerModel, gallery: Gallery) -> Self:
        ready = np.flatnonzero(gallery.speech_seconds >= policy.min_enrolled_seconds)
        threshold = policy.threshold_among(gallery, model.calibration) if len(ready) else None
        return cls(model, gallery, ready, threshold)

    def name(self, state: int) -> str | None:
        """A state is a place in `ready`, or any other number for somebody unknown."""
        return self.gallery.names[self.ready[state]] if 0 <= state < len(self.ready) else None

    def evidence(self, scores: Scores, slack: float = 0) -> Scores:
        """From (windows, ready) to (windows, states): somebody unknown scores `slack` below the threshold.

        A calibrated scale is taken as it is. Any other is measured in its spread over the states.
        """
        calibrated = self.model.calibration is not None
        if self.threshold is not None:
            unknown = np.full((len(scores), 1), self.threshold - slack * calibrated)
            scores = np.hstack([scores, unknown])
        scaled: Scores = scores if calibrated else scores * (1.5 / max(scores.std(axis=1).mean(), 1e-30))
        return scaled

    def against_levels(self, evidence: Scores, levels: Mapping[int, float]) -> Scores:
        """Ask more of whoever scores high in this conversation: `levels` has their usual scores, by state.

        Somebody who mostly scores 6 here does not score 2.5, though a stranger who resembles them may.
        """
        if self.threshold is None or self.model.calibration is None:
            return evidence
        stricter, unknown = evidence.copy(), evidence[:, -1].max()
        for state, level in levels.items():
            stricter[:, state] -= max(_LEVEL_SHARE * level - unknown, 0)
        return stricter

    def state(self, name: str | None) -> int | None:
        """The opposite of `name`; none for somebody who cannot be named, as after leaving the store."""
        return self._states.get(name)

    @cached_property
    def _states(self) -> dict[str | None, int]:
        return {self.name(state): state for state in range(len(self.ready) + (self.threshold is not None))}
