"""A Gaussian mixture for each speaker."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from spkengine import kernels
from spkengine.builtin import columns
from spkengine.plugin import Arrays, Backend, Choice, Frames, FrontEnd, Options, Scores, TrainingSet

Start = Literal["k-means++", "k-means||"]
Probes = tuple[Frames, list[int], Frames | None]
"""All probes' frames end to end, their lengths, and each frame's log-likelihood under the UBM if there is one."""

_UBM_FRAMES_PER_COMPONENT = 2_000
_UBM_ITERATIONS = 30
_FRAMES_PER_COMPONENT = 10
_PRIOR_FRAMES = 8
_SPEAKERS_AT_ONCE = 128  # Bounds the memory for a score per speaker and frame.
# A sound that the enrolment lacks would count without limit against the speaker. In nats, beside the UBM.
_WORST_FRAME = -10


class Gmm(Backend):
    """A Gaussian mixture for each speaker, fitted by EM: the highest likelihood wins."""

    name = "gmm"
    models = (Path(__file__).with_name("models") / "gmm.safetensors",)
    front_end = FrontEnd(features=(Choice.of("mfcc"), Choice.of("lpc")))

    class Config(Options):
        components: int = Field(32, ge=1, le=4_096, description="Fewer are used where speech is short")
        init: Start = Field("k-means++", description="How k-means starts")
        iterations: int = Field(5, ge=1, le=1_000, description="The most rounds of EM after k-means")

    def identity(self) -> dict[str, Any]:
        # Another start is only another draw of the same kind of mixture, so one calibration serves both.
        return {key: value for key, value in super().identity().items() if key != "init"}

    def train(self, speakers: TrainingSet) -> Arrays:
        return fit_ubm(speakers, self.config.components)

    def load(self, shared: Arrays) -> None:
        self._ubm = kernels.Gmm(**shared) if shared else None

    def enroll(self, utterances: Sequence[Frames]) -> Arrays:
        config = self.config
        fitted = _fit(np.concatenate(utterances), config.components, config.iterations, config.init)
        return (
            {"weights": fitted.weights}
            | columns.to_bytes("means", fitted.means)
            | columns.to_bytes("log_variances", np.log(fitted.variances))
        )

    def pack(self, voiceprints: Sequence[Arrays]) -> list[kernels.GmmGallery]:
        parts = (
            voiceprints[first : first + _SPEAKERS_AT_ONCE]
            for first in range(0, len(voiceprints), _SPEAKERS_AT_ONCE)
        )
        return [kernels.GmmGallery(map(mixture, part)) for part in parts]

    def prepare(self, probes: Sequence[Frames]) -> Probes:
        frames = np.concatenate(probes)
        return frames, list(map(len, probes)), self._ubm.log_likelihood(frames) if self._ubm else None

    def score(self, probes: Probes, gallery: list[kernels.GmmGallery]) -> Scores:
        frames, lengths, background = probes
        starts, totals = np.cumsum([0, *lengths[:-1]]), []
        for part in gallery:
            fits = part.log_likelihood(frames)
            if background is not None:
                fits = np.maximum(fits - background, _WORST_FRAME)
            totals.append(np.add.reduceat(fits, starts, axis=1, dtype=np.float64))
        scores: Scores = (np.concatenate(totals) / lengths).T
        return scores


def mixture(voiceprint: Arrays) -> kernels.Gmm:
    variances = np.exp(columns.from_bytes("log_variances", voiceprint))
    return kernels.Gmm(voiceprint["weights"], columns.from_bytes("means", voiceprint), variances)


def fit_ubm(speakers: TrainingSet, components: int) -> Arrays:
    """A universal background model, as the arguments of `kernels.Gmm`."""
    ubm = _fit(
        speakers.sample(components * _UBM_FRAMES_PER_COMPONENT), components, _UBM_ITERATIONS, "k-means++"
    )
    return {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances}


def _fit(frames: Frames, components: int, iterations: int, init: Start) -> kernels.Gmm:
    # EM does not mind the columns' scales, but k-means would hear only the widest.
    spreads = columns.spreads(frames)
    components = min(components, max(len(frames) // _FRAMES_PER_COMPONENT, 1))
    fitted = kernels.fit_gmm(frames / spreads, components, iterations=iterations, init=init)
    # A component that heard few frames is too sure of them, so its variances are drawn to those of all frames.
    counts = fitted.weights[:, None] * len(frames)
    variances = (counts * fitted.variances + _PRIOR_FRAMES) / (counts + _PRIOR_FRAMES)
    return kernels.Gmm(fitted.weights, fitted.means * spreads, variances * spreads**2)
