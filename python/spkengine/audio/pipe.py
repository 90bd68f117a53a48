"""Audio that is still arriving on a pipe, passed on as soon as it is there."""

import os
from collections.abc import Iterator

from spkengine.audio.decode import decode
from spkengine.audio.reading import AS_PLAYED, Reading, log_warning
from spkengine.audio.source import Audio, naming

_NAME = "standard input"


def piped(descriptor: int, reading: Reading = AS_PLAYED) -> Iterator[Audio]:
    """Any streamable format, or raw samples, with all their channels."""
    with os.fdopen(descriptor, "rb", buffering=0, closefd=False) as pipe, naming(_NAME):
        for block, rate in decode(pipe, reading, lambda text: log_warning(f"{_NAME} {text}"), live=True):
            yield Audio(block, rate, channels=block.shape[1])
