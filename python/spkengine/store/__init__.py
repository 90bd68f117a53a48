"""Speakers, their speech and their voiceprints, in one SQLite file."""

from spkengine.store.clips import ClipRow
from spkengine.store.store import NewClip, SpeakerRow, State, Store

__all__ = ["ClipRow", "NewClip", "SpeakerRow", "State", "Store"]
