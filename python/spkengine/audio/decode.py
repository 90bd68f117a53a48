"""Files into blocks of samples, by FFmpeg through PyAV."""

import io
import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import IO

import av
import numpy as np

from spkengine.audio.source import BLOCK_VALUES, Block, check_format
from spkengine.errors import AudioError

# FFmpeg would otherwise open whatever a playlist names, URLs included.
_NO_PROTOCOLS = {"protocol_whitelist": "none"}


def decode(source: str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]) -> Iterator[Block]:
    """The first audio stream of a file, at its own rate and with its own channels."""
    try:
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as file:
                yield from _decode_file(file)
        elif isinstance(source, bytes | bytearray | memoryview):
            yield from _decode_file(io.BytesIO(source))
        else:
            yield from _decode_file(source)
    except av.FFmpegError as error:
        raise AudioError(f"not audio, or damaged ({error.strerror})") from None
    except (OSError, ValueError) as error:
        raise AudioError(getattr(error, "strerror", None) or str(error)) from None


def _decode_file(file: IO[bytes]) -> Iterator[Block]:
    with av.open(file, "r", container_options=_NO_PROTOCOLS, metadata_errors="ignore") as container:
        if not container.streams.audio:
            raise AudioError("it has no sound track")
        frames = container.decode(container.streams.audio[0])
        for (rate, channels, _), run in groupby(frames, _format_of):
            check_format(rate, channels)
            # One converter serves one format, and a stream may change format midway.
            converter = av.AudioResampler("flt", frame_size=min(BLOCK_VALUES // channels, rate))
            for frame in run:
                frame.pts = None
                yield from _as_blocks(converter.resample(frame))
            yield from _as_blocks(converter.resample(None))


def _format_of(frame: av.AudioFrame) -> tuple[int, int, tuple[str, str]]:
    layout = frame.layout
    return frame.sample_rate, layout.nb_channels, (frame.format.name, layout.name)


def _as_blocks(frames: list[av.AudioFrame]) -> Iterator[Block]:
    for frame in frames:
        yield np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1), frame.sample_rate
