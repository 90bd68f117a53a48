"""Vector quantisation: a Linde-Buzo-Gray codebook for each speaker."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field

from spkengine import kernels
from spkengine.builtin import columns
from spkengine.plugin import Arrays, Backend, Choice, Frames, FrontEnd, Options, Scores, TrainingSet

_TRAINING_FRAMES = 50_000
_ITERATIONS = 8
_FRAMES_PER_CENTROID = 2


class Vq(Backend):
    """A codebook for each speaker: the least mean distance wins."""

    name = "vq"
    models = (Path(__file__).with_name("models") / "vq.safetensors",)
    front_end = FrontEnd(features=(Choice.of("mfcc", cepstra=20, low_hz=40, high_hz=7_000),))

    class Config(Options):
        centroids: int = Field(64, ge=1, le=4_096, description="Fewer are used where speech is short")
        epsilon: float = Field(0.01, gt=0, lt=1, description="A centroid x splits into x(1 ± epsilon)")

    def train(self, speakers: TrainingSet) -> Arrays:
        frames = speakers.sample(_TRAINING_FRAMES)
        # Halfway to equal spreads: LPC is heard beside MFCC, and the lowest cepstra still count most.
        scale = 1 / np.sqrt(columns.spreads(frames))
        return {"scale": scale, "codebook": self._codebook(np.multiply(frames, scale))}

    def load(self, shared: Arrays) -> None:
        self._scale = shared.get("scale", np.float32(1))
        self._background = kernels.CodebookGallery([shared["codebook"]]) if shared else None

    def enroll(self, utterances: Sequence[Frames]) -> Arrays:
        return columns.to_bytes("codebook", self._codebook(np.concatenate(utterances) * self._scale))

    def pack(self, voiceprints: Sequence[Arrays]) -> kernels.CodebookGallery:
        return kernels.CodebookGallery(columns.from_bytes("codebook", one) for one in voiceprints)

    def prepare(self, probes: Sequence[Frames]) -> list[tuple[Frames, float]]:
        """Each probe's scaled frames, and their mean distance to the background codebook."""
        scaled = [frames * self._scale for frames in probes]
        return [(frames, self._background.score(frames)[0] if self._background else 0) for frames in scaled]

    def score(self, probes: list[tuple[Frames, float]], gallery: kernels.CodebookGallery) -> Scores:
        return np.array([background - gallery.score(frames) for frames, background in probes])

    def _codebook(self, frames: Frames) -> Frames:
        size = min(self.config.centroids, max(len(frames) // _FRAMES_PER_CENTROID, 1))
        return kernels.lbg(frames, size, epsilon=self.config.epsilon, iterations=_ITERATIONS).centroids
