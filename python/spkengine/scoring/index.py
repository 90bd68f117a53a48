"""Exact search among many vectors, in which only those who could win are normalised and calibrated.

The core ranks everyone by their normalised score. The calibration can change that order, since it depends on each
person's length of speech, noise and band. So the core hands over a shortlist, and that is enough once its last
entry could not reach the winners under any conditions that the gallery holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.arrays import Scores
from spkengine.lazy import lazy
from spkengine.scoring.calibration import Calibration
from spkengine.scoring.cohort import COHORT_MEAN, Side, UsualLikeness, normalize

_SHORTLISTED = 1 / 2_048, 1 / 32  # Of everyone: at first, and if that is not enough.
_FOR_EACH_WINNER = 16
_ROUNDING = 1e-4  # The core ranks in single precision.


@dataclass(frozen=True, eq=False)
class Pack:
    """What the backend's `pack` gave for some people, and their side information."""

    packed: Any
    side: Side

    @lazy
    def extremes(self) -> Side:
        """(2, 5): the least and the most in each column."""
        columns = self.side.T.copy()
        return np.array([columns.min(axis=1), columns.max(axis=1)])


class VectorProbe(Protocol):
    """One clip: its vector (1, dimensions), and its side information (1, 5)."""

    @property
    def prepared(self) -> Any: ...

    @property
    def side(self) -> Side: ...


class Index:
    """For packs of `kernels.VectorGallery`, under a model that has `usual` or has no cohort."""

    def __init__(
        self, packs: Sequence[Pack], usual: UsualLikeness | None, calibration: Calibration | None
    ) -> None:
        self._usual, self._calibration = usual, calibration
        self._vectors = kernels.VectorGallery.join(pack.packed for pack in packs)
        self._side = np.concatenate([pack.side for pack in packs])
        self._offsets = self._side[:, COHORT_MEAN] * np.float32(-0.5)  # As `normalize` averages two sides.
        extremes = np.concatenate([pack.extremes for pack in packs])
        self._least, self._most = extremes.min(axis=0), extremes.max(axis=0)

    def shortlist(self, probe: VectorProbe, k: int) -> tuple[NDArray[np.int64], Scores] | None:
        """Places among which the `k` best are, and their calibrated scores. None if no short list will do."""
        people = len(self._side)
        for share in _SHORTLISTED:
            if (count := int(share * people) + _FOR_EACH_WINNER * k) > people // 4:
                break
            (places,), raw = self._vectors.search(probe.prepared, count, offsets=self._offsets)
            speakers = self._side.take(places, axis=0)
            scores = normalize(raw.astype(np.float64), probe.side, speakers, self._usual)
            if not self._calibration:
                return places, scores[0]
            ceiling = self._calibration.ceiling(scores.min() + _ROUNDING, probe.side, self._least, self._most)
            (scores,) = self._calibration.apply(scores, probe.side, speakers)
            if np.count_nonzero(scores > ceiling) >= k:
                return places, scores
        return None
