"""The default backend: how a voice moves the means of a universal background model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field

from spkengine import kernels
from spkengine.plugin import Arrays, Choice, Frames, FrontEnd, Options, TrainingSet, VectorBackend
from spkengine.plugin.vectors import Vectors


class GmmUbm(VectorBackend):
    """Means adapted from a universal background model, compared by cosine."""

    name = "gmm-ubm"
    needs_training = True
    models = (Path(__file__).with_name("models") / "gmm-ubm.safetensors",)
    front_end = FrontEnd(features=(Choice.of("mfcc", cepstra=24, low_hz=40, high_hz=7_600, deltas=1),))

    class Config(Options):
        components: int = Field(128, ge=1, le=4_096)
        relevance: float = Field(8, gt=0)

    def train(self, speakers: TrainingSet) -> Arrays:
        frames = np.concatenate([_centred(s.sessions[0])[::3] for s in speakers])
        ubm = kernels.fit_gmm(frames, self.config.components, iterations=20)
        shared = {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances}
        self.load(shared | {"centre": np.zeros(1, np.float32)})
        return shared | {"centre": sum(self.embed(s.sessions[0]) for s in speakers) / len(speakers)}

    def load(self, shared: Arrays) -> None:
        self.ubm = kernels.Gmm(shared["weights"], shared["means"], shared["variances"])
        self.scale = np.sqrt(self.ubm.weights[:, None] / self.ubm.variances)
        self.centre = shared["centre"]

    def embed(self, utterances: Sequence[Frames]) -> Vectors:
        adapted = self.ubm.adapted(self.ubm.stats(_centred(utterances)), relevance=self.config.relevance)
        return ((adapted.means - self.ubm.means) * self.scale).ravel() - self.centre


def _centred(utterances: Sequence[Frames]) -> Frames:
    frames = np.concatenate(utterances)
    return frames - frames.mean(axis=0) / 2
