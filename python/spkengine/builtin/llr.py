"""`gmm-ubm` with `scoring="llr"`: the likelihood ratio of Reynolds, Quatieri and Dunn (2000)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from spkengine import kernels
from spkengine.builtin import columns
from spkengine.builtin.gmm import fit_ubm
from spkengine.plugin import Arrays, Backend, Choice, Frames, FrontEnd, Options, Scores, TrainingSet


class GmmUbmLlr(Backend):
    """Means adapted from a universal background model, scored by their likelihood ratio to it."""

    name = "gmm-ubm"
    needs_training = True
    models = (Path(__file__).with_name("models") / "gmm-ubm-llr.safetensors",)
    front_end = FrontEnd(features=(Choice.of("mfcc", cepstra=28, low_hz=40, high_hz=7_000),))

    class Config(Options):
        scoring: Literal["llr"] = "llr"
        components: int = Field(64, ge=1, le=4_096)
        relevance: float = Field(16, gt=0, description="The frames that move a mean half of the way")

    def train(self, speakers: TrainingSet) -> Arrays:
        return fit_ubm(speakers, self.config.components)

    def load(self, shared: Arrays) -> None:
        self._ubm = kernels.Gmm(**shared)
        self._background = kernels.GmmGallery([self._ubm])

    def enroll(self, utterances: Sequence[Frames]) -> Arrays:
        stats = self._ubm.stats(np.concatenate(utterances))
        adapted = self._ubm.adapted(stats, relevance=self.config.relevance)
        return columns.to_bytes("offsets", adapted.means - self._ubm.means)

    def pack(self, voiceprints: Sequence[Arrays]) -> kernels.GmmGallery:
        ubm, offsets = self._ubm, (columns.from_bytes("offsets", one) for one in voiceprints)
        return kernels.GmmGallery(kernels.Gmm(ubm.weights, ubm.means + own, ubm.variances) for own in offsets)

    def prepare(self, probes: Sequence[Frames]) -> list[tuple[Frames, float]]:
        """Each probe's frames, and their mean log-likelihood under the UBM."""
        return [(frames, self._background.score(frames)[0]) for frames in probes]

    def score(self, probes: list[tuple[Frames, float]], gallery: kernels.GmmGallery) -> Scores:
        return np.array([gallery.score(frames) - background for frames, background in probes])
