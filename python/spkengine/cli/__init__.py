"""The `spkengine` command: a thin layer over the public engine."""

import gc
import os


def run() -> None:
    """`app.main` as a whole process, which can be set up to start and end quickly."""
    # Most of a short command is imports, whose objects are never garbage: collecting them takes a fifth of it.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Looking for any reads every package's metadata.
    from spkengine.cli.app import main

    try:
        main()
    finally:
        gc.freeze()
