"""Restore, rebuild and calibrate check their input whole, and that nothing changed meanwhile."""

import pickle
import shutil
import sqlite3
from collections import deque
from contextlib import closing

import pytest

from spkengine import Engine
from spkengine.errors import ArgumentError, StoreError
from spkengine.plugin import Options
from toy_plugins import Means
from voices import ROOT, noise, passage, people_folder, probe


def zero(path, table, column, share):
    """512 bytes of the largest such blob."""
    with closing(sqlite3.connect(path)) as db, db:
        (row,) = db.execute(f"SELECT rowid FROM {table} ORDER BY length({column}) DESC").fetchone()
        with db.blobopen(table, column, row) as blob:
            blob.seek(int(share * (len(blob) - 512)))
            blob.write(bytes(512))


@pytest.mark.parametrize("share", [0, 0.13, 0.5, 0.77, 1])
def test_a_backup_with_damaged_speech_replaces_nothing_and_names_the_person(engine, tmp_path, share):
    engine.backup(backup := tmp_path / "backup.db")
    engine.remove("john")
    zero(backup, "segments", "flac", share)
    with pytest.raises(StoreError, match=r"nothing was restored.*speech of (john|cori)"):
        engine.restore(backup)
    assert [one.name for one in engine.speakers()] == ["cori"]


def test_damaged_voiceprints_are_named_and_a_rebuild_mends_them(store):
    zero(store, "blocks", "voiceprints", 0.9)
    with Engine.open(store) as engine:
        with pytest.raises(StoreError, match="voiceprints of cori, john are damaged"):
            engine.identify(probe("john"))
        engine.rebuild()
        assert engine.identify(probe("john")).name == "john"


def test_a_store_with_damaged_pages_is_restored(engine, tmp_path):
    engine.backup(tmp_path / "backup.db")
    with engine.path.open("r+b") as file:
        file.seek(-40 * 4_096, 2)
        file.write(bytes(20 * 4_096))
    engine.restore(tmp_path / "backup.db")
    assert len(engine.rebuild("vq")) == 2


def test_a_restore_waits_for_a_lock_no_longer_than_any_call(engine, tmp_path, monkeypatch):
    engine.backup(tmp_path / "backup.db")
    monkeypatch.setattr("spkengine.store.database._PATIENCE_SECONDS", 0.1)
    with closing(sqlite3.connect(engine.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StoreError, match="locked by another program"):
            engine.restore(tmp_path / "backup.db")


def test_a_restore_that_may_drop_nobody_looks_under_the_lock(engine, tmp_path):
    engine.backup(tmp_path / "backup.db")
    with pytest.raises(ArgumentError, match="people are enrolled"):
        engine.restore(tmp_path / "backup.db", replace=False)


def test_a_rebuild_during_a_calibration_is_not_undone(store, tmp_path):
    def meanwhile(stage, done, total):
        if (stage, done) == ("Calibrating", 1):
            with Engine.open(store) as other:
                other.rebuild("vq")

    with Engine.open(store) as engine:
        with pytest.raises(StoreError, match="elsewhere meanwhile"):
            engine.calibrate(people_folder(tmp_path), progress=meanwhile)
        assert engine.backend == "vq"


def test_a_rebuild_hears_the_kept_speech_as_an_enrolment_would(tmp_path):
    with Engine.open(tmp_path / "voices.db", backend="vq", vad="energy", gate=False) as engine:
        engine.enroll("chainsaw", noise(10))
        engine.enroll("john", [probe("john", 0, 3), noise(10, seed=1)], force=True)
        with pytest.raises(StoreError, match="no speech of chainsaw"):
            engine.rebuild(gate=True)
        engine.remove("chainsaw")
        (john,) = engine.rebuild(gate=True)
        fresh = engine.enroll("fresh", probe("john", 0, 3))
        assert (john.ready, john.speech_seconds) == (False, pytest.approx(fresh.speech_seconds, abs=0.1))
        engine.rebuild("gmm", vad="energy")
        first, second = engine.identify(probe("john"), closed_set=True).candidates
        assert first.score == pytest.approx(second.score, abs=0.3)


def test_a_store_with_options_of_its_own_moves_to_the_shipped_model(tmp_path):
    with Engine.open(shutil.copy(ROOT / "tests" / "fixtures" / "format-1.db", tmp_path)) as engine:
        engine.rebuild(shipped=True)
        assert engine.verify("john", probe("john")).accepted


def test_a_store_moves_to_a_plugin_that_has_renamed_an_option(tmp_path):
    class Newer(Means):
        version = "2"

        class Config(Options):
            exponent: float = 2

            @property
            def power(self):
                return self.exponent

    with Engine.open(tmp_path / "toy.db", backend="means", options={"power": 1}, plugins=[Means]) as engine:
        engine.enroll("john", passage("john"))
    with Engine.open(tmp_path / "toy.db", plugins=[Newer]) as engine:
        engine.rebuild()
        assert engine.identify(probe("john"), closed_set=True).name == "john"


def test_an_engine_is_pickled_after_its_store_has_moved_on(tmp_path):
    with Engine.open(tmp_path / "voices.db", backend="gmm") as engine:
        engine.enroll("john", passage("john"))
        engine.rebuild("vq")
        with pickle.loads(pickle.dumps(engine)) as copy:
            assert copy.identify(probe("john")) == engine.identify(probe("john"))


def test_any_collection_is_a_batch_and_a_wrong_keyword_is_named(engine):
    assert {one.name for one in engine.identify_many(deque([probe("john")] * 14))} == {"john"}
    with pytest.raises(TypeError, match=r"Engine\.label\(\) got an unexpected keyword argument 'top'"):
        engine.label(probe("john"), top=3)
