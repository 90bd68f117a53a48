import csv
import io
import itertools
import signal
import subprocess
import sys

import numpy as np
import pytest

from sound_server import sound_server, wait_for
from spkengine import Audio, Engine, Turn
from spkengine.errors import AudioError, CalibrationError
from spkengine.reports import render_turns, talk_time
from toy_plugins import Means
from voices import SAMPLES, encoded, noise, passage, probe, resampled, silence

ORDER = ["john", "cori", None, "john"]
CHANGES = [0, 4, 8, 12, 16]


def joined(*sounds):
    return Audio(np.vstack([sound.samples for sound in sounds]), 16_000)


@pytest.fixture(scope="module")
def talk():
    """Four turns of 4 s with no pause between them."""
    return joined(*(probe(name or "stranger", 0, 4) for name in ORDER))


def listened(engine, sound, size):
    conversation, turns = engine.listen(), []
    for start in range(0, len(sound.samples), size):
        turns += conversation.feed(Audio(sound.samples[start : start + size], sound.sample_rate))
    turns += conversation.finish()
    assert turns == conversation.turns
    return turns


def share_right(turns):
    names = np.full(1_600, "", object)
    for turn in turns:
        names[round(turn.start * 100) : round(turn.end * 100)] = turn.name
    return np.mean(names == np.repeat(np.array(ORDER), 400))


@pytest.mark.parametrize("rate", [16_000, 44_100, 8_000])
def test_a_recording_is_cut_where_the_speaker_changes(engine, talk, rate):
    turns = engine.label(resampled(talk, rate))
    assert [turn.name for turn in turns] == ORDER
    np.testing.assert_allclose([turn.start for turn in turns] + [turns[-1].end], CHANGES, atol=0.7)


def test_silence_and_noise_are_nobody(engine):
    first, second = engine.label(
        joined(silence(3), probe("john", 0, 4), silence(3), probe("john", 0, 4), noise(5))
    )
    np.testing.assert_allclose([first.start, first.end, second.start, second.end], [3, 7, 10, 14], atol=0.5)
    assert engine.label(noise(5)) == engine.label(silence(0)) == listened(engine, noise(3), 1_600) == []


def test_a_turn_runs_on_across_chapters(engine):
    turns = engine.label(joined(*[passage("cori")] * 10, probe("john")))
    assert [turn.name for turn in turns] == ["cori", "john"]
    assert turns[1].start == pytest.approx(10 * passage("cori").seconds, abs=0.5)


def test_with_nobody_enrolled_nobody_is_named(empty, talk):
    assert {turn.name for turn in empty.label(talk) + listened(empty, talk, 8_000)} == {None}


def test_among_and_closed_set(engine, talk):
    assert {turn.name for turn in engine.label(talk, among=["john"])} == {"john", None}
    assert {turn.name for turn in engine.label(talk, closed_set=True)} == {"john", "cori"}


@pytest.mark.parametrize("backend", ["vq", "gmm"])
def test_backends_that_score_frames_label_too(engine, talk, backend):
    engine.rebuild(backend)
    assert share_right(engine.label(talk)) > 0.7
    assert share_right(listened(engine, talk, 4_000)) > 0.6


def test_an_uncalibrated_backend_needs_a_closed_set_or_a_threshold(store, talk):
    with Engine.open(store, plugins=[Means]) as engine:
        engine.rebuild("means")
        with pytest.raises(CalibrationError, match="calibrate"):
            engine.label(talk)
        assert [
            turn.name for turn in engine.label(joined(probe("john"), probe("cori")), closed_set=True)
        ] == ORDER[:2]


def test_live_turns_do_not_depend_on_the_size_of_the_chunks(engine, talk):
    turns = listened(engine, talk, 777)
    assert turns == listened(engine, talk, 10**6)
    assert share_right(turns) > 0.8
    assert all(first.end <= second.start for first, second in itertools.pairwise(turns))


