"""Any recording, brought to mono blocks at 16 kHz."""

from spkengine.audio.folders import audio_files, recordings, speaker_folders
from spkengine.audio.mono import MonoStream, blocks, read
from spkengine.audio.reading import AS_PLAYED, Reading, Warn, log_warning, unsaid
from spkengine.audio.source import Audio, AudioInput, describe, is_single

__all__ = [
    "AS_PLAYED",
    "Audio",
    "AudioInput",
    "MonoStream",
    "Reading",
    "Warn",
    "audio_files",
    "blocks",
    "describe",
    "is_single",
    "log_warning",
    "read",
    "recordings",
    "speaker_folders",
    "unsaid",
]
