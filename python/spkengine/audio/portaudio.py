"""PortAudio, which is loaded only when a device is first wanted."""

import importlib
from typing import Any

from spkengine.errors import AudioError


def load_sounddevice(purpose: str, fault: type[AudioError]) -> Any:
    """The module, or else a `fault` that says what `purpose` lacks."""
    try:
        return importlib.import_module("sounddevice")
    except OSError:
        raise fault(
            f"{purpose} needs PortAudio: install it (Debian and Ubuntu: apt install libportaudio2; "
            "Fedora: dnf install portaudio; macOS: brew install portaudio). Files work without it"
        ) from None
    except Exception as error:  # PortAudio starts on import, so its own error type is not to be had.
        raise fault(f"PortAudio cannot start: {error}. Files work without it") from None
