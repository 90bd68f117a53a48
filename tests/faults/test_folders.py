"""What a folder holds that cannot be used is reported, and the rest goes on."""

import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from voices import encoded, probe, probe_file


@pytest.fixture
def people(tmp_path):
    for folder in ("Weiß", "Weiss", "cori"):
        (tmp_path / "people" / folder).mkdir(parents=True)
        shutil.copy(probe_file("cori" if folder == "cori" else "john"), tmp_path / "people" / folder)
    (tmp_path / "people/ben").mkdir()
    (tmp_path / "people/ben/photo.jpg").touch()
    (tmp_path / "people/.git").mkdir()
    return tmp_path / "people"


@pytest.fixture
def _little_patience(monkeypatch):
    with suppress(ImportError):
        monkeypatch.setattr("spkengine.audio.fifo._PATIENCE_SECONDS", 0.2)


def test_folders_that_name_one_person_or_hold_no_audio_are_reported(cli, people):
    run = cli("enroll", "--folders", people, "--json")
    errors = {one["name"]: one["error"] for one in run.json}
    assert (run.code, errors.keys(), errors["cori"]) == (2, {"Weiß", "Weiss", "ben", "cori"}, None)
    assert "'Weiss' and 'Weiß' name one person" in errors["Weiß"] == errors["Weiss"]
    assert "no recordings" in errors["ben"]
    assert [one["name"] for one in cli("speakers", "--json").json] == ["cori"]


@pytest.mark.parametrize("command", ["train", "calibrate", "evaluate"])
def test_other_commands_name_the_folders_that_they_pass_over(cli, people, command, monkeypatch):
    monkeypatch.chdir(people.parent)
    assert "ben has no recordings" in cli(command, people).err


@pytest.mark.usefixtures("_little_patience")
def test_a_pipe_among_recordings_is_reported(cli, store, people):
    os.mkfifo(pipe := people / "cori/a.wav")
    rescue = threading.Timer(10, lambda: pipe.open("wb").close())  # So that a hang fails the test.
    rescue.start()
    run = cli("identify", people / "cori", "--store", store, "--json")
    rescue.cancel()
    assert (run.code, [one["name"] for one in run.json]) == (2, [None, "cori"])
    assert "a.wav: it is a pipe that nothing writes to" in run.err


@pytest.mark.usefixtures("_little_patience")
def test_a_pipe_with_a_slow_writer_is_read(engine, tmp_path):
    def write():
        with pipe.open("wb") as file:
            time.sleep(0.5)
            file.write(encoded(probe("john")))

    os.mkfifo(pipe := tmp_path / "a.wav")
    threading.Thread(target=write, daemon=True).start()
    assert engine.verify("john", pipe)


def test_patterns_are_expanded_where_the_shell_does_not(cli, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("[day]").mkdir()
    for name in ("john", "cori"):
        shutil.copy(probe_file(name), "[day]")
    assert cli("identify", "[day]/*.opus", "--store", store).code == 2
    monkeypatch.setattr("spkengine.cli.options._SHELL_EXPANDS", False, raising=False)
    run = cli("identify", "[day]/*.opus", "*.wav", "--store", store, "--json")
    assert [one["name"] for one in run.json] == ["cori", "john", None]
    assert cli("enroll", "*", "[day]/j???.opus", "--json").json[0]["name"] == "*"
