"""What is on disk: who can read it, what is left of whom, and files that are not sound."""

import io
import os
import random
import re
import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from spkengine import Engine
from spkengine.errors import ArgumentError, ModelError, SpkEngineError, StoreError
from spkengine.model.file import Model
from spkengine.store import NewClip, Store
from spkengine.store.blobs import StoredSegment
from voices import passage, probe


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def picture(size=(300, 200), kind="PNG", **how):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8)).save(
        file, kind, **how
    )
    return file.getvalue()


@pytest.fixture
def _open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.usefixtures("_open_umask")
@pytest.mark.parametrize("touched", [False, True])
def test_a_store_its_journal_its_backup_and_its_model_are_the_owners_alone(tmp_path, touched):
    if touched:
        (tmp_path / "voices.db").touch()
    with Engine.open(tmp_path / "voices.db") as engine, closing(Store.open(engine.path, None)) as store:
        engine.backup(tmp_path / "backup.db")
        engine.model.save(tmp_path / "model.safetensors")
        with store.transaction(write=True):
            store.set_setting("key", "value")
            assert {file.name: mode(file) for file in tmp_path.iterdir()} == dict.fromkeys(
                ["voices.db", "voices.db-journal", "backup.db", "model.safetensors"], 0o600
            )


def test_nothing_of_a_removed_person_is_left_in_the_bytes(engine, tmp_path):
    engine.enroll("First Name", probe("stranger"))
    engine.set_profile("first name", avatar=picture(), sex="distinctive")
    engine.rename("First Name", "Second Name")
    with closing(sqlite3.connect(engine.path)) as db:
        queries = ("SELECT flac FROM segments", "SELECT image FROM avatars")
        blobs = [row[0] for query in queries for row in db.execute(f"{query} WHERE speaker = 3")]
    blobs += [
        array.tobytes() for array in engine._store.voiceprint(engine._store.get("second name")).values()
    ]
    traces = [blob[start : start + 24] for blob in blobs for start in range(200, len(blob) - 24, 997)]
    traces += [b"First Name", b"first name", b"Second Name", b"second name", b"distinctive"]
    assert sum(trace in engine.path.read_bytes() for trace in traces[::10]) > 0.8 * len(traces[::10])
    engine.remove("Second Name")
    left = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert [trace for trace in traces if trace in left and len(set(trace)) > 4] == []
    assert engine.verify("john", probe("john")).accepted


def test_no_copy_is_left_where_sqlite_has_moved_rows(empty):
    rng, people = random.Random(0), range(1_200)
    with closing(Store.open(empty.path, None)) as store, store.transaction(write=True):
        for person in people:
            mark = b"VOICE%05d" % person + bytes(rng.choice([100, 300, 3_300]))
            voiceprint = {"mark": np.frombuffer(mark, np.uint8)}
            name = f"{rng.random()}NAME{person:05}" + "z" * rng.randrange(150)
            store.add(name, [NewClip(name, b"", 1, voiceprint, [StoredSegment(1, b"", mark)])], voiceprint)
        for row in rng.sample(store.speakers(), 400):
            store.remove(row.name)
        kept = {re.search(r"NAME(\d+)", row.name)[1].encode() for row in store.speakers()}
    assert set(re.findall(rb"(?:NAME|name|VOICE)(\d{5})", empty.path.read_bytes())) == kept


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE recipes (name)")


def flipped(table, column):
    def flip(path):
        with closing(sqlite3.connect(path)) as db, db:
            for id, blob in db.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
                middle = len(blob) // 2
                spoilt = blob[:middle] + bytes([blob[middle] ^ 1]) + blob[middle + 1 :]
                db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (spoilt, id))

    return flip


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]), "damaged"),
        (lambda path: path.write_text("a shopping list"), "not a spkengine store"),
        (foreign, "not a spkengine store"),
        (newer, "newer spkengine"),
        (flipped("blocks", "voiceprints"), "voiceprint.*damaged"),
        (flipped("model", "file"), "model.*damaged"),
    ],
)
def test_an_unsound_store_is_named_and_left_untouched(store, spoil, message):
    spoil(store)
    before = store.read_bytes()
    with pytest.raises(SpkEngineError, match=message), Engine.open(store) as engine:
        engine.enroll("john", probe("john"))
    assert store.read_bytes() == before


