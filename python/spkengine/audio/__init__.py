"""Any recording, brought to mono blocks at 16 kHz."""

from spkengine.audio.folders import audio_files, recordings, speaker_folders
from spkengine.audio.mono import MonoStream, blocks, read
from spkengine.audio.source import Audio, AudioInput, describe, is_single

__all__ = [
    "Audio",
    "AudioInput",
    "MonoStream",
    "audio_files",
    "blocks",
    "describe",
    "is_single",
    "read",
    "recordings",
    "speaker_folders",
]
