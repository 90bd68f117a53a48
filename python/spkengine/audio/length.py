"""How long a file says that it is, to tell when a copy or a download was cut short."""

import re

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from spkengine.audio.source import check_length

# FFmpeg takes their length from the size or the last timestamp of whatever is there, so a cut does not show in it.
_MEASURED = {"wav", "aiff", "w64", "au", "avi", "ogg"}
# They give one time at which all tracks end, which in a later segment of a stream is not their length.
_ENDING = {"matroska", "asf", "flv", "wtv"}
_CLOCK = re.compile(r"(\d{1,6}):(\d\d):(\d\d\.\d+)")
_LEAST_BYTES_PER_SECOND = 100  # With fewer, a great length is only a jump in the timestamps.


def nominal_seconds(container: InputContainer, stream: AudioStream) -> float:
    """The track's length as FFmpeg has it, by whatever means; 0 if it has none."""
    format, alone = container.format.name.partition(",")[0], len(container.streams) == 1
    seconds = (container.duration or 0) / av.time_base
    if stream.duration and stream.time_base and (alone or format not in _ENDING):
        seconds = stream.duration * float(stream.time_base)
    elif not alone:  # A video may outlast its sound, but Matroska's writers give each track's end in a tag.
        tag = _CLOCK.fullmatch(stream.metadata.get("DURATION", "")) if format == "matroska" else None
        seconds = min(3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]), seconds) if tag else 0
    start = (stream.start_time or 0) * float(stream.time_base)
    ending = format in _ENDING or in_fragments(container, stream)
    return seconds - start if ending and 0 < start < seconds else seconds


def in_fragments(container: InputContainer, stream: AudioStream) -> bool:
    """Whether it is MP4 as browsers and live streams write it, with no index of the whole."""
    return container.format.name.startswith("mov") and not stream.frames


def declared_seconds(container: InputContainer, stream: AudioStream, size: int | None) -> float:
    """The track's length where the file, of `size` bytes, gives it; else 0.

    One that is past the limit is refused here, before anything is decoded.
    """
    format, method = container.format.name, container.duration_estimation_method
    if method == "bitrate" and not stream.cctx.name.startswith("pcm_"):
        return 0
    seconds = nominal_seconds(container, stream)
    if size and (size > _LEAST_BYTES_PER_SECOND * seconds or format == "flac"):
        check_length(seconds)
    return seconds if method == "stream" and format not in _MEASURED else 0


def falls_short(seconds: float, declared: float) -> bool:
    return seconds < 0.9 * declared - 0.25
