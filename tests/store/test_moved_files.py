"""An engine works on the file that is at its path now, and never writes to, or rolls back, any other."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from spkengine import Engine
from spkengine.errors import StoreError, UnknownSpeakerError
from voices import passage, probe

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def names(path):
    with Engine.open(path, create=False) as engine:
        with closing(sqlite3.connect(path)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [one.name for one in engine.speakers()]


def kill_a_writer_halfway(path):
    """It dies once some of its pages are in the file, as they are in a long write or during a commit."""
    if (child := os.fork()) == 0:
        engine = Engine.open(path)
        with engine._store.transaction(write=True) as db:
            db.execute("PRAGMA cache_size = 1")
            engine.remove("john")
            engine.enroll("guest", passage("john"))
            os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(child, 0)
    assert path.with_name(f"{path.name}-journal").read_bytes()[:1] != b"\0"


def test_a_moved_store_stays_whole_while_another_is_made_in_its_place(engine, tmp_path):
    path, old = engine.path, engine.path.rename(tmp_path / "old.db")
    with Engine.open(path) as new, closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA cache_size = 1")
        db.execute("CREATE TABLE filler (bytes)")
        db.execute("INSERT INTO filler VALUES (zeroblob(1000000))")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("spkengine.store.database._PATIENCE_SECONDS", 0.05)
            with pytest.raises(StoreError, match="locked"):
                engine.speakers()
        db.commit()
        new.enroll("guest", probe("stranger"))
    assert [one.name for one in engine.speakers()] == names(path) == ["guest"]
    assert names(old) == ["cori", "john"]


@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile])
def test_somebody_removed_from_the_file_now_at_the_path_is_not_accepted(engine, tmp_path, replace):
    assert engine.verify("john", probe("john")).accepted
    engine.backup(other := tmp_path / "other.db")
    with Engine.open(other) as elsewhere:
        elsewhere.remove("john")
    replace(other, engine.path)
    with pytest.raises(UnknownSpeakerError):
        engine.verify("john", probe("john"))
    assert engine.identify(probe("john")).name is None


def test_a_deleted_store_accepts_nobody_and_can_be_restored(engine, tmp_path):
    engine.backup(tmp_path / "backup.db")
    engine.verify("john", probe("john"))
    engine.path.unlink()
    for call in (lambda: engine.verify("john", probe("john")), lambda: engine.revision):
        with pytest.raises(StoreError, match="there is no store"):
            call()
    engine.restore(tmp_path / "backup.db")
    assert engine.verify("john", probe("john")).accepted


def test_a_write_to_a_store_that_moves_meanwhile_is_not_acknowledged(engine, tmp_path):
    def remove_and_move():
        with engine._store.transaction(write=True):
            engine.remove("john")
            engine.path.rename(tmp_path / "old.db")

    with pytest.raises(StoreError, match="moved"):
        remove_and_move()
    assert names(tmp_path / "old.db") == ["cori", "john"]


@pytest.mark.parametrize("first", ["old.db", "voices.db"])
def test_a_dead_writers_journal_follows_its_store_and_spares_the_next(store, tmp_path, first):
    with Engine.open(tmp_path / "next.db", backend="vq") as other:
        other.enroll("next", probe("stranger"))
    kill_a_writer_halfway(store)
    store.rename(tmp_path / "old.db")
    other.path.rename(store)
    names(tmp_path / first)
    assert (names(tmp_path / "old.db"), names(store)) == (["cori", "john"], ["next"])
    assert not list(tmp_path.glob("*-journal"))


def test_a_dead_writers_journal_spares_an_older_copy_of_its_store(store, tmp_path):
    older = shutil.copy(store, tmp_path / "older.db")
    with Engine.open(store) as engine:
        engine.remove("cori")
    kill_a_writer_halfway(store)
    shutil.copyfile(older, store)
    assert names(store) == ["cori", "john"]


def test_what_is_acknowledged_is_on_the_disk(engine):
    """SQLite syncs the folder after deleting a journal only at this level."""
    with engine._store.transaction() as db:
        assert db.execute("PRAGMA synchronous").fetchone() == (3,)


def test_a_windows_share_has_a_uri_that_sqlite_takes():
    from spkengine.store.journals import uri

    assert uri(PureWindowsPath(r"\\nas\voices\a b.db"), "mode=rw") == "file:////nas/voices/a%20b.db?mode=rw"
    assert uri(PureWindowsPath(r"C:\a.db"), "mode=rw") == "file:///C:/a.db?mode=rw"


def test_no_query_needs_a_recent_sqlite(store, monkeypatch):
    def connect(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        db.set_authorizer(lambda action, _, name, *rest: sqlite3.SQLITE_DENY * (name in ("iif", "unixepoch")))
        return db

    monkeypatch.setattr(sqlite3, "connect", connect)
    with Engine.open(store) as engine:
        engine.enroll("guest", probe("stranger"))
        assert engine.identify(probe("john")).name == "john"
