"""The fingerprints of the recordings that the service has heard, in a file, so that a restart forgets none."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkengine import Engine, names
from spkengine.engine.fingerprints import COPIED_SHARE, Fingerprint, Words
from spkengine.errors import StoreError
from spkengine.server.refusals import log
from spkengine.store.database import MEMORY

MOST = {True: 200_000, False: 20_000}
"""Recordings that were enrolled or accepted, and others. They count apart, so a stranger cannot push the first out."""

_APPLICATION_ID = int.from_bytes(b"SPKH")
_OWN, _LIKELY = 200, 4
# A voice that glides at some pitch gives the same word whoever's it is, and such keys would swamp the others.
_KEYS, _RECORDINGS_PER_KEY = 48, 2
_WHOLE_SHARE = 0.9

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
PRAGMA application_id = {_APPLICATION_ID};
CREATE TABLE IF NOT EXISTS recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, tag INTEGER, genuine INTEGER, turn INTEGER, keys TEXT, words BLOB);
CREATE INDEX IF NOT EXISTS by_name ON recordings (tag, genuine, turn);
CREATE INDEX IF NOT EXISTS by_turn ON recordings (genuine, turn);
CREATE TABLE IF NOT EXISTS keys (key INTEGER, recording INTEGER, PRIMARY KEY (key, recording)) WITHOUT ROWID;
"""


@dataclass(frozen=True)
class Earlier:
    """The recording that has most of some speech in it, and how much."""

    id: int
    genuine: bool
    share: float


class Heard:
    """For one thread at a time. It holds no sound, and of a name only its `names.tag`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            if str(path) != MEMORY and not path.exists():
                path.touch(0o600)
            self._db = sqlite3.connect(path, check_same_thread=False)
            if (
                self._db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID
                and self._has_tables()
            ):
                raise StoreError(f"{path} is some other database: name another file for the recordings heard")
            self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error

    @classmethod
    def beside(cls, engine: Engine) -> "Heard":
        """A store in memory, or in a folder that cannot be written, can be served too."""
        if str(engine.path) == MEMORY:
            return cls(engine.path)
        path = engine.path.with_name(f"{engine.path.name}.heard")
        try:
            return cls(path)
        except StoreError as error:
            if path.exists():
                raise
            log.warning("%s. A restart will forget them, unless --heard names a file elsewhere", error)
            return cls(Path(MEMORY))

    def close(self) -> None:
        self._db.close()

    def find(self, heard: Fingerprint) -> Earlier | None:
        """Among all, by the index, which can miss a much worsened copy."""
        query = """SELECT id, genuine, words FROM recordings WHERE id IN (
                       SELECT recording FROM json_each(?) AS word CROSS JOIN keys ON keys.key = word.value
                       GROUP BY recording ORDER BY count(*) DESC, recording LIMIT ?)"""
        with self._transaction():
            rows = self._db.execute(query, (_listed(heard.words), _LIKELY)).fetchall()
        found = (Earlier(id, bool(genuine), heard.share_in([_words(blob)])) for id, genuine, blob in rows)
        return max(
            (one for one in found if one.share >= COPIED_SHARE), key=lambda one: one.share, default=None
        )

    def passed_as(self, name: str, heard: Fingerprint) -> bool:
        """Among the latest that were enrolled or accepted under one name, by looking through them all."""
        query = "SELECT words FROM recordings WHERE tag = ? AND genuine = 1 ORDER BY turn DESC LIMIT ?"
        with self._transaction():
            rows = self._db.execute(query, (names.tag(name), _OWN)).fetchall()
        return heard.share_in([_words(blob) for (blob,) in rows]) >= COPIED_SHARE

    def add(self, name: str, heard: Fingerprint, earlier: Earlier | None, *, genuine: bool) -> int | None:
        """Remember a recording unless it is known whole, and give the id that all its copies have."""
        if not len(heard.keys):
            return None
        if earlier and earlier.share >= _WHOLE_SHARE and earlier.genuine >= genuine:
            return earlier.id
        with self._transaction():
            query = "SELECT coalesce(max(turn), 0) + 1 FROM recordings WHERE genuine = ?"
            (turn,) = self._db.execute(query, (genuine,)).fetchone()
            query = """SELECT json_group_array(value) FROM (SELECT value FROM json_each(?) AS word
                       WHERE (SELECT count(*) FROM keys WHERE keys.key = word.value) < ? LIMIT ?)"""
            (keys,) = self._db.execute(query, (_listed(heard.keys), _RECORDINGS_PER_KEY, _KEYS)).fetchone()
            row = names.tag(name), genuine, turn, keys, heard.words.tobytes()
            id = self._db.execute("INSERT INTO recordings VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
            self._db.execute("INSERT INTO keys SELECT value, ? FROM json_each(?)", (id, keys))
            self._drop("genuine = ? AND turn <= ?", genuine, turn - MOST[genuine])
        return earlier.id if earlier else id

    def forget(self, name: str) -> None:
        with self._transaction():
            self._drop("tag = ?", names.tag(name))
        with self._transaction():
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log still has them.

    def _drop(self, condition: str, *values: int) -> None:
        for id, keys in self._db.execute(
            f"SELECT id, keys FROM recordings WHERE {condition}", values
        ).fetchall():
            query = "DELETE FROM keys WHERE recording = ? AND key IN (SELECT value FROM json_each(?))"
            self._db.execute(query, (id, keys))
            self._db.execute("DELETE FROM recordings WHERE id = ?", (id,))

    def _has_tables(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM sqlite_master").fetchone())

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> StoreError:
        return StoreError(f"cannot keep the recordings heard in {self._path}: {error}")


def _listed(words: Words) -> str:
    return json.dumps(list(dict.fromkeys(words[words > 0].tolist())))


def _words(blob: bytes) -> Words:
    return np.frombuffer(blob, "<u4")
