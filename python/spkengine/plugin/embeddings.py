"""Most of a backend, for any model that turns a waveform into a vector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from spkengine.arrays import TICK, Frames, Samples
from spkengine.config import Choice, FrontEnd
from spkengine.errors import ConfigError
from spkengine.jobs import parallel
from spkengine.plugin.vectors import VectorBackend, Vectors, unit

_LONGEST_TICKS, _SHORTEST_TICKS = 1_200, 50


class EmbeddingBackend(VectorBackend, ABC):
    """Write `embed_samples`. One instance serves all audio, telephone speech included."""

    front_end = FrontEnd(features=(Choice.of("waveform"),), frame_ms=10, shift_ms=10)
    two_bands = False
    additive = True

    @abstractmethod
    def embed_samples(self, samples: Samples) -> ArrayLike:
        """Describe 0.5 to 12 s of one person's speech, at 16 kHz and without its pauses, as (dimensions,)."""

    def embed(self, utterances: Sequence[Frames]) -> Vectors:
        parts = [part for one in utterances for part in np.array_split(one, -(-len(one) // _LONGEST_TICKS))]
        vectors = [
            np.ravel(vector) for vector in parallel(self.embed_samples, list(map(self.samples, parts)))
        ]
        return unit(np.average(unit(np.array(vectors)), axis=0, weights=list(map(len, parts))))

    def prepare(self, probes: Sequence[Frames]) -> Vectors:
        return np.array(list(parallel(self.embed, [[frames] for frames in probes])))

    def samples(self, frames: Frames) -> Samples:
        """The audio that `frames` of the feature `waveform` are, repeated if it is very short."""
        if frames.shape[1] != TICK:
            raise ConfigError(
                f"{self.name!r} takes no features or framing: name a backend that does, such as gmm"
            )
        return frames.ravel() if len(frames) >= _SHORTEST_TICKS else np.resize(frames, _SHORTEST_TICKS * TICK)
