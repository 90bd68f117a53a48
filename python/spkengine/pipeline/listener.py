"""The front end at work: find the speech, describe it, and keep the frames in which somebody speaks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICKS_PER_SECOND, Frames, Mask, Samples
from spkengine.jobs import checkpoint
from spkengine.pipeline.bands import BANDS, Band
from spkengine.pipeline.pieces import Piece, cut, mean_over
from spkengine.plugin import checked
from spkengine.plugin.contracts import Feature, Framing, Vad
from spkengine.plugin.noise import background

LEAST_SECONDS = 0.2
"""Less speech than this is never scored or enrolled."""


@dataclass(frozen=True)
class Speech:
    """Some of one person's speech, as heard in one band."""

    utterances: Sequence[Frames]
    seconds: float
    snr_db: float

    def opening(self, seconds: float) -> "Speech":
        """About the first `seconds` of it."""
        if seconds >= self.seconds:
            return self
        frames = np.concatenate(self.utterances)
        return Speech([frames[: round(len(frames) * seconds / self.seconds)]], seconds, self.snr_db)


@dataclass(frozen=True)
class Listener:
    """`gate` decides what counts as speech at all. `vad`, where there is one, chooses frames within that."""

    gate: Vad
    vad: Vad | None
    features: Sequence[Feature]
    frame_ms: float
    shift_ms: float
    narrow_hz: tuple[float, float]
    denoise: bool
    noise_colour: Samples | None

    def pieces(self, blocks: Iterable[Samples]) -> Iterator[Piece]:
        """The parts of a recording in which somebody speaks."""
        for samples in cut(blocks):
            speech = checked.detect(self.gate, samples)
            if speech.any():
                yield Piece.around(samples, speech)

    def speech(self, pieces: Sequence[Piece], band: Band) -> Speech:
        """An utterance for each piece that has any frames of speech."""
        utterances, seconds = [], 0.0
        for piece in pieces:
            checkpoint()
            mask = self.refine(piece.samples, piece.speech)
            frames = self.frames(piece.samples, band)
            frames = frames.compress(mask.take(self.ticks(len(frames)), mode="clip"), axis=0)
            if len(frames):
                utterances.append(frames)
                seconds += int(np.count_nonzero(mask)) / TICKS_PER_SECOND
        return Speech(utterances, round(seconds, 2), mean_over(pieces, lambda piece: piece.snr_db))

    def refine(self, samples: Samples, gated: Mask) -> Mask:
        return gated & checked.detect(self.vad, samples) if self.vad else gated

    def frames(self, samples: Samples, band: Band) -> Frames:
        """The stacked features of all of `samples`, since deltas must see the pauses too."""
        if self.denoise and (noise := background(samples, self.noise_colour)) is not None:
            samples = kernels.denoise(samples, SAMPLE_RATE, noise)
        rate = BANDS[band]
        low_hz, high_hz = self.narrow_hz if band == "narrow" else (0, rate / 2)
        if rate != SAMPLE_RATE:
            import soxr

            samples = soxr.resample(samples, SAMPLE_RATE, rate)
        framing = Framing(rate, self.frame_ms, self.shift_ms, low_hz, high_hz)
        stack = [checked.extract(feature, samples, framing) for feature in self.features]
        return stack[0] if len(stack) == 1 else np.hstack(stack)

    def ticks(self, frames: int) -> np.ndarray[tuple[int, ...], np.dtype[np.intp]]:
        """The tick in which the middle of each frame lies."""
        return ((np.arange(frames) * self.shift_ms + self.frame_ms / 2) / 10).astype(np.intp)
