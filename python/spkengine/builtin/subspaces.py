"""Which directions tell speakers apart and which only vary within one, learnt in batches.

Each batch holds all the segments of some speakers; `owners` (segments,) numbers those speakers from 0.
A batch's `statistics` can be taken anywhere, and are then added up in one place.
"""

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.plugin import Vectors

Owners = NDArray[np.intp]
Statistics = tuple[Vectors, ...]

_RELIABLE_COUNT = 1
_POOLING = 0.3  # How far each component's scatter is drawn to that of all, as some hear little speech.
_SEPARATION_POWER = 0.3


def _owner_totals(values: Vectors, owners: Owners) -> Vectors:
    """For each segment, the sum of `values` over its speaker's segments."""
    members = (np.arange(owners.max() + 1)[:, None] == owners).astype(np.float32)
    totals: Vectors = (members @ values.reshape(len(values), -1))[owners].reshape(values.shape)
    return totals


class ComponentScatter:
    """Linear discriminant analysis of the segments' means, for each component of a mixture."""

    def __init__(self, components: int, columns: int) -> None:
        self._counts, self._sums = np.full(components, 1e-6), np.zeros((components, columns))
        self._weights, self._means = self._counts.copy(), self._sums.copy()
        self._total, self._between = np.zeros((2, components, columns, columns))

    @staticmethod
    def statistics(counts: Vectors, sums: Vectors, owners: Owners) -> Statistics:
        """Of `counts` (segments, C) and first-order `sums` (segments, C, D)."""
        # What a segment shares with the speaker's other segments is the speaker, however few they are.
        other_counts = np.maximum(_owner_totals(counts, owners) - counts, 0)
        means = (sums / (counts + 1e-3)[:, :, None]).swapaxes(0, 1)
        others = ((_owner_totals(sums, owners) - sums) / (other_counts + 1e-3)[:, :, None]).swapaxes(0, 1)
        weights = (counts / (counts + _RELIABLE_COUNT) * other_counts / (other_counts + _RELIABLE_COUNT)).T
        weighted = (means * weights[:, :, None]).swapaxes(1, 2)
        moments = weights.sum(axis=1), weighted.sum(axis=2), weighted @ means, weighted @ others
        return counts.sum(axis=0), sums.sum(axis=0), *moments

    def add(self, statistics: Statistics) -> None:
        totals = self._counts, self._sums, self._weights, self._means, self._total, self._between
        for total, part in zip(totals, statistics, strict=True):
            total += part

    def average(self) -> Vectors:
        """The mean frame of each component: (C, D)."""
        return np.asarray(self._sums / self._counts[:, None], np.float32)

    def projections(self, rank: int) -> Vectors:
        """(C, D, at most `rank`): whitens what varies within a speaker, and favours what separates them."""
        means = self._means / self._weights[:, None]

        def covariance(scatter: NDArray[np.float64]) -> NDArray[np.float64]:
            own = (scatter + scatter.swapaxes(1, 2)) / (2 * self._weights[:, None, None])
            own -= means[:, :, None] * means[:, None, :]
            pooled: NDArray[np.float64] = (1 - _POOLING) * own + _POOLING * own.mean(axis=0)
            return pooled

        between = covariance(self._between)
        variances, axes = np.linalg.eigh(covariance(self._total) - between)
        whiten = axes / np.sqrt(np.maximum(variances, 1e-5 * variances.max() + 1e-20))[:, None, :]
        ratios, axes = np.linalg.eigh(whiten.swapaxes(1, 2) @ between @ whiten)
        ratios = np.maximum(ratios[:, None, -rank:], 1e-3)
        scaled = whiten @ axes[:, :, -rank:] * (ratios / (1 + ratios)) ** _SEPARATION_POWER
        return np.asarray(scaled, np.float32)


class NuisanceScatter:
    """The covariance of vectors about their own speaker's mean."""

    def __init__(self, dimensions: int) -> None:
        self._count, self._freedom, self._sum = 0, 0, np.zeros(dimensions)
        self._within = np.zeros((dimensions, dimensions), np.float32)

    @staticmethod
    def statistics(vectors: Vectors, owners: Owners) -> Statistics:
        """The residuals stand for their scatter matrix, which is many times their size."""
        sizes = np.bincount(owners).astype(np.float32)
        return vectors - _owner_totals(vectors, owners) / sizes[owners, None], sizes, vectors.sum(axis=0)

    def add(self, statistics: Statistics) -> None:
        # Arrays come off the network unaligned. NumPy then rounds otherwise, which can turn directions round.
        residuals, sizes, total = (np.require(array, requirements="A") for array in statistics)
        self._within += residuals.T @ residuals
        self._count += len(residuals)
        self._freedom += len(residuals) - len(sizes)
        self._sum += total

    def centre(self) -> Vectors:
        return (self._sum / self._count).astype(np.float32)

    def directions(self, rank: int) -> Vectors:
        """Rows U (at most `rank`, dimensions) such that `v - v @ U.T @ U` varies no more along one than the last."""
        size = len(self._within)
        rank = min(rank, self._freedom // 8, size // 2)
        basis = np.random.default_rng(0).standard_normal((size, min(rank + 40, size)), np.float32)
        for _ in range(4):  # Subspace iteration: a full decomposition would take ten times as long.
            basis = np.linalg.qr(kernels.Dense(basis)(self._within)).Q
        variances, axes = np.linalg.eigh(basis.T @ kernels.Dense(basis)(self._within))
        variances = np.maximum(variances[::-1], 1e-20)
        cuts = 1 - np.sqrt(variances[rank] / variances[:rank])
        found = (basis @ axes[:, ::-1][:, :rank] * np.sqrt(cuts)).T
        return np.asarray(found if rank else np.zeros((1, size)), np.float32)  # Kernels take no empty matrix.
