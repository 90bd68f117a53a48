"""Audio that is still arriving on a pipe, passed on as soon as it is there."""

import os
from collections.abc import Iterator

import numpy as np

from spkengine.audio.source import Audio, naming

_CHUNK_SECONDS = 0.1


def piped(descriptor: int, raw_rate: int | None = None) -> Iterator[Audio]:
    """Any streamable format or, given their rate, raw little-endian 16-bit mono samples."""
    with os.fdopen(descriptor, "rb", buffering=0, closefd=False) as pipe, naming("standard input"):
        if raw_rate is None:
            from spkengine.audio.decode import decode

            for block, rate in decode(pipe, live=True):
                yield Audio(block, rate, channels=block.shape[1])
            return
        held = b""
        while data := pipe.read(max(2 * int(raw_rate * _CHUNK_SECONDS), 2)):
            held += data
            whole = len(held) // 2 * 2
            yield Audio(np.frombuffer(held[:whole], "<i2"), raw_rate)
            held = held[whole:]
