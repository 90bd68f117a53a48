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

_OPTIONS = {
    # FFmpeg would otherwise open whatever a playlist names, URLs included.
    "protocol_whitelist": "none",
    # It would also read seconds of a WAV file ahead, in case they are disguised DTS: most of a short call's time.
    "max_probe_packets": "1",
}


def decode(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes], *, seconds: float = 4
) -> Iterator[Block]:
    """The first audio stream of a file, at its own rate and with its own channels, in blocks of up to `seconds`."""
    try:
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as file:
                yield from _decode_file(file, seconds)
        else:
            in_memory = isinstance(source, bytes | bytearray | memoryview)
            yield from _decode_file(io.BytesIO(source) if in_memory else source, seconds)  # type: ignore[arg-type]
    except av.FFmpegError as error:
        raise AudioError(f"not audio, or damaged ({error.strerror})") from None
    except (OSError, ValueError) as error:
        raise AudioError(getattr(error, "strerror", None) or str(error)) from None


def _decode_file(file: IO[bytes], seconds: float) -> Iterator[Block]:
    with av.open(file, "r", container_options=_OPTIONS, metadata_errors="ignore") as container:
        if not container.streams.audio:
            raise AudioError("it has no sound track")
        frames = container.decode(container.streams.audio[0])
        for (rate, channels, _), run in groupby(frames, _format_of):
            check_format(rate, channels)
            # One converter serves one format, and a stream may change format midway.
            converter = av.AudioResampler(
                "flt", frame_size=min(BLOCK_VALUES // channels, int(rate * seconds))
            )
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
