"""Enrol, verify and identify."""

from spkengine.engine.engine import Engine

__all__ = ["Engine"]
