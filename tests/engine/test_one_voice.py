"""One name is one voice, and what is no voice makes nobody alike. These are the sample voices."""

import io
import re
from statistics import NormalDist

import numpy as np
import pytest

from spkengine import Audio, Engine
from spkengine.errors import SeveralVoicesError, WrongSpeakerError
from voices import (
    RATE,
    another_voice,
    at_once,
    encoded,
    gated,
    in_turn,
    noise,
    passage,
    probe,
    silence,
    softer,
)

two_backends = pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm"])


def times_in(message):
    return [[float(time) for time in span] for span in re.findall(r"([\d.]+)-([\d.]+)", str(message))]


@pytest.mark.parametrize("store_backend", ["compact", "gmm-ubm", "gmm", "vq"])
def test_digital_silence_does_not_make_strangers_alike(empty):
    impostors = probe("cori"), probe("stranger")
    empty.enroll("john", passage("john"))
    usual_scores = [empty.verify("john", impostor).score for impostor in impostors]
    empty.enroll("john", gated(passage("john")), afresh=True)
    assert empty.verify("john", gated(probe("john"))).accepted
    for impostor, usual in zip(impostors, usual_scores, strict=True):
        very_quiet = Audio((impostor.samples * 60).astype(np.int16), RATE)
        for claim in (empty.verify("john", sound) for sound in (gated(impostor), very_quiet)):
            assert (claim.decision, claim.score < usual + 1) == ("reject", True)


@two_backends
def test_a_clip_is_refused_just_where_a_claim_with_it_would_be(engine):
    with pytest.raises(WrongSpeakerError, match=r"somebody else.*different microphone.*force"):
        engine.enroll("john", probe("stranger"))
    doubtful = another_voice(probe("john", 0, 2), 0.92)
    just = NormalDist().cdf(-engine.verify("john", doubtful).score)
    with Engine.open(engine.path, false_accept_rate=just / 1.5) as strict:
        assert strict.verify("john", doubtful).decision == "reject"
        with pytest.raises(WrongSpeakerError):
            strict.enroll("john", doubtful)
    with Engine.open(engine.path, false_accept_rate=just * 1.5) as lenient:
        assert lenient.enroll("john", doubtful).clips == 2


@two_backends
def test_an_enrolment_of_two_in_turn_is_refused_with_their_times_unless_forced(empty):
    both = in_turn(silence(5), passage("john", 0, 9), passage("cori", 0, 6))
    with pytest.raises(SeveralVoicesError, match="force") as refusal:
        empty.enroll("both", both)
    np.testing.assert_allclose(times_in(refusal.value), [[5, 14], [14, 20]], atol=1)
    assert empty.speakers() == []
    assert empty.enroll("both", both, force=True).ready


@pytest.mark.parametrize("form", [lambda sound: sound, encoded, lambda sound: io.BytesIO(encoded(sound))])
def test_an_enrolment_with_a_voice_on_each_channel_is_refused_until_one_is_chosen(empty, form):
    call = Audio(np.hstack([passage(name, 0, 7).samples for name in ("john", "cori")]), RATE)
    with pytest.raises(
        SeveralVoicesError, match=r"channel 0 \(.* s\) and another on channel 1 \(.*--channel"
    ):
        empty.enroll("both", form(call))
    empty.enroll("cori", form(call), channel=1)
    assert [empty.verify("cori", probe(name)).accepted for name in ("john", "cori")] == [False, True]


def test_one_voice_at_two_microphones_or_beside_noise_is_enrolled(empty):
    near = passage("john", 0, 7).samples
    for name, other in (("far", 0.5 * np.roll(near, 70)), ("noise", 0.1 * noise(7).samples)):
        assert empty.enroll(name, Audio(np.hstack([near, other]), RATE)).ready


@two_backends
@pytest.mark.parametrize("impostor", ["cori", "stranger"])
def test_a_claim_that_is_mostly_somebody_elses_is_not_accepted(engine, impostor):
    """The threshold is one that the mixture's own score reaches."""
    for own in (probe("john", 0, 2), softer(probe("john"), 25)):
        mixed = in_turn(probe(impostor), own)
        assert engine.verify("john", mixed).decision == "reject"
    mixed = in_turn(probe(impostor), probe("john", 0, 3))
    claim = engine.verify("john", mixed, threshold=engine.verify("john", mixed).score)
    assert (claim.decision, "more than one voice" in claim.reason) == ("reject", True)


@two_backends
def test_a_claim_that_is_largely_somebody_elses_says_when_each_speaks(engine):
    claim = engine.verify("john", in_turn(passage("john", 0, 8), probe("cori", 0, 4)))
    assert (claim.decision, claim.score > claim.threshold) == ("reject", True)
    np.testing.assert_allclose(times_in(claim.reason), [[0, 8], [8, 12]], atol=1)


@pytest.mark.parametrize("impostor", ["cori", "stranger"])
def test_two_at_once_are_neither_accepted_nor_enrolled(engine, impostor):
    both = at_once(probe("john"), probe(impostor))
    claim = engine.verify("john", both, threshold=-10)
    assert (claim.decision, claim.reason) == ("reject", "more than one voice was heard at once")
    with pytest.raises(SeveralVoicesError, match="at once"):
        engine.enroll("both", both)


def cough():
    """Two bursts of breath, louder than the speech."""
    burst = 5 * noise(0.25).samples * np.exp(-np.linspace(0, 4, RATE // 4))[:, None]
    return Audio(np.vstack([burst, burst]), RATE)


@two_backends
@pytest.mark.parametrize(
    "spoilt",
    [
        lambda: in_turn(probe("john", 0, 2.5), cough(), probe("john", 2.5)),
        lambda: in_turn(probe("john"), probe("cori", 1, 1.6)),
        lambda: in_turn(probe("john"), softer(passage("cori", 0, 8), 28)),
        lambda: at_once(probe("john"), softer(probe("cori"), 22)),
    ],
    ids=["a cough", "a word", "a television after it", "a television under it"],
)
def test_what_is_brief_or_distant_spoils_neither_a_claim_nor_an_enrolment(engine, spoilt):
    assert engine.verify("john", spoilt()).accepted
    assert engine.enroll("john", spoilt()).added_seconds < 6
