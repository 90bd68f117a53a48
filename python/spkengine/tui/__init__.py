"""The terminal app. It draws what the engine answers, and decides nothing itself."""

from spkengine.tui.app import SpkEngineApp
from spkengine.tui.session import Samples

__all__ = ["Samples", "SpkEngineApp"]
