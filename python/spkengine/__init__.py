"""Enrol people by voice, verify a claimed identity, identify who speaks and label conversations."""

import importlib
from typing import TYPE_CHECKING, Any

from spkengine.errors import SpkEngineError
from spkengine.version import VERSION

if TYPE_CHECKING:
    from spkengine.audio import Audio
    from spkengine.config import Config
    from spkengine.engine import Engine
    from spkengine.evaluation import evaluate
    from spkengine.label_quality import evaluate_diarization
    from spkengine.results import (
        Candidate,
        Clip,
        Enrollment,
        Identification,
        Labelling,
        Speaker,
        Turn,
        Turns,
        Verification,
    )
    from spkengine.storeless import compare, embed, label
    from spkengine.training.train import train
    from spkengine.voiceprint import Voiceprint

__version__ = VERSION
__all__ = [
    "Audio",
    "Candidate",
    "Clip",
    "Config",
    "Engine",
    "Enrollment",
    "Identification",
    "Labelling",
    "Speaker",
    "SpkEngineError",
    "Turn",
    "Turns",
    "Verification",
    "Voiceprint",
    "compare",
    "embed",
    "evaluate",
    "evaluate_diarization",
    "label",
    "train",
]

# Each name is imported on first use, so that `spkengine.kernels` and `--help` do not wait for the rest.
_MODULES = {
    "Audio": "audio",
    "Config": "config",
    "Engine": "engine",
    "Voiceprint": "voiceprint",
    "compare": "storeless",
    "embed": "storeless",
    "evaluate": "evaluation",
    "evaluate_diarization": "label_quality",
    "label": "storeless",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name in ("audio", "kernels"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'results')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