def test_an_unsound_model_is_named(engine, tmp_path):
    whole = engine.model.to_bytes()
    for data in (b"", whole[:-100], b"\x80\x04cos\nsystem\n.", whole.replace(b'"compact"', b'"compacu"')):
        with pytest.raises(ModelError, match="damaged"):
            Model.from_bytes(data, "it")
    with pytest.raises(ModelError, match="newer spkengine"):
        Model.from_bytes(whole.replace(b'"format":2', b'"format":3'), "it")
    with pytest.raises(ModelError, match=r"missing\.safetensors"):
        Engine.open(tmp_path / "new.db", model=tmp_path / "missing.safetensors")


def test_a_backup_is_restored_under_a_running_engine(engine, tmp_path):
    engine.backup(tmp_path / "backup.db")
    with pytest.raises(StoreError, match="already exists"):
        engine.backup(engine.path)
    engine.remove("john")
    engine.enroll("guest", probe("stranger"))
    assert engine.identify(probe("john")).name is None
    with Engine.open(engine.path) as other:
        other.restore(tmp_path / "backup.db")
    assert [speaker.name for speaker in engine.speakers()] == ["cori", "john"]
    assert engine.identify(probe("john")).name == "john"
    assert b"guest" not in engine.path.read_bytes()


def test_a_damaged_backup_restores_nothing(engine, tmp_path):
    engine.backup(backup := tmp_path / "backup.db")
    engine.remove("john")
    flipped("blocks", "voiceprints")(backup)
    with pytest.raises(StoreError, match="damaged"):
        engine.restore(backup)
    assert [speaker.name for speaker in engine.speakers()] == ["cori"]


def test_backup_and_restore_from_the_command_line(cli, store, tmp_path):
    assert cli("backup", tmp_path / "backup.db", "--store", store, "--json").json[0]["speakers"] == 2
    assert "2 people" in cli("restore", tmp_path / "backup.db").out
    assert "--replace" in cli("restore", tmp_path / "backup.db").err
    assert cli("restore", tmp_path / "backup.db", "--replace").code == 0


@pytest.mark.parametrize("folder", ["a?b#c%20", "名前 é"])
def test_any_path_serves(tmp_path, folder):
    with Engine.open(tmp_path / folder / "voices.db") as engine:
        engine.enroll("john", passage("john", 0, 3))
    assert [file.name for file in (tmp_path / folder).iterdir()] == ["voices.db"]


def test_a_profile_is_kept_without_the_cameras_notes(engine):
    exif = Image.Exif()
    exif[0x010E] = "taken at home"
    speaker = engine.set_profile("john", age=40, avatar=picture(kind="JPEG", exif=exif))
    assert (speaker.age, speaker.has_avatar) == (40, True)
    assert Image.open(io.BytesIO(engine.avatar("john"))).size == (200, 200)
    assert b"taken at home" not in engine.path.read_bytes()
    assert engine.set_profile("john", avatar=None).model_dump(include={"age", "has_avatar"}) == {
        "age": 40,
        "has_avatar": False,
    }
    for wrong in ({"age": -1}, {"sex": "a\nb"}, {"avatar": b"text"}, {"avatar": picture()[:500]}):
        with pytest.raises(ArgumentError):
            engine.set_profile("john", **wrong)


@pytest.mark.parametrize(
    ("first", "second"),
    [("Zoë", " ZOE\u0308\xa0"), ("Straße", "STRASSE"), ("Ann  Lee", "\ufeffann lee"), ("ＡＢ 李", "ab 李")],  # noqa: RUF001
)
def test_two_spellings_are_one_person(empty, first, second):
    empty.enroll(first, probe("john", 0, 2))
    assert empty.enroll(second, probe("john", 2)).name == first
    assert len(empty.speakers()) == 1


@pytest.mark.parametrize(
    "name", ["x'); DROP TABLE speakers; --", "../../x", "\u0645\u06cc\u200c\u062e\u0648", "%", "[bold]x"]
)
def test_a_name_is_only_text(engine, name):
    engine.rename("john", name)
    assert engine.identify(probe("john")).name == name
    assert len(engine.speakers()) == 2


@pytest.mark.parametrize(
    "name", ["", " \u200b", "a\nb", "a\x1b[2J", "a\u202eb", "\udc80", "x" * 201, None, 7]
)
def test_what_is_no_name_is_refused(engine, name):
    with pytest.raises(ArgumentError):
        engine.enroll(name, probe("john"))
    with pytest.raises(ArgumentError):
        engine.rename("john", name)
