"""Files into blocks of samples, by FFmpeg through PyAV."""

import io
import os
import re
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition, Stream

from spkengine.arrays import SAMPLE_RATE
from spkengine.audio import tracks
from spkengine.audio.damage import Damage
from spkengine.audio.fifo import open_recording
from spkengine.audio.folders import CONTAINER_SUFFIXES
from spkengine.audio.length import declared_seconds
from spkengine.audio.packets import Packets
from spkengine.audio.parts import Part
from spkengine.audio.reading import ENCODINGS, Reading, Warn
from spkengine.audio.source import BLOCK_VALUES, Block, check_format, full_scale
from spkengine.audio.timeline import Timeline
from spkengine.errors import AudioError

_OPTIONS = {
    # FFmpeg would otherwise open whatever a playlist names, URLs included.
    "protocol_whitelist": "none",
    # It would also search seconds of a WAV file for disguised DTS, which is most of a short call's time.
    "max_probe_packets": "1",
    # PyAV would have each packet queued, to work out times that only reordered video lacks.
    "fflags": "-genpts",
}
_LIVE_OPTIONS = {"analyzeduration": "100000"}
# A program that streams WAV cannot know its length, whatever it writes in the header.
_ENDLESS_WAV_OPTIONS = {"ignore_length": "1"}
# Each packet costs a turn of the Python loop, and those of WAV are otherwise 64 ms long.
# Any longer, and the search of the first for DTS would outweigh that.
_WAV_OPTIONS = {"max_size": "16384"}
# The packets of bare AAC then have their true places, which show how much damage was stepped over.
_AAC_OPTIONS = {"fflags": "-genpts+noparse+nofillin"}
# These list no tracks, so one that starts late is found only by reading on. What is read meanwhile is held.
_UNLISTED, _SEARCH_OPTIONS = ("flv", "mpeg"), {"probesize": "64000000", "analyzeduration": "1800000000"}
_ADTS = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]")
# After a header, these hold bare samples, which can be read on past what it counts.
_SAMPLES_AFTER_HEADER = {"wav", "w64", "aiff", "au", "caf"}
_LEAST_UNCOUNTED_SECONDS = 0.25


@dataclass(frozen=True)
class _Next:
    """A part of a file, and how its samples are laid out if it has no header."""

    part: Part
    encoding: str | None = None
    rate: int = 0
    layout: str = "mono"


def decode(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes],
    reading: Reading,
    warn: Warn,
    *,
    live: bool = False,
) -> Iterator[Block]:
    """A sound track of a file, at its own rate and with its own channels. What `warn` is told lacks a subject.

    A `live` source is passed on in small blocks, and may stop anywhere.
    """
    try:
        if isinstance(source, bytes | bytearray | memoryview):
            source = io.BytesIO(source)
        is_path = isinstance(source, str | os.PathLike)
        with (
            open_recording(Path(cast(str, source)))
            if is_path
            else nullcontext(cast(IO[bytes], source)) as file
        ):
            part = Part(file)
            if not (part.head or live):
                raise AudioError("it is empty")
            # A rate given for a folder's raw files must not turn the others into noise.
            known = part.has_header or (part.suffix in CONTAINER_SUFFIXES and part.suffix != ".wav")
            raw = None if known else reading.raw_format(part.suffix)
            coming: _Next | None = _Next(part, *raw) if raw else _Next(part)
            try:
                while coming:
                    coming = yield from _decode_part(coming, reading, warn, live)
            finally:
                if part.interrupted:
                    raise KeyboardInterrupt
    except av.FFmpegError as error:
        if isinstance(error, av.error.PatchWelcomeError):
            raise AudioError("it uses a feature of its format that FFmpeg cannot read") from None
        raise AudioError(f"not audio, or damaged ({error.strerror})") from None
    except (OSError, ValueError) as error:
        raise AudioError(getattr(error, "strerror", None) or str(error)) from None


def _open(source: _Next, live: bool) -> InputContainer:
    """Naming the format saves FFmpeg a search, and lets it have its own options: PyAV warns of any other."""
    part, options = source.part, _OPTIONS | (_LIVE_OPTIONS if live else {})
    format = source.encoding or part.format or ("aac" if _ADTS.match(part.head) else None)
    if format == "wav":
        unclosed = part.head.startswith(b"RF64") and not any(part.head[20:28])
        options |= _ENDLESS_WAV_OPTIONS if live or unclosed else _WAV_OPTIONS
    elif format == "aac":
        options |= _AAC_OPTIONS
    elif source.encoding and format != "g722":
        options["sample_rate"] = str(source.rate)
        if format != "gsm":
            options["ch_layout"] = source.layout
    container = av.open(part.rewound(), "r", format=format, container_options=options)
    found = container.format.name
    if found in _UNLISTED and part.size and not container.streams.audio:
        options |= _SEARCH_OPTIONS
    elif found == "aac" and part.size and not format:  # It begins with a tag.
        options |= _AAC_OPTIONS
    else:
        return container
    container.close()
    return av.open(part.rewound(), "r", format=found, container_options=options)


