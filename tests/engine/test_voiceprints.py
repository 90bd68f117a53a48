import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

import spkengine
from spkengine import Engine, Voiceprint
from spkengine.errors import ArgumentError, NoSpeechError, StoreError, VoiceprintError, WrongSpeakerError
from voices import in_turn, noise, passage, passage_file, probe, probe_file, silence

BACKENDS = ["compact", "gmm-ubm", "vq"]


@pytest.fixture(scope="module")
def john():
    return spkengine.embed(passage_file("john"))


def strangers(like, count, seed=0):
    vectors = np.random.default_rng(seed).standard_normal((count, len(like.vector)), np.float32)
    return ((f"person {seed}-{row}", replace(like, vector=vector)) for row, vector in enumerate(vectors))


def test_two_clips_are_compared_with_no_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert spkengine.compare(passage_file("john"), probe_file("john"))
    assert spkengine.compare(probe("john", 0, 2.5), probe("john", 2.5))
    assert spkengine.compare(passage_file("john"), probe_file("stranger")).decision == "reject"
    assert not list(tmp_path.iterdir())


def test_a_voiceprint_is_a_frozen_value_of_length_one(john):
    assert john.vector.dtype == np.float32
    assert np.linalg.norm(john.vector) == pytest.approx(1)
    assert 20 < john.speech_seconds < 30
    assert john == Voiceprint.from_bytes(john.to_bytes()) == Voiceprint.from_text(john.to_text())
    assert john == pickle.loads(pickle.dumps(john)) != spkengine.embed(probe("john"))
    with pytest.raises(FrozenInstanceError):
        john.vector = None


@pytest.mark.parametrize("store_backend", BACKENDS)
def test_compare_gives_the_score_of_verify(engine):
    saved = Voiceprint.from_bytes(engine.embed(passage_file("john")).to_bytes())
    for clip in probe("john"), probe("stranger"):
        wanted = engine.verify("john", clip)
        for first in saved, passage_file("john"), engine.voiceprint("john"):
            claim = engine.compare(first, clip)
            assert (claim.decision, claim.threshold) == (wanted.decision, wanted.threshold)
            assert claim.score == pytest.approx(wanted.score, abs=1e-3)
        assert engine.compare(clip, saved).score == pytest.approx(wanted.score, abs=1e-3)


@pytest.mark.parametrize("backend", ["compact", "gmm-ubm"])
def test_a_brief_clip_scores_the_same_on_either_side(backend):
    clips = probe("john", 0, 1.5), passage("john", 0, 12)
    first, second = (spkengine.compare(*pair, backend=backend) for pair in (clips, clips[::-1]))
    assert first.score == second.score
    assert first.speech_seconds > 10 > second.speech_seconds


def test_two_voiceprints_are_compared_where_the_backend_can(john):
    assert spkengine.compare(john, spkengine.embed(probe("john")))
    assert not spkengine.compare(john, spkengine.embed(probe("stranger")))
    classic = spkengine.embed(passage("john"), backend="vq")
    assert classic.vector is None
    with pytest.raises(ArgumentError, match="one side as audio"):
        spkengine.compare(classic, classic, backend="vq")


def test_several_recordings_make_one_voiceprint(john):
    halves = spkengine.embed([passage("john", 0, 14), passage("john", 14), passage("john", 14)])
    assert halves.speech_seconds == pytest.approx(john.speech_seconds, abs=1)
    assert halves.vector @ john.vector > 0.95


@pytest.mark.parametrize("sound", [silence(3), noise(3)])
def test_silence_matches_nothing(sound, john):
    for pair in (sound, sound), (john, sound), (sound, john), (sound, probe("john")):
        assert spkengine.compare(*pair).decision == "inconclusive"
    with pytest.raises(NoSpeechError):
        spkengine.embed(sound)


def test_two_voices_on_either_side_are_not_accepted():
    both = in_turn(passage("john", 0, 8), passage("cori", 0, 5))
    for pair in (both, probe("john")), (probe("john"), both):
        claim = spkengine.compare(*pair)
        assert (claim.decision, "more than one voice" in claim.reason) == ("reject", True)


def test_every_damaged_byte_is_noticed(john):
    saved = john.to_bytes()
    damaged = [saved[:at] + bytes([saved[at] ^ 1]) + saved[at + 1 :] for at in range(len(saved))]
    for data in *damaged, saved[:-1], saved + b"\0", b"", "text", None:
        with pytest.raises(VoiceprintError):
            Voiceprint.from_bytes(data)


