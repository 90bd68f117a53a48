"""Putting speakers on a transcript that another program made: SRT, WebVTT, or the JSON of a Whisper."""

from spkengine.transcripts.transcript import Transcript, label_transcript

__all__ = ["Transcript", "label_transcript"]
