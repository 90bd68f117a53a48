"""A Gaussian mixture for each speaker, and the likelihood ratio that scores such mixtures."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from spkengine import kernels
from spkengine.builtin import columns
from spkengine.plugin import Arrays, Backend, Choice, Frames, FrontEnd, Options, Scores, TrainingSet

_TRAINING_FRAMES_PER_COMPONENT = 2_000
_UBM_ITERATIONS = 30
_FRAMES_PER_COMPONENT = 10
_PRIOR_FRAMES = 8


class MixtureBackend(Backend, ABC):
    """Scores by the mean log-likelihood under a speaker's mixture, less that under a background one (UBM)."""

    frame_mean = True

    @abstractmethod
    def mixture(self, voiceprint: Arrays) -> kernels.Gmm: ...

    def train(self, speakers: TrainingSet) -> Arrays:
        frames = speakers.sample(self.config.components * _TRAINING_FRAMES_PER_COMPONENT)
        ubm = _fit(frames, self.config.components, _UBM_ITERATIONS, "k-means++")
        return {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances}

    def load(self, shared: Arrays) -> None:
        self._background = None
        if shared:
            self.ubm = kernels.Gmm(shared["weights"], shared["means"], shared["variances"])
            self._background = kernels.GmmGallery([self.ubm])

    def pack(self, voiceprints: Sequence[Arrays]) -> kernels.GmmGallery:
        return kernels.GmmGallery(map(self.mixture, voiceprints))

    def prepare(self, probes: Sequence[Frames]) -> list[tuple[Frames, float]]:
        """Each probe's frames, and their mean log-likelihood under the UBM."""
        return [(frames, self._background.score(frames)[0] if self._background else 0) for frames in probes]

    def score(self, probes: list[tuple[Frames, float]], gallery: kernels.GmmGallery) -> Scores:
        return np.array([gallery.score(frames) - background for frames, background in probes])


class Gmm(MixtureBackend):
    """A Gaussian mixture for each speaker, fitted by EM: the highest likelihood wins."""

    name = "gmm"
    models = (Path(__file__).with_name("models") / "gmm.safetensors",)
    front_end = FrontEnd(features=(Choice.of("mfcc"), Choice.of("lpc")))

    class Config(Options):
        components: int = Field(32, ge=1, le=4_096, description="Fewer are used where speech is short")
        init: Literal["k-means++", "k-means||"] = Field("k-means++", description="How k-means starts")
        iterations: int = Field(5, ge=1, le=1_000, description="The most rounds of EM after k-means")

    def enroll(self, utterances: Sequence[Frames]) -> Arrays:
        fitted = _fit(
            np.concatenate(utterances), self.config.components, self.config.iterations, self.config.init
        )
        return (
            {"weights": fitted.weights}
            | columns.to_bytes("means", fitted.means)
            | columns.to_bytes("log_variances", np.log(fitted.variances))
        )

    def mixture(self, voiceprint: Arrays) -> kernels.Gmm:
        means, log_variances = (columns.from_bytes(name, voiceprint) for name in ("means", "log_variances"))
        return kernels.Gmm(voiceprint["weights"], means, np.exp(log_variances))


def _fit(
    frames: Frames, components: int, iterations: int, init: Literal["k-means++", "k-means||"]
) -> kernels.Gmm:
    # EM does not mind the columns' scales, but k-means would hear only the widest.
    spreads = columns.spreads(frames)
    components = min(components, max(len(frames) // _FRAMES_PER_COMPONENT, 1))
    fitted = kernels.fit_gmm(frames / spreads, components, iterations=iterations, init=init)
    # A component that heard few frames is too sure of them, so its variances are drawn to those of all frames.
    counts = fitted.weights[:, None] * len(frames)
    variances = (counts * fitted.variances + _PRIOR_FRAMES) / (counts + _PRIOR_FRAMES)
    return kernels.Gmm(fitted.weights, fitted.means * spreads, variances * spreads**2)