def test_a_voiceprint_of_another_model_is_refused(john, empty):
    other = spkengine.embed(passage("john"), backend="gmm-ubm")
    for pair in (john, other), (other, john), (other, probe("john")):
        with pytest.raises(VoiceprintError, match="the backend is 'gmm-ubm', not 'compact'"):
            spkengine.compare(*pair)
    with pytest.raises(VoiceprintError, match=r"'other'.*gmm-ubm"):
        empty.add_voiceprints([*strangers(john, 300), ("other", other)])
    assert not empty.count()


@pytest.mark.parametrize("vector", [np.zeros(192), np.full(192, np.nan), np.ones(5), None, "text"])
def test_a_bad_vector_is_refused(john, vector):
    with pytest.raises(VoiceprintError, match="vector"):
        spkengine.compare(replace(john, vector=vector), john)


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
@pytest.mark.parametrize("side", [[np.nan] * 5, [-4, 20, 0, 1, 0], [5, 20, 0, 1, -1_000], [1, 2]], ids=str)
def test_numbers_that_no_recording_gives_are_refused_whatever_the_checksum(empty, side):
    real = empty.embed(probe("cori"))
    arrays = {key: np.float32(side) if key.endswith("side") else one for key, one in real.arrays.items()}
    forged = Voiceprint.from_bytes(replace(real, arrays=arrays).to_bytes())
    with pytest.raises(VoiceprintError, match="damaged"):
        empty.compare(real, forged)
    with pytest.raises(VoiceprintError, match="damaged"):
        empty.add_voiceprints([("real", real), ("forged", forged)])


@pytest.mark.parametrize("store_backend", BACKENDS)
def test_people_move_between_stores_as_voiceprints(engine, empty):
    assert empty.add_voiceprints((one.name, engine.voiceprint(one.name)) for one in engine.speakers()) == 2
    found, wanted = empty.identify(probe("cori")), engine.identify(probe("cori"))
    assert (found.name, found.score) == ("cori", pytest.approx(wanted.score, abs=1e-3))
    assert [(clip.id, clip.speech_kept) for clip in empty.clips("cori")] == [(1, False)]


def test_somebody_who_came_as_a_voiceprint_is_like_anybody_else(empty, john, tmp_path):
    empty.add_voiceprints([*strangers(john, 600), ("John", john)])
    before = empty.verify("john", probe("john")).score
    assert empty.enroll("john", probe("john", 0, 3)).clips == 2
    empty.remove_clip("john", 2)
    empty.rename("john", "Johnny")
    empty.remove("person 0-7")
    empty.backup(tmp_path / "copy.db")
    empty.restore(tmp_path / "copy.db")
    assert empty.identify(probe("john")).name == "Johnny"
    assert empty.verify("johnny", probe("john")).score == pytest.approx(before, abs=0.02)
    assert (empty.count(), "JOHNNY" in empty, "john" in empty) == (600, True, False)
    assert [one.name for one in empty.speakers("N 0-59", limit=2)] == ["person 0-59", "person 0-590"]
    with pytest.raises(StoreError, match="not kept the speech"):
        empty.rebuild("gmm-ubm")


def test_a_name_that_is_there_gains_only_its_own_voice(empty, john):
    again, cori = spkengine.embed(probe("john")), spkengine.embed(probe("cori"))
    empty.add_voiceprints([("john", john), ("JOHN", again), ("john", Voiceprint.from_bytes(john.to_bytes()))])
    assert empty.speaker("john").clips == 2
    with pytest.raises(WrongSpeakerError):
        empty.add_voiceprints([("cori", cori), ("john", cori)])
    assert [one.name for one in empty.speakers()] == ["john"]


def test_names_that_share_a_checksum_stay_two_people(empty, john):
    empty.add_voiceprints(zip(["plumless", "buckeroo"], (one for _, one in strangers(john, 2)), strict=True))
    assert [(one.name, one.clips) for one in empty.speakers()] == [("buckeroo", 1), ("plumless", 1)]


def test_added_voiceprints_correct_the_store(empty, john):
    spread = np.random.default_rng(0).standard_normal((60, len(john.vector))) / len(john.vector) ** 0.5
    empty.add_voiceprints((str(n), replace(john, vector=john.vector + one)) for n, one in enumerate(spread))
    assert "hard to tell apart" in empty.advice()[0]


def test_a_store_in_memory_is_its_own_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Engine.open(":memory:") as engine, Engine.open(":memory:") as other:
        engine.enroll("john", passage("john"))
        assert (engine.identify(probe("john")).name, other.count(), list(tmp_path.iterdir())) == (
            "john",
            0,
            [],
        )
        engine.backup("kept.db")
        other.restore("kept.db")
        assert other.verify("john", probe("john"))
        with pytest.raises(ArgumentError, match="another process"):
            pickle.dumps(engine)
    with pytest.raises(StoreError, match="closed"):
        engine.speakers()
