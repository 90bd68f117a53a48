"""What can be read from and written to a store. Each method is atomic; `transaction` joins several."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from spkengine import names
from spkengine.arrays import Samples
from spkengine.config import StrPath
from spkengine.errors import ArgumentError, StoreError
from spkengine.files import user_path
from spkengine.model.file import Model
from spkengine.model.lineup import Member
from spkengine.model.recipe import Recipe
from spkengine.model.recognizer import ENROLL_SECONDS, Voiceprints
from spkengine.pipeline.bands import Band
from spkengine.pipeline.pieces import Piece, spread
from spkengine.store import blobs, schema
from spkengine.store.database import Database

# Closing any descriptor of a file drops all of a process's locks on it, so none may connect meanwhile.
_creating = threading.Lock()


class State(NamedTuple):
    """Revisions are random rather than counted, so that a restored backup cannot repeat one."""

    revision: int
    model_revision: int
    keep_speech: bool


class SpeakerRow(NamedTuple):
    id: int
    name: str
    revision: int
    speech_seconds: float
    clips: int
    speech_kept: bool
    enrolled_at: str
    age: int | None
    sex: str | None
    has_avatar: bool


class Clip(NamedTuple):
    """A recording to add: the checksum of its samples, its net speech, and the pieces to keep of it."""

    digest: bytes
    speech_seconds: float
    pieces: Sequence[blobs.StoredPiece]


_COLUMNS = ", ".join(SpeakerRow._fields[:-1])
_SPEAKERS = f"SELECT {_COLUMNS}, EXISTS (SELECT 1 FROM avatars WHERE speaker = id) FROM speakers"


def _revision() -> int:
    return int.from_bytes(os.urandom(5))


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = Database(path)

    @classmethod
    def open(cls, path: StrPath, first_model: Callable[[], tuple[Model, bool]] | None) -> Self:
        """Open a store. A missing one is made with `first_model`, which also says whether the model is shipped."""
        store = cls(user_path(path).absolute())
        try:
            if store.path.is_dir():
                raise StoreError(f"{path} is a folder, not a store")
            if store.path.exists() and store._check_format():
                return store
            if first_model is None:
                raise StoreError(f"there is no store at {path}: enrol somebody first, or check the path")
            store._create(*first_model())
        except OSError as error:
            store.close()
            raise StoreError(f"cannot open the store {path}: {error.strerror}") from None
        except BaseException:
            store.close()
            raise
        return store

    def _check_format(self) -> bool:
        """Whether the file is a store already. False for an empty one, and an error for anything else."""
        with self.transaction() as db:
            application, version = db.execute(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if application == schema.APPLICATION_ID and version > schema.FORMAT:
                raise StoreError(f"{self.path} has store format {version}: it needs a newer spkengine")
            if application == schema.APPLICATION_ID:
                return True
            if self.path.stat().st_size:
                raise StoreError(f"{self.path} is not a spkengine store")
            return False

    def _create(self, model: Model, shipped: bool) -> None:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with _creating, suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        self.path.chmod(0o600)
        with self.transaction(write=True) as db:
            if self._check_format():  # Another process was quicker.
                return
            for statement in schema.TABLES:
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {schema.FORMAT}")
            db.execute("INSERT INTO state VALUES (0, 0, TRUE)")
            self.set_model(model, shipped)

    def close(self) -> None:
        self.database.close()

    def transaction(self, *, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        return self.database.transaction(write=write)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self.transaction() as db:
            return db.execute(query, values).fetchall()

    def _only(self, query: str) -> Any:
        if len(rows := self._rows(query)) != 1:
            raise StoreError(f"{self.path} is damaged: restore it from a backup")
        return rows[0]

    def state(self) -> State:
        return State(*self._only("SELECT revision, model_revision, keep_speech FROM state"))

    def set_keep_speech(self, keep: bool) -> None:
        with self.transaction(write=True) as db:
            db.execute("UPDATE state SET keep_speech = ?", (keep,))

    def setting(self, key: str) -> Any:
        rows = self._rows("SELECT value FROM settings WHERE key = ?", key)
        return rows[0][0] if rows else None

    def set_setting(self, key: str, value: str | bytes | None) -> None:
        with self.transaction(write=True) as db:
            db.execute("DELETE FROM settings WHERE key = ?", (key,))
            if value is not None:
                db.execute("INSERT INTO settings VALUES (?, ?)", (key, value))

    def noise(self) -> Samples | None:
        """The user's recording of the room."""
        flac = self.setting("noise")
        return None if flac is None else blobs.read_samples(flac)

    def set_noise(self, samples: Samples | None) -> None:
        with self.transaction(write=True) as db:
            self.set_setting("noise", None if samples is None else blobs.write_samples(samples))
            db.execute("UPDATE state SET model_revision = ?", (_revision(),))

    def recipe(self) -> Recipe:
        try:
            return Recipe.model_validate_json(self._only("SELECT recipe FROM model")[0])
        except ValueError as error:
            raise StoreError(f"{self.path} is damaged: restore it from a backup") from error

    def model(self) -> Model:
        # A query would copy these megabytes twice.
        with (
            self.transaction() as db,
            db.blobopen("model", "file", *self._only("SELECT rowid FROM model"), readonly=True) as file,
        ):
            data = file.read()
        return Model.from_bytes(data, f"the model in {self.path}")

    def model_is_shipped(self) -> bool:
        """Whether the model came with its backend, and is not the user's own work."""
        return bool(self._only("SELECT shipped FROM model")[0])

    def set_model(self, model: Model, shipped: bool) -> None:
        with self.transaction(write=True) as db:
            db.execute("DELETE FROM model")
            row = model.recipe.model_dump_json(), shipped, model.to_bytes()
            db.execute("INSERT INTO model VALUES (?, ?, ?)", row)
            db.execute("UPDATE state SET revision = ?, model_revision = ?", (_revision(), _revision()))

    def speakers(self) -> list[SpeakerRow]:
        return [SpeakerRow(*row) for row in self._rows(f"{_SPEAKERS} ORDER BY key")]

    def find(self, name: str) -> SpeakerRow | None:
        rows = self._rows(f"{_SPEAKERS} WHERE key = ?", names.key(name))
        return SpeakerRow(*rows[0]) if rows else None

    def get(self, name: str) -> SpeakerRow:
        if speaker := self.find(name):
            return speaker
        raise names.unknown(name, (row[0] for row in self._rows("SELECT name FROM speakers")))

    def digests(self, speaker: int) -> set[bytes]:
        return {row[0] for row in self._rows("SELECT digest FROM clips WHERE speaker = ?", speaker)}

    def pieces(self, speaker: int, seconds: float = ENROLL_SECONDS) -> list[Piece]:
        """At most `seconds` of a speaker's speech, from all over."""
        with self.transaction():
            index = self._rows("SELECT id, seconds FROM pieces WHERE speaker = ? ORDER BY id", speaker)
            query = "SELECT seconds, speech, flac FROM pieces WHERE id = ?"
            rows = [self._rows(query, id)[0] for id, _ in spread(index, lambda row: row[1], seconds)]
        return [blobs.read_piece(blobs.StoredPiece(*row)) for row in rows]

    def voiceprints(self, speaker: int) -> Voiceprints:
        rows = self._rows("SELECT band, checksum, traits, arrays FROM voiceprints WHERE speaker = ?", speaker)
        return {band: blobs.read_voiceprint(*blob) for band, *blob in rows}

    def shards(self, size: int) -> list[tuple[int, int, int]]:
        """For each run of `size` ids that has speakers: its first id, its last speaker's, and `revision_of` it."""
        return self._rows(
            "SELECT id / ?1 * ?1, max(id), sum(revision) FROM speakers GROUP BY 1 ORDER BY 1", size
        )

    def revision_of(self, first: int, last: int) -> int:
        """A number that changes when the speakers with ids in a range do. Those of adjoining ranges add up."""
        return (
            self._rows("SELECT sum(revision) FROM speakers WHERE id BETWEEN ? AND ?", first, last)[0][0] or 0
        )

    def members(self, band: Band, first: int, last: int) -> list[Member]:
        """The voiceprints with which to meet a probe of `band`, for the speakers with ids in a range."""
        rows = self._rows(
            """SELECT name, speech_seconds, v.band, checksum, traits, arrays FROM speakers AS s
               JOIN voiceprints AS v ON v.speaker = s.id AND v.band = iif(? = 'wide', s.band, 'narrow')
               WHERE s.id BETWEEN ? AND ? ORDER BY s.id""",
            *(band, first, last),
        )
        return [
            Member(name, seconds, used, blobs.read_voiceprint(*blob)) for name, seconds, used, *blob in rows
        ]

    def add(self, name: str, clips: Iterable[Clip], voiceprints: Voiceprints) -> SpeakerRow:
        """Add clips to a speaker, who may be new, with the voiceprints of all their speech."""
        with self.transaction(write=True) as db:
            now = datetime.now(UTC).isoformat(timespec="seconds")
            db.execute(
                """INSERT INTO speakers (key, name, revision, speech_seconds, clips, band, speech_kept, enrolled_at)
                   VALUES (?, ?, 0, 0, 0, 'narrow', TRUE, ?) ON CONFLICT (key) DO NOTHING""",
                (names.key(name), names.clean(name), now),
            )
            speaker, keep = self.get(name).id, self.state().keep_speech
            for clip in clips:
                db.execute("INSERT INTO clips VALUES (?, ?)", (speaker, clip.digest))
                db.executemany(
                    "INSERT INTO pieces (speaker, seconds, speech, flac) VALUES (?, ?, ?, ?)",
                    [(speaker, *piece) for piece in clip.pieces if keep],
                )
                db.execute(
                    """UPDATE speakers SET speech_seconds = round(speech_seconds + ?, 2), clips = clips + 1,
                       speech_kept = speech_kept AND ? WHERE id = ?""",
                    (clip.speech_seconds, keep, speaker),
                )
            self.set_voiceprints(speaker, voiceprints)
            return self.get(name)

    def set_voiceprints(self, speaker: int, voiceprints: Voiceprints) -> None:
        with self.transaction(write=True) as db:
            db.execute("DELETE FROM voiceprints WHERE speaker = ?", (speaker,))
            db.executemany(
                "INSERT INTO voiceprints (speaker, band, checksum, traits, arrays) VALUES (?, ?, ?, ?, ?)",
                [(speaker, band, *blobs.write_voiceprint(one)) for band, one in voiceprints.items()],
            )
            self._update(speaker, band="wide" if "wide" in voiceprints else "narrow")

    def forget_speech(self, speaker: int) -> None:
        """Drop a speaker's voice. The same transaction must go on to add another, or to remove them."""
        with self.transaction(write=True) as db:
            for table in ("clips", "pieces", "voiceprints"):
                db.execute(f"DELETE FROM {table} WHERE speaker = ?", (speaker,))
            self._update(speaker, speech_seconds=0, clips=0, speech_kept=True)

    def set_profile(self, name: str, fields: dict[str, Any]) -> SpeakerRow:
        """Change any of `age`, `sex` and `avatar`."""
        with self.transaction(write=True) as db:
            speaker = self.get(name).id
            if "avatar" in fields:
                db.execute("DELETE FROM avatars WHERE speaker = ?", (speaker,))
            if fields.get("avatar"):
                db.execute("INSERT INTO avatars (speaker, image) VALUES (?, ?)", (speaker, fields["avatar"]))
            self._update(speaker, **{key: fields[key] for key in ("age", "sex") if key in fields})
            return self.get(name)

    def avatar(self, name: str) -> bytes | None:
        rows = self._rows("SELECT image FROM avatars WHERE speaker = ?", self.get(name).id)
        return rows[0][0] if rows else None

    def rename(self, name: str, new_name: str) -> SpeakerRow:
        with self.transaction(write=True):
            speaker, other = self.get(name), self.find(new_name)
            if other and other.id != speaker.id:
                raise ArgumentError(f"somebody named {other.name!r} is already enrolled")
            self._update(speaker.id, key=names.key(new_name), name=names.clean(new_name))
            return self.get(new_name)

    def remove(self, name: str) -> SpeakerRow:
        with self.transaction(write=True) as db:
            speaker = self.get(name)
            self.forget_speech(speaker.id)
            db.execute("DELETE FROM avatars WHERE speaker = ?", (speaker.id,))
            # Writing the table anew wipes the copies that SQLite may have left of the name as it moved rows.
            others = db.execute("SELECT * FROM speakers WHERE id != ?", (speaker.id,))
            places, rows = ", ".join("?" * len(others.description)), others.fetchall()
            db.execute("DELETE FROM speakers")
            db.executemany(f"INSERT INTO speakers VALUES ({places})", rows)
            db.execute("UPDATE state SET revision = ?", (_revision(),))
            return speaker

    def _update(self, speaker: int, **columns: object) -> None:
        """Change a speaker's row, so that every engine on the store notices."""
        columns["revision"] = _revision()
        with self.transaction(write=True) as db:
            changes = ", ".join(f"{column} = :{column}" for column in columns)
            db.execute(f"UPDATE speakers SET {changes} WHERE id = :id", columns | {"id": speaker})
            db.execute("UPDATE state SET revision = ?", (_revision(),))
