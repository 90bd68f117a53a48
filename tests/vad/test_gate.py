"""The shipped gate, on sounds that it was not trained on."""

from functools import cache

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from spkengine import audio
from spkengine.builtin.gate import WEIGHTS, Gate, GateConfig
from spkengine.config import Config
from spkengine.errors import ModelError
from vad import signals
from voices import RATE, SHARED, needs_shared, passage_file, probe_file, read

NEEDED = Config.model_fields["min_probe_seconds"].default
CHANGES = {
    "none": lambda rng, speech: speech,
    "landline": lambda rng, speech: signals.landline(speech),
    "reverberant": signals.reverberant,
    "whispered": signals.whispered,
    "clipped": lambda rng, speech: np.clip(speech, -speech.std() / 2, speech.std() / 2),
    "small talker": lambda rng, speech: signals.signal.resample_poly(speech, 4, 5),
}


def seconds(samples, **options):
    return Gate(GateConfig(**options)).detect(samples).sum() / 100


def pieces(speech, length):
    size = int(length * RATE)
    return list(speech[: len(speech) // size * size].reshape(-1, size))


@cache
def synthetic_talks():
    files = (passage_file("john"), passage_file("cori"), probe_file("stranger"))
    return [signals.trimmed(read(path)) for path in files]


@cache
def real_probes():
    files = audio.audio_files(SHARED / "speech" / "dev")[::8]
    return [piece for path in files for piece in pieces(signals.trimmed(read(path)), 3)[:8]]


@pytest.mark.parametrize("seed", range(3))
def test_sounds_that_are_not_speech_give_none(seed):
    found = {
        name: seconds(clip) for name, clip in signals.non_speech(np.random.default_rng(seed), 20).items()
    }
    assert found == dict.fromkeys(found, 0)


@pytest.mark.parametrize("change", CHANGES)
def test_synthetic_voices_pass_however_they_are_heard(change):
    rng = np.random.default_rng(0)
    for talk in synthetic_talks():
        assert min(seconds(CHANGES[change](rng, piece)) for piece in pieces(talk, 3)) >= 1.5


def test_half_a_second_is_enough():
    found = [
        seconds(piece)
        for talk in synthetic_talks()
        for piece in pieces(talk, 0.5)
        if piece.std() > talk.std()
    ]
    assert np.mean(np.array(found) >= 0.2) >= 0.95


def test_a_short_command_is_enough_for_a_decision():
    found = [seconds(piece) for talk in synthetic_talks() for piece in pieces(talk, 0.7)]
    assert np.mean(np.array(found) >= NEEDED) >= 0.97


@pytest.mark.parametrize("length", [0.7, 1.5, 5])
def test_short_sounds_are_not_enough_for_a_decision(length):
    rng = np.random.default_rng(0)
    assert max(seconds(clip) for _ in range(3) for clip in signals.non_speech(rng, length).values()) < NEEDED


def test_a_quiet_voice_is_heard_under_thumps_which_alone_are_not_speech():
    rng = np.random.default_rng(0)
    clips = [piece for talk in synthetic_talks() for piece in pieces(talk, 3)]
    assert np.mean([seconds(signals.under_thumps(rng, clip, 30)) for clip in clips]) >= 2.4
    hisses = rng.standard_normal((20, 3 * RATE))
    assert not any(seconds(signals.under_thumps(rng, hiss, 30)) for hiss in hisses)


def test_speech_does_not_let_the_sounds_around_it_through():
    speech = synthetic_talks()[0][: 3 * RATE]
    for name, sound in signals.non_speech(np.random.default_rng(0), 4).items():
        found = Gate().detect(np.concatenate([sound, speech, sound]))
        assert found[400:700].mean() > 0.8, name
        assert found[:350].sum() == found[780:].sum() == 0, name


def test_a_stream_is_decided_as_a_file_is():
    rng = np.random.default_rng(0)
    samples, _ = signals.with_pauses(
        rng, pieces(synthetic_talks()[1], 2.5), signals.noise(rng, 40 * RATE, "pink"), 15
    )
    gate = Gate()
    whole = gate.detect(samples)
    ends = range(300, len(whole), 40)
    live = np.concatenate([gate.detect(samples[160 * (end - 300) : 160 * end])[-80:-40] for end in ends])
    assert np.mean(live == whole[220 : 220 + len(live)]) > 0.98
    assert np.array_equal(gate.detect(samples[: 10 * RATE])[:860], whole[:860])


def test_the_thresholds_are_options():
    samples = read(probe_file("john"))
    assert seconds(samples, close_at=0.001) > seconds(samples) > seconds(samples, close_at=0.99)
    hum = signals.non_speech(np.random.default_rng(0), 3)["hum"]
    assert seconds(hum, open_at=1e-30, close_at=1e-30) == 3


def test_other_weights_are_known_by_their_content(tmp_path):
    arrays = load_file(WEIGHTS)
    for name in "ab":
        save_file(arrays | {"bias7": np.float16([-1000])}, tmp_path / name)
    a, b = (Gate(GateConfig(weights=tmp_path / name)) for name in "ab")
    assert a.identity() == b.identity() != Gate().identity()
    assert not a.detect(read(probe_file("john"))).any()


def test_wrong_weights_are_refused(tmp_path):
    arrays = load_file(WEIGHTS)
    (tmp_path / "cut").write_bytes(WEIGHTS.read_bytes()[:5000])
    save_file({"means": np.zeros(3)}, tmp_path / "foreign")
    save_file(arrays | {"bias7": np.float16([np.nan])}, tmp_path / "nan")
    for name in ("missing", "cut", "foreign", "nan"):
        with pytest.raises(ModelError, match=name):
            Gate(GateConfig(weights=tmp_path / name))


@needs_shared
@pytest.mark.parametrize("change", CHANGES)
def test_real_voices_pass_however_they_are_heard(change):
    rng = np.random.default_rng(0)
    clips = real_probes()[:: 4 if change == "whispered" else 1]
    assert np.mean([seconds(CHANGES[change](rng, clip)) < 1 for clip in clips]) <= 0.02


@needs_shared
@pytest.mark.parametrize(("length", "most"), [(0.7, 0.07), (1.5, 0.03)])
def test_short_real_speech_is_enough_for_a_decision(length, most):
    clips = [piece for probe in real_probes() for piece in pieces(probe, length)]
    assert np.mean([seconds(clip) < NEEDED for clip in clips]) <= most


@needs_shared
def test_short_real_speech_through_a_noise_gate_is_enough_too():
    level = [np.convolve(probe**2, np.ones(480) / 480, "same") / probe.var() for probe in real_probes()]
    gated = [probe * (own > 1 / 16) for probe, own in zip(real_probes(), level, strict=True)]
    assert np.mean([seconds(clip) < NEEDED for probe in gated for clip in pieces(probe, 1.5)]) <= 0.03


@needs_shared
def test_a_quiet_speaker_in_a_meeting_is_kept():
    meeting = read(SHARED / "speech" / "meetings" / "trn07.opus")
    # All that she says alone. From 16 to 18.4 s it is mostly breath.
    turns = (8.275, 9.727), (15.6, 18.41), (19.9, 20.277), (22.592, 23.197), (26.506, 27.182)
    assert seconds(np.concatenate([meeting[int(a * RATE) : int(b * RATE)] for a, b in turns])) >= 2.5
