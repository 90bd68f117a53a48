"""However a process ends, no voice stays behind in a hidden or temporary file."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from voices import SAMPLES

PRELUDE = """
import sqlite3, sys, time
import spkengine
def hold(*_):
    print("holding", flush=True)
    time.sleep(60)
"""
PROGRAMS = {
    "backup": """
class Slow(sqlite3.Connection):
    def backup(self, *arguments, **options):
        super().backup(*arguments, **options)
        hold()
connect = sqlite3.connect
sqlite3.connect = lambda *arguments, **options: connect(*arguments, factory=Slow, **options)
spkengine.Engine.open(sys.argv[1]).backup("backup.db")
""",
    "demo": """
from spkengine.demo import sample_engine
with sample_engine():
    hold()
""",
    "train": """
def progress(stage, done, total):
    if done:
        hold()
spkengine.train(sys.argv[2], backend="gmm-ubm", copies=0, progress=progress)
""",
}


@pytest.fixture
def place(tmp_path):
    (folder := tmp_path / "place").mkdir()
    return folder


@pytest.fixture
def held(store, place, tmp_path):
    """Runs a program until it has voices on the disk."""
    for number in range(16):
        (folder := tmp_path / "people" / str(number)).mkdir(parents=True)
        (folder / "a.opus").symlink_to(SAMPLES / "enroll/john/passage.opus")

    @contextmanager
    def run(work, before=""):
        with subprocess.Popen(
            [sys.executable, "-c", PRELUDE + before + PROGRAMS[work], store, folder.parent],
            cwd=place,
            env=os.environ | {"TMPDIR": str(place)},
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            try:
                assert process.stdout.readline() == b"holding\n"
                assert voices(place)
                yield process
            finally:
                process.kill()

    return run


def voices(place):
    return [file for file in place.rglob("*") if file.is_file() and file.stat().st_size]


@pytest.mark.parametrize(
    ("work", "stop"), [("backup", signal.SIGKILL), ("demo", signal.SIGHUP), ("train", signal.SIGTERM)]
)
def test_nothing_is_left_of_a_job_that_is_killed(held, place, work, stop):
    with held(work) as process:
        os.killpg(process.pid, stop)
        process.wait()
    deadline = time.monotonic() + 10
    while any(place.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert list(place.iterdir()) == []


def test_after_a_power_failure_the_next_run_clears_up_but_never_after_a_live_one(held, place, engine):
    (place / ".spkengine-notes").mkdir()
    # With no other process to clear up after it, a kill leaves what a power failure would.
    alone = "import subprocess; subprocess.Popen = lambda *_, **__: open('/no/more/processes')\n"
    with held("backup", alone):
        drafts = voices(place)
        engine.backup(place / "first.db")
        assert set(voices(place)) == {*drafts, place / "first.db"}
    assert all(draft.exists() for draft in drafts)
    engine.backup(place / "second.db")
    assert sorted(file.name for file in place.iterdir()) == [".spkengine-notes", "first.db", "second.db"]