def test_live_it_shows_who_is_speaking_and_then_nobody(engine):
    conversation = engine.listen()
    conversation.feed(resampled(probe("john", 0, 4), 48_000))
    assert conversation.current.name == "john"
    conversation.feed(probe("cori", 0, 1.8))
    assert conversation.current.name == "cori"
    engine.remove("cori")
    conversation.feed(probe("cori", 1.8, 3))
    assert conversation.current.name is None
    conversation.feed(silence(2.5))
    assert conversation.current is None
    with pytest.raises(AudioError, match="Audio"):
        conversation.feed(np.zeros(100))


def test_the_meter_and_the_inspection_agree_with_enrolment(empty):
    sound, meter = joined(silence(2), probe("john"), silence(2)), empty.speech_meter()
    meter.feed(sound)
    enrolled = empty.enroll("john", sound).speech_seconds
    assert (meter.speech_seconds, meter.speaking) == (pytest.approx(enrolled, abs=0.4), False)
    assert empty.inspect(sound).speech_seconds == pytest.approx(enrolled)


def test_formats_keep_names_as_text():
    turns = [Turn(start=0, end=1.5, name='=A "<b>" -->', score=3), Turn(start=3599.9996, end=3601, name=None)]
    assert list(csv.reader(io.StringIO(render_turns(turns, "csv"))))[1:] == [
        ["0.00", "1.50", '\'=A "<b>" -->', "3.000", '\'=A "<b>" -->'],
        ["3600.00", "3601.00", "", "", "unknown"],
    ]
    assert render_turns(turns, "rttm", source="a/my talk.wav").splitlines()[0] == (
        'SPEAKER my_talk 1 0.000 1.500 <NA> <NA> =A_"<b>"_--> <NA> <NA>'
    )
    assert render_turns(turns, "vtt").split("\n\n")[1:] == [
        '00:00:00.000 --> 00:00:01.500\n<v =A "&lt;b&gt;" --&gt;>=A "&lt;b&gt;" --&gt;',
        "01:00:00.000 --> 01:00:01.000\n<v unknown>unknown\n",
    ]
    assert list(talk_time(turns).values()) == [1.5, 1]


def test_label_from_the_command_line(cli, store, tmp_path):
    command = ["label", SAMPLES / "conversation.opus", "--store", store]
    assert [turn["name"] for turn in cli(*command, "--json").json] == ["john", "cori", "john", None, "cori"]
    assert "Talk time: john" in cli(*command).out
    assert cli(*command, "--out", tmp_path / "talk.vtt").code == 0
    assert (tmp_path / "talk.vtt").read_text().count("-->") == 5


def listen_command(store, *more):
    return [sys.executable, "-m", "spkengine", "listen", "--store", str(store), *more]


@pytest.mark.parametrize("raw", [False, True])
def test_listen_answers_while_standard_input_is_still_open(store, raw):
    wav = encoded(joined(probe("john"), probe("cori")))
    data, more = (wav[44:], ["--rate", "16000"]) if raw else (wav[:40] + b"\xff" * 4 + wav[44:], [])
    with subprocess.Popen(
        listen_command(store, *more), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(data[:100_001])
        process.stdin.flush()
        assert process.stdout.readline().split()[1] == b"john"
        assert b"cori" in process.communicate(data[100_001:], timeout=60)[0]


def test_listen_hears_a_real_microphone(store, tmp_path):
    (tmp_path / "talk.wav").write_bytes(encoded(probe("cori")))
    with sound_server() as server, (tmp_path / "said").open("w") as said:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": said, "stderr": said}
        with subprocess.Popen(listen_command(store), env=server.environment, **pipes) as process:
            try:
                wait_for(lambda: "Listening" in (tmp_path / "said").read_text(), "the microphone")
                server.play(tmp_path / "talk.wav")
                process.send_signal(signal.SIGINT)
                process.wait(60)
            finally:
                process.kill()
    assert process.returncode == 0
    assert "Talk time: cori" in (tmp_path / "said").read_text()
