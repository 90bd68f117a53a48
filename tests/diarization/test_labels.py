"""Which label a voice gets: in one recording, across an archive, and live."""

import numpy as np

from spkengine import Audio, kernels
from voices import SAMPLES, encoded, in_turn, passage, probe, silence

TALK = SAMPLES / "conversation.opus"


def speakers(turns):
    return [turn.speaker for turn in turns]


def test_a_stranger_is_numbered_among_all_the_voices(engine, empty):
    assert speakers(empty.label(TALK)) == [f"Speaker {number}" for number in (1, 2, 1, 3, 2)]
    assert speakers(engine.label(TALK)) == ["john", "cori", "john", "Speaker 3", "cori"]


def test_a_name_like_a_label_takes_no_other_voices_number(engine):
    engine.remove("cori")
    engine.rename("john", "Speaker 2")
    assert speakers(engine.label(TALK))[:4] == ["Speaker 2", "Speaker 4", "Speaker 2", "Speaker 3"]


def test_a_late_voice_is_named_and_threads_change_nothing(engine):
    sound, before = in_turn(*[passage("john")] * 20, passage("cori", 0, 15)), kernels.threads()
    try:
        found = [(kernels.set_threads(threads), engine.label(sound))[1] for threads in (1, 3)]
    finally:
        kernels.set_threads(before)
    assert (speakers(found[0]), found[0]) == (["john", "cori"], found[1])


def test_strangers_are_linked_and_a_resumed_run_goes_on_as_one_that_never_stopped(engine, tmp_path):
    engine.remove("cori")
    sounds = [
        in_turn(probe("john"), passage("cori", 0, 10)),
        in_turn(probe("stranger"), passage("cori", 10, 20)),
        silence(1),
        in_turn(probe("cori"), probe("john"), probe("stranger")),
    ]
    files = [tmp_path / f"{index}.wav" for index in range(len(sounds))]
    for file, sound in zip(files, sounds, strict=True):
        file.write_bytes(encoded(sound))
    list(engine.label_each(files[:1], out=tmp_path / "labels.jsonl"))
    for run in engine.label_each(files), engine.label_each(files, out=tmp_path / "labels.jsonl", resume=True):
        assert [speakers(one.turns) for one in run] == [
            ["john", "Speaker 2"],
            ["Speaker 3", "Speaker 2"],
            [],
            ["Speaker 2", "john", "Speaker 3"],
        ]


def test_live_strangers_keep_their_labels(empty):
    conversation = empty.listen()
    parts = [passage(name, start, start + 5) for start in (0, 5, 10) for name in ("john", "cori")]
    turns = conversation.feed(in_turn(*parts, probe("stranger"))) + conversation.finish()
    assert speakers(turns) == ["Speaker 1", "Speaker 2"] * 3 + ["Speaker 3"]
    np.testing.assert_allclose([turn.start for turn in turns], np.arange(0, 35, 5), atol=0.8)


def test_live_a_stranger_who_is_enrolled_meanwhile_gets_the_name(empty):
    conversation = empty.listen()
    conversation.feed(in_turn(passage("cori", 0, 5), probe("john")))
    empty.enroll("cori", passage("cori", 10))
    conversation.feed(probe("cori"))
    assert speakers(conversation.turns) == ["Speaker 1", "Speaker 2", "cori"]


def test_a_silence_ends_a_turn_sooner_than_another_sound_does(empty):
    def turns(seconds, level):
        hum = Audio(level * np.sin(2 * np.pi * 60 * np.arange(int(seconds * 16_000)) / 16_000), 16_000)
        return len(empty.label(in_turn(passage("john", 0, 6), hum, passage("john", 6, 12))))

    assert [turns(1.9, 0), turns(1.9, 0.05), turns(3.5, 0.05)] == [2, 1, 2]
