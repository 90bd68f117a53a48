"""Files into blocks of samples, by FFmpeg through PyAV."""

import io
import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import av
from av.container import InputContainer

from spkengine.audio.fifo import open_recording
from spkengine.audio.length import check_whole, declared_seconds, missing_share
from spkengine.audio.source import BLOCK_VALUES, Block, check_format, full_scale
from spkengine.errors import AudioError

_OPTIONS = {
    # FFmpeg would otherwise open whatever a playlist names, URLs included.
    "protocol_whitelist": "none",
    # It would also search seconds of a WAV file for disguised DTS, which is most of a short call's time.
    "max_probe_packets": "1",
}
# Each packet costs a turn of the Python loop, and those of WAV are otherwise 64 ms long.
# Any longer, and the search of the first for DTS would outweigh that.
_FILE_OPTIONS = _OPTIONS | {"max_size": "16384"}
_LIVE_OPTIONS = _OPTIONS | {"analyzeduration": "100000"}


def decode(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes], *, live: bool = False
) -> Iterator[Block]:
    """The first audio stream of a file, at its own rate and with its own channels.

    A `live` source is passed on in small blocks, and may stop anywhere.
    """
    try:
        if isinstance(source, str | os.PathLike):
            with open_recording(Path(source)) as file:
                yield from _decode_file(file, live)
        else:
            in_memory = isinstance(source, bytes | bytearray | memoryview)
            yield from _decode_file(io.BytesIO(source) if in_memory else source, live)  # type: ignore[arg-type]
    except av.FFmpegError as error:
        raise AudioError(f"not audio, or damaged ({error.strerror})") from None
    except (OSError, ValueError) as error:
        raise AudioError(getattr(error, "strerror", None) or str(error)) from None


def _decode_file(file: IO[bytes], live: bool) -> Iterator[Block]:
    missing = 0 if live else missing_share(file)
    options = _LIVE_OPTIONS if live else _FILE_OPTIONS
    with av.open(file, "r", container_options=options, metadata_errors="ignore") as container:
        if not container.streams.audio:
            raise AudioError("it has no sound track")
        frames = _frames(container, 0 if live else declared_seconds(container), missing)
        for (rate, channels, _), run in groupby(frames, _format_of):
            check_format(rate, channels)
            # One queue serves one format, and a stream may change format midway. PyAV's own converter is
            # not used: it starts threads, and collecting it in a forked child then hangs.
            queue, size = av.AudioFifo(), rate // 10 if live else min(BLOCK_VALUES // channels, 4 * rate)
            for frame in run:
                frame.pts = None
                queue.write(frame)
                while queue.samples >= size:
                    yield _as_block(queue.read(size))
            if queue.samples:
                yield _as_block(queue.read())


def _frames(container: InputContainer, declared: float, missing: float) -> Iterator[av.AudioFrame]:
    """Players step over a stray tag or a bad packet, as where two files were joined, and so does this."""
    stream, packets, bad, seconds, last = container.streams.audio[0], 0, 0, 0.0, None
    if stream.codec_context is None:
        raise AudioError("its sound is in a codec that FFmpeg does not know")
    stream.codec_context.thread_count = 1
    for packet in container.demux(stream):
        packets += 1
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            bad += 1
            continue
        for frame in frames:
            seconds += frame.samples / (frame.sample_rate or 1)
            last = packet if packet.pts is not None else last
            yield frame
    if last and last.pts and stream.time_base:  # A call's recording may leave its silences out.
        seconds = max(seconds, float((last.pts - (stream.start_time or 0)) * stream.time_base))
    check_whole(seconds, max(declared, seconds / (1 - missing)))
    if bad > max(packets / 50, 2) or (bad and not seconds):
        raise AudioError(f"it is damaged: {bad:,} of its {packets:,} packets cannot be decoded")


def _format_of(frame: av.AudioFrame) -> tuple[int, int, tuple[str, str]]:
    layout = frame.layout
    return frame.sample_rate, layout.nb_channels, (frame.format.name, layout.name)


def _as_block(frame: Any) -> Block:
    samples = frame.to_ndarray()
    return full_scale(
        samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
    ), frame.sample_rate
