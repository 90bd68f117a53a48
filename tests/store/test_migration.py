"""A store of format 1 becomes one of format 2 whole or not at all, and one that cannot be written still answers."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from release.probes import BRIEF, CALLER, CORI, JOHN, clip
from release_stores import released_answers, released_store
from spkengine import Engine
from spkengine.errors import StoreError
from voices import passage, probe_file

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def format_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_kills_at_any_moment_lose_nobody(tmp_path):
    original, rng, formats = released_store("vq", tmp_path), random.Random(0), []
    expected = [(one["name"], one["speech_seconds"]) for one in released_answers("vq")["speakers"]]
    for round in range(30):
        path = shutil.copy(original, tmp_path / f"{round}.db")
        if (child := os.fork()) == 0:
            Engine.open(path)
            time.sleep(60)
        while not os.path.exists(f"{path}-journal") and format_of_bytes(path) == 1:  # noqa: PTH110
            pass
        time.sleep(rng.uniform(0, 0.02) * (round % 3))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        formats.append(format_of(path))
        with Engine.open(path) as engine:
            assert [(one.name, one.speech_seconds) for one in engine.speakers()] == expected
            assert engine.identify(clip("john")).name == JOHN
    assert set(formats) == {1, 2}


def format_of_bytes(path):
    with path.open("rb") as file:
        return file.read(64)[63]


def test_a_read_only_store_answers_and_stays_as_it_is(tmp_path):
    path = released_store("default", tmp_path)
    before = path.read_bytes()
    path.chmod(0o400)
    # The superuser may write to any file, unless that right is dropped.
    command = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0) + [
        sys.executable,
        "-m",
        "spkengine",
    ]

    def run(*arguments):
        return subprocess.run([*command, *arguments, "--store", path], capture_output=True, text=True)

    assert run("verify", JOHN, probe_file("john")).returncode == 0
    assert run("verify", JOHN, probe_file("cori")).returncode == 1
    assert "read-only" in run("remove", JOHN).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "backend"), [("default", None), ("default", "gmm-ubm"), ("no-speech", None)]
)
def test_what_was_enrolled_before_is_one_clip_that_can_be_taken_back(name, backend, tmp_path):
    with Engine.open(released_store(name, tmp_path), backend=backend) as engine:
        assert [(one.id, one.recordings, one.speech_kept) for one in engine.clips(JOHN)] == [
            (1, 2, name == "default")
        ]
        engine.enroll(JOHN, passage("cori"), force=True)
        assert engine.remove_clip(JOHN, 1).clips == 1
        assert [engine.verify(JOHN, clip(who)).accepted for who in ("john", "cori")] == [False, True]


def test_nothing_is_left_of_somebody_removed_after_it(tmp_path):
    with Engine.open(released_store("default", tmp_path)) as engine:
        for name in (JOHN, CALLER, BRIEF):
            engine.remove(name)
        left = engine.path.read_bytes()
    assert [name.encode() in left for name in (JOHN, CALLER, CORI)] == [False, False, True]


def test_a_damaged_voiceprint_is_named_and_the_store_left_as_it_was(tmp_path):
    path = released_store("vq", tmp_path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "UPDATE voiceprints SET checksum = 0 WHERE speaker = (SELECT id FROM speakers WHERE name = ?)",
            [JOHN],
        )
    before = path.read_bytes()
    with pytest.raises(StoreError, match=f"voiceprint of {JOHN}"):
        Engine.open(path)
    assert path.read_bytes() == before
