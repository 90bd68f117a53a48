"""Speakers, their speech and their voiceprints, in one SQLite file."""

from spkengine.store.store import Clip, SpeakerRow, Store

__all__ = ["Clip", "SpeakerRow", "Store"]
