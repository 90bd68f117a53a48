import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import spkengine
from spkengine import Engine, Voiceprint
from voices import SAMPLES, encoded, passage_file, probe_file, silence

JOHN, PROBES = probe_file("john"), SAMPLES / "probes"


@pytest.fixture(autouse=True)
def _in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("quiet.wav").write_bytes(encoded(silence(3)))


@pytest.fixture(scope="module")
def john():
    return spkengine.embed(passage_file("john"))


def test_compare_has_the_exit_codes_of_verify_and_makes_no_store(cli):
    others = JOHN, probe_file("cori"), "missing.wav", "quiet.wav"
    runs = [cli("compare", passage_file("john"), other) for other in others]
    assert [run.code for run in runs] == [0, 1, 2, 3]
    assert [run.out.partition(":")[0] for run in runs] == ["ACCEPTED", "REJECTED", "", "INCONCLUSIVE"]
    assert cli("compare", JOHN, "--help").code == 2
    assert list(Path().iterdir()) == [Path("quiet.wav")]


def test_a_voiceprint_in_any_form_stands_on_either_side(cli, john):
    Path("bytes").write_bytes(john.to_bytes())
    Path("text").write_text(john.to_text() + "\r\n", "utf-8-sig")
    cli("embed", passage_file("john"), "--out", "line")
    shutil.copy(JOHN, "audio")
    wanted = spkengine.compare(john, JOHN).model_dump(mode="json")
    for saved in "bytes", "text", "line":
        assert cli("compare", saved, "audio", "--json").json == [wanted]
        assert cli("compare", "audio", saved, "--json").json == [wanted]
    assert cli("compare", "bytes", "line").code == 0


def test_what_is_no_single_voiceprint_of_this_model_is_an_error(cli, john):
    Path("upload.wav").write_bytes(john.to_bytes())
    Path("cut").write_bytes(john.to_bytes()[:-9])
    Path("other.json").write_text('{"segments": []}')
    cli("embed", PROBES, "--out", "several")
    cli("embed", JOHN, "--out", "vector.npy")
    cli("embed", JOHN, "--backend", "vq", "--out", "foreign")
    for file, cause in {
        "upload.wav": "not audio",
        "cut": "cut: this voiceprint is damaged",
        "other.json": "line 1: this is not a voiceprint",
        "several": "several voiceprints",
        "vector.npy": "only vectors",
        "foreign": "the backend is 'vq'",
    }.items():
        run = cli("compare", JOHN, file)
        assert (run.code, cause in run.err) == (2, True), run.err
    assert cli("compare", passage_file("john"), "foreign", "--backend", "vq").code == 0


@pytest.mark.parametrize("store_backend", ["vq"])
def test_only_a_store_that_is_named_lends_its_model(cli, store, monkeypatch):
    monkeypatch.setenv("SPKENGINE_STORE", str(store))
    assert [cli("embed", JOHN, *more).json[0]["backend"] for more in ([], ["--store", store])] == [
        "compact",
        "vq",
    ]
    assert "not vectors" in cli("embed", JOHN, "--store", store, "--out", "a.npy").err


def test_embed_goes_on_after_a_bad_file_and_keeps_its_row(cli):
    files = "quiet.wav", JOHN, "missing.wav"
    run, wanted = cli("embed", *files), spkengine.embed(JOHN)
    assert (run.code, [bool(line["error"]) for line in run.json]) == (2, [True, False, True])
    assert Voiceprint.from_text(run.json[1]["voiceprint"]) == wanted
    assert np.array_equal(np.float32(run.json[1]["vector"]), wanted.vector)

    assert [cli("embed", *files, "--out", out).code for out in ("a.npy", "a.npz", "a.jsonl")] == [2, 2, 2]
    blank = np.full_like(wanted.vector, np.nan)
    np.testing.assert_array_equal(np.load("a.npy"), [blank, wanted.vector, blank])
    np.testing.assert_array_equal(np.load("a.npz")["vectors"], np.load("a.npy"))
    assert np.load("a.npz")["labels"].tolist() == list(map(str, files))
    assert Path("a.jsonl").read_text() == run.out
    assert {file.stat().st_mode & 0o777 for file in Path().glob("a.*")} == {0o600}


def test_no_output_replaces_an_input_or_a_store(cli, store):
    clip = shutil.copy(JOHN, "clip.opus")
    assert "an input" in cli("embed", clip, "--out", clip).err
    assert "a store" in cli("voiceprints", "--store", store, "--out", store).err


@pytest.mark.parametrize("store_backend", ["compact", "vq"])
def test_people_move_to_a_new_store_through_a_pipe(cli, engine, monkeypatch):
    lines = cli("voiceprints", "--store", engine.path).out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    assert cli("add-voiceprints", "-", "--store", "new.db", "--json").json == [{"added": 2, "speakers": 2}]
    with Engine.open("new.db") as new:
        assert (new.backend, new.identify(JOHN).name) == (engine.backend, "john")
    assert [one["name"] for one in cli("voiceprints", "CORI", "--store", "new.db").json] == ["cori"]


def test_voiceprints_are_added_under_a_name_all_or_none(cli, john):
    Path("bare").write_bytes(john.to_bytes())
    assert "give --name" in cli("add-voiceprints", "bare").err
    assert not Path("default.db").exists()
    assert cli("add-voiceprints", "bare", "--name", "john").code == 0

    (cori,) = cli("embed", passage_file("cori"), probe_file("cori"), "--name", "cori").json
    assert cori["speech_seconds"] > 26
    Path("cut.jsonl").write_text(f"{json.dumps(cori)}\n\n{json.dumps(cori)[:-99]}")
    assert "cut.jsonl, line 3" in cli("add-voiceprints", "cut.jsonl").err
    Path("cori.jsonl").write_text(json.dumps(cori))
    assert "somebody else" in cli("add-voiceprints", "cori.jsonl", "--name", "john").err
    assert [(one["name"], one["clips"]) for one in cli("speakers", "--json").json] == [("john", 1)]
    assert cli("add-voiceprints", "cori.jsonl", "--name", "john", "--force").code == 0
