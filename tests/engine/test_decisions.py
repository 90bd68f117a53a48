import json

import numpy as np
import pydantic
import pytest

from spkengine import Audio, Engine
from spkengine.errors import ArgumentError, AudioError, UnknownSpeakerError
from voices import another_voice, encoded, noise, passage, probe, probe_file, resampled, silence


def test_a_true_claim_is_accepted_with_its_score_threshold_and_reason(engine):
    claim = engine.verify("john", probe_file("john"))
    assert claim.decision == "accept"
    assert claim.accepted
    assert claim
    assert claim.score > claim.threshold
    assert f"{claim.score:.2f}" in claim.reason
    assert "1 stranger in 100" in claim.reason


@pytest.mark.parametrize(("name", "speaker"), [("john", "cori"), ("cori", "john"), ("cori", "stranger")])
def test_a_false_claim_is_rejected(engine, name, speaker):
    claim = engine.verify(name, probe(speaker))
    assert claim.decision == "reject"
    assert not claim


def test_members_are_named_best_first(engine):
    who = engine.identify(probe("cori"))
    assert (who.decision, who.name) == ("identified", "cori")
    assert [candidate.name for candidate in who.candidates] == ["cori", "john"]
    assert who.margin == pytest.approx(who.candidates[0].score - who.candidates[1].score)
    assert len(engine.identify(probe("cori"), top=1).candidates) == 1


@pytest.mark.parametrize("among", [None, ["cori"]])
def test_a_stranger_is_unknown(engine, among):
    who = engine.identify(probe("stranger"), among=among)
    assert (who.decision, who.name, bool(who)) == ("unknown", None, False)


def test_nobody_is_named_by_an_empty_store(empty):
    assert empty.identify(probe("john"), closed_set=True).decision == "unknown"


def test_a_closed_set_always_names_somebody(engine):
    who = engine.identify(probe("stranger", 0, 0.7), closed_set=True)
    assert who.decision == "identified"
    assert who.threshold is None


def test_among_leaves_the_others_out(engine):
    assert [one.name for one in engine.identify(probe("cori"), among=["JOHN", "john"]).candidates] == ["john"]
    with pytest.raises(UnknownSpeakerError):
        engine.identify(probe("cori"), among=["nobody"])


def test_verify_and_identify_give_one_score(engine):
    for candidate in engine.identify(probe("john")).candidates:
        assert engine.verify(candidate.name, probe("john")).score == pytest.approx(candidate.score, abs=1e-6)


def test_the_threshold_rises_with_strictness_and_with_the_number_of_people(engine):
    loose, strict = (
        engine.verify("john", probe("john"), false_accept_rate=r).threshold for r in (0.01, 0.005)
    )
    assert strict > loose
    assert engine.identify(probe("john")).threshold == pytest.approx(strict, abs=0.01)


def test_an_explicit_threshold_decides(engine):
    score = engine.verify("john", probe("john")).score
    assert engine.verify("john", probe("john"), threshold=score).accepted
    assert not engine.verify("john", probe("john"), threshold=score + 0.01).accepted


@pytest.mark.parametrize(
    "choices",
    [
        {"false_accept_rate": 0},
        {"false_accept_rate": 1},
        {"false_accept_rate": "1%"},
        {"threshold": float("nan")},
        {"threshold": 1, "false_accept_rate": 0.1},
        {"threshold": 1, "closed_set": True},
        {"top": 0},
        {"among": []},
    ],
)
def test_senseless_choices_are_errors(engine, choices):
    with pytest.raises(ArgumentError):
        engine.identify(probe("john"), **choices)


def test_a_rate_beyond_the_calibration_is_not_promised(engine):
    claim = engine.verify("john", probe("john"), false_accept_rate=1e-30)
    assert claim.decision == "inconclusive"
    assert "calibrate" in claim.reason


@pytest.mark.parametrize("seconds", [0, 0.01, 0.3])
def test_too_little_speech_is_inconclusive(engine, seconds):
    sound = probe("john", 1, 1 + seconds)
    for result in (engine.verify("john", sound), engine.identify(sound)):
        assert result.decision == "inconclusive"
        assert "needs 0.6 s" in result.reason
        assert result.score is None


