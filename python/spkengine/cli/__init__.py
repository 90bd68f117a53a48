"""The `spkengine` command: a thin layer over the public engine."""

import gc
import os
import sys


def run() -> None:
    """`app.main` as a whole process, which can be set up to start and end quickly."""
    # Most of a short command is imports, whose objects are never garbage: collecting them takes a fifth of it.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Looking for any reads every package's metadata.
    from spkengine.cli.exits import code_of

    def start() -> None:
        from spkengine.cli.app import dispatch  # In here, since a broken installation must not exit with 1.

        dispatch(sys.argv[1:])

    code = code_of(start, sys.argv[1:])
    gc.freeze()
    sys.exit(code)
