"""A batch that goes on gives each file one line, and its own result."""

import os
import shutil
from pathlib import Path

import pytest

from voices import probe_file


@pytest.fixture
def names(engine, tmp_path, monkeypatch):
    """Resumes a batch, and gives who was found and how many lines there then are."""
    monkeypatch.chdir(tmp_path)
    for folder, name in (("monday", "john"), ("tuesday", "cori")):
        Path("work", folder).mkdir(parents=True)
        shutil.copy(probe_file(name), f"work/{folder}/call.opus")

    def resume(*files, out=tmp_path / "work/who.jsonl"):
        results = engine.identify_many(files, out=out, resume=True)
        return [result.name for result in results], len(Path(out).read_bytes().splitlines())

    return resume


def test_names_that_are_not_utf8_stay_apart(names, engine):
    files = [os.fsdecode(name) for name in (b"caf\xe9.opus", b"caf\xe8.opus", rb"caf\xe9.opus")]
    for file, name in zip(files, ["john", "cori", "stranger"], strict=True):
        shutil.copy(probe_file(name), file)
    assert names(files[0]) == (["john"], 1)
    for _ in range(2):
        assert names(*reversed(files)) == ([None, "cori", "john"], 3)
    assert engine.identify(files[0]).source != engine.identify(files[1]).source


def test_a_file_is_the_same_by_any_path(names, tmp_path, monkeypatch):
    Path("soft").symlink_to("work/monday")
    Path("hard.opus").hardlink_to("work/monday/call.opus")
    for path in ("work/monday/call.opus", tmp_path / "work/monday/call.opus", "soft/call.opus", "hard.opus"):
        assert names(path) == (["john"], 1)
    monkeypatch.chdir("work/tuesday")
    assert names("../monday/call.opus") == (["john"], 1)


def test_one_path_may_lead_to_another_file(names, tmp_path, monkeypatch):
    monkeypatch.chdir("work/monday")
    assert names("call.opus") == (["john"], 1)
    monkeypatch.chdir("../tuesday")
    assert names("call.opus") == (["cori"], 2)


def test_results_move_with_their_recordings(names):
    names("work/monday/call.opus")
    shutil.copytree("work", "copy")
    assert names("copy/monday/call.opus", out="copy/who.jsonl") == (["john"], 1)


def test_a_batch_begun_by_the_first_release_goes_on(names, engine):
    Path("work/who.jsonl").write_text(engine.identify("work/monday/call.opus").to_json() + "\n")
    assert names("work/monday/call.opus", "work/tuesday/call.opus") == (["john", "cori"], 2)
