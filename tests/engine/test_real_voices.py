"""Who is let in, on a little real speech. The benchmarks measure the rates: this shows that they are of that order."""

from functools import cache

import numpy as np
import pytest
import soundfile

from spkengine import Engine, audio
from spkengine.errors import SeveralVoicesError, WrongSpeakerError
from voices import RATE, SHARED, at_once, clip, gated, in_turn, needs_shared, softer

pytestmark = needs_shared

PEOPLE = range(10)
PAIRS = [(person, (person + 1) % len(PEOPLE)) for person in PEOPLE]


@cache
def speakers():
    """The files of those who speak for long enough."""
    everyone = (
        sorted(folder.iterdir()) for folder in sorted(SHARED.glob("speech/calibration/librispeech-*"))
    )
    return [files for files in everyone if sum(soundfile.info(file).duration for file in files) >= 16]


@cache
def recording(person):
    samples = np.concatenate(list(map(audio.read, speakers()[person])))[: 16 * RATE]
    return 0.05 * samples / samples.std()


def enrolment(person):
    return clip(recording(person), 0, 11)


def claim(person, seconds=5):
    return clip(recording(person), 11, 11 + seconds)


@pytest.fixture(scope="module")
def ten(tmp_path_factory):
    """Only to be read."""
    with Engine.open(tmp_path_factory.mktemp("real") / "voices.db") as engine:
        for person in PEOPLE:
            engine.enroll(str(person), enrolment(person))
        yield engine


@pytest.fixture
def copy(ten, empty):
    empty.restore(ten.path)
    return empty


def refused(error, engine, name, sound):
    try:
        engine.enroll(name, sound)
    except error:
        return True
    return False


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])
def test_a_noise_gate_on_both_sides_lets_few_strangers_in(empty):
    for person in PEOPLE:
        empty.enroll(str(person), gated(enrolment(person)), force=True)
    passed, threshold = {True: [], False: []}, empty.verify("0", claim(0)).threshold
    for person in PEOPLE:
        for one in empty.identify(gated(claim(person)), top=len(PEOPLE)).candidates:
            passed[one.name == str(person)].append(one.score >= threshold)
    assert np.mean(passed[True]) >= 0.9
    assert np.mean(passed[False]) < 0.04


def test_a_noise_gate_makes_no_second_voice_and_hides_few(ten):
    def doubted(sound):
        return "at once" in ten.verify("0", gated(sound), threshold=-100).reason

    assert not any(doubted(clip(recording(one), start, start + 5)) for one in PEOPLE for start in (0, 5, 10))
    assert sum(doubted(at_once(claim(one), claim(other))) for one, other in PAIRS) >= 7


def test_somebody_elses_clip_is_refused_and_ones_own_is_added(copy):
    assert sum(refused(WrongSpeakerError, copy, str(one), claim(other)) for one, other in PAIRS) >= 9
    assert sum(refused(WrongSpeakerError, copy, str(one), claim(one)) for one in PEOPLE) <= 1


def test_an_enrolment_of_two_is_refused(empty):
    mixed = [in_turn(enrolment(one), clip(recording(other), 0, 7)) for one, other in PAIRS]
    assert sum(refused(SeveralVoicesError, empty, str(n), both) for n, both in enumerate(mixed)) >= 9


@pytest.mark.parametrize(
    ("mix", "most"),
    [
        (lambda own, other: in_turn(claim(other), claim(own, 2)), 1),
        (lambda own, other: in_turn(claim(other), softer(claim(own), 25)), 1),
        (lambda own, other: at_once(claim(other), claim(own)), 2),
    ],
    ids=["briefly", "faintly", "at once"],
)
def test_an_impostor_gains_little_by_playing_the_true_speaker(ten, mix, most):
    assert sum(ten.verify(str(own), mix(own, other)).accepted for own, other in PAIRS) <= most


def test_a_sneeze_and_a_distant_voice_spoil_few_claims(ten):
    sneezes = sorted(SHARED.glob("speech/noise/person_sneeze/*.opus"))
    sneezed = [in_turn(claim(one), clip(audio.read(sneezes[one]), 0, 2)) for one in PEOPLE]
    distant = [in_turn(claim(one), softer(claim(other), 28)) for one, other in PAIRS]
    for claims in (sneezed, distant):
        assert sum(ten.verify(str(one), claims[one]).accepted for one in PEOPLE) >= 9


def test_calibrating_at_ten_people_still_serves_eleven_more(copy):
    before = copy.identify(claim(1))
    assert copy.calibrate().speakers >= 8
    assert copy.identify(claim(1)).score <= before.score
    for person in range(10, 21):
        copy.enroll(str(person), enrolment(person))
    assert [copy.identify(claim(person)).name for person in (1, 20, 21)] == ["1", "20", None]
    assert copy.enroll("twin", claim(20)).sounds_like == "20"
