"""A recording as the engine hears it, for people to look at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spkengine.arrays import SAMPLE_RATE, TICK, TICKS_PER_SECOND, Mask, Samples
from spkengine.audio import AudioInput, Reading, blocks, describe, log_warning, quality
from spkengine.errors import AudioError
from spkengine.frontend.features import Extractor
from spkengine.frontend.segments import Segment, cut, is_narrowband, mean_over
from spkengine.plugin import Vad, checked

_LONGEST = 60 * SAMPLE_RATE
_LONGEST_NOISE = 10 * SAMPLE_RATE
_NOISY_DB = 15


@dataclass(frozen=True, eq=False)
class Inspection:
    """The first minute of a recording at 16 kHz, and where in it somebody speaks."""

    samples: Samples
    speech: Mask
    warnings: tuple[str, ...]

    @property
    def speech_seconds(self) -> float:
        return int(self.speech.sum()) / TICKS_PER_SECOND


def inspect(extractor: Extractor, audio: AudioInput, reading: Reading) -> Inspection:
    stretches, masks, segments = [np.zeros(0, np.float32)], [np.zeros(0, bool)], []
    passed_over: list[str] = []
    for samples in cut(blocks(audio, reading, passed_over.append)):
        stretches.append(samples)
        masks.append(extractor.refine(samples, checked.detect(extractor.gate, samples)))
        if masks[-1].any():
            segments.append(Segment.around(samples, masks[-1]))
        if sum(map(len, stretches)) >= _LONGEST:
            break
    samples, speech = np.concatenate(stretches)[:_LONGEST], np.concatenate(masks)[: _LONGEST // TICK]
    return Inspection(samples, speech, (*passed_over, *warnings(describe(audio), segments)))


def warnings(source: str, segments: Sequence[Segment]) -> Iterator[str]:
    """What would make this speech a poor enrolment, and what to do about it."""
    if mean_over(segments, lambda segment: quality.is_clipped(segment.samples)) > 0.5:
        yield f"{source} is clipped: turn the input level down, or move back from the microphone"
    if segments and (snr := mean_over(segments, lambda segment: segment.snr_db)) < _NOISY_DB:
        yield f"{source} is noisy (the speech is {snr:.0f} dB above the noise): a quieter place will do better"
    if is_narrowband(segments):
        yield f"{source} is of telephone quality: add a wideband recording if you can"


def room_noise(gate: Vad, audio: AudioInput, reading: Reading) -> Samples:
    """The first ten seconds of a recording in which nobody speaks, with their peak at 1."""
    samples = next(cut(blocks(audio, reading, log_warning)), np.zeros(0, np.float32))[:_LONGEST_NOISE]
    if len(samples) < SAMPLE_RATE / 2 or not samples.any():
        raise AudioError(
            f"{describe(audio)} is no sample of noise: that takes half a second that is not all silence"
        )
    if checked.detect(gate, samples).sum() > TICKS_PER_SECOND / 2:
        raise AudioError(f"somebody speaks in {describe(audio)}: record the room while all are quiet")
    scaled: Samples = samples / np.abs(samples).max()
    return scaled
