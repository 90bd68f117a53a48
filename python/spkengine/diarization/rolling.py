"""The last few seconds of a stream, at fixed steps however it is fed."""

from collections.abc import Iterator

import numpy as np

from spkengine.arrays import SAMPLE_RATE, TICK, TICKS_PER_SECOND, Mask, Samples
from spkengine.audio import Audio, MonoStream
from spkengine.errors import AudioError
from spkengine.jobs import checkpoint
from spkengine.plugin import Vad, checked

STEP = 20
"""Ticks between two looks at the stream."""

_HELD = 16 * STEP * TICK  # Enough for the gate to have seen all the past that it uses.
_SETTLED = 2 * STEP  # The gate can still change its mind about the newest ticks.


class Rolling:
    """`samples` and `speech` end at the tick `now`."""

    def __init__(self, gate: Vad, channel: int | None = None) -> None:
        self.samples: Samples = np.zeros(0, np.float32)
        self.speech: Mask = np.zeros(0, bool)
        self.now = 0
        self._gate = gate
        self._mono = MonoStream(channel)
        self._waiting = self._raw = self.samples

    @property
    def seconds(self) -> float:
        return (self.now * TICK + len(self._waiting)) / SAMPLE_RATE

    def steps(self, chunk: Audio) -> Iterator[None]:
        """Take in `chunk`, pausing after each whole step."""
        if not isinstance(chunk, Audio):
            raise AudioError(f"a stream is fed Audio(samples, sample_rate), not {type(chunk).__name__}")
        for block, rate in chunk.blocks():
            self._waiting = np.concatenate([self._waiting, self._mono.feed(block, rate)])
            yield from self._advance(STEP)

    def last_steps(self) -> Iterator[None]:
        self._waiting = np.concatenate([self._waiting, self._mono.flush()])
        return self._advance(1)

    def _advance(self, least: int) -> Iterator[None]:
        while (ticks := min(len(self._waiting) // TICK, STEP)) >= least:
            checkpoint()
            self._raw = np.concatenate([self._raw, self._waiting[: ticks * TICK]])[-_HELD:]
            self._waiting = self._waiting[ticks * TICK :]
            self.now += ticks
            self.samples = self._raw - self._raw.mean()
            self.speech = checked.detect(self._gate, self.samples)
            yield


class SpeechMeter:
    """Counts net speech while it is being recorded."""

    def __init__(self, gate: Vad) -> None:
        self._rolling = Rolling(gate)
        self._settled = 0

    def feed(self, chunk: Audio) -> None:
        for _ in self._rolling.steps(chunk):
            self._settled += int(self._rolling.speech[-_SETTLED - STEP : -_SETTLED].sum())

    @property
    def speech_seconds(self) -> float:
        return (self._settled + int(self._rolling.speech[-_SETTLED:].sum())) / TICKS_PER_SECOND

    @property
    def speaking(self) -> bool:
        return bool(self._rolling.speech[-STEP:].any())
