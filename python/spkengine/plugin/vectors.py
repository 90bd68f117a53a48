"""Most of a backend, for those that describe any speech by one vector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.arrays import Arrays, Frames, Scores
from spkengine.plugin.contracts import Backend
from spkengine.stack import Stack

Vectors = NDArray[np.float32]


def unit(vectors: NDArray[np.floating]) -> Vectors:
    """Each vector along the last axis at length 1; zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, 1e-20), np.float32)


class VectorBackend(Backend, ABC):
    """Write `embed`. Vectors are stored as bytes, a quarter of their size, and compared by cosine."""

    @abstractmethod
    def embed(self, utterances: Sequence[Frames]) -> Vectors:
        """Describe one person's speech as (dimensions,)."""

    def enroll(self, utterances: Sequence[Frames]) -> Arrays:
        return voiceprints_of(np.asarray(self.embed(utterances))[None])[0]

    def merge(self, voiceprints: Sequence[Arrays], seconds: Sequence[float]) -> Arrays:
        return voiceprints_of(
            np.average(self.prepare_voiceprints(voiceprints), axis=0, weights=seconds)[None]
        )[0]

    def pack(self, voiceprints: Sequence[Arrays]) -> kernels.VectorGallery:
        return kernels.VectorGallery(*_stack(voiceprints))

    def prepare(self, probes: Sequence[Frames]) -> Vectors:
        return unit(np.array([self.embed([frames]) for frames in probes]))

    def prepare_voiceprints(self, voiceprints: Sequence[Arrays]) -> Vectors:
        vectors, scales = _stack(voiceprints)
        return vectors * scales[:, None]

    def score(self, probes: Vectors, gallery: kernels.VectorGallery) -> Scores:
        return gallery.score(probes)


def voiceprints_of(vectors: NDArray[np.floating]) -> Stack:
    """How a `VectorBackend` stores `vectors` (people, dimensions)."""
    rounded = kernels.quantize(unit(vectors))[0]
    # Of length 1 after rounding, so that a vector which is handed out and stored again scores the same.
    lengths = np.linalg.norm(rounded.astype(np.float32), axis=1, keepdims=True)
    return Stack({"vector": rounded, "scale": 1 / np.maximum(lengths, 1)}, len(rounded))


def _stack(voiceprints: Sequence[Arrays]) -> tuple[NDArray[np.int8], Vectors]:
    columns = Stack.of(voiceprints).columns
    return np.asarray(columns["vector"]), np.asarray(columns["scale"])[:, 0]
