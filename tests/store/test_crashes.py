"""Kills and a full disk lose nothing that was acknowledged, and leave nothing half done."""

import os
import random
import resource
import select
import signal
import sqlite3
import time
import traceback
from contextlib import closing

import pytest

from spkengine import Engine
from spkengine.errors import StoreError
from toy_plugins import Means
from voices import passage, probe

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Stamped(Means):
    """Its voiceprints tell which options made them, and from how many clips."""

    def enroll(self, utterances):
        return super().enroll(utterances) | {"stamp": [self.config.power, len(utterances)]}


def open_store(path, **choices):
    return Engine.open(path, plugins=[Stamped], **choices)


def state(engine):
    """The backend's option and everyone's clips, once all the tables have been found to agree."""
    power, clips = engine.recipe.backend.options["power"], {}
    with engine._store.transaction() as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        for row in engine._store.speakers():
            stamps = [one.tolist() for key, one in engine._store.voiceprint(row).items() if "stamp" in key]
            assert stamps == [[power, row.clips]] * 2
            clips[row.name] = row.clips
        for table in ("clips", "segments"):
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone() == (sum(clips.values()),)
        assert db.execute("SELECT total(count) FROM blocks").fetchone() == (len(clips),)
    return power, clips


def plan(rng, power, clips):
    """Endless steps, each with the state that it leads to."""
    while True:
        name = rng.choice("abcd")
        if rng.random() < 0.2:
            power += 1
            step = "rebuild", (), {"options": {"power": power}}
        elif name in clips and (clips[name] > 2 or rng.random() < 0.4):
            clips = {other: count for other, count in clips.items() if other != name}
            step = "remove", (name,), {}
        else:
            clips, start = clips | {name: clips.get(name, 0) + 1}, rng.uniform(0, 20)
            step = "enroll", (name, passage("john", start, start + 1.5)), {}
        yield step, (power, clips)


def test_200_kills_at_random_moments(tmp_path):
    path, rng, interrupted, done = tmp_path / "voices.db", random.Random(0), 0, 0
    with open_store(path, backend="means") as engine:
        engine.enroll("a", passage("john", 0, 1))
        now = state(engine)
    for round in range(200):
        acknowledgements, acknowledge = os.pipe()
        if (child := os.fork()) == 0:
            try:
                engine = open_store(path)
                for (method, arguments, options), _ in plan(random.Random(round), *now):
                    getattr(engine, method)(*arguments, **options)
                    os.write(acknowledge, b".")
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.close(acknowledge)
        select.select([acknowledgements], [], [], 30)
        # Every other kill waits for a write to begin, since most of the time goes to the maths.
        deadline = time.monotonic() + 2
        while round % 2 and not os.path.exists(f"{path}-journal") and time.monotonic() < deadline:  # noqa: PTH110
            time.sleep(0.0001)
        time.sleep(rng.uniform(0, 0.001 if round % 2 else 0.03))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        interrupted += (tmp_path / "voices.db-journal").exists()
        with os.fdopen(acknowledgements, "rb") as pipe:
            steps = len(pipe.read())
        states = [
            now,
            *(
                after
                for _, (_, after) in zip(range(steps + 1), plan(random.Random(round), *now), strict=False)
            ),
        ]
        with open_store(path) as engine:
            now = state(engine)
        assert now in states[-2:]
        done += steps
    assert interrupted >= 10
    assert done >= 200


@pytest.mark.parametrize("room", [0, 20_000, 200_000])
def test_a_disk_that_fills_up_changes_nothing(tmp_path, room):
    with open_store(tmp_path / "voices.db", backend="means") as engine:
        engine.enroll("john", probe("john"))
        before, limits = state(engine), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (engine.path.stat().st_size + room, limits[1]))
        try:
            with pytest.raises(StoreError, match="disk"):
                engine.enroll("cori", passage("cori"))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert state(engine) == before
        engine.enroll("cori", passage("cori"))
        assert engine.identify(probe("cori"), closed_set=True).name == "cori"


def test_a_locked_store_is_waited_for_and_then_named(engine, monkeypatch):
    monkeypatch.setattr("spkengine.store.database._PATIENCE_SECONDS", 0.1)
    with closing(sqlite3.connect(engine.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StoreError, match="locked by another program"):
            engine.remove("john")
    assert len(engine.speakers()) == 2