@pytest.mark.parametrize("sound", [silence(5), noise(5)])
def test_what_is_not_speech_is_never_matched(engine, sound):
    assert engine.verify("john", sound, threshold=-100).decision == "inconclusive"
    assert engine.identify(sound, closed_set=True).decision == "inconclusive"


def test_too_little_enrolled_is_inconclusive_unless_the_setting_allows_it(empty):
    assert not empty.enroll("john", passage("john", 0, 4)).ready
    for result in (empty.verify("john", probe("john")), empty.identify(probe("john"))):
        assert result.decision == "inconclusive"
        assert "5 s" in result.reason
    assert empty.identify(probe("john"), closed_set=True).name == "john"
    with Engine.open(empty.path, min_enrolled_seconds=2) as lenient:
        assert lenient.verify("john", probe("john")).accepted


def test_an_unenrolled_name_is_an_error_with_near_names(engine):
    with pytest.raises(UnknownSpeakerError, match="did you mean 'john'"):
        engine.verify("jhon", probe("john"))


@pytest.mark.parametrize(
    "form",
    [
        lambda sound: Audio((sound.samples * 32767).astype(np.int16), 16_000),
        lambda sound: Audio((sound.samples * 2.0**31).astype(np.int32), 16_000),
        lambda sound: Audio(sound.samples * 32767, 16_000),
        lambda sound: Audio(sound.samples * 10 ** (-30 / 20), 16_000),
        lambda sound: Audio(sound.samples + 0.1, 16_000),
        lambda sound: Audio(np.hstack([sound.samples, -sound.samples]), 16_000),
        lambda sound: Audio(np.hstack([0 * sound.samples, sound.samples]).T, 16_000),
        lambda sound: resampled(sound, 44_100),
        encoded,
    ],
)
@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
def test_the_form_of_a_clip_hardly_moves_its_score(engine, form):
    assert engine.verify("john", form(probe("john"))).score == pytest.approx(
        engine.verify("john", probe("john")).score, abs=0.2
    )


def test_a_channel_can_be_chosen(engine):
    call = Audio(np.hstack([probe(name, 0, 4).samples for name in ("john", "cori")]), 16_000)
    assert [engine.identify(call, channel=channel).name for channel in (0, 1)] == ["john", "cori"]
    with pytest.raises(AudioError, match="no channel 2"):
        engine.identify(call, channel=2)


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
def test_telephone_speech_meets_a_wideband_enrolment(engine):
    assert engine.identify(resampled(probe("john"), 8_000)).name == "john"
    assert engine.identify(resampled(probe("stranger"), 8_000)).decision == "unknown"


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
def test_wideband_speech_meets_a_telephone_enrolment(empty):
    empty.enroll("john", passage("john"))
    empty.enroll("cori", resampled(passage("cori"), 8_000))
    assert [empty.identify(probe(name)).name for name in ("john", "cori", "stranger")] == [
        "john",
        "cori",
        None,
    ]


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
def test_a_long_enrolment_does_not_outweigh_a_short_one(empty):
    empty.enroll("long", Audio(np.tile(another_voice(passage("john"), 1).samples, (13, 1)), 16_000))
    empty.enroll("short", another_voice(passage("john", 0, 12), 1.15))
    assert empty.identify(another_voice(probe("john"), 1.15)).name == "short"


def test_a_batch_gives_each_clip_its_own_result_in_order(engine, tmp_path):
    clips = [probe("john", 0, 2), passage("cori"), tmp_path / "missing.wav", probe_file("stranger")] * 3
    results = engine.identify_many(clips)
    assert [result.name for result in results] == ["john", "cori", None, None] * 3
    assert "missing.wav" in results[2].error
    assert results[3].source.endswith("stranger.opus")
    assert results[0] == results[4] == engine.identify(clips[0])


def test_results_are_frozen_and_serialise(engine):
    claim = engine.verify("john", probe("john"))
    assert json.loads(claim.to_json())["accepted"] is True
    with pytest.raises(pydantic.ValidationError):
        claim.decision = "reject"


def test_a_bare_array_is_an_error(engine):
    with pytest.raises(AudioError, match="no rate"):
        engine.identify(np.zeros(16_000))
    with pytest.raises(AudioError, match="no rate"):
        engine.enroll("john", np.zeros(16_000))
