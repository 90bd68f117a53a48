"""No output replaces a store, a model or an input unasked, and each arrives whole."""

import os
import resource
import shutil
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import spkengine
from spkengine import Engine
from spkengine.errors import ModelError
from voices import SAMPLES, probe_file


@pytest.fixture(autouse=True)
def _in_the_tests_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def label(cli, store):
    return lambda out, file=probe_file("john"): cli(  # noqa: B008
        "label", file, "--format", "csv", "--store", store, "--out", out
    )


@pytest.fixture
def trained(engine, monkeypatch):
    """Training gives the store's model at once."""
    monkeypatch.setattr(spkengine, "train", lambda *_, **__: engine.model, raising=False)


# There are too few people for any work to succeed, so these errors also show that the refusal comes first.
MAKERS = [
    ["calibrate", "--store", "voices.db"],
    ["train", SAMPLES / "enroll"],
    ["train-gate", SAMPLES / "enroll", "--noise", "none", "--impulses", "none"],
]


@pytest.mark.parametrize("command", MAKERS, ids=lambda command: command[0])
def test_a_model_is_refused_its_place_before_the_work(cli, engine, command):
    engine.model.save("older")
    for more, cause in [
        (["voices.db"], "is a store"),
        (["voices.db", "--replace"], "is a store"),
        (["older"], "--replace"),
        (["missing/model"], "folder that exists"),
    ]:
        run = cli(*command, "--out", *more)
        assert (run.code, cause in run.err) == (2, True), run.err


@pytest.mark.usefixtures("trained")
def test_an_older_model_is_replaced_when_that_is_asked(cli, engine):
    engine.model.save("model.safetensors")
    older = Path("model.safetensors").stat().st_ino
    assert cli("train", SAMPLES / "enroll").code == 2
    assert cli("train", SAMPLES / "enroll", "--replace").code == 0
    now = Path("model.safetensors").stat()
    assert (now.st_ino != older, stat.S_IMODE(now.st_mode)) == (True, 0o600)


@pytest.mark.usefixtures("trained")
def test_no_input_is_replaced(cli, label):
    shutil.copytree(SAMPLES / "enroll", "people")
    recording = Path("people/john/passage.opus")
    before = recording.read_bytes()
    assert "is an input" in cli("train", "people", "--out", recording).err
    assert "is an input" in label(recording, recording).err
    assert recording.read_bytes() == before


def test_a_store_is_known_under_any_name(engine, label):
    engine.backup("backup.csv")
    engine.model.save("model.csv")
    Path("soft.csv").symlink_to(engine.path)
    Path("hard.csv").hardlink_to(engine.path)
    Path("cut.csv").write_bytes(Path("backup.csv").read_bytes()[:50])
    before = {file: file.read_bytes() for file in Path().iterdir()}
    for name in [*before, "voices.db-journal"]:
        assert label(name).code == 2, name
    with pytest.raises(ModelError, match="is a store"):
        engine.model.save("backup.csv")
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_plots_are_refused_before_the_work(cli, store):
    Path("det.png").symlink_to(store)
    run = cli("evaluate", SAMPLES / "enroll", "--plots", ".")
    assert (run.code, "is a store" in run.err, "Scoring" in run.err) == (2, True, False)


def test_a_refusal_keeps_this_processs_lock_on_the_store(engine):
    Path("who.jsonl").symlink_to(engine.path)
    write = "import sqlite3; sqlite3.connect('voices.db', 0).execute('BEGIN EXCLUSIVE')"
    with closing(sqlite3.connect(engine.path)) as held:
        held.execute("BEGIN IMMEDIATE")
        with pytest.raises(spkengine.SpkEngineError):
            engine.identify_many([probe_file("john")], out="who.jsonl")
        assert (
            "locked" in subprocess.run([sys.executable, "-c", write], capture_output=True, text=True).stderr
        )


def test_a_full_disk_leaves_the_older_file(label):
    Path("talk.csv").write_text("older")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        run = label("talk.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (run.code, Path("talk.csv").read_text()) == (2, "older")
    assert sorted(map(str, Path().iterdir())) == ["talk.csv", "voices.db"]


@pytest.mark.parametrize("name", ["backup.db", "model", "talk.csv", "who.jsonl"])
def test_the_file_and_then_its_folder_are_synced(engine, label, monkeypatch, name):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    {
        "backup.db": engine.backup,
        "model": engine.model.save,
        "talk.csv": label,
        "who.jsonl": lambda out: engine.identify_many([probe_file("john")], out=out),
    }[name](name)
    assert synced == [Path(name).stat().st_ino, Path().stat().st_ino]


def test_a_symbolic_link_is_followed_and_a_hard_one_keeps_the_older_file(engine, label):
    Path("talk.csv").write_text("older")
    Path("talk.csv").chmod(0o640)
    Path("snapshot.csv").hardlink_to("talk.csv")
    Path("latest.csv").symlink_to("talk.csv")
    assert label("latest.csv").code == 0
    assert ("john" in Path("talk.csv").read_text(), Path("snapshot.csv").read_text()) == (True, "older")
    assert stat.S_IMODE(Path("talk.csv").stat().st_mode) == 0o640
    Path("latest").symlink_to("model")
    engine.model.save("latest")
    assert (Path("latest").is_symlink(), Path("model").is_file()) == (True, True)


def test_a_named_pipe_is_written_to(engine):
    def sent(write):
        # A writer of the test's own keeps the reader from waiting for one that never comes.
        with ThreadPoolExecutor() as pool:
            reading = pool.submit(Path("pipe").read_bytes)
            with Path("pipe").open("wb"):
                write("pipe")
            return reading.result()

    os.mkfifo("pipe")
    assert sent(engine.model.save) == engine.model.to_bytes()
    assert b'"name":"john"' in sent(lambda out: engine.identify_many([probe_file("john")], out=out))
    assert Path("pipe").is_fifo()


def test_standard_output_is_added_to_and_gets_only_the_file(store):
    def run(*arguments, into):
        with Path(into).open("ab") as file:
            command = [sys.executable, "-m", "spkengine", *arguments, "/dev/stdout", "--store", store]
            subprocess.run(command, stdout=file, check=True)

    Path("log").write_text("earlier\n")
    run("label", probe_file("john"), "--format", "csv", "--out", into="log")
    assert Path("log").read_text().startswith("earlier\nstart,end")
    run("backup", into="copy.db")
    assert Path("copy.db").stat().st_size == store.stat().st_size
    with Engine.open("copy.db") as copy:
        assert len(copy.speakers()) == 2
