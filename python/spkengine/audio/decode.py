"""Files into blocks of samples, by FFmpeg through PyAV."""

import io
import os
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, cast

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from spkengine.arrays import SAMPLE_RATE
from spkengine.audio import damage, tracks
from spkengine.audio.fifo import open_recording
from spkengine.audio.folders import CONTAINER_SUFFIXES
from spkengine.audio.length import check_whole, declared_seconds
from spkengine.audio.packets import Packets
from spkengine.audio.parts import Part
from spkengine.audio.reading import ENCODINGS, Reading, Warn
from spkengine.audio.source import BLOCK_VALUES, Block, check_format, full_scale
from spkengine.audio.timeline import Timeline
from spkengine.audio.uncounted import uncounted_bytes
from spkengine.errors import AudioError

_OPTIONS = {
    # FFmpeg would otherwise open whatever a playlist names, URLs included.
    "protocol_whitelist": "none",
    # It would also search seconds of a WAV file for disguised DTS, which is most of a short call's time.
    "max_probe_packets": "1",
}
_LIVE_OPTIONS = {"analyzeduration": "100000"}
# Each packet costs a turn of the Python loop, and those of WAV are otherwise 64 ms long.
# Any longer, and the search of the first for DTS would outweigh that.
_WAV_OPTIONS = {"max_size": "16384"}
# A program that streams WAV cannot know its length, whatever it writes in the header.
_LIVE_WAV_OPTIONS = {"ignore_length": "1"}
# These list no tracks, so one that starts late is found only by reading on. What is read meanwhile is held.
_UNLISTED, _SEARCH_OPTIONS = ("flv", "mpeg"), {"probesize": "64000000", "analyzeduration": "1800000000"}
_OGG_PAGE_SECONDS = 1.5


@dataclass(frozen=True)
class _Next:
    """A part of a file, with FFmpeg's name and options for its format if it has no header."""

    part: Part
    format: str | None = None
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


def _open(source: _Next, live: bool, more: dict[str, str] | None = None) -> InputContainer:
    """A demuxer is given only options that it has: PyAV warns of any other."""
    format, options = source.format, _OPTIONS | (_LIVE_OPTIONS if live else {}) | (more or {})
    if format and format != "g722":
        options |= {"sample_rate": str(source.rate)} | (
            {} if format == "gsm" else {"ch_layout": source.layout}
        )
    elif not format and source.part.is_wav:
        format, options = "wav", options | (_LIVE_WAV_OPTIONS if live else _WAV_OPTIONS)
    container = av.open(source.part.rewound(), "r", format=format, container_options=options)
    if not (more or container.streams.audio) and source.part.size and container.format.name in _UNLISTED:
        container.close()
        return _open(source, live, _SEARCH_OPTIONS)
    return container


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
            declared = 0 if live else declared_seconds(container, stream)
            packets, times = Packets(container, stream, part), _timeline(container, stream, live)
            blocks = _blocks(times.follow(packets.frames()), packets, live)
            first = list(islice(blocks, 1))
            if not first and untried and part.size:
                tried += 1
                continue
            if len(streams) > 1 and reading.track is None:  # Now, since a reader may not wait for the end.
                warn(tracks.others(streams, track))
            yield from chain(first, blocks)
            if not live and (first or not packets.bad):
                check_whole(times.heard + times.gaps + times.skipped + packets.last_pause, declared, part)
            damage.check_damage(container, stream, packets, times)
            for warning in damage.warnings(container, stream, packets, times):
                warn(warning)
            return _following(container, stream, part, packets, warn) if times.heard else None


def _timeline(container: InputContainer, stream: AudioStream, live: bool) -> Timeline:
    origin = None if container.start_time is None else container.start_time / av.time_base
    start = (
        None
        if stream.start_time is None or not stream.time_base
        else float(stream.start_time * stream.time_base)
    )
    # FFmpeg counts the first page of FLAC in Ogg from 0, even in a later segment of a stream.
    guessed = (
        container.format.name == "ogg" and stream.codec_context.name == "flac" and len(container.streams) == 1
    )
    return Timeline(origin, start, unstamped=_OGG_PAGE_SECONDS if guessed else 0, live=live)


def _following(
    container: InputContainer, stream: AudioStream, part: Part, packets: Packets, warn: Warn
) -> _Next | None:
    format = container.format.name
    if (at := packets.next_part or part.find(format, packets.last_byte)) is not None:
        return _Next(part.after(at))
    if format != "wav" or not (extra := uncounted_bytes(part, packets.last_byte, stream.cctx.bit_rate or 0)):
        return None
    decoder = stream.codec_context
    if (
        (encoding := decoder.name.removeprefix("pcm_")) not in ENCODINGS
        or not part.head.startswith(b"RIFF")
        or not part.size
    ):
        raise AudioError(f"its header counts only the start of it, and {extra:,} more bytes follow")
    warn(f"has {extra:,} more bytes than its header counts: they were read as sound too")
    return _Next(part.after(packets.last_byte), encoding, decoder.sample_rate, decoder.layout.name)


def _blocks(sound: Iterator[av.AudioFrame | float], packets: Packets, live: bool) -> Iterator[Block]:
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
    yield from _silence(packets.last_pause, rate or SAMPLE_RATE, channels or 1)


def _silence(seconds: float, rate: int, channels: int) -> Iterator[Block]:
    if seconds > 1:  # Worth starting the resampler afresh for.
        rate = SAMPLE_RATE
    count, step = round(seconds * rate), min(BLOCK_VALUES // channels, 4 * rate)
    for start in range(0, count, step):
        yield np.zeros((min(step, count - start), channels), np.float32), rate


def as_block(frame: Any) -> Block:
    samples = frame.to_ndarray()
    return full_scale(
        samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
    ), frame.sample_rate
