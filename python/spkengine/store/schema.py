"""The tables of a store. docs/formats.md describes them."""

APPLICATION_ID = int.from_bytes(b"SPKE")
FORMAT = 1

PAGE_SIZE = 4_096

# When SQLite moves a row between pages, a copy of its start can stay behind, even under `secure_delete`.
# What lies behind a page of zeros is in pages of the row's own, which never move and are wiped when it goes.
_PADDING = f"padding BLOB NOT NULL DEFAULT (zeroblob({PAGE_SIZE}))"

TABLES = (
    """CREATE TABLE state (
        revision INTEGER NOT NULL,
        model_revision INTEGER NOT NULL,
        keep_speech INTEGER NOT NULL
    )""",
    """CREATE TABLE model (
        recipe TEXT NOT NULL,
        shipped INTEGER NOT NULL,
        file BLOB NOT NULL
    )""",
    """CREATE TABLE settings (
        key TEXT PRIMARY KEY,
        value BLOB NOT NULL
    )""",
    """CREATE TABLE speakers (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL,
        revision INTEGER NOT NULL,
        speech_seconds REAL NOT NULL,
        clips INTEGER NOT NULL,
        band TEXT NOT NULL,
        speech_kept INTEGER NOT NULL,
        enrolled_at TEXT NOT NULL,
        age INTEGER,
        sex TEXT
    )""",
    """CREATE TABLE clips (
        speaker INTEGER NOT NULL,
        digest BLOB NOT NULL,
        PRIMARY KEY (speaker, digest)
    ) WITHOUT ROWID""",
    f"""CREATE TABLE pieces (
        id INTEGER PRIMARY KEY,
        speaker INTEGER NOT NULL,
        seconds REAL NOT NULL,
        {_PADDING},
        speech BLOB NOT NULL,
        flac BLOB NOT NULL
    )""",
    "CREATE INDEX pieces_by_speaker ON pieces (speaker, id, seconds)",
    f"""CREATE TABLE voiceprints (
        speaker INTEGER NOT NULL,
        band TEXT NOT NULL,
        {_PADDING},
        checksum INTEGER NOT NULL,
        traits BLOB NOT NULL,
        arrays BLOB NOT NULL,
        PRIMARY KEY (speaker, band)
    )""",
    f"""CREATE TABLE avatars (
        speaker INTEGER PRIMARY KEY,
        {_PADDING},
        image BLOB NOT NULL
    )""",
)
