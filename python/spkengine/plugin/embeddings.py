"""Most of a backend, for any model that turns a waveform into a vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from spkengine import kernels
from spkengine.arrays import TICK, Frames, Samples, Spans
from spkengine.config import Choice, FrontEnd
from spkengine.errors import PluginError
from spkengine.jobs import parallel
from spkengine.plugin import checked
from spkengine.plugin.vectors import VectorBackend, Vectors, unit
from spkengine.turn_taking import out_of_turn

_LONGEST, _SHORTEST = 1_200, 50  # In frames.


@dataclass(frozen=True)
class Survey:
    """What the built-in backend makes of some speech, for telling whether it is all one person's.

    `vectors` are of the `spans` of frames, and `overlap` has the log odds of two voices at once in each few seconds.
    """

    WINDOW: ClassVar = 100
    HOP: ClassVar = 25

    spans: Spans
    vectors: Vectors
    overlap: Vectors


class EmbeddingBackend(VectorBackend):
    """Write `embed_samples`. One instance serves all audio, telephone speech included.

    `spkengine train` learns in which directions whole rooms, lines and kinds of voice differ, and those are shrunk.
    """

    front_end = FrontEnd(features=(Choice.of("waveform"),), frame_ms=10, shift_ms=10)
    two_bands = False
    additive = True

    def embed_samples(self, samples: Samples) -> ArrayLike:
        """Describe 0.5 to 12 s of one person's speech, at 16 kHz and without its pauses, as (dimensions,)."""
        raise NotImplementedError("an EmbeddingBackend needs embed_samples")

    def embed_frames(self, frames: Frames) -> ArrayLike:
        """The same for up to 1,200 frames. Write it instead if `front_end` has other features."""
        return checked.call(self, self.embed_samples, self.samples(frames))

    def embed(self, utterances: Sequence[Frames]) -> Vectors:
        parts = [part for frames in utterances for part in parts_of(frames)]
        if len(parts) == 1:
            with out_of_turn():
                vector = self._embedding(parts[0])
        else:
            vector = np.dot(list(map(len, parts)), unit(np.array(list(parallel(self._embedding, parts)))))
        return self.compensated(unit(vector))

    def _embedding(self, frames: Frames) -> Vectors:
        method = (
            "embed_samples" if type(self).embed_frames is EmbeddingBackend.embed_frames else "embed_frames"
        )
        vector = checked.embedding(self, method, checked.call(self, self.embed_frames, frames))
        if len(vector) != (size := vars(self).setdefault("_dimensions", len(vector))):
            raise PluginError(
                f"the plugin {self.name!r} returned {size} numbers and then {len(vector)} from {method}, "
                "and must return as many for speech of any length"
            )
        return vector

    def prepare(self, probes: Sequence[Frames]) -> Vectors:
        return np.array(list(parallel(self.embed, [[frames] for frames in probes])))

    def samples(self, frames: Frames) -> Samples:
        """The audio that `frames` of the feature `waveform` are, repeated if it is very short."""
        return frames.ravel() if len(frames) >= _SHORTEST else np.resize(frames, _SHORTEST * TICK)

    def compensated(self, vectors: Vectors) -> Vectors:
        """Unit vectors (..., dimensions) of the model's own, as voiceprints hold them."""
        if not self._compensation:
            return vectors
        return unit(self._compensation(np.atleast_2d(vectors - self.shared["centre"])).reshape(vectors.shape))

    @cached_property
    def _compensation(self) -> kernels.Dense | None:
        return kernels.Dense(self.shared["compensation"]) if "compensation" in self.shared else None


def parts_of(frames: Frames) -> list[Frames]:
    """Those that go through a model at once."""
    return np.array_split(frames, -(-len(frames) // _LONGEST))
