import shutil

import numpy as np
import pytest

from spkengine import Audio, Engine
from spkengine.errors import (
    ArgumentError,
    AudioError,
    NoSpeechError,
    StoreError,
    UnknownSpeakerError,
    WrongSpeakerError,
)
from spkengine.model.speaker_model import Scorer
from voices import SAMPLES, encoded, noise, passage, passage_file, probe, probe_file, resampled, silence


def test_enrolment_adds_up_and_reports_progress(empty):
    first = empty.enroll("john", passage("john", 0, 4))
    assert (first.ready, first.clips) == (False, 1)
    assert 2.5 < first.speech_seconds <= 4
    second = empty.enroll("John ", [passage("john", 4, 9), passage("john", 9, 14)])
    assert (second.name, second.ready, second.clips) == ("john", True, 3)
    assert second.speech_seconds == pytest.approx(first.speech_seconds + second.added_seconds)
    assert second.fraction == second.speech_seconds / 20


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
def test_enrolling_in_steps_gives_the_voiceprint_of_enrolling_at_once(empty):
    halves = [passage("john", 0, 12), passage("john", 12)]
    empty.enroll("at once", halves)
    for half in halves:
        empty.enroll("in steps", half)
    first, second = empty.identify(probe("john")).candidates
    assert first.score == pytest.approx(second.score, abs=0.05)


def test_silence_around_speech_is_not_counted(empty):
    padded = np.vstack([silence(60).samples, probe("john").samples, silence(60).samples])
    plain = empty.enroll("plain", probe("john")).speech_seconds
    assert empty.enroll("padded", Audio(padded, 16_000)).speech_seconds == pytest.approx(plain, abs=0.4)


def test_the_same_clip_counts_once(engine):
    before = engine.speaker("john")
    again = engine.enroll("john", passage_file("john").read_bytes())
    assert (again.added_seconds, engine.speaker("john")) == (0, before)
    assert "counts once" in again.warnings[0]
    assert engine.enroll("john", [probe("john"), probe("john")]).clips == 2


@pytest.mark.parametrize("sound", [silence(10), noise(10), silence(0)])
def test_what_is_not_speech_is_never_enrolled(empty, sound):
    with pytest.raises(NoSpeechError):
        empty.enroll("nobody", sound)
    assert empty.speakers() == []


def test_a_silent_clip_among_others_is_left_out(empty):
    result = empty.enroll("john", [silence(3), passage("john")])
    assert result.clips == 1
    assert "no speech" in result.warnings[0]


def test_one_bad_file_enrols_nothing(engine, tmp_path):
    before = engine.speakers()
    with pytest.raises(AudioError, match=r"missing\.wav"):
        engine.enroll("john", [probe_file("john"), tmp_path / "missing.wav"])
    assert engine.speakers() == before


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
def test_somebody_else_is_refused_unless_forced(engine):
    before = engine.speaker("john"), engine.verify("john", probe("john")).score
    with pytest.raises(WrongSpeakerError, match=r"cori\.opus"):
        engine.enroll("john", [probe_file("john"), probe_file("cori")])
    assert (engine.speaker("john"), engine.verify("john", probe("john")).score) == before
    assert engine.enroll("john", probe("cori"), force=True).clips == 2


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
def test_somebody_else_among_the_first_clips_is_refused(empty):
    with pytest.raises(WrongSpeakerError):
        empty.enroll("john", [passage("john"), passage("cori")])


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
def test_a_new_name_with_a_known_voice_is_pointed_out(engine):
    twin = engine.enroll("twin", probe("john"))
    assert twin.sounds_like == "john"
    assert "sounds like john" in twin.warnings[-1]
    assert engine.enroll("new", probe("stranger")).sounds_like is None


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda samples: Audio(np.clip(samples * 8, -1, 1), 16_000), "clipped"),
        (lambda samples: Audio(samples + noise(12).samples * 4 * samples.std(), 16_000), "noisy"),
        (lambda samples: resampled(Audio(samples, 16_000), 8_000), "telephone"),
    ],
)
def test_poor_recordings_are_pointed_out(empty, spoil, word):
    assert empty.enroll("clean", passage("cori")).warnings == ()
    (warning,) = empty.enroll("spoilt", spoil(passage("john", 0, 12).samples)).warnings
    assert word in warning


def test_afresh_drops_the_earlier_speech(engine):
    assert engine.enroll("john", probe("stranger"), afresh=True).clips == 1
    assert engine.identify(probe("stranger"), closed_set=True).name == "john"
    assert engine.verify("john", probe("john"), threshold=3).decision != "accept"


def test_folders_enrol_one_person_each_and_go_on_after_a_failure(empty, tmp_path):
    people = shutil.copytree(SAMPLES / "enroll", tmp_path / "people")
    (people / "deaf").mkdir()
    (people / "deaf" / "quiet.wav").write_bytes(encoded(silence(2)))
    results = empty.enroll_folders(people)
    assert [(one.name, one.ready, bool(one.error)) for one in results] == [
        ("cori", True, False),
        ("deaf", False, True),
        ("john", True, False),
    ]


def test_rename_and_remove(engine):
    assert engine.identify(probe("john")).name == "john"
    engine.rename("john", "John")
    assert engine.identify(probe("john")).name == "John"
    with pytest.raises(ArgumentError, match="already enrolled"):
        engine.rename("John", "CORI")
    engine.remove("john")
    assert [speaker.name for speaker in engine.speakers()] == ["cori"]
    assert engine.identify(probe("john")).decision == "unknown"
    with pytest.raises(UnknownSpeakerError):
        engine.verify("john", probe("john"))


def test_a_store_that_keeps_no_speech_still_adds_but_cannot_rebuild(tmp_path):
    with Engine.open(tmp_path / "private.db", keep_speech=False) as engine:
        engine.enroll("john", passage("john", 0, 12))
    with Engine.open(tmp_path / "private.db") as engine:
        assert engine.enroll("john", passage("john", 12)).clips == 2
        assert engine.verify("john", probe("john")).accepted
        with pytest.raises(StoreError, match="not kept the speech of john"):
            engine.rebuild(gate=False)
    assert b"fLaC" not in (tmp_path / "private.db").read_bytes()


def test_a_newcomer_repacks_few_others_and_every_change_is_seen(empty, monkeypatch):
    packed, pack = [], Scorer.pack
    monkeypatch.setattr(
        Scorer, "pack", lambda scorer, stack: packed.append(len(stack)) or pack(scorer, stack)
    )
    for number in range(32):
        empty.enroll(str(number), passage(("john", "cori")[number % 2], number / 4, number / 4 + 6))
    assert sum(packed) < 32 * 4
    for change in (
        lambda: None,
        lambda: empty.remove("31"),
        lambda: empty.rename("17", "x"),
        lambda: empty.enroll("30", passage("john", 15), force=True),
        lambda: empty.remove("0"),
    ):
        change()
        with Engine.open(empty.path) as fresh:
            assert empty.identify(probe("john"), top=99) == fresh.identify(probe("john"), top=99)
