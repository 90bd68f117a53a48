"""`gmm-ubm` with `scoring="llr"`: the likelihood ratio of Reynolds, Quatieri and Dunn (2000)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from spkengine import kernels
from spkengine.builtin import columns
from spkengine.builtin.gmm import MixtureBackend
from spkengine.plugin import Arrays, Choice, Frames, FrontEnd, Options


class GmmUbmLlr(MixtureBackend):
    """Means adapted from a universal background model, scored by their likelihood ratio to it."""

    name = "gmm-ubm"
    needs_training = True
    models = (Path(__file__).with_name("models") / "gmm-ubm-llr.safetensors",)
    front_end = FrontEnd(features=(Choice.of("mfcc", cepstra=28, low_hz=40, high_hz=7_600),))

    class Config(Options):
        scoring: Literal["llr"] = "llr"
        components: int = Field(64, ge=1, le=4_096)
        relevance: float = Field(16, gt=0, description="The frames that move a mean half of the way")

    def enroll(self, utterances: Sequence[Frames]) -> Arrays:
        adapted = self.ubm.adapted(
            self.ubm.stats(np.concatenate(utterances)), relevance=self.config.relevance
        )
        return columns.to_bytes("offsets", adapted.means - self.ubm.means)

    def mixture(self, voiceprint: Arrays) -> kernels.Gmm:
        means = self.ubm.means + columns.from_bytes("offsets", voiceprint)
        return kernels.Gmm(self.ubm.weights, means, self.ubm.variances)
