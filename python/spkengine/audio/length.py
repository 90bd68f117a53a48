"""How long a file says that it is, to tell when a copy or a download was cut short."""

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from spkengine.audio.parts import Part
from spkengine.audio.source import check_length
from spkengine.errors import AudioError

# Bare streams, whose length FFmpeg guesses from the bit rate of their start unless a tag gives it.
_GUESSED = {"mp3", "aac", "ac3", "eac3", "amr"}
# FFmpeg takes their length from the size or the last timestamp of whatever is there, so a cut does not show in it.
_MEASURED = {"wav", "aiff", "w64", "au", "avi", "ogg", "mpeg", "mpegts"}
# They give the time at which they end, which in a later segment of a stream is not their length.
_ENDING = {"matroska,webm", "asf", "nut", "flv"}
_LEAST_BYTES_PER_SECOND = 100  # With fewer, a great length is only a jump in the timestamps.


def nominal_seconds(container: InputContainer, stream: AudioStream) -> float:
    """The track's length as FFmpeg has it, by whatever means; 0 if it has none."""
    format, alone = container.format.name, len(container.streams) == 1
    if stream.duration and stream.time_base and (alone or format != "asf"):  # ASF has one length for all.
        seconds = float(stream.duration * stream.time_base)
    else:  # A video may outlast its sound.
        seconds = (container.duration or 0) / av.time_base if alone else 0
    start = (container.start_time or 0) / av.time_base
    return seconds - start if format in _ENDING and 0 < start < seconds else seconds


def declared_seconds(container: InputContainer, stream: AudioStream) -> float:
    """The track's length where the file itself gives it; else 0.

    One that is past the limit is refused here, before anything is decoded.
    """
    format, size, seconds = container.format.name, container.size or 0, nominal_seconds(container, stream)
    if format in _GUESSED:
        return 0 if 8 * size >= 0.95 * seconds * (stream.cctx.bit_rate or 0) else seconds
    if size > _LEAST_BYTES_PER_SECOND * seconds or (size and format == "flac"):
        check_length(seconds)
    return 0 if format in _MEASURED else seconds


def check_whole(seconds: float, declared: float, part: Part) -> None:
    """FFmpeg does not tell when bytes that a WAV, AVI or AIFF file declares are not there."""
    if part.size and (size := part.declared_size):
        declared = max(declared, seconds * size / part.size)
    if falls_short(seconds, declared):
        raise AudioError(
            f"it is cut short: it declares {declared:.1f} s, and its audio ends after {seconds:.1f} s"
        )


def falls_short(seconds: float, declared: float) -> bool:
    return seconds < 0.9 * declared - 0.25
