"""A recording as the engine hears it, for people to look at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spkengine.arrays import SAMPLE_RATE, TICK, TICKS_PER_SECOND, Mask, Samples
from spkengine.audio import AudioInput, blocks, describe, quality
from spkengine.pipeline.listener import Listener
from spkengine.pipeline.pieces import Piece, band_of, cut, mean_over
from spkengine.plugin import checked

_LONGEST = 60 * SAMPLE_RATE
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


def inspect(listener: Listener, audio: AudioInput, channel: int | None) -> Inspection:
    stretches, masks, pieces = [np.zeros(0, np.float32)], [np.zeros(0, bool)], []
    for samples in cut(blocks(audio, channel=channel)):
        stretches.append(samples)
        masks.append(listener.refine(samples, checked.detect(listener.gate, samples)))
        if masks[-1].any():
            pieces.append(Piece.around(samples, masks[-1]))
        if sum(map(len, stretches)) >= _LONGEST:
            break
    samples, speech = np.concatenate(stretches)[:_LONGEST], np.concatenate(masks)[: _LONGEST // TICK]
    return Inspection(samples, speech, tuple(warnings(describe(audio), pieces)))


def warnings(source: str, pieces: Sequence[Piece]) -> Iterator[str]:
    """What would make this speech a poor enrolment, and what to do about it."""
    if mean_over(pieces, lambda piece: quality.is_clipped(piece.samples)) > 0.5:
        yield f"{source} is clipped: turn the input level down, or move back from the microphone"
    if pieces and (snr := mean_over(pieces, lambda piece: piece.snr_db)) < _NOISY_DB:
        yield f"{source} is noisy (the speech is {snr:.0f} dB above the noise): a quieter place will do better"
    if band_of(pieces) == "narrow":
        yield f"{source} is of telephone quality: add a wideband recording if you can"
