"""Opening a recording that may be a named pipe, without waiting for ever for a program to write to it."""

import io
import os
import time
from pathlib import Path
from typing import IO, Any

from spkengine.errors import AudioError
from spkengine.jobs import checkpoint

_PATIENCE_SECONDS = 5


class _Pipe(io.FileIO):
    """Tells "nothing yet" from "no writer", which a buffered reader gives alike."""

    has_writer = False

    def readinto(self, buffer: Any, /) -> Any:
        count = super().readinto(buffer)
        self.has_writer = count != 0
        return count


def open_recording(path: Path) -> IO[bytes]:
    """Once a pipe has a writer, that may take as long as it likes."""
    if not path.is_fifo():
        return path.open("rb", buffering=0)  # FFmpeg has its own buffer.
    pipe = _Pipe(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
    file, deadline = io.BufferedReader(pipe), time.monotonic() + _PATIENCE_SECONDS
    try:
        while not (file.peek(1) or pipe.has_writer):
            if time.monotonic() > deadline:
                raise AudioError("it is a pipe that nothing writes to")
            checkpoint()
            time.sleep(0.01)
    except BaseException:
        file.close()
        raise
    os.set_blocking(pipe.fileno(), True)
    return file
