"""The front end at work: find the speech, take its features, and keep the frames in which somebody speaks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICKS_PER_SECOND, Frames, Mask, Samples, Ticks
from spkengine.audio import AS_PLAYED, AudioInput, Reading, Warn, blocks, quality
from spkengine.frontend.segments import PROBE_SECONDS, Segment, bounded, cut, mean_over
from spkengine.jobs import checkpoint
from spkengine.plugin import checked
from spkengine.plugin.contracts import Feature, Framing, Vad
from spkengine.plugin.masks import widen
from spkengine.plugin.noise import background

_NEAR_TICKS, _SUSTAINED_TICKS, _BACKGROUND_DB = 40, 160, 18
_SILENT_POWER = 1e-10  # Against a peak of 1.


@dataclass(frozen=True)
class Features:
    """The frames of some of one person's speech, with its net seconds and how it was recorded."""

    utterances: Sequence[Frames]
    seconds: float
    snr_db: float
    narrowband: float
    times: Sequence[Ticks]
    """The tick of each frame of each utterance."""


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
        """The parts of a recording in which somebody speaks, other than far behind the one who is meant."""
        start = 0
        for samples in cut(blocks):
            speech = checked.detect(self.gate, samples)
            if speech.any():
                yield Segment.around(samples, _foreground(samples, speech), start)
            start += len(speech)

    def read(
        self, audio: AudioInput, reading: Reading = AS_PLAYED, warn: Warn | None = None
    ) -> list[Segment]:
        """The speech in `audio` that it is to be judged by."""
        return bounded(self.segments(blocks(audio, reading, warn)), PROBE_SECONDS)

    def features(self, segments: Sequence[Segment]) -> Features:
        """An utterance for each segment that has any frames of speech."""
        utterances, times, seconds = [], [], 0.0
        for segment in segments:
            checkpoint()
            mask = self.refine(segment.samples, segment.speech)
            frames = self.frames(segment.samples)
            ticks = self.ticks(len(frames)).clip(max=len(mask) - 1)
            if (kept := _sounding(segment.samples, mask)[ticks]).any():
                utterances.append(frames.compress(kept, axis=0))
                times.append(ticks[kept] if segment.times is None else segment.times[ticks[kept]])
                seconds += int(np.count_nonzero(mask)) / TICKS_PER_SECOND
        return Features(utterances, round(seconds, 2), *_recording(segments), times)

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


def _recording(segments: Sequence[Segment]) -> tuple[float, float]:
    """The level of the speech over the noise, and the share of it that is narrowband."""
    return mean_over(segments, lambda one: one.snr_db), mean_over(segments, lambda one: one.narrowband)


def _sounding(samples: Samples, speech: Mask) -> Mask:
    """`speech` less digital silence and the frames that reach into it, which are the same for everybody."""
    silent = quality.tick_variance(samples)[: len(speech)] < _SILENT_POWER
    return speech & ~widen(silent, 1, 1) if silent.any() else speech


def _foreground(samples: Samples, speech: Mask) -> Mask:
    """`speech` less what stays far below the loudest voice, as a television does. A cough is too short to be that."""
    levels = widen(quality.tick_power(samples)[: len(speech)] * speech, _NEAR_TICKS, _NEAR_TICKS)
    if len(spoken := levels[speech]) < 2 * _SUSTAINED_TICKS:
        return speech
    loudest = float(np.partition(spoken, -_SUSTAINED_TICKS)[-_SUSTAINED_TICKS])
    near: Mask = speech & (levels >= loudest / 10 ** (_BACKGROUND_DB / 10))
    return near
