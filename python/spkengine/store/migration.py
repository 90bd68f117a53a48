"""A store of format 1 as one of today's format, within one transaction. Its speech is not copied."""

import sqlite3
import zlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
import safetensors.numpy

from spkengine import names
from spkengine.arrays import Arrays
from spkengine.errors import DamagedStoreError
from spkengine.model.speaker_model import SIDE
from spkengine.scoring.gallery import Block
from spkengine.store import blocks, clips, journals, schema

_UNCHANGED = "state", "model", "settings", "segments", "avatars"
_REPLACED = "speakers", "clips", "voiceprints"


def migrate(db: sqlite3.Connection, path: Path, *, in_place: bool) -> None:
    """Unless `in_place`, the new tables are temporary ones, which hide the file's own of the same names."""
    if db.execute("PRAGMA user_version").fetchone() != (1,):  # Another process was quicker.
        return
    if in_place:
        db.execute(f"PRAGMA user_version = {schema.FORMAT}")
        db.execute("ALTER TABLE pieces RENAME TO segments")
        db.execute("DROP INDEX pieces_by_speaker")
        for table in _REPLACED:
            db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    else:
        db.execute("CREATE TEMP VIEW segments AS SELECT * FROM main.pieces")
        for table in _REPLACED:
            db.execute(f"CREATE TEMP VIEW old_{table} AS SELECT * FROM main.{table}")
    schema.create(db, [table for table in schema.TABLES if table not in _UNCHANGED], temporary=not in_place)
    blocks.extend(db, _people(db, path))
    if in_place:
        for table in _REPLACED:
            db.execute(f"DROP TABLE old_{table}")
        journals.begin_stamping(db)
        db.execute("INSERT INTO settings VALUES (?, 1)", (schema.JUST_MIGRATED,))


def _people(db: sqlite3.Connection, path: Path) -> Iterator[Block]:
    """Write each person's rows, and give what is left to write of them."""
    columns = "id, name, revision, speech_seconds, clips, speech_kept, enrolled_at, age, sex"
    for id, name, revision, seconds, count, kept, when, age, sex in db.execute(
        f"SELECT {columns} FROM old_speakers ORDER BY id"
    ).fetchall():
        enrolled_at, voiceprint = int(datetime.fromisoformat(when).timestamp()), _voiceprint(db, id)
        if not voiceprint:
            raise DamagedStoreError(f"the voiceprint of {name} in {path} is damaged: restore a backup")
        row = id, names.tag(name), revision, count, kept, enrolled_at
        db.execute("INSERT INTO speakers VALUES (?, ?, ?, ?, 1, ?, ?)", row)
        if age is not None or sex is not None:
            db.execute("INSERT INTO profiles (speaker, age, sex) VALUES (?, ?, ?)", (id, age, sex))
        digests = [row[0] for row in db.execute("SELECT digest FROM old_clips WHERE speaker = ?", (id,))]
        first, last = db.execute("SELECT min(id), max(id) FROM segments WHERE speaker = ?", (id,)).fetchone()
        speech = range(first, last + 1) if first else range(0)
        clips.insert(
            db,
            id,
            clips.ClipRow(1, None, digests, seconds, enrolled_at, None if kept else voiceprint, speech, kept),
        )
        yield Block.one(id, name, seconds, voiceprint)


def _voiceprint(db: sqlite3.Connection, speaker: int) -> Arrays | None:
    voiceprint: Arrays = {}
    query = "SELECT band, checksum, traits, arrays FROM old_voiceprints WHERE speaker = ?"
    for band, checksum, side, arrays in db.execute(query, (speaker,)).fetchall():
        if zlib.crc32(side + arrays) != checksum:
            return None
        own = safetensors.numpy.load(arrays) | {SIDE: np.frombuffer(side + bytes(4), "<f4")}
        voiceprint |= {f"{band}/{key}": array for key, array in own.items()}
    return voiceprint
