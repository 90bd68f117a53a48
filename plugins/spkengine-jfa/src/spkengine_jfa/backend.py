"""Joint factor analysis over the core's mixture statistics."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import Field

from spkengine import kernels
from spkengine.plugin import Arrays, Choice, Frames, FrontEnd, Options, TrainingSet, VectorBackend, unit
from spkengine_jfa.em import fit_diagonal, fit_subspaces
from spkengine_jfa.factors import Floats, Sessions, Subspaces, speaker_factors

_UBM_FRAMES_PER_COMPONENT = 1_500
_UBM_ITERATIONS = 30
_MOST_SPEAKERS = 6_000  # Their statistics are held in memory.
_DIAGONAL_EVERY = 5
_EIGENVOICE_WEIGHT = 0.3  # The length of y beside that of z, which has far more to tell people apart by.


class Jfa(VectorBackend):
    """Joint factor analysis: the speaker's part of a supervector, with the channel's part taken out."""

    name = "jfa"
    needs_training = True
    models = (Path(__file__).with_name("jfa.safetensors"),)
    front_end = FrontEnd(features=(Choice.of("mfcc", cepstra=28, low_hz=40, high_hz=7_000),))

    class Config(Options):
        components: int = Field(128, ge=1, le=2_048)
        speaker_rank: int = Field(40, ge=1, le=400, description="Eigenvoices: the columns of V")
        channel_rank: int = Field(20, ge=1, le=200, description="Eigenchannels: the columns of U")
        iterations: int = Field(5, ge=1, le=100, description="Rounds of EM for V and U")

    def train(self, speakers: TrainingSet) -> Arrays:
        components, stride = self.config.components, -(-len(speakers) // _MOST_SPEAKERS)
        frames = speakers.sample(components * _UBM_FRAMES_PER_COMPONENT)
        spreads = np.maximum(frames.std(axis=0), 1e-6)  # Or k-means would hear only the widest columns.
        fitted = kernels.fit_gmm(frames / spreads, min(components, len(frames)), iterations=_UBM_ITERATIONS)
        ubm = kernels.Gmm(fitted.weights, fitted.means * spreads, fitted.variances * spreads**2)

        heard = [
            _statistics(ubm, [np.concatenate(session) for session in speaker.sessions])
            for speaker in islice(speakers, 0, None, stride)
        ]
        for_subspaces = [one for index, one in enumerate(heard, 1) if index % _DIAGONAL_EVERY]
        ranks = self.config.speaker_rank, self.config.channel_rank
        subspaces = fit_subspaces(for_subspaces, *ranks, self.config.iterations)
        diagonal = fit_diagonal(subspaces, heard[_DIAGONAL_EVERY - 1 :: _DIAGONAL_EVERY])
        loadings, scales = kernels.quantize(subspaces.loadings)
        mixture = {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances}
        return mixture | {"loadings": loadings, "loading_scales": scales, "diagonal": diagonal}

    def load(self, shared: Arrays) -> None:
        self._ubm = kernels.Gmm(shared["weights"], shared["means"], shared["variances"])
        loadings = shared["loadings"] * shared["loading_scales"][:, None]
        self._subspaces = Subspaces(loadings, self.config.speaker_rank, len(self._ubm.means))
        self._diagonal = shared["diagonal"]

    def embed(self, utterances: Sequence[Frames]) -> Floats:
        """Each utterance may have come through another channel."""
        y, z = speaker_factors(self._subspaces, self._diagonal, _statistics(self._ubm, utterances))
        return np.concatenate([unit(y) * np.float32(_EIGENVOICE_WEIGHT), unit(z)])


def _statistics(ubm: kernels.Gmm, sessions: Sequence[Frames]) -> Sessions:
    counts, sums = ubm.segment_stats(np.concatenate(sessions), np.cumsum([0, *map(len, sessions)]))
    centred = (sums - counts[:, :, None] * ubm.means) / np.sqrt(ubm.variances)
    return Sessions(counts, centred.reshape(len(sessions), -1).astype(np.float32, copy=False))
