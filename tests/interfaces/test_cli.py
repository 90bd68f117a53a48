import shutil
import subprocess
import sys

import pytest

from spkengine import Engine
from voices import SAMPLES, encoded, passage_file, probe_file, silence


def test_enrol_then_list_from_the_default_store(cli):
    assert "ready" in cli("enroll", "[bold]x", passage_file("john")).out
    assert "[bold]x" in cli("speakers").out
    assert cli("rename", "[BOLD]X", "john").code == 0
    assert [person["name"] for person in cli("speakers", "--json").json] == ["john"]
    assert cli("remove", "john").code == 0
    assert "Nobody is enrolled" in cli("speakers").out


def test_a_clip_is_listed_and_taken_back(cli, store, engine, tmp_path):
    slip = shutil.copy(probe_file("cori"), tmp_path / "[red]slip\x1b.opus")
    refused = cli("enroll", "john", slip, "--store", store)
    assert (refused.code, "--force" in refused.err) == (2, True)
    assert cli("enroll", "john", slip, "--force", "--store", store).code == 0
    table = cli("clips", "JOHN", "--store", store).out
    assert ("[red]slip" in table, "\x1b" in table, len(table.splitlines())) == (True, False, 3)
    assert cli("clips", "john", "--store", store, "--json").json == [
        clip.model_dump(mode="json") for clip in engine.clips("john")
    ]

    assert "no clip 0" in cli("remove", "john", "--clip", 0, "--store", store).err
    assert "Removed clip 2 of john" in cli("remove", "john", "--clip", 2, "--store", store).out
    last = cli("remove", "john", "--clip", 1, "--store", store, "--json")
    assert (last.code, "only clip" in last.json[0]["error"]) == (2, True)
    engine.enroll("john", probe_file("john"))
    (left,) = cli("remove", "john", "--clip", 1, "--store", store, "--json").json
    assert left == engine.speaker("john").model_dump(mode="json")
    assert [clip.id for clip in engine.clips("john")] == [3]


def test_enrol_folders(cli):
    run = cli("enroll", "--folders", SAMPLES / "enroll", "--json")
    assert [(one["name"], one["ready"]) for one in run.json] == [("cori", True), ("john", True)]


def test_verify_has_an_exit_code_for_each_outcome(cli, store, tmp_path):
    (tmp_path / "quiet.wav").write_bytes(encoded(silence(3)))
    files = [probe_file("john"), probe_file("cori"), tmp_path / "missing.wav", tmp_path / "quiet.wav"]
    runs = [cli("verify", "john", file, "--store", store) for file in files]
    assert [run.code for run in runs] == [0, 1, 2, 3]
    assert [run.out.partition(" ")[0] for run in runs] == ["ACCEPTED", "REJECTED", "", "INCONCLUSIVE"]
    assert "missing.wav" in runs[2].err


def test_json_has_the_python_fields(cli, store, engine):
    (printed,) = cli("verify", "john", probe_file("john"), "--store", store, "--json").json
    assert printed == engine.verify("john", probe_file("john")).model_dump(mode="json")
    assert (
        "did you mean"
        in cli("verify", "jon", probe_file("john"), "--store", store, "--json").json[0]["error"]
    )


def test_identify_goes_on_after_a_bad_file(cli, store, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    run = cli("identify", tmp_path / "bad.wav", SAMPLES / "probes", "--store", store, "--json", "--top", 1)
    assert run.code == 2
    assert [one["name"] for one in run.json] == [None, "cori", "john", None]
    assert "bad.wav" in run.err


@pytest.mark.parametrize(
    "command", [["speakers"], ["clips", "john"], ["verify", "john", "x.wav"], ["remove", "john"], ["rebuild"]]
)
def test_a_mistyped_store_creates_nothing(cli, tmp_path, command):
    run = cli(*command, "--store", tmp_path / "typo" / "voices.db")
    assert (run.code, list(tmp_path.iterdir())) == (2, [])
    assert "there is no store" in run.err


def test_a_config_file_sets_the_strictness(cli, store, tmp_path):
    (tmp_path / "strict.toml").write_text("false_accept_rate = 0.001")
    run = cli("verify", "john", probe_file("john"), "--store", store, "--config", tmp_path / "strict.toml")
    assert "1 stranger in 1,000" in run.out


def test_plugins_are_listed_with_their_options(cli):
    listed = {one["name"]: one for one in cli("plugins", "--json").json}
    assert listed["gmm-ubm"]["kind"] == "backend"
    assert {"name": "cepstra", "default": 15} in [
        {"name": option["name"], "default": option["default"]} for option in listed["mfcc"]["options"]
    ]


def test_the_demo_accepts_rejects_and_knows_no_stranger(cli, tmp_path):
    assert [step["decision"] for step in cli("demo", "--json").json] == [
        "accept",
        "reject",
        "identified",
        "unknown",
    ]
    assert list(tmp_path.iterdir()) == []


def test_another_process_adds_to_the_store_of_a_running_engine(tmp_path):
    with Engine.open(tmp_path / "shared.db") as engine:
        engine.enroll("john", passage_file("john"))
        assert engine.identify(probe_file("cori")).name is None
        command = ["enroll", "cori", passage_file("cori"), "--store", engine.path]
        subprocess.run([sys.executable, "-m", "spkengine", *command], check=True)
        assert [engine.identify(probe_file(name)).name for name in ("john", "cori")] == ["john", "cori"]


def test_importing_the_engine_loads_no_heavy_library():
    code = "import sys; from spkengine import Audio, Engine; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout.split()
    assert "spkengine.engine" in loaded
    assert not {"textual", "av", "onnxruntime", "sounddevice", "fastapi", "distributed", "scipy"} & set(
        loaded
    )
