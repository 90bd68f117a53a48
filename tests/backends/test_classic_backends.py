import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from spkengine import Audio, Engine
from spkengine.builtin.gmm import Gmm
from spkengine.builtin.gmm_ubm import GmmUbm
from spkengine.builtin.vq import Vq
from spkengine.conformance import check
from spkengine.errors import ConfigError
from voices import passage, probe, resampled

PEOPLE = ("john", "cori")


def enrolled(path, seconds=None, **choices):
    engine = Engine.open(path / "voices.db", **choices)
    for name in PEOPLE:
        engine.enroll(name, passage(name, 0, seconds))
    return engine


@pytest.mark.parametrize(
    ("plugin", "options"),
    [
        (Vq, {}),
        (Vq, {"centroids": 10}),
        (Gmm, {}),
        (Gmm, {"components": 8, "init": "k-means||"}),
        (GmmUbm, {"scoring": "llr"}),
        (GmmUbm, {"scoring": "llr", "components": 8}),
    ],
)
def test_conforms(plugin, options):
    check(plugin, **options)


@pytest.mark.parametrize(
    ("backend", "options"),
    [("vq", None), ("classic", None), ("gmm", {"init": "k-means||"}), ("gmm-ubm", {"scoring": "llr"})],
)
def test_ships_calibrated(tmp_path, backend, options):
    with enrolled(tmp_path, backend=backend, options=options) as engine:
        assert [engine.identify(probe(name)).name for name in PEOPLE] == list(PEOPLE)
        assert engine.identify(probe("stranger")).decision == "unknown"
        assert engine.verify("john", probe("cori")).decision == "reject"
        assert engine.verify("john", resampled(probe("john"), 8_000)).accepted


@pytest.mark.parametrize("backend", ["vq", "gmm"])
@pytest.mark.parametrize("features", [["lpc"], ["lpcc", "lpc"], ["fbank", "mfcc", "lpc"]])
def test_any_stack_ranks_but_promises_no_rate(tmp_path, backend, features):
    with enrolled(tmp_path, 10, backend=backend, features=features) as engine:
        assert [engine.identify(probe(name), closed_set=True).name for name in PEOPLE] == list(PEOPLE)
        claim = engine.verify("john", probe("john"))
        assert claim.decision == "inconclusive"
        assert "calibrate" in claim.reason


def test_margin_is_the_lead_over_the_runner_up(tmp_path):
    with enrolled(tmp_path, 10, backend="vq") as engine:
        found = engine.identify(probe("cori"), top=2)
    assert found.margin == pytest.approx(found.candidates[0].score - found.candidates[1].score)
    assert found.margin > 1


def test_an_unknown_start_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="init"):
        Engine.open(tmp_path / "voices.db", backend="gmm", options={"init": "magic"})


@pytest.mark.parametrize("rate", [8_000, 12_500, 44_100])
def test_vq_answers_from_half_a_second_on_each_side(tmp_path, rate):
    with Engine.open(tmp_path / "voices.db", backend="vq") as engine:
        for name in PEOPLE:
            engine.enroll(name, resampled(passage(name, 1, 1.5), rate))
        for name in PEOPLE:
            assert engine.identify(resampled(passage(name, 1.1, 1.6), rate), closed_set=True).name == name


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
@pytest.mark.parametrize(("word", "rate"), [("zero", 8_000), ("seven", 12_500), ("nine", 48_000)])
def test_vq_tells_apart_voices_that_say_the_same_word(tmp_path, word, rate):
    def said(voice, speed):
        file = tmp_path / "word.wav"
        subprocess.run(["espeak-ng", "-v", f"en-us+{voice}", f"-s{speed}", "-w", file, word], check=True)
        samples, own_rate = soundfile.read(file)
        return resampled(Audio(samples[: own_rate // 2], own_rate), rate)

    voices = ["m1", "m3", "f2", "f4"]
    with Engine.open(tmp_path / "voices.db", backend="vq") as engine:
        for voice in voices:
            engine.enroll(voice, said(voice, 140))
        assert [engine.identify(said(voice, 160), closed_set=True).name for voice in voices] == voices


@pytest.mark.parametrize("plugin", [Vq, Gmm])
@pytest.mark.parametrize("rows", [1, 2, 12])
def test_a_few_frames_with_a_constant_column_enrol(plugin, rows):
    backend, rng = plugin(), np.random.default_rng(0)
    backend.load({})
    near, far = (rng.normal(centre, 1, (rows, 5)).astype(np.float32) * [1, 1, 1, 1, 0] for centre in (0, 9))
    near, far = near.astype(np.float32), far.astype(np.float32)
    gallery = backend.pack([backend.enroll([near]), backend.enroll([far])])
    scores = backend.score(backend.prepare([near, far]), gallery)
    assert np.isfinite(scores).all()
    assert scores.argmax(axis=1).tolist() == [0, 1]


def test_classic_scores_alike_whichever_resampler_a_clip_has_met(tmp_path):
    def hissing(sound, seed):
        """The sample voices are coded, and have little of their own next to 8 kHz."""
        hiss = np.random.default_rng(seed).normal(0, sound.samples.std() / 100, sound.samples.shape)
        return Audio(sound.samples + hiss, sound.sample_rate)

    clip = hissing(probe("john"), 0)
    with Engine.open(tmp_path / "voices.db", backend="classic") as engine:
        engine.enroll("john", hissing(passage("john"), 1))
        direct, converted = (engine.verify("john", one).score for one in (clip, resampled(clip, 44_100)))
    assert converted == pytest.approx(direct, abs=0.15)
