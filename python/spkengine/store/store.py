"""What can be read from and written to a store. Each method is atomic; `transaction` joins several."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple, Self

from spkengine import names
from spkengine.arrays import Arrays, Samples
from spkengine.config import StrPath
from spkengine.errors import ArgumentError, DamagedStoreError, StoreError
from spkengine.files import user_path
from spkengine.frontend.segments import ENROLL_SECONDS, Segment, spread
from spkengine.model.file import Model
from spkengine.model.recipe import Recipe
from spkengine.scoring.gallery import Block
from spkengine.store import blobs, blocks, clips, journals, schema, trials
from spkengine.store.blocks import new_revision
from spkengine.store.clips import ClipRow
from spkengine.store.database import MEMORY, Database, MemoryDatabase

# Closing any descriptor of a file drops all of a process's locks on it, so none may connect meanwhile.
_creating = threading.Lock()
_MOST_SUGGESTED = 2_000  # Among more people, looking for a name that is nearly right takes too long.


class State(NamedTuple):
    revision: int
    model_revision: int
    keep_speech: bool


class SpeakerRow(NamedTuple):
    name: str
    speech_seconds: float
    id: int
    revision: int
    clips: int
    last_clip: int
    """0 for somebody who came as one voiceprint, and has no row for a clip."""
    speech_kept: bool
    enrolled_at: int
    age: int | None
    sex: str | None
    has_avatar: bool


class NewClip(NamedTuple):
    """A recording to add: the checksum of its samples, its net speech, and the segments to keep of it."""

    source: str | None
    digest: bytes
    speech_seconds: float
    voiceprint: Arrays | None
    segments: Sequence[blobs.StoredSegment]


_SPEAKERS = f"""SELECT {", ".join(SpeakerRow._fields[2:-1])}, EXISTS (SELECT 1 FROM avatars WHERE avatars.speaker = id)
    FROM speakers LEFT JOIN profiles ON profiles.speaker = id"""


class Store:
    def __init__(self, path: StrPath, *, read_only: bool = False) -> None:
        """Nothing is opened yet."""
        path = user_path(path)
        self.in_memory = str(path) == MEMORY
        self._database = (
            MemoryDatabase() if self.in_memory else Database(path.absolute(), read_only=read_only)
        )
        self.path = self._database.path

    @classmethod
    def open(cls, path: StrPath, first_model: Callable[[], tuple[Model, bool]] | None = None) -> Self:
        """Open a store. A missing one is made with `first_model`, which also says whether the model is shipped."""
        store = cls(path)
        try:
            if store.in_memory and not first_model:
                raise StoreError(f"a store in memory starts empty, so nobody is enrolled in {MEMORY}")
            if not store.in_memory and store.path.is_dir():
                raise StoreError(f"{path} is a folder, not a store")
            if first_model and (store.in_memory or not (store.path.exists() and store._made())):
                model, shipped = first_model()
                with store.making() as new:
                    if new:  # Or another process was quicker.
                        store.set_model(model, shipped)
            store.state()
        except OSError as error:
            store.close()
            raise StoreError(f"cannot open the store {path}: {error.strerror}") from None
        except BaseException:
            store.close()
            raise
        return store

    def _made(self) -> bool:
        with self._database.transaction(blank=True) as db:
            return bool(db.execute("PRAGMA application_id").fetchone()[0])

    @contextmanager
    def making(self) -> Iterator[bool]:
        """A write that first makes the file and its tables if they are missing, and says whether it did."""
        if not self.in_memory:
            self._make_file()
        with self._database.transaction(write=True, blank=True) as db:
            if new := not self._made():
                schema.create(db, list(schema.TABLES))
                journals.begin_stamping(db)
                db.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {schema.FORMAT}")
                db.execute("INSERT INTO state VALUES (0, 0, 1)")
                trials.replace(db, {})
            yield new

    def _make_file(self) -> None:
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with _creating, suppress(FileExistsError):
                os.close(os.open(self.path.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            if not self.path.stat().st_size:
                self.path.chmod(0o600)
        except OSError as error:
            raise StoreError(f"cannot make the store {self.path}: {error.strerror}") from None

    def close(self) -> None:
        self._database.close()

    def transaction(self, *, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        return self._database.transaction(write=write)

    @contextmanager
    def change(self, *, model: bool = False) -> Iterator[sqlite3.Connection]:
        """A write that every engine on the store will notice. With `model`, they load that anew too."""
        with self.transaction(write=True) as db:
            yield db
            for column in ("revision", "model_revision")[: 1 + model]:
                db.execute(f"UPDATE state SET {column} = ?", (new_revision(),))

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self.transaction() as db:
            return db.execute(query, values).fetchall()

    def _only(self, query: str) -> Any:
        with self._sound("something"):
            (row,) = self._rows(query)
        return row

    @contextmanager
    def _sound(self, subject: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise DamagedStoreError(f"{subject} in {self.path} is damaged: restore a backup") from error

    def state(self) -> State:
        return State(*self._only("SELECT revision, model_revision, keep_speech FROM state"))

    def set_keep_speech(self, keep: bool) -> None:
        with self.transaction(write=True) as db:
            db.execute("UPDATE state SET keep_speech = ?", (keep,))

    def setting(self, key: str) -> Any:
        rows = self._rows("SELECT value FROM settings WHERE key = ?", key)
        return rows[0][0] if rows else None

    def set_setting(self, key: str, value: str | bytes | float | None) -> None:
        with self.transaction(write=True) as db:
            db.execute("DELETE FROM settings WHERE key = ?", (key,))
            if value is not None:
                db.execute("INSERT INTO settings VALUES (?, ?)", (key, value))

    def noise(self) -> Samples | None:
        """The user's recording of the room."""
        flac = self.setting("noise")
        with self._sound("the sample of noise"):
            return None if flac is None else blobs.read_samples(flac)

    def set_noise(self, samples: Samples | None) -> None:
        with self.change(model=True):
            self.set_setting("noise", None if samples is None else blobs.write_samples(samples))

    def recipe(self) -> Recipe:
        with self._sound("the recipe"):
            return Recipe.model_validate_json(self._only("SELECT recipe FROM model")[0])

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
        with self.change(model=True) as db:
            db.execute("DELETE FROM model")
            row = model.recipe.model_dump_json(), shipped, model.to_bytes()
            db.execute("INSERT INTO model VALUES (?, ?, ?)", row)

    def speakers(self) -> list[SpeakerRow]:
        """Everyone, in order of id."""
        with self.transaction() as db, self._sound("the list of people"):
            listed = (blocks.people(db, first) for first, _ in blocks.revisions(db))
            people = (
                one for some in listed for one in zip(some.names, some.speech_seconds.tolist(), strict=True)
            )
            rows = db.execute(f"{_SPEAKERS} ORDER BY id")
            return [SpeakerRow(*person, *row) for person, row in zip(people, rows, strict=True)]

    def search(self, text: str, limit: int | None) -> list[SpeakerRow]:
        """The first so many to have been enrolled whose names hold `text`, however it is spelt."""
        wanted, found = names.fold(text), list[SpeakerRow]()
        with self.transaction() as db:
            for first, _ in blocks.revisions(db):
                people = blocks.people(db, first)
                if wanted in names.fold(str(people.names).replace("\n", " ")):
                    for id, name, seconds in zip(people.ids.tolist(), *people[1:], strict=True):
                        if len(found) == limit:
                            return found
                        if wanted in names.fold(name):
                            row = db.execute(f"{_SPEAKERS} WHERE id = ?", (id,)).fetchone()
                            found.append(SpeakerRow(name, float(seconds), *row))
        return found

    def find(self, name: str) -> SpeakerRow | None:
        with self.transaction() as db:
            for row in db.execute(f"{_SPEAKERS} WHERE tag = ?", (names.tag(name),)).fetchall():
                people = blocks.people(db, blocks.holding(db, row[0])[0])
                at = int(people.ids.searchsorted(row[0]))
                if names.fold(people.names[at]) == names.key(name):
                    return SpeakerRow(people.names[at], float(people.speech_seconds[at]), *row)
        return None

    def get(self, name: str) -> SpeakerRow:
        with self.transaction() as db:
            if speaker := self.find(name):
                return speaker
            listed = blocks.revisions(db) if blocks.count(db) <= _MOST_SUGGESTED else []
            raise names.unknown(
                name, (name for first, _ in listed for name in blocks.people(db, first).names)
            )

    def clips(self, speaker: SpeakerRow) -> list[ClipRow]:
        with self.transaction() as db, self._sound(f"a clip of {speaker.name}"):
            if speaker.last_clip:
                return clips.of(db, speaker.id)
            voiceprint = self.voiceprint(speaker)
        digests, seconds = [clips.digest_of(voiceprint)], speaker.speech_seconds
        return [ClipRow(1, None, digests, seconds, speaker.enrolled_at, voiceprint, range(0), False)]

    def speech(
        self, speaker: SpeakerRow, some: Sequence[ClipRow] | None = None, seconds: float = ENROLL_SECONDS
    ) -> dict[int, Segment]:
        """At most `seconds` from all over a speaker's clips, or `some` of them, under the ids of the segments."""
        with self.transaction() as db:
            index = clips.index(db, speaker.id, self.clips(speaker) if some is None else some)
            stored = {id: clips.segment(db, id) for id, _ in spread(index, lambda row: row[1], seconds)}
        with self._sound(f"the speech of {speaker.name}"):
            return {id: blobs.read_segment(one) for id, one in stored.items()}

    def voiceprint(self, speaker: SpeakerRow) -> Arrays:
        with self.transaction() as db:
            block = blocks.read(db, blocks.holding(db, speaker.id)[0])
        return block.voiceprints[int(block.ids.searchsorted(speaker.id))]

    def add(
        self, name: str, new: Sequence[NewClip], voiceprint: Arrays, *, afresh: bool = False
    ) -> SpeakerRow:
        """Add clips to a speaker, who may be new, with the voiceprint of all their speech."""
        with self.change() as db:
            now, speaker = int(time.time()), self.find(name)
            query = "INSERT INTO speakers VALUES (NULL, ?, 0, 0, 0, 1, ?)"
            id = speaker.id if speaker else db.execute(query, (names.tag(name), now)).lastrowid or 0
            if afresh:
                clips.drop(db, id)
            elif speaker and not speaker.last_clip:
                clips.insert(db, id, *self.clips(speaker))
            for number, clip in enumerate(new, max(speaker.last_clip, 1) + 1 if speaker else 1):
                kept = clips.keep(db, id, clip.segments)
                row = clip.source, [clip.digest], clip.speech_seconds, now, clip.voiceprint, kept, bool(kept)
                clips.insert(db, id, ClipRow(number, *row))
            person = Block.one(id, speaker.name if speaker else names.clean(name), self.tally(id), voiceprint)
            if speaker:
                blocks.replace(db, id, person)
            else:
                blocks.append(db, person)
            return self.get(name)

    def remove_clip(self, speaker: SpeakerRow, clip: ClipRow, voiceprint: Arrays) -> SpeakerRow:
        """`voiceprint` is that of the speaker's other clips."""
        with self.change() as db:
            clips.drop(db, speaker.id, clip)
            blocks.replace(
                db, speaker.id, Block.one(speaker.id, speaker.name, self.tally(speaker.id), voiceprint)
            )
            return self.get(speaker.name)

    def tally(self, id: int) -> float:
        """Bring a speaker's row into step with their clips, and return the seconds of speech in those."""
        with self.change() as db:
            query = """SELECT sum(speech_seconds), sum(length(digests)), max(id), min(speech_kept)
                       FROM clips WHERE speaker = ?"""
            seconds, digests, last, kept = db.execute(query, (id,)).fetchone()
            db.execute(
                """UPDATE speakers SET revision = ?, clips = ?, last_clip = max(last_clip, ?), speech_kept = ?
                   WHERE id = ?""",
                (new_revision(), digests // clips.DIGEST_BYTES, last, kept, id),
            )
            return round(float(seconds), 2)

    def set_profile(self, name: str, fields: Mapping[str, Any]) -> SpeakerRow:
        """Change any of `age`, `sex` and `avatar`."""
        with self.change() as db:
            speaker = self.get(name)
            if "avatar" in fields:
                db.execute("DELETE FROM avatars WHERE speaker = ?", (speaker.id,))
            if fields.get("avatar"):
                db.execute(
                    "INSERT INTO avatars (speaker, image) VALUES (?, ?)", (speaker.id, fields["avatar"])
                )
            row = speaker.id, fields.get("age", speaker.age), fields.get("sex", speaker.sex)
            db.execute("REPLACE INTO profiles (speaker, age, sex) VALUES (?, ?, ?)", row)
            return self.get(name)

    def avatar(self, name: str) -> bytes | None:
        with self.transaction():
            rows = self._rows("SELECT image FROM avatars WHERE speaker = ?", self.get(name).id)
        with self._sound(f"the avatar of {name}"):
            return blobs.read_png(rows[0][0]) if rows else None

    def rename(self, name: str, new_name: str) -> SpeakerRow:
        with self.change() as db:
            speaker, other = self.get(name), self.find(new_name)
            if other and other.id != speaker.id:
                raise ArgumentError(f"somebody named {other.name!r} is already enrolled")
            person = Block.one(
                speaker.id, names.clean(new_name), speaker.speech_seconds, self.voiceprint(speaker)
            )
            blocks.replace(db, speaker.id, person)
            db.execute("UPDATE speakers SET tag = ? WHERE id = ?", (names.tag(new_name), speaker.id))
            return self.get(new_name)

    def remove(self, name: str) -> SpeakerRow:
        with self.change() as db:
            speaker = self.get(name)
            clips.drop(db, speaker.id)
            blocks.replace(db, speaker.id, None)
            if trials.correction(db):
                trials.update(db, {}, forget=speaker.id)
            for table, column in (("profiles", "speaker"), ("avatars", "speaker"), ("speakers", "id")):
                db.execute(f"DELETE FROM {table} WHERE {column} = ?", (speaker.id,))
            return speaker
