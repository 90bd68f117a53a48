import json

import numpy as np
import pytest
import soundfile
import typer
from typer.testing import CliRunner

from spkengine import kernels
from spkengine.builtin.gate import BANDS, INPUTS, Gate, GateConfig, network
from spkengine.cli.train_gate import train_gate as command
from spkengine.errors import ArgumentError
from spkengine.training import gate_scenes, gate_sounds
from spkengine.training.gate import train_gate
from spkengine.training.gate_network import Learner
from vad import signals
from voices import RATE, passage_file, probe_file, read


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    rng = np.random.default_rng(0)
    talks = [read(passage_file(name))[: 20 * RATE] for name in ("john", "cori")]
    contents = {
        "speech": [*(piece for talk in talks for piece in np.split(talk, 10)), talks[0][:100]],
        "noise": signals.non_speech(rng, 2).values(),
        "impulses": [np.float32([1, 0.5, -0.2])],
    }
    paths = [tmp_path_factory.mktemp(name) for name in contents]
    for path, clips in zip(paths, contents.values(), strict=True):
        for n, clip in enumerate(clips):
            soundfile.write(path / f"{n}.wav", clip, RATE)
    return paths


@pytest.mark.parametrize("steps", [1, 5, 40])
def test_the_network_that_runs_is_the_one_that_learns(steps):
    rng = np.random.default_rng(0)
    learner, scenes = Learner(rng), rng.normal(0, 3, (2, 2 * steps, BANDS))
    inputs = np.array([kernels.time_delay_inputs(bands) for bands in scenes])
    for name, array in learner.arrays.items():
        if name.startswith("bias"):
            array += rng.normal(0, 0.1, array.shape)
    running = [network(learner.arrays)(bands)[:, 0] for bands in scenes]
    np.testing.assert_allclose(running, learner.forward(inputs), atol=1e-4)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    learner, inputs, slope = Learner(rng), rng.standard_normal((3, 30, INPUTS)), rng.standard_normal((3, 30))
    learner.arrays = {name: array.astype(float) for name, array in learner.arrays.items()}
    learner.forward(inputs)
    for name, gradient in learner.backward(slope).items():
        nudge = 1e-7 * rng.standard_normal(gradient.shape)
        before = (learner.forward(inputs) * slope).sum()
        learner.arrays[name] += nudge
        assert (learner.forward(inputs) * slope).sum() - before == pytest.approx(
            (gradient * nudge).sum(), 0.01
        ), name
        learner.arrays[name] -= nudge


def test_every_made_up_sound_is_finite_and_audible():
    rng, speech = np.random.default_rng(0), read(probe_file("john"))
    for _ in range(8):
        sounds = [make(rng, RATE) for make in gate_sounds.SOUNDS]
        for sound in sounds + [make(rng, RATE, speech) for make in gate_sounds.FROM_SPEECH]:
            assert (sound.dtype, np.isfinite(sound).all(), sound.any()) == (np.float32, True, True)
            assert abs(len(sound) - RATE) < 5


def test_labels_join_short_gaps_and_leave_out_clicks():
    samples = np.random.default_rng(0).normal(0, 1e-3, 250 * 320).astype(np.float32)
    for start, end in ((20, 50), (60, 100), (150, 151), (200, 230)):
        samples[320 * start : 320 * end] *= 100
    assert np.flatnonzero(gate_scenes.find_speech(samples)).tolist() == [*range(18, 103), *range(198, 233)]


def test_a_short_training_tells_a_new_voice_from_noise(folders, tmp_path):
    stages = {}
    train_gate(*folders, tmp_path / "gate", lambda stage, *count: stages.update({stage: count}), steps=200)
    assert stages == {"Preparing sounds": (21, 21), "Training": (200, 200)}
    gate = Gate(GateConfig(weights=tmp_path / "gate"))
    assert gate.detect(read(probe_file("stranger"))).mean() > 0.5
    assert not gate.detect(signals.non_speech(np.random.default_rng(5), 5)["steady noise"]).any()


def test_the_command_repeats_itself_for_one_seed(folders, tmp_path):
    app = typer.Typer()
    app.command()(command)
    speech, noise, impulses = map(str, folders)
    for name, seed in ("a0", "b0", "c1"):
        options = ["--noise", noise, "--impulses", impulses, "--out", str(tmp_path / name), "--seed", seed]
        result = CliRunner().invoke(app, [speech, *options, "--steps", "2", "--json"])
        assert json.loads(result.stdout)["file"] == str(tmp_path / name)
    a, b, c = ((tmp_path / name).read_bytes() for name in "abc")
    assert a == b != c


def test_mistakes_are_named_before_any_training(folders, tmp_path):
    speech, noise, impulses = folders
    soundfile.write(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    with pytest.raises(ArgumentError, match="no speech"):
        train_gate(tmp_path, noise, impulses, tmp_path / "gate")
    with pytest.raises(ArgumentError, match="no audio"):
        train_gate(speech, tmp_path, impulses, tmp_path / "gate")
    with pytest.raises(ArgumentError, match="folder that exists"):
        train_gate(*folders, tmp_path / "missing" / "gate")
    with pytest.raises(ArgumentError, match="steps"):
        train_gate(*folders, tmp_path / "gate", steps=0)
