"""The stores of the first release open with its people, and give its decisions."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest
import safetensors.numpy

import release_stores
from release.probes import BRIEF, CALLER, CORI, JOHN, NETWORK, ask, clip
from release_stores import FIXTURES, STORES, released_answers, released_store, sha256, shipped_model
from spkengine import Engine
from spkengine.errors import StoreError
from spkengine.store import trials
from voices import SAMPLES, passage


def as_released(score, engine):
    """What a score of the release must be today. Every comparison of scores goes through here."""
    # Only that store's people score high enough against each other to be corrected.
    if engine.backend == "neural" and score is not None:
        with closing(sqlite3.connect(engine.path)) as db:
            score = float(trials.correction(db).apply(score))
    return pytest.approx(score, abs=0.02)  # Instruction sets round differently.


@contextmanager
def opened(name, path):
    """With its backend named, so that it stays the one that gave the recorded scores, and the release's least probe."""
    if name == "neural" and not NETWORK.exists():
        pytest.skip(f"there is no {NETWORK}")
    options = {"model_file": NETWORK} if name == "neural" else None
    with Engine.open(
        path, backend=released_answers(name)["backend"], options=options, min_probe_seconds=1, create=False
    ) as engine:
        yield engine


@pytest.fixture(scope="module", params=STORES)
def release(request, tmp_path_factory):
    """An engine, only to be read, on each store as it is opened for the second time; and the recorded answers."""
    name = request.param
    path = released_store(name, tmp_path_factory.mktemp("release"))
    with opened(name, path):
        pass
    with opened(name, path) as engine:
        yield engine, released_answers(name)


def fields(result, keys):
    """Only these, since a result may gain others."""
    now = json.loads(result.to_json())
    return {key: now[key] for key in keys}


def assert_same_people(engine, answers):
    people = answers["speakers"]
    assert [fields(one, people[0]) for one in engine.speakers()] == people
    avatars = {one["name"]: engine.avatar(one["name"]) for one in people}
    assert {name: sha256(png) for name, png in avatars.items() if png} == answers["avatars"]
    assert (engine.has_noise, engine.input_device) == (answers["has_noise"], answers["input_device"])


def assert_same_results(engine, questions):
    assert questions
    for question in questions:
        now, then = ask(engine, question), question["result"]
        exact = "decision", "name", "false_accept_rate"
        assert fields(now, exact) == {key: then[key] for key in exact}, question
        assert now.threshold == pytest.approx(then["threshold"]), question
        assert now.speech_seconds == pytest.approx(then["speech_seconds"], abs=0.1), question
        assert now.score == as_released(then["score"], engine), question
        if question["call"] == "identify":
            scores = {one["name"]: as_released(one["score"], engine) for one in then["candidates"]}
            assert {one.name: one.score for one in now.candidates} == scores, question


def assert_tells_people_apart(engine):
    assert [engine.identify(clip(name)).name for name in ("john", "cori", "stranger")] == [JOHN, CORI, None]


def test_it_has_the_same_people_and_settings(release):
    engine, answers = release
    assert engine.backend == answers["backend"]
    assert_same_people(engine, answers)
    assert engine.speaker("CORI WEIẞ-O\u0304TA  李").name == CORI


@pytest.mark.parametrize("call", ["verify", "identify"])
def test_it_gives_the_same_decisions_and_scores(release, call):
    engine, answers = release
    assert_same_results(engine, answers[call])


def test_it_labels_the_same_turns(release):
    engine, answers = release
    (question,) = answers["label"]
    assert [(turn.name, turn.start, turn.end) for turn in ask(engine, question)] == [
        (turn["name"], pytest.approx(turn["start"], abs=0.5), pytest.approx(turn["end"], abs=0.5))
        for turn in question["result"]
    ]


@pytest.mark.parametrize("name", ["default", "no-speech", "vq"])
def test_with_no_backend_named_it_knows_the_same_people(name, tmp_path):
    """Whichever backend then serves it."""
    with Engine.open(released_store(name, tmp_path)) as engine:
        assert_same_people(engine, released_answers(name))
        assert_tells_people_apart(engine)
        assert engine.verify(CALLER, clip("caller")).accepted
        assert engine.verify(BRIEF, clip("john")).decision == "inconclusive"


