"""The front end at work: find the speech, take its features, and keep the frames in which somebody speaks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICKS_PER_SECOND, Frames, Mask, Samples, Ticks
from spkengine.audio import AudioInput, blocks
from spkengine.frontend.segments import PROBE_SECONDS, Segment, bounded, cut, mean_over
from spkengine.jobs import checkpoint
from spkengine.plugin import checked
from spkengine.plugin.contracts import Feature, Framing, Vad
from spkengine.plugin.noise import background


@dataclass(frozen=True)
class Features:
    """The frames of some of one person's speech, with its net seconds and its level over the noise."""

    utterances: Sequence[Frames]
    seconds: float
    snr_db: float


@dataclass(frozen=True, eq=False)
class Extractor:
    """`gate` decides what counts as speech at all. `vad`, where there is one, chooses frames within that."""

    gate: Vad
    vad: Vad | None
    stack: Sequence[Feature]
    framing: Framing
    denoise: bool
    noise_colour: Samples | None

    def segments(self, blocks: Iterable[Samples]) -> Iterator[Segment]:
        """The parts of a recording in which somebody speaks."""
        for samples in cut(blocks):
            speech = checked.detect(self.gate, samples)
            if speech.any():
                yield Segment.around(samples, speech)

    def read(self, audio: AudioInput, channel: int | None = None) -> list[Segment]:
        """The speech in `audio` that it is to be judged by."""
        return bounded(self.segments(blocks(audio, channel=channel)), PROBE_SECONDS)

    def features(self, segments: Sequence[Segment]) -> Features:
        """An utterance for each segment that has any frames of speech."""
        utterances, seconds = [], 0.0
        for segment in segments:
            checkpoint()
            mask = self.refine(segment.samples, segment.speech)
            frames = self.frames(segment.samples)
            frames = frames.compress(mask.take(self.ticks(len(frames)), mode="clip"), axis=0)
            if len(frames):
                utterances.append(frames)
                seconds += int(np.count_nonzero(mask)) / TICKS_PER_SECOND
        return Features(utterances, round(seconds, 2), mean_over(segments, lambda segment: segment.snr_db))

    def refine(self, samples: Samples, gated: Mask) -> Mask:
        return gated & checked.detect(self.vad, samples) if self.vad else gated

    def frames(self, samples: Samples) -> Frames:
        """The stacked features of all of `samples`, since deltas must see the pauses too."""
        if self.denoise and (noise := background(samples, self.noise_colour)) is not None:
            samples = kernels.denoise(samples, SAMPLE_RATE, noise)
        if self.framing.sample_rate != SAMPLE_RATE:
            import soxr

            samples = soxr.resample(samples, SAMPLE_RATE, self.framing.sample_rate)
        stack = [checked.extract(feature, samples, self.framing) for feature in self.stack]
        return stack[0] if len(stack) == 1 else np.hstack(stack)

    def ticks(self, frames: int) -> Ticks:
        """The tick in which the middle of each frame lies."""
        return ((np.arange(frames) * self.framing.shift_ms + self.framing.frame_ms / 2) / 10).astype(np.intp)


class Track:
    """Adjoining segments with all their pauses, from which windows of time are taken."""

    def __init__(self, segments: Sequence[Segment], extractor: Extractor) -> None:
        self.segments = segments
        self.snr_db = mean_over(segments, lambda segment: segment.snr_db)
        self._masks = [extractor.refine(segment.samples, segment.speech) for segment in segments]
        self._frames: dict[object, tuple[Frames, Ticks]] = {}

    def frames(
        self, describe: Callable[[Samples], Frames], place: Callable[[int], Ticks]
    ) -> tuple[Frames, Ticks]:
        """Those frames of `describe` in which somebody speaks, and the tick of each, as `place` gives them."""
        if describe not in self._frames:
            frames, ticks, start = [], [np.zeros(0, np.intp)], 0
            for segment, mask in zip(self.segments, self._masks, strict=True):
                if mask.any() and len(rows := describe(segment.samples)):
                    at = place(len(rows)).clip(max=len(mask) - 1)
                    frames.append(rows[mask[at]])
                    ticks.append(start + at[mask[at]])
                start += len(mask)
            joined = np.concatenate(frames or [np.zeros((0, 0), np.float32)])
            self._frames[describe] = joined, np.concatenate(ticks)
        return self._frames[describe]
