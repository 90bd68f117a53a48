"""0 and 1 are only ever a decision that was made, and a command that is stopped says truly what it did."""

import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from pydantic import model_validator

from spkengine import Engine
from spkengine.builtin.compact import Compact
from spkengine.errors import PluginError
from spkengine.plugin import Options
from toy_plugins import Means, spoilt
from voices import SAMPLES, probe, probe_file


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def command(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "spkengine", *arguments], **{"stderr": subprocess.PIPE, "text": True} | options
    )


@pytest.fixture
def unread():
    """A pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(
    "error",
    [SystemExit(), SystemExit(1), typer.Exit(), typer.Abort(), EOFError(), asyncio.CancelledError()],
    ids=repr,
)
@pytest.mark.parametrize("place", [(Compact, "score"), (Engine, "verify")], ids=["plugin", "elsewhere"])
def test_whatever_cuts_a_claim_short_is_an_error(cli, store, monkeypatch, place, error):
    monkeypatch.setattr(*place, raising(error))
    run = cli("verify", "john", probe_file("cori"), "--store", store, "--json")
    assert (run.code, list(run.json[0])) == (2, ["error"])


def test_a_plugin_that_exits_is_named_and_the_program_goes_on(tmp_path):
    class Fussy(Means):
        class Config(Options):
            leave = model_validator(mode="after")(lambda _: sys.exit())

    for plugin in (Fussy, spoilt(lambda _: sys.exit())):
        with (  # noqa: PT012
            pytest.raises(PluginError, match=r"'means'.*SystemExit"),
            Engine.open(tmp_path / f"{plugin.__name__}.db", backend="means", plugins=[plugin]) as engine,
        ):
            engine.enroll("john", probe("john"))
            engine.identify(probe("john"), closed_set=True)


def test_a_programs_own_signal_handler_may_exit_during_a_plugins_call(engine, monkeypatch):
    monkeypatch.setattr(Compact, "score", lambda *_: signal.raise_signal(signal.SIGUSR1))
    before = signal.signal(signal.SIGUSR1, lambda *_: sys.exit())
    try:
        with pytest.raises(SystemExit):
            engine.verify("john", probe("john"))
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_reader_that_goes_changes_no_decision_and_makes_none(store, unread):
    assert command("verify", "john", probe_file("john"), "--store", store, stdout=unread).returncode == 0
    assert command("verify", "john", "missing.wav", "--store", store, stderr=unread).returncode == 2
    listed = command("plugins", stdout=unread)
    assert (listed.returncode, listed.stderr) == (141, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_an_error_that_says_what_was_done(engine):
    with Path("/dev/full").open("w") as full:
        run = command("remove", "john", "--store", engine.path, stdout=full)
    assert (run.returncode, len(engine.speakers())) == (2, 1)
    assert run.stderr.startswith("error: the work was done")


def test_a_broken_installation_rejects_nobody(tmp_path):
    (tmp_path / "typer.py").write_text("raise ImportError('broken')")
    assert command("verify", "john", "x.wav", cwd=tmp_path).returncode == 2


def test_a_claim_to_be_an_option_is_not_accepted(cli, store):
    assert cli("verify", "--help", probe_file("cori"), "--store", store).code == 2
    assert cli("verify", "--help").code == 0


def test_ctrl_c_as_a_restore_commits_is_too_late(cli, engine, tmp_path, monkeypatch):
    class Interrupted(sqlite3.Connection):
        def backup(self, target, *, progress, **options):
            def step(status, *counts):
                if status == sqlite3.SQLITE_DONE:
                    signal.raise_signal(signal.SIGINT)
                progress(status, *counts)

            super().backup(target, progress=step, **options)

    engine.backup(tmp_path / "backup.db")
    engine.remove("john")
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda *given, **more: connect(*given, factory=Interrupted, **more)
    )
    run = cli("restore", tmp_path / "backup.db", "--replace", "--store", engine.path)
    assert (run.code, run.out.partition(" to ")[0], len(engine.speakers())) == (0, "Restored 2 people", 2)


@pytest.mark.parametrize(
    "arguments",
    [["remove", "john"], ["rename", "john", "jon"], ["enroll", "guest", probe_file("stranger")], ["rebuild"]],
    ids=lambda arguments: arguments[0],
)
def test_ctrl_c_after_a_change_does_not_deny_it(cli, store, monkeypatch, arguments):
    def then_ctrl_c(*given, change=getattr(Engine, arguments[0]), **more):  # noqa: B008
        result = change(*given, **more)
        signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(Engine, arguments[0], then_ctrl_c)
    run = cli(*arguments, "--store", store)
    assert (run.code, bool(run.out)) == (0, True)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_before_a_change_stops_it(cli, engine, monkeypatch):
    def after_ctrl_c(*given, enroll=Engine.enroll, **more):
        signal.raise_signal(signal.SIGINT)
        return enroll(*given, **more)

    monkeypatch.setattr(Engine, "enroll", after_ctrl_c)
    run = cli("enroll", "guest", probe_file("stranger"), "--store", engine.path)
    assert (run.code, "stopped before it was done" in run.err, len(engine.speakers())) == (130, True, 2)


def test_evaluate_does_not_pass_over_a_mistyped_store(cli, tmp_path):
    run = cli("evaluate", SAMPLES / "enroll", "--backend", "vq", "--store", tmp_path / "typo.db")
    assert (run.code, "there is no store" in run.err) == (2, True)