@pytest.mark.parametrize("name", ["default", "no-speech"])
def test_it_knows_its_clips_and_takes_changes(name, tmp_path):
    path = released_store(name, tmp_path)
    with opened(name, path) as engine:
        again = engine.enroll(JOHN, FIXTURES / "stores" / "john-last-clip.flac")
        assert (again.clips, again.added_seconds) == (2, 0)
        more = engine.enroll(JOHN, passage("john", 16, 20))
        assert (more.clips, more.speech_seconds) == (3, pytest.approx(again.speech_seconds + 3.5, abs=0.5))
        engine.remove(CALLER)
        engine.rename(BRIEF, "Gone")  # The name of somebody whom the release removed.
    with opened(name, path) as engine:
        assert [one.name for one in engine.speakers()] == [CORI, "Gone", JOHN]
        assert_tells_people_apart(engine)
        assert not engine.identify(clip("caller"))


def test_kept_speech_moves_everyone_to_another_backend(tmp_path):
    with opened("vq", released_store("vq", tmp_path)) as engine:
        engine.rebuild("gmm-ubm")
        assert engine.backend == "gmm-ubm"
        assert [one.name for one in engine.speakers()] == [BRIEF, CALLER, CORI, JOHN]
        assert_tells_people_apart(engine)
        assert engine.identify(clip("caller")).name == CALLER


def test_a_store_without_speech_cannot_move_and_still_keeps_none(tmp_path):
    path, answers = released_store("no-speech", tmp_path), released_answers("no-speech")
    with opened("no-speech", path) as engine:
        with pytest.raises(StoreError):
            engine.rebuild("vq")
        assert_same_results(engine, answers["identify"][:2])
        for one in engine.speakers():
            engine.remove(one.name)
        engine.enroll("New", clip("stranger"))
        with pytest.raises(StoreError, match="New"):
            engine.rebuild("vq")


def test_a_calibration_of_ones_own_outlasts_a_rebuild(tmp_path):
    """It is far stricter than the shipped one."""
    with opened("calibrated", released_store("calibrated", tmp_path)) as engine:
        engine.rebuild()
        assert engine.verify(JOHN, clip("john"), false_accept_rate=0.001).decision == "reject"
        engine.rebuild("gmm-ubm", shipped=True)
        assert engine.verify(JOHN, clip("john"), false_accept_rate=0.001).decision == "accept"


def test_a_store_of_the_release_restores_as_a_backup(empty, tmp_path):
    backup, answers = released_store("vq", tmp_path), released_answers("vq")
    before = backup.read_bytes()
    empty.restore(backup)
    assert_same_people(empty, answers)
    assert_same_results(empty, answers["identify"])
    assert backup.read_bytes() == before


def test_the_command_line_decides_as_the_release_did(cli, tmp_path):
    path = released_store("default", tmp_path)
    claims = [(JOHN, "john"), (CORI, "john"), (BRIEF, "john"), ("Gone", "john")]
    codes = [
        cli("verify", name, SAMPLES / f"probes/{who}.opus", "--store", path).code for name, who in claims
    ]
    assert codes == [0, 1, 3, 2]


def test_the_sample_clips_are_those_that_the_release_heard():
    recorded = json.loads((FIXTURES / "release.json").read_text())["samples"]
    assert {name: sha256((SAMPLES / name).read_bytes()) for name in recorded} == recorded


def test_a_changed_shipped_model_is_noticed(tmp_path, monkeypatch):
    arrays = safetensors.numpy.load_file(shipped_model("spkengine", "vq.safetensors"))
    key = next(key for key in arrays if key.startswith("wide/shared/"))
    shutil.copytree(FIXTURES / "stores", tmp_path / "stores")
    safetensors.numpy.save_file(arrays | {key: arrays[key] + 1}, tmp_path / "vq.safetensors")
    monkeypatch.setattr(release_stores, "FIXTURES", tmp_path)
    with pytest.raises(AssertionError, match="not what the release wrote"):
        released_store("vq", tmp_path)
