"""Small plugins, right and wrong, for tests of the host."""

import numpy as np

from spkengine import kernels
from spkengine.plugin import Backend, EmbeddingBackend, Options


class Means(Backend):
    """The nearest mean frame wins."""

    name = "means"

    class Config(Options):
        power: float = 2

    def enroll(self, utterances):
        return {"mean": np.concatenate(utterances).mean(axis=0)}

    def score(self, probes, gallery):
        gaps = np.array([[frames.mean(axis=0) - one["mean"] for one in gallery] for frames in probes])
        return -(np.abs(gaps) ** self.config.power).sum(axis=2)


def spoilt(change):
    """`Means`, with `change` applied to its scores."""

    class Spoilt(Means):
        def score(self, probes, gallery):
            return change(super().score(probes, gallery))

    return Spoilt


class Spectrum(EmbeddingBackend):
    name = "spectrum"

    def embed_samples(self, samples):
        return kernels.mfcc(samples, 16_000, cepstra=30).mean(axis=0) * np.arange(30)
