"""The terminal app. It draws what the engine answers, and decides nothing itself."""

from spkengine.tui.app import Samples, SpkEngineApp

__all__ = ["Samples", "SpkEngineApp"]