def _decode_part(
    source: _Next, reading: Reading, warn: Warn, live: bool
) -> Generator[Block, None, _Next | None]:
    """Returns what follows it in the file."""
    part, tried = source.part, 0
    while True:
        with _open(source, live) as container:
            streams = container.streams.audio
            track, *untried = tracks.preferred(streams, reading)[tried:]
            stream = streams[track]
            declared = 0 if live else declared_seconds(container, stream, part.size)
            packets = Packets(container, stream, part)
            times = Timeline(_origin(container, packets), _start(stream), live=live)
            blocks = map(packets.hush, _blocks(times.follow(packets.frames()), live))
            first = next(blocks, None)
            if first is None and untried and part.size:
                tried += 1
                continue
            if len(streams) > 1 and reading.track is None:  # Now, since a reader may not wait for the end.
                warn(tracks.others(streams, track))
            if first is not None:
                yield first
                yield from blocks
            following = _following(container, stream, part, packets, warn) if first else None
            damage = Damage(container, stream, part, packets, times, declared, continued=bool(following))
            unreadable, warnings = damage.judge(live)
            for warning in warnings:
                warn(warning)
            if first is not None:
                yield from _silence(unreadable, first[1], first[0].shape[1])
            return following


def _start(stream: Stream) -> float | None:
    return None if stream.start_time is None else stream.start_time * float(stream.time_base)


def _origin(container: InputContainer, packets: Packets) -> float | None:
    """The time at which the file starts to play."""
    if not packets.misplaced:
        return None if container.start_time is None else container.start_time / av.time_base
    films = (one for one in container.streams.video if not one.disposition & Disposition.attached_pic)
    return next(map(_start, films), None)


def _following(
    container: InputContainer, stream: AudioStream, part: Part, packets: Packets, warn: Warn
) -> _Next | None:
    """Another file, or the sound that a header does not count, as when a recorder wrote it only once."""
    format, decoder = container.format.name, stream.cctx
    if (at := packets.next_part or part.find(format, packets.last_byte)) is not None:
        return _Next(part.after(at))
    if format not in _SAMPLES_AFTER_HEADER:
        return None
    if 8 * (extra := part.unexplained(packets.last_byte)) <= _LEAST_UNCOUNTED_SECONDS * (
        decoder.bit_rate or 0
    ):
        return None
    encoding = decoder.name.removeprefix("pcm_")
    if encoding not in ENCODINGS or part.head.startswith(b"RIFX") or not part.size:
        raise AudioError(f"its header counts only the start of it, and {extra:,} more bytes follow")
    warn(f"has {extra:,} more bytes than its header counts: they were read as sound too")
    return _Next(part.after(packets.last_byte), encoding, decoder.sample_rate, decoder.layout.name)


def _blocks(sound: Iterator[av.AudioFrame | float], live: bool) -> Iterator[Block]:
    """One queue serves one format, and a stream may change format midway.

    PyAV's own converter is not used: it starts threads, and collecting it in a forked child then hangs.
    """
    queue, size, rate, channels, silence = av.AudioFifo(), 0, 0, 0, 0.0
    for frame in sound:
        if isinstance(frame, float):
            silence, size = frame, 0
            continue
        frame.pts = None
        if size:
            try:
                queue.write(frame)
            except ValueError:
                size = 0
        if not size:
            if queue.samples:
                yield as_block(queue.read())
            rate, channels = frame.sample_rate, frame.layout.nb_channels
            check_format(rate, channels)
            yield from _silence(silence, rate, channels)
            queue, silence = av.AudioFifo(), 0.0
            size = rate // 10 if live else min(BLOCK_VALUES // channels, 4 * rate)
            queue.write(frame)
        while queue.samples >= size:
            yield as_block(queue.read(size))
    if queue.samples:
        yield as_block(queue.read())


def _silence(seconds: float, rate: int, channels: int) -> Iterator[Block]:
    if seconds > 1:  # Worth starting the resampler afresh for.
        rate = SAMPLE_RATE
    count, step = round(seconds * rate), min(BLOCK_VALUES // channels, 4 * rate)
    for start in range(0, count, step):
        yield np.zeros((min(step, count - start), channels), np.float32), rate


def as_block(frame: Any) -> Block:
    samples = frame.to_ndarray(copy=len(frame.planes) > 1)
    return full_scale(
        samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
    ), frame.sample_rate
