"""How a voice moves the means of a universal background model (UBM).

1. Frames lose most of their local mean, which is much of the microphone and some of the voice, and gain slopes.
   Where the rest is unlike any voice's, they lose that too.
2. The UBM shares each frame out among its components. It looks only at the coarse shape of the spectrum,
   which says what sound is spoken, while the sums also keep the fine detail, which says who speaks it.
3. Each component's offset from the average voice is projected onto the directions that tell people apart.
4. In the joined vector, the directions in which one person varies most are shrunk.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from spkengine import kernels
from spkengine.builtin.colour import UsualColour
from spkengine.builtin.llr import GmmUbmLlr
from spkengine.builtin.subspaces import ComponentScatter, NuisanceScatter, Statistics
from spkengine.plugin import (
    Arrays,
    Choice,
    Frames,
    FrontEnd,
    ModelError,
    Options,
    Plugin,
    TrainingSet,
    TrainingSpeaker,
    VectorBackend,
    Vectors,
    map_batches,
    unit,
)

SEGMENT_FRAMES = 300
"""The span of a local mean, and of the segments that training compares."""

_ENVELOPE_COLUMNS, _SLOPE_COLUMNS = 20, 25
_ALIGNED_COLUMNS, _ALIGNED_SLOPES = 14, 10
_UBM_FRAMES_PER_COMPONENT = 3_000
_LEAST_FRAMES_PER_COMPONENT = 20
_SOFTNESS = 0.75  # The power to which likelihoods are raised, so that a frame counts in several components.
_COUNT_POWER = 0.8  # At 1 every component that was heard would count alike, however briefly.
_IGNORED_VARIANCE = 1e4


class GmmUbm(VectorBackend):
    """Offsets from a universal background model, freed of channel and wording, compared by cosine."""

    name = "gmm-ubm"
    needs_training = True
    models = (Path(__file__).with_name("models") / "gmm-ubm.safetensors",)
    front_end = FrontEnd(
        features=(Choice.of("mfcc", cepstra=61, with_c0=True, filters=80, low_hz=40, high_hz=7_600),),
        shift_ms=10,
        narrow_hz=(
            300,
            3_400,
        ),  # Any wider, and it would hear the edges of a landline, which all its callers share.
    )

    class Config(Options):
        scoring: Literal["cosine", "llr"] = Field("cosine", description="llr has its own model and options")
        components: int = Field(80, ge=1, le=2_048)
        dimensions: int = Field(
            3_200, ge=1, le=8_192, description="Bytes in a voiceprint, over all components"
        )
        nuisance_rank: int = Field(160, ge=0, le=1_024, description="Directions of variation to shrink")
        relevance: float = Field(1, gt=0, description="Frames of the average voice added to each component")
        mean_removal: float = Field(
            0.6, ge=0, le=1, description="The share of the envelope's local mean that frames lose"
        )

    @classmethod
    def variant(cls, options: Mapping[str, Any]) -> type[Plugin]:
        return GmmUbmLlr if options.get("scoring") == "llr" else cls

    def train(self, speakers: TrainingSet) -> Arrays:
        shared = self._fit_ubm(speakers)
        self._ubm = kernels.Gmm(shared["weights"], shared["means"], shared["variances"])

        components = ComponentScatter(*self._ubm.means.shape)
        for statistics in map_batches(self._component_statistics, speakers):
            components.add(statistics)
        rank = max(self.config.dimensions // self.config.components, 1)
        self._average, projections = components.average(), components.projections(rank)
        shared |= {"average": self._average, **_pack("projections", projections.swapaxes(1, 2))}
        self._projections = _projections(shared)

        nuisance = NuisanceScatter(projections.shape[0] * projections.shape[2])
        for statistics in map_batches(self._nuisance_statistics, speakers):
            nuisance.add(statistics)
        directions = nuisance.directions(self.config.nuisance_rank)
        return shared | {"centre": nuisance.centre(), **_pack("nuisance", directions)}

    def load(self, shared: Arrays) -> None:
        self._ubm = kernels.Gmm(shared["weights"], shared["means"], shared["variances"])
        self._average, self._centre = shared["average"], shared["centre"]
        self._projections = _projections(shared)
        colour = {key: array for key, array in shared.items() if key.startswith("colour_")}
        self._colour = UsualColour(**colour) if colour else None
        # As bytes, these are a quarter of the memory to read for each clip.
        nuisance, scales = shared["nuisance"], shared["nuisance_scales"][:, 0]
        self._to_nuisance = kernels.VectorGallery(nuisance, scales**2)
        self._from_nuisance = kernels.VectorGallery(nuisance.T, np.ones(nuisance.shape[1]))

    def embed(self, utterances: Sequence[Frames]) -> Vectors:
        frames = self._hear(utterances)
        vector: Vectors = self._embed(*self._ubm.segment_stats(frames, [[0, len(frames)]]))[0]
        return vector

    def prepare(self, probes: Sequence[Frames]) -> Vectors:
        spans = list(pairwise(accumulate(map(len, probes), initial=0)))
        return self._embed(*self._ubm.segment_stats(self._hear(probes), spans))

    def _hear(self, utterances: Sequence[Frames]) -> Frames:
        """Each described, less any unusual colour, end to end. Training keeps that, to learn what microphones do."""
        heard = [self._describe(frames) for frames in utterances]
        for frames, described in zip(utterances, heard, strict=True):
            segments = len(frames) / SEGMENT_FRAMES
            if self._colour and (excess := self._colour.excess(_envelope(frames), segments)) is not None:
                described[:, 1 : 1 + len(excess)] -= (1 - self.config.mean_removal) * excess
        return heard[0] if len(heard) == 1 else np.concatenate(heard)

    def _describe(self, frames: Frames) -> Frames:
        """The frames less their local mean, beside the slopes of their first columns."""
        # The mean loudness and the mean fine detail tell of the recording, not of the voice: none remains.
        shares = np.ones(frames.shape[1], np.float32)
        shares[1:_ENVELOPE_COLUMNS] = self.config.mean_removal
        levelled = kernels.remove_local_mean(frames, width=SEGMENT_FRAMES, shares=shares)
        return np.concatenate([levelled, kernels.deltas(frames[:, :_SLOPE_COLUMNS])], axis=1)

    def _project(self, counts: Vectors, sums: Vectors) -> Vectors:
        """From counts (segments, C) and sums (segments, C, D) to unit vectors (segments, C * rank)."""
        offsets = sums - counts[:, :, None] * self._average
        projected = self._projections(offsets.swapaxes(0, 1)).swapaxes(0, 1)
        weights = (counts + np.float32(self.config.relevance)) ** -_COUNT_POWER
        return unit((projected * weights[:, :, None]).reshape(len(counts), -1))

    def _embed(self, counts: Vectors, sums: Vectors) -> Vectors:
        vectors = self._project(counts, sums) - self._centre
        return unit(vectors - self._from_nuisance.score(self._to_nuisance.score(vectors)))

    def _fit_ubm(self, speakers: TrainingSet) -> Arrays:
        """A mixture over all columns, whose components differ only in those that align frames; the usual colour."""
        components, picked, envelopes = self.config.components, [], []
        wanted = min(_UBM_FRAMES_PER_COMPONENT * components, 1_000_000) // len(speakers) + 1
        rng = np.random.default_rng(0)
        for speaker in speakers:
            frames = np.concatenate([self._describe(one) for session in speaker.sessions for one in session])
            picked.append(frames[rng.permutation(len(frames))[:wanted]])
            envelopes.append(_envelope(np.concatenate(speaker.sessions[0])[:SEGMENT_FRAMES]))
            columns = speaker.sessions[0][0].shape[1]
        frames = np.concatenate(picked)
        if len(frames) < (least := _LEAST_FRAMES_PER_COMPONENT * components):
            raise ModelError(f"{components} components need {least:,} frames of speech, not {len(frames):,}")
        aligned = np.r_[: min(_ALIGNED_COLUMNS, columns), columns : columns + min(_ALIGNED_SLOPES, columns)]
        ubm = kernels.fit_gmm(
            frames[:, aligned], components, iterations=15, init="random", variance_floor=0.02
        )

        means = np.zeros((components, frames.shape[1]), np.float32)
        variances = np.full_like(means, _IGNORED_VARIANCE)
        means[:, aligned], variances[:, aligned] = ubm.means, ubm.variances / _SOFTNESS
        heights = _SOFTNESS * np.log(ubm.weights + 1e-20) + (1 - _SOFTNESS) / 2 * np.log(ubm.variances).sum(1)
        weights = np.exp(heights - heights.max())
        return {
            "weights": weights / weights.sum(),
            "means": means,
            "variances": variances,
            **UsualColour.learn(envelopes),
        }

    def _component_statistics(self, batch: Sequence[TrainingSpeaker]) -> Statistics:
        return ComponentScatter.statistics(*self._segments(batch))

    def _nuisance_statistics(self, batch: Sequence[TrainingSpeaker]) -> Statistics:
        counts, sums, owners = self._segments(batch)
        return NuisanceScatter.statistics(self._project(counts, sums), owners)

    def _segments(self, batch: Sequence[TrainingSpeaker]) -> tuple[Vectors, Vectors, NDArray[np.intp]]:
        """The counts and sums of short segments, and which speaker of the batch each is from."""
        parts: list[Frames] = []
        owners = []
        for owner, speaker in enumerate(batch):
            for frames in map(np.concatenate, speaker.sessions):
                count = max(round(len(frames) / SEGMENT_FRAMES), 1)
                parts += map(self._describe, np.array_split(frames, count))
                owners += [owner] * count
        counts, sums = self._ubm.segment_stats(np.concatenate(parts), np.cumsum([0, *map(len, parts)]))
        return counts, sums, np.array(owners)


def _envelope(frames: Frames) -> Frames:
    """The mean of the columns that hold the coarse shape of the spectrum."""
    return np.asarray(np.einsum("td->d", frames)[1:_ENVELOPE_COLUMNS] / len(frames))


def _pack(name: str, array: Vectors) -> Arrays:
    """Each row of `array` as bytes, to keep the model file small."""
    rows, scales = kernels.quantize(array.reshape(-1, array.shape[-1]))
    return {name: rows.reshape(array.shape), f"{name}_scales": scales.reshape(*array.shape[:-1], 1)}


def _projections(shared: Arrays) -> kernels.DenseStack:
    rows = np.multiply(shared["projections"], shared["projections_scales"], dtype=np.float32)
    return kernels.DenseStack(rows.swapaxes(1, 2))
