"""Gaussian mixtures with diagonal covariances: C components in D dimensions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from spkengine import _native
from spkengine.errors import ArgumentError
from spkengine.kernels.arguments import (
    Doubles,
    Floats,
    contiguous,
    frozen,
    instance,
    matrix,
    real,
    real_array,
    stop,
    vector,
    whole,
)
from spkengine.kernels.clustering import Init, start
from spkengine.kernels.runtime import instruction_set

VARIANCE_FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class GmmStats:
    """Posterior-weighted sums over frames, in float64. Those of one mixture add with `+` or `sum`."""

    counts: Doubles
    """The sum of posteriors: (C,)."""
    first: Doubles
    """The sum of posterior * x: (C, D)."""
    second: Doubles | None
    """The sum of posterior * x**2: (C, D), or None unless gathered with `second_order`."""
    log_likelihood: float
    """The sum over the frames, in nats."""
    frames: int

    def __add__(self, other: GmmStats) -> GmmStats:
        if not isinstance(other, GmmStats):
            return NotImplemented
        if self.first.shape != other.first.shape:
            raise ArgumentError(f"statistics of shapes {self.first.shape} and {other.first.shape} do not add")
        return GmmStats(
            self.counts + other.counts,
            self.first + other.first,
            None if self.second is None or other.second is None else self.second + other.second,
            self.log_likelihood + other.log_likelihood,
            self.frames + other.frames,
        )

    def __radd__(self, other: int) -> GmmStats:
        # `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented


def _sums(stats: GmmStats) -> tuple[Doubles, Doubles, Doubles | None]:
    instance("stats", stats, GmmStats)
    return (
        contiguous("counts", stats.counts, 1, np.float64),
        contiguous("first", stats.first, 2, np.float64),
        None if stats.second is None else contiguous("second", stats.second, 2, np.float64),
    )


class Gmm:
    """An immutable mixture: `weights` (C,) that sum to one, `means` (C, D) and `variances` (C, D)."""

    _packed: _native.Gmm

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        arrays = vector("weights", weights), matrix("means", means), matrix("variances", variances)
        vars(self)["_packed"] = _native.Gmm(instruction_set(), *arrays)

    @classmethod
    def _wrap(cls, packed: _native.Gmm) -> Gmm:
        gmm = cls.__new__(cls)
        vars(gmm)["_packed"] = packed
        return gmm

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Gmm is immutable")

    def __reduce__(self) -> tuple[type[Gmm], tuple[Floats, Floats, Floats]]:
        return Gmm, (self.weights, self.means, self.variances)

    def __repr__(self) -> str:
        return "Gmm({} components, {} dimensions)".format(*self.means.shape)

    @cached_property
    def weights(self) -> Floats:
        return frozen(self._packed.weights())

    @cached_property
    def means(self) -> Floats:
        return frozen(self._packed.means())

    @cached_property
    def variances(self) -> Floats:
        return frozen(self._packed.variances())

    def log_likelihood(self, frames: ArrayLike) -> Floats:
        """The log-density of each of `frames` (frames, D), in nats: (frames,)."""
        return self._packed.log_likelihood(matrix("frames", frames))

    def stats(self, frames: ArrayLike, *, second_order: bool = False) -> GmmStats:
        """The E-step over `frames` (frames, D). `updated` needs `second_order`; `adapted` does not."""
        data = matrix("frames", frames)
        return GmmStats(*self._packed.stats(data, bool(second_order)), len(data))

    def segment_stats(self, frames: ArrayLike, boundaries: ArrayLike) -> tuple[Floats, Floats]:
        """The counts (S, C) and first-order sums (S, C, D) of S segments of `frames`.

        `boundaries` holds frame indices: S + 1 rising edges, or (S, 2) starts and stops, which may overlap.
        """
        edges = real_array("boundaries", boundaries, 1, 2)
        if edges.ndim == 1:
            edges = np.column_stack([edges[:-1], edges[1:]])
        if edges.shape[1] != 2 or (edges.size and (edges.dtype.kind == "f" or edges.min() < 0)):
            raise ArgumentError("boundaries must be frame indices, of shape (S + 1,) or (S, 2)")
        return self._packed.segment_stats(
            matrix("frames", frames), contiguous("boundaries", edges, 2, np.uintp)
        )

    def updated(self, stats: GmmStats, *, variance_floor: float = VARIANCE_FLOOR) -> Gmm:
        """The M-step. No variance falls below `variance_floor` times that of all frames in its dimension."""
        return self._wrap(self._packed.updated(_sums(stats), real("variance_floor", variance_floor)))

    def adapted(self, stats: GmmStats, *, relevance: float = 16) -> Gmm:
        """The mixture with MAP means: `(first + relevance * means) / (counts + relevance)`."""
        return self._wrap(self._packed.adapted(_sums(stats), real("relevance", relevance)))


def fit_gmm(
    frames: ArrayLike,
    components: int,
    *,
    iterations: int = 100,
    init: Init | Gmm = "k-means++",
    tolerance: float = 1e-3,
    variance_floor: float = VARIANCE_FLOOR,
    seed: int = 0,
) -> Gmm:
    """Fit a mixture to `frames` (frames, D) by EM, until an iteration gains under `tolerance` nats a frame.

    EM starts from a `Gmm`, or from the frames nearest to each centroid of a `kmeans` start. The starts
    "k-means++" and "k-means||" are first refined by up to ten iterations of k-means.
    """
    packed = _native.fit_gmm(
        instruction_set(),
        matrix("frames", frames),
        whole("components", components),
        init._packed if isinstance(init, Gmm) else start(init),
        stop(iterations, tolerance),
        real("variance_floor", variance_floor),
        whole("seed", seed),
    )
    return Gmm._wrap(packed)
