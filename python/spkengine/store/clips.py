"""What each person was enrolled from: their clips, with the speech that was kept of them."""

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spkengine.arrays import Arrays, Mask
from spkengine.stack import Stack
from spkengine.store import blobs

DIGEST_BYTES = 32


@dataclass(frozen=True, eq=False)
class ClipRow:
    """One recording, or all that a person had in a store of format 1, which did not keep them apart.

    It has its own `voiceprint` where the person's is to be merged from those of their clips.
    """

    id: int
    source: str | None
    digests: Sequence[bytes]
    speech_seconds: float
    added_at: int
    voiceprint: Arrays | None
    segment_ids: range
    speech_kept: bool


def digest_of(voiceprint: Arrays) -> bytes:
    """The checksum of a clip that came as a voiceprint. Whole numbers survive a journey as a vector unchanged."""
    own = [array for key, array in sorted(voiceprint.items()) if key.rpartition("/")[2].isidentifier()]
    exact = [array for array in own if array.dtype.kind == "i"] or own
    return hashlib.sha256(b"".join(array.tobytes() for array in exact)).digest()


def of(db: sqlite3.Connection, speaker: int) -> list[ClipRow]:
    rows = db.execute(
        """SELECT id, source, digests, speech_seconds, added_at, voiceprint, first_segment, end_segment, speech_kept
           FROM clips WHERE speaker = ? ORDER BY id""",
        (speaker,),
    )
    return [
        ClipRow(
            id,
            source,
            [digests[start : start + DIGEST_BYTES] for start in range(0, len(digests), DIGEST_BYTES)],
            seconds,
            added_at,
            voiceprint and blobs.read_stack(voiceprint)[0],
            range(first, end),
            bool(kept),
        )
        for id, source, digests, seconds, added_at, voiceprint, first, end, kept in rows
    ]


def insert(db: sqlite3.Connection, speaker: int, clip: ClipRow) -> None:
    db.execute(
        """INSERT INTO clips (speaker, id, source, digests, speech_seconds, added_at, voiceprint, first_segment,
           end_segment, speech_kept) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            *(speaker, clip.id, clip.source, b"".join(clip.digests), clip.speech_seconds, clip.added_at),
            clip.voiceprint and blobs.write_stack(Stack.of([clip.voiceprint])),
            *(clip.segment_ids.start, clip.segment_ids.stop, clip.speech_kept),
        ),
    )


def update(db: sqlite3.Connection, speaker: int, clip: ClipRow) -> None:
    db.execute("DELETE FROM clips WHERE speaker = ? AND id = ?", (speaker, clip.id))
    insert(db, speaker, clip)


def keep(db: sqlite3.Connection, speaker: int, segments: Iterable[blobs.StoredSegment]) -> range:
    """Store a clip's speech, and return its ids."""
    query = "INSERT INTO segments (speaker, seconds, speech, flac) VALUES (?, ?, ?, ?)"
    ids = [db.execute(query, (speaker, *segment)).lastrowid or 0 for segment in segments]
    return range(ids[0], ids[-1] + 1) if ids else range(0)


def index(db: sqlite3.Connection, speaker: int, clips: Sequence[ClipRow]) -> list[tuple[int, float]]:
    """The id and the seconds of each segment of some of a person's clips."""
    rows = db.execute("SELECT id, seconds FROM segments WHERE speaker = ? ORDER BY id", (speaker,))
    return [row for row in rows if any(row[0] in clip.segment_ids for clip in clips)]


def segment(db: sqlite3.Connection, id: int) -> blobs.StoredSegment:
    return blobs.StoredSegment(
        *db.execute("SELECT seconds, speech, flac FROM segments WHERE id = ?", (id,)).fetchone()
    )


def mark_speech(db: sqlite3.Connection, id: int, speech: Mask) -> None:
    db.execute("UPDATE segments SET speech = ? WHERE id = ?", (np.packbits(speech).tobytes(), id))


def drop(db: sqlite3.Connection, speaker: int, clip: ClipRow | None = None) -> None:
    """One clip, or all of them."""
    if clip is None:
        for table in ("clips", "segments"):
            db.execute(f"DELETE FROM {table} WHERE speaker = ?", (speaker,))
        return
    db.execute("DELETE FROM clips WHERE speaker = ? AND id = ?", (speaker, clip.id))
    db.executemany("DELETE FROM segments WHERE id = ?", [row[:1] for row in index(db, speaker, [clip])])
