import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import spkengine
from spkengine import audio
from spkengine.builtin.compact import WEIGHTS, Compact

torch = pytest.importorskip("torch", reason="the recipe needs torch: see recipes/compact/README.md")

from . import corpus, degrade, frontend, network, weights  # noqa: E402
from .__main__ import main  # noqa: E402

SAMPLES = Path(spkengine.__file__).parent / "demo" / "samples"
TINY = "--steps", 2, "--batch", 16, "--bank", 70, "--device", "cpu"


@pytest.fixture(autouse=True)
def _few_rooms(monkeypatch):
    """Making them all would take most of the time."""
    made_up_rooms = degrade.made_up_rooms
    monkeypatch.setattr(degrade, "made_up_rooms", lambda n: made_up_rooms(20))


@pytest.fixture
def speakers(tmp_path):
    """Three usable speakers, one of them brief, deep down and in stereo at 44.1 kHz, among things of no use."""
    folder = shutil.copytree(SAMPLES / "enroll", tmp_path / "speakers")
    brief = soxr.resample(audio.read(SAMPLES / "probes" / "stranger.opus")[:24_000], 16_000, 44_100)
    write(folder / "brief" / "day" / "take.FLAC", np.column_stack([brief, brief]), 44_100)
    write(folder / "silent" / "take.wav", np.zeros(16_000))
    (folder / "john" / "broken.wav").write_text("not audio")
    (folder / "empty").mkdir()
    return folder


def write(path, samples, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)


def run(*arguments):
    main([str(argument) for argument in (*TINY, *arguments)])


def probe():
    return audio.read(SAMPLES / "probes" / "john.opus")[:48_000]


def by_the_core(path):
    return Compact(Compact.Config(model_file=path)).embed_samples(probe())


def by_torch(path):
    weights.load(model := network.Network().eval(), path)
    frames = frontend.log_mel(frontend.power_spectra(torch.tensor(probe())[None]), frontend.mel_bank())
    return torch.nn.functional.normalize(model(frames))[0].detach().numpy()


def test_tuned_weights_run_in_the_core_and_stay_near_the_shipped_ones(speakers, tmp_path, caplog):
    write(tmp_path / "noise" / "short.wav", np.random.default_rng(0).uniform(-1, 1, 800), 8_000)
    write(tmp_path / "impulses" / "click.wav", np.eye(1, 100)[0])
    out = tmp_path / "tuned.safetensors"
    run(speakers, out, "--noise", tmp_path / "noise", "--impulses", tmp_path / "impulses")
    assert by_the_core(out) @ by_torch(out) > 0.9999
    assert 0.8 < by_the_core(out) @ by_the_core(WEIGHTS) < 0.9999
    for words in ("3 speakers", "broken.wav", "'silent'", "empty has no recordings"):
        assert words in caplog.text


def test_the_seed_decides_the_weights(speakers, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        run(speakers, tmp_path / name, "--from-scratch", "--seed", seed)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()
    assert by_the_core(tmp_path / "a") @ by_torch(tmp_path / "a") > 0.9999


def test_impulses_are_sorted_by_folder_and_lose_their_delay(tmp_path):
    write(tmp_path / "hall.wav", np.eye(1, 40_000, 30_000)[0])
    for name in ("one", "two"):
        write(tmp_path / "mine" / "Microphones" / f"{name}.wav", np.eye(1, 50)[0])
    rooms, devices = corpus.read_impulses(tmp_path)
    assert (len(rooms), len(devices)) == (1, 2)
    assert rooms.max() == pytest.approx(1)


def test_mistakes_are_explained_and_write_nothing(speakers, tmp_path, capsys):
    out, older = tmp_path / "out", shutil.copy(WEIGHTS, tmp_path / "older")
    shutil.copytree(speakers / "cori", tmp_path / "alone" / "cori")
    for arguments, words in (
        ((tmp_path / "nowhere", out), "is not a folder"),
        ((speakers / "cori", out), "one folder for each speaker"),
        ((tmp_path / "alone", out), "at least 2 speakers"),
        ((speakers, out, "--noise", speakers / "silent"), "only silence"),
        ((speakers, out, "--start", tmp_path / "nowhere"), "cannot read the weights"),
        ((speakers, out, "--start", WEIGHTS.with_name("gate.safetensors")), "does not hold weights"),
        ((speakers, out, "--batch", 20), "multiple of 16"),
        ((speakers, out, "--steps", 0), "at least 1"),
        ((speakers, out, "--bank", 10**12), "out of memory"),
        ((speakers, older), "--replace"),
    ):
        with pytest.raises(SystemExit) as stop:
            run(*arguments)
        assert words in f"{stop.value.code} {capsys.readouterr().err}"
    assert not out.exists()
