"""Checking that a recording of the room is one."""

import numpy as np

from spkengine.arrays import SAMPLE_RATE, TICKS_PER_SECOND, Samples
from spkengine.audio import AudioInput, blocks, describe
from spkengine.errors import AudioError
from spkengine.pipeline.pieces import cut
from spkengine.plugin import checked
from spkengine.plugin.registry import Registry

_LONGEST = 10 * SAMPLE_RATE


def room_noise(audio: AudioInput, channel: int | None, registry: Registry) -> Samples:
    """The first ten seconds, with their peak at 1."""
    samples = next(cut(blocks(audio, channel=channel)), np.zeros(0, np.float32))[:_LONGEST]
    if len(samples) < SAMPLE_RATE / 2 or not samples.any():
        raise AudioError(
            f"{describe(audio)} is no sample of noise: that takes half a second that is not all silence"
        )
    if checked.detect(registry.gate(), samples).sum() > TICKS_PER_SECOND / 2:
        raise AudioError(f"somebody speaks in {describe(audio)}: record the room while all are quiet")
    scaled: Samples = samples / np.abs(samples).max()
    return scaled
