"""Channels into one, and any rate into 16 kHz, a block at a time."""

import io
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.audio.reading import AS_PLAYED, Reading, Warn, log_warning
from spkengine.audio.source import Audio, AudioInput, Block, check_length, describe, naming
from spkengine.errors import AudioError

if TYPE_CHECKING:
    import soxr

_NOTHING = np.zeros(0, np.float32)
_OPPOSED = -0.3  # Below this correlation, averaging two channels would cancel much of the voice.
_ALIKE, _AUDIBLE = 0.7, 0.05
_LOUDEST = 1e12  # Its square, summed over a block, still fits a float32.
_MOST_WARNINGS = 10  # Each of many joined files may have its own.


class MonoStream:
    """Mixes and resamples the blocks of one recording, or takes one `channel` of it, counted from 0."""

    def __init__(self, channel: int | None = None) -> None:
        self._channel = channel
        self._rate = SAMPLE_RATE
        self._resampler: soxr.ResampleStream | None = None
        self._covariance = np.zeros((0, 0))

    def feed(self, block: NDArray[np.float32], sample_rate: int) -> Samples:
        """Convert (samples, channels). The resampler holds back a few milliseconds until `flush`."""
        if not kernels.peak_and_mean(block.ravel("K"))[0] < _LOUDEST:
            raise AudioError("its samples are not finite numbers of a sane size")
        mono, held = np.ascontiguousarray(self._mix(block)), _NOTHING
        if sample_rate != self._rate:
            import soxr

            held, self._rate = self.flush(), sample_rate
            if sample_rate != SAMPLE_RATE:
                self._resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, 1)
        if self._resampler:
            mono = self._resampler.resample_chunk(mono)
        return np.concatenate([held, mono]) if len(held) else mono

    def flush(self) -> Samples:
        resampler, self._resampler, self._rate = self._resampler, None, SAMPLE_RATE
        return resampler.resample_chunk(_NOTHING, last=True) if resampler else _NOTHING

    def unlike_channels(self) -> list[int]:
        """The loudest channel so far and those that have some other sound, if there are any such."""
        levels = np.sqrt(self._covariance.diagonal())
        if not levels.any():
            return []
        loudest = int(levels.argmax())
        unlike = np.abs(self._covariance[loudest]) < _ALIKE * levels * levels[loudest]
        others = np.flatnonzero(unlike & (levels > _AUDIBLE * levels[loudest])).tolist()
        return sorted([loudest, *others]) if others else []

    def _mix(self, block: NDArray[np.float32]) -> Samples:
        channels = block.shape[1]
        if self._channel is not None:
            if not isinstance(self._channel, int | np.integer) or not 0 <= self._channel < channels:
                raise AudioError(f"there is no channel {self._channel!r}: it has {channels}, counted from 0")
            return block[:, self._channel]
        if channels == 1 or not len(block):
            return block[:, 0]
        if len(self._covariance) != channels:
            self._covariance = np.zeros((channels, channels))
        rows = np.ascontiguousarray(block.T)
        centred = rows - rows.mean(axis=1, keepdims=True)
        self._covariance += np.einsum("it,jt->ij", centred, centred)
        levels = np.sqrt(self._covariance.diagonal())
        loudest = levels.argmax()
        opposed = self._covariance[loudest] < _OPPOSED * levels * levels[loudest]
        weights = np.where(opposed, -1, 1).astype(np.float32) / np.float32(channels)
        mixed: Samples = np.einsum("i,it->t", weights, rows)
        return mixed


def blocks(
    audio: AudioInput,
    reading: Reading = AS_PLAYED,
    warn: Warn | None = None,
    *,
    stream: MonoStream | None = None,
) -> Iterator[Samples]:
    """`audio` as mono blocks at 16 kHz, of bounded size. A `stream` of the caller's can be asked what it met."""
    name, stream, seconds, said = describe(audio), stream or MonoStream(reading.channel), 0.0, set[str]()

    def tell(text: str) -> None:
        if warn and text not in said and len(said) < _MOST_WARNINGS:
            said.add(text)
            warn(f"{name} {text}")

    source = _source_blocks(audio, reading, tell)
    with naming(name):
        for block, rate in source:
            seconds += len(block) / rate
            check_length(seconds)
            yield stream.feed(block, rate)
        yield stream.flush()


def read(
    audio: AudioInput,
    *,
    channel: int | None = None,
    track: int | None = None,
    rate: int | None = None,
    encoding: str | None = None,
    warn: Warn = log_warning,
) -> Samples:
    """All of `audio`, mono at 16 kHz. `warn` is told of damage that was passed over, and of other tracks."""
    return np.concatenate(list(blocks(audio, Reading(channel, track, rate, encoding), warn)))


def _source_blocks(audio: object, reading: Reading, warn: Warn) -> Iterator[Block]:
    if isinstance(audio, np.ndarray | list | tuple):
        if reading.rate is None:
            raise AudioError("bare samples have no rate: pass Audio(samples, sample_rate)")
        audio = Audio(audio, reading.rate)
    if isinstance(audio, Audio):
        reading.check_track(1)
        return audio.blocks()
    if isinstance(audio, io.TextIOBase):
        raise AudioError("the file is open as text: open it with mode 'rb'")
    if not isinstance(audio, str | os.PathLike | bytes | bytearray | memoryview) and not hasattr(
        audio, "read"
    ):
        raise AudioError(f"audio is a path, bytes, a binary file or Audio, not {type(audio).__name__}")
    from spkengine.audio.decode import decode  # PyAV is slow to import, and samples do not need it.

    return decode(audio, reading, warn)  # type: ignore[arg-type]
