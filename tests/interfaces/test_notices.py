"""What commands say beside their results."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from release_stores import released_store
from spkengine import Engine
from spkengine.cli import output
from voices import SAMPLES, another_voice, passage, probe_file

OUTDATED = "warning: This store uses gmm-ubm"
JOHN = probe_file("john")


@pytest.fixture
def outdated(engine):
    engine.rebuild("gmm-ubm")
    return engine.path


def test_an_outdated_backend_is_mentioned_once_until_the_store_is_moved(cli, outdated):
    for command, code in [
        (["verify", "john", JOHN], 0),
        (["verify", "cori", JOHN], 1),
        (["identify", SAMPLES / "probes"], 0),
        (["label", JOHN], 0),
        (["enroll", "john", JOHN], 0),
    ]:
        run = cli(*command, "--store", outdated, "--json")
        assert (run.code, run.err.count(OUTDATED), bool(run.json)) == (code, 1, True)
    assert cli("enroll", "cori", probe_file("cori"), "--backend", "gmm-ubm", "--store", outdated).err == ""
    assert "with compact" in cli("rebuild", "--store", outdated).out
    assert cli("verify", "john", JOHN, "--store", outdated).err == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_warning_that_cannot_be_written_changes_no_exit_code(outdated):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "spkengine", "verify", "john", JOHN, "--store", outdated]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=full, text=True)
    assert (done.returncode, done.stdout.partition(" ")[0]) == (0, "ACCEPTED")


def test_a_move_is_an_ordinary_warning_and_a_path_stays_text(cli, tmp_path):
    (folder := tmp_path / "\x1b[2J").mkdir()
    store = released_store("default", folder)
    first, second = (cli("speakers", "--store", store, "--json") for _ in range(2))
    (line,) = first.err.splitlines()
    assert line.startswith("  warning: Moved ")
    assert "\x1b" not in line
    assert (first.code, first.json, second.err) == (0, second.json, "")


def test_speakers_gives_the_advice_beside_json_and_not_in_it(cli, outdated):
    with Engine.open(outdated) as engine:
        for number in range(6):
            voice = another_voice(passage("john", 3 * number, 3 * number + 8), 0.94 + 0.02 * number)
            engine.enroll(f"twin {number}", voice)
    table, lines = cli("speakers", "--store", outdated), cli("speakers", "--store", outdated, "--json")
    for said in (table.out, lines.err):
        assert (said.count(OUTDATED), said.count("hard to tell apart")) == (1, 1)
    assert (table.err, len(lines.json)) == ("", 8)


def test_the_terminal_is_left_to_a_download_before_and_between_stages(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        with output.progress_bar() as progress:
            for stage in ("Enrolling", "Scoring"):
                assert sys.stderr is stderr  # Rich takes it over for as long as its bars are up.
                progress(stage, 0, 2)
                assert sys.stderr is not stderr
                progress(stage, 2, 2)
            progress("Cut short", 1, 2)
        assert sys.stderr is stderr
        assert "Enrolling" in os.read(screen, 100_000).decode()
    os.close(screen)
