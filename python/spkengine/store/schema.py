"""The tables of a store. docs/formats.md describes them."""

APPLICATION_ID = int.from_bytes(b"SPKE")
FORMAT = 1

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
    """CREATE TABLE pieces (
        id INTEGER PRIMARY KEY,
        speaker INTEGER NOT NULL,
        seconds REAL NOT NULL,
        speech BLOB NOT NULL,
        flac BLOB NOT NULL
    )""",
    "CREATE INDEX pieces_by_speaker ON pieces (speaker, id, seconds)",
    """CREATE TABLE voiceprints (
        speaker INTEGER NOT NULL,
        band TEXT NOT NULL,
        traits BLOB NOT NULL,
        arrays BLOB NOT NULL,
        PRIMARY KEY (speaker, band)
    )""",
    """CREATE TABLE avatars (
        speaker INTEGER PRIMARY KEY,
        image BLOB NOT NULL
    )""",
)
