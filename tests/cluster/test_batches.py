"""Writing a batch's results as they come, and going on after an interruption."""

import shutil
from itertools import islice
from pathlib import Path

import pytest

from spkengine.errors import ArgumentError
from voices import probe, probe_file


@pytest.fixture
def files(tmp_path):
    (tmp_path / "clips").mkdir()
    names = ["john", "cori", "stranger", "john"]
    return [
        Path(shutil.copy(probe_file(name), tmp_path / f"clips/{n}\n.opus")) for n, name in enumerate(names)
    ]


@pytest.mark.parametrize("torn", [b"", b'{"rea', b'{"reason":"the sc'])
def test_a_resumed_batch_loses_and_repeats_nothing(engine, files, tmp_path, torn):
    out, files = tmp_path / "who.jsonl", [*files, files[2], tmp_path / "missing.wav"]
    expected = engine.identify_many(files)
    stream = engine.identify_each(files, out=out)
    assert list(islice(stream, 3)) == expected[:3]
    assert len(out.read_bytes().splitlines()) == 3
    stream.close()
    out.write_bytes(out.read_bytes() + torn)
    files[0].unlink()  # It must not be read again.
    for _ in range(2):
        assert engine.identify_many(files, out=out, resume=True) == expected
        assert out.read_text().splitlines() == [result.to_json() for result in expected]


def test_other_files_are_left_alone(engine, files, tmp_path):
    out = tmp_path / "notes.json"
    for text, resume, cause in [
        ("mine", False, "not empty"),
        ("mine", True, "line 1"),
        ('{"a": 1}\n', True, "line 1"),
    ]:
        out.write_text(text)
        with pytest.raises(ArgumentError, match=cause):
            engine.identify_many(files, out=out, resume=resume)
        assert out.read_text() == text
    for audio, choices, cause in [
        (files, {"resume": True}, "--out"),
        (files, {"out": files[0], "resume": True}, "no format 'opus'"),
        (files, {"out": tmp_path / "no/such.jsonl"}, "cannot write"),
        ([probe("john")], {"out": tmp_path / "new.jsonl"}, "Audio has none"),
    ]:
        with pytest.raises(ArgumentError, match=cause):
            engine.identify_many(audio, **choices)


def test_the_command_takes_in_new_files_and_remembers_bad_ones(cli, store, files, tmp_path):
    command = "identify", files[0].parent, "--store", store, "--out", tmp_path / "who.jsonl", "--resume"
    first = cli(*command)
    assert (first.code, first.out.partition(": ")[2]) == (0, "3 identified, 1 unknown\n")
    (files[0].parent / "00.wav").write_text("not audio")
    second, third = cli(*command), cli(*command, "--json")
    assert (second.code, third.code, len(third.json)) == (2, 2, 5)
    assert "1 unreadable" in second.out
    assert len((tmp_path / "who.jsonl").read_text().splitlines()) == 5
