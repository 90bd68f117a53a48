"""The `spkengine` command: a thin layer over the public engine."""

from spkengine.cli.app import main

__all__ = ["main"]
