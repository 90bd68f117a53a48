"""Galleries that are built once and scored in one call, and the best path through scores.

A score is the same, bit for bit, whatever else is in the gallery or the batch.
"""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkengine import _native
from spkengine.errors import ArgumentError
from spkengine.kernels.arguments import Floats, contiguous, instance, matrix, real, real_array, vector, whole
from spkengine.kernels.mixtures import Gmm
from spkengine.kernels.runtime import instruction_set


def _check_iterable(name: str, models: object) -> None:
    if not np.iterable(models):
        raise ArgumentError(f"{name} must be a sequence, not a {type(models).__name__}")


class GmmGallery:
    """One mixture per speaker. They may differ in components."""

    def __init__(self, gmms: Iterable[Gmm]) -> None:
        _check_iterable("gmms", gmms)
        self._packed = _native.GmmGallery([instance("each of gmms", gmm, Gmm)._packed for gmm in gmms])

    def score(self, frames: ArrayLike) -> Floats:
        """The mean log-likelihood of `frames` (frames, dims) under each mixture: (speakers,)."""
        return self._packed.score(matrix("frames", frames))

    def log_likelihood(self, frames: ArrayLike) -> Floats:
        """The log-density of each of `frames` (frames, dims) under each mixture: (speakers, frames)."""
        return self._packed.log_likelihood(matrix("frames", frames))


class CodebookGallery:
    """One codebook (centroids, dims) per speaker. They may differ in centroids."""

    def __init__(self, codebooks: Iterable[ArrayLike]) -> None:
        _check_iterable("codebooks", codebooks)
        books = [matrix("each of codebooks", codebook) for codebook in codebooks]
        if len({book.shape[1] for book in books}) > 1:
            raise ArgumentError("codebooks must all have the same dimensions")
        stacked = np.concatenate(books) if books else np.empty((0, 0), np.float32)
        self._packed = _native.CodebookGallery(instruction_set(), stacked, [len(book) for book in books])

    def score(self, frames: ArrayLike) -> Floats:
        """The mean Euclidean distance from `frames` to each codebook's nearest centroid: (speakers,)."""
        return self._packed.score(matrix("frames", frames))


def quantize(vectors: ArrayLike) -> tuple[NDArray[np.int8], Floats]:
    """Round `vectors` (N, D) to int8 (N, D) and scales (N,), whose product they nearly are."""
    return _native.quantize(matrix("vectors", vectors))


class VectorGallery:
    """One vector per speaker, as `quantize` gives them. It keeps the arrays themselves, not copies."""

    def __init__(self, vectors: ArrayLike, scales: ArrayLike) -> None:
        given = real_array("vectors", vectors, 2)
        if given.dtype != np.int8:
            raise ArgumentError(f"vectors must be int8, as quantize gives them, not {given.dtype}")
        self._parts = [(contiguous("vectors", given, 2, np.int8), vector("scales", scales))]
        # Scoring no probes checks the gallery now, and not on first use.
        self.score(np.empty((0, given.shape[1]), np.float32))

    @classmethod
    def join(cls, galleries: Iterable["VectorGallery"]) -> Self:
        """All their vectors in order, with none copied."""
        _check_iterable("galleries", galleries)
        joined = cls.__new__(cls)
        joined._parts = [part for one in galleries for part in instance("each of galleries", one, cls)._parts]
        return joined

    def score(self, probes: ArrayLike) -> Floats:
        """The dot product of each of `probes` (P, D) with each vector: (P, N). Probes count to 16 bits."""
        return _native.score_vectors(instruction_set(), self._parts, matrix("probes", probes))

    def search(
        self, probes: ArrayLike, count: int, *, offsets: ArrayLike
    ) -> tuple[NDArray[np.int64], Floats]:
        """For each probe, the `count` vectors whose `score` plus their `offsets` (N,) is highest, in that order.

        Returns their places and their scores without the offsets, both (P, count). Of equals the earlier wins.
        """
        arguments = vector("offsets", offsets), matrix("probes", probes), whole("count", count)
        return _native.search_vectors(instruction_set(), self._parts, *arguments)


def best_path(scores: ArrayLike, *, switch_cost: float) -> NDArray[np.int64]:
    """The states (steps,) with the highest sum of `scores` (steps, states), less `switch_cost` a change."""
    return _native.best_path(matrix("scores", scores), real("switch_cost", switch_cost))
