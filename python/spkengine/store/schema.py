"""The tables of a store. docs/reference/formats.md describes them."""

import sqlite3
from collections.abc import Sequence

APPLICATION_ID = int.from_bytes(b"SPKE")
FORMAT = 2

PAGE_SIZE = 4_096

JUST_MIGRATED = "just_migrated"
"""A setting that stays until an engine has done that part of a migration which takes the model."""

# When SQLite moves a row between pages, a copy of its start can stay behind, even under `secure_delete`.
# What lies behind a page of zeros is in pages of the row's own, which never move and are wiped when it goes.
_PADDING = f"padding BLOB NOT NULL DEFAULT (zeroblob({PAGE_SIZE}))"

TABLES = {
    "state": """
        revision INTEGER NOT NULL,
        model_revision INTEGER NOT NULL,
        keep_speech INTEGER NOT NULL""",
    "model": """
        recipe TEXT NOT NULL,
        shipped INTEGER NOT NULL,
        file BLOB NOT NULL""",
    "settings": """
        key TEXT PRIMARY KEY,
        value BLOB NOT NULL""",
    "speakers": """
        id INTEGER PRIMARY KEY,
        tag INTEGER NOT NULL,
        revision INTEGER NOT NULL,
        clips INTEGER NOT NULL,
        last_clip INTEGER NOT NULL,
        speech_kept INTEGER NOT NULL,
        enrolled_at INTEGER NOT NULL""",
    "blocks": f"""
        first INTEGER PRIMARY KEY,
        revision INTEGER NOT NULL,
        count INTEGER NOT NULL,
        size INTEGER NOT NULL,
        {_PADDING},
        people BLOB NOT NULL,
        voiceprints BLOB NOT NULL""",
    "clips": f"""
        speaker INTEGER NOT NULL,
        id INTEGER NOT NULL,
        speech_seconds REAL NOT NULL,
        added_at INTEGER NOT NULL,
        speech_kept INTEGER NOT NULL,
        first_segment INTEGER NOT NULL,
        end_segment INTEGER NOT NULL,
        {_PADDING},
        source TEXT,
        digests BLOB NOT NULL,
        voiceprint BLOB,
        PRIMARY KEY (speaker, id)""",
    "segments": f"""
        id INTEGER PRIMARY KEY,
        speaker INTEGER NOT NULL,
        seconds REAL NOT NULL,
        {_PADDING},
        speech BLOB NOT NULL,
        flac BLOB NOT NULL""",
    "trials": """
        speaker INTEGER PRIMARY KEY,
        trials BLOB NOT NULL""",
    "profiles": f"""
        speaker INTEGER PRIMARY KEY,
        {_PADDING},
        age INTEGER,
        sex TEXT""",
    "avatars": f"""
        speaker INTEGER PRIMARY KEY,
        {_PADDING},
        image BLOB NOT NULL""",
}
"""All that a backup puts back."""

_INDEXES = {"speakers": "tag", "segments": "speaker, id, seconds"}


def create(db: sqlite3.Connection, tables: Sequence[str], *, temporary: bool = False) -> None:
    """Make `tables`, and the indexes. Temporary tables have only their own."""
    for table in tables:
        db.execute(f"CREATE {'TEMP ' * temporary}TABLE {table} ({TABLES[table]})")
    for table, columns in _INDEXES.items():
        if table in tables or not temporary:
            db.execute(f"CREATE INDEX {table}_index ON {table} ({columns})")
