"""How long a file says that it is, to tell when a copy or a download was cut short."""

import io
from typing import IO

import av
from av.container import InputContainer

from spkengine.audio.source import check_length
from spkengine.errors import AudioError

# Recorders that write to a pipe declare about 2 or 4 GB, as they cannot know better.
_UNKNOWN_SIZE = 0x7F00_0000
# Bare streams, whose length FFmpeg guesses from the bit rate of their start unless a tag gives it.
_GUESSED = {"mp3", "aac", "ac3", "eac3", "amr", "mpeg", "mpegts"}
# Plain samples, whose length FFmpeg takes from the size of the file. `missing_share` reads their header.
_SIZED = {"wav", "aiff", "w64", "au"}


def declared_seconds(container: InputContainer) -> float:
    """The length of the first audio stream by the file's own account; 0 if it gives none.

    One that is past the limit is refused here, before anything is decoded.
    """
    stream, size = container.streams.audio[0], container.size or 0
    if stream.duration and stream.time_base:
        seconds = float(stream.duration * stream.time_base)
    else:  # A video may outlast its sound.
        seconds = (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
    if container.format.name not in _GUESSED and size > 0:
        check_length(seconds)
    if container.format.name in _SIZED:
        return 0
    if container.format.name in _GUESSED and 8 * size >= 0.95 * seconds * (stream.bit_rate or 0):
        return 0
    return seconds


def missing_share(file: IO[bytes]) -> float:
    """How much of the bytes that a WAV or AIFF file declares is not there, which FFmpeg does not tell."""
    if not getattr(file, "seekable", bool)():
        return 0
    start = file.tell()
    header, size = file.read(8), file.seek(0, io.SEEK_END) - start
    file.seek(start)
    if header[:4] not in (b"RIFF", b"FORM"):
        return 0
    declared = 8 + int.from_bytes(header[4:], "little" if header[:4] == b"RIFF" else "big")
    return 1 - size / declared if size < declared < _UNKNOWN_SIZE else 0


def check_whole(seconds: float, declared: float) -> None:
    if seconds < 0.9 * declared - 0.25:
        raise AudioError(
            f"it is cut short: it declares {declared:.1f} s, and its audio ends after {seconds:.1f} s"
        )
