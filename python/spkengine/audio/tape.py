"""A recording that can be read from any moment, and takes no memory however long it is."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.audio.source import Audio, full_scale
from spkengine.errors import AudioError
from spkengine.jobs import checkpoint

_BLOCK = SAMPLE_RATE // 20
_SAMPLE = np.dtype(np.int16)


class Tape:
    """Mono at 16 kHz in a temporary file without a name, which goes with the tape or with the process.

    Seeking in the original would not do: many formats land only near the time, and a microphone has no original.
    One thread may record while others read.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._length, self._ended = 0, False
        self._fault: str | None = None
        self._changed = threading.Condition()

    @property
    def seconds(self) -> float:
        return self._length / SAMPLE_RATE

    def add(self, samples: Samples) -> None:
        """A full disk is told to whoever reads, so that it does not end a live conversation."""
        data = (samples * 32_768).round().clip(-32_768, 32_767).astype(_SAMPLE)
        with self._changed:
            if self._ended:
                return
            try:
                if not self._file:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the tape
                    weakref.finalize(self, self._file.close)
                self._file.seek(self._length * _SAMPLE.itemsize)
                self._file.write(data.tobytes())
                self._file.flush()
                self._length += len(data)
                self._changed.notify_all()
            except OSError as error:
                self.end(f"the sound could not be kept in the temporary folder: {error.strerror}")

    def end(self, fault: str | None = None) -> None:
        """No more is coming, for the reason `fault` if more should have."""
        with self._changed:
            self._ended, self._fault = True, self._fault or fault
            self._changed.notify_all()

    def record(self, blocks: Iterable[Samples]) -> None:
        """`add` them all, and `end`."""
        try:
            for block in blocks:
                checkpoint()
                self.add(block)
        except AudioError as error:
            self.end(str(error))
        finally:
            self.end()

    def blocks(self, start: float, end: float) -> Iterator[Samples]:
        """Those of 50 ms between two times, each as soon as it has been recorded."""
        last = round(end * SAMPLE_RATE)
        for first in range(round(start * SAMPLE_RATE), last, _BLOCK):
            if not len(block := self._read(first, min(first + _BLOCK, last))):
                return
            yield block

    def _read(self, first: int, last: int) -> Samples:
        with self._changed:
            while not self._changed.wait_for(lambda: self._ended or self._length >= last, 0.05):
                checkpoint()
            if self._fault and self._length < last:
                raise AudioError(self._fault)
            if not self._file:
                return np.zeros(0, np.float32)
            self._file.seek(first * _SAMPLE.itemsize)
            return full_scale(np.frombuffer(self._file.read((last - first) * _SAMPLE.itemsize), _SAMPLE))

    def audio(self) -> Audio:
        """All that has been recorded, mapped from the disk."""
        with self._changed:
            if self._fault or not (self._file and self._length):
                raise AudioError(self._fault or "nothing was recorded")
            return Audio(np.memmap(self._file, _SAMPLE, "r", shape=self._length), SAMPLE_RATE)
