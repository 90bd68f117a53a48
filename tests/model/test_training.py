from typing import ClassVar

import numpy as np
import pytest
import soundfile

import spkengine
from spkengine import Engine
from spkengine.errors import CalibrationError, ConfigError, ModelError
from spkengine.frontend.segments import Segment, excerpt
from spkengine.model.choose import speaker_model
from spkengine.model.file import Model
from spkengine.plugin import VectorBackend
from spkengine.plugin.registry import Registry
from spkengine.training import augment, channels, corpus
from spkengine.training.calibrate import calibrate
from spkengine.training.train import held_out_speakers
from voices import RATE, passage, passage_file, probe, probe_file, read

SMALL = {"components": 16, "dimensions": 320, "nuisance_rank": 10}


def ready(model):
    return speaker_model(model, Registry())


class MeanFrame(VectorBackend):
    name = "mean-frame"

    def embed(self, utterances):
        return np.concatenate(utterances).mean(axis=0)


class Watcher(MeanFrame):
    name = "watcher"
    seen: ClassVar[dict] = {}

    def train(self, speakers):
        self.seen.update(count=len(speakers), speakers=list(speakers), sample=speakers.sample(1_000))
        return {}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """18 people, made from two voices at nine speeds."""
    root = tmp_path_factory.mktemp("speakers")
    for name in ("john", "cori"):
        for step in range(9):
            (root / f"{name}{step}").mkdir()
            voice = augment.change_speed(read(passage_file(name)), 0.72 + 0.08 * step)[: 13 * RATE]
            soundfile.write(root / f"{name}{step}" / "0.wav", voice, RATE)
    return root


@pytest.fixture(scope="module")
def model(folder):
    return spkengine.train(folder, backend="gmm-ubm", options=SMALL, copies=1)


def test_a_model_may_have_no_nuisance_directions(folder, tmp_path):
    spkengine.train(folder, backend="gmm-ubm", options=SMALL | {"nuisance_rank": 0}, copies=0).save(
        tmp_path / "own.safetensors"
    )
    with Engine.open(tmp_path / "voices.db", model=tmp_path / "own.safetensors") as engine:
        engine.enroll("john", passage("john"))
        assert engine.verify("john", probe("john")).score > engine.verify("john", probe("cori")).score


def test_a_trained_model_tells_voices_apart(model, tmp_path):
    model.save(tmp_path / "own.safetensors")
    with Engine.open(tmp_path / "voices.db", model=tmp_path / "own.safetensors") as engine:
        for name in ("john", "cori"):
            engine.enroll(name, passage(name))
        assert engine.identify(probe("john"), closed_set=True).name == "john"
        assert engine.identify(probe("cori"), closed_set=True).name == "cori"
        assert engine.verify("john", probe("cori")).decision == "reject"
        assert (
            "supports false-accept rates"
            in engine.verify("john", probe("john"), false_accept_rate=1e-6).reason
        )


def test_backends_train_on_copies_of_everyone_but_the_calibration_speakers(folder):
    model = spkengine.train(folder, backend="watcher", plugins=[Watcher], copies=2, cohort_size=0)
    apart = set(held_out_speakers(folder, speaker_model(model, Registry([Watcher]))))
    speakers = Watcher.seen["speakers"]
    assert {one.name.split()[0] for one in speakers} == {path.name for path in folder.iterdir()} - apart
    assert len(speakers) == Watcher.seen["count"] == 2 * (18 - len(apart))
    assert min(len(one.sessions) for one in speakers) > 2
    assert Watcher.seen["sample"].shape == (1_000, 15)
    assert model.card["calibration"]["narrow"]["speakers"] == len(apart) == 8


def test_nothing_is_copied_for_a_backend_that_learns_nothing(folder):
    stages = set()
    model = spkengine.train(
        folder, backend="mean-frame", plugins=[MeanFrame], progress=lambda stage, *_: stages.add(stage)
    )
    assert stages == {"Enrolling the cohort", "Calibrating"}
    assert len(model.subsystems["wide"].cohort) == 10


def test_the_command_makes_the_same_model_on_any_number_of_threads(model, folder, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("spkengine.kernels.threads", lambda: 3)
    options = [part for key, value in SMALL.items() for part in ("--option", f"{key}={value}")]
    run = cli(
        "train",
        folder,
        "--backend",
        "gmm-ubm",
        "--out",
        tmp_path / "again",
        "--copies",
        1,
        "--json",
        *options,
    )
    assert run.json[0]["training_speakers"] == 10
    assert Model.load(tmp_path / "again").learnt_the_same(model)


def test_calibrating_changes_only_the_calibration(model, folder):
    speakers = corpus.folder_speakers(folder, ready(model))
    fitted = calibrate(ready(model), {name: speakers[name] for name in list(speakers)[4:14]})
    assert fitted.shares_arrays(model)
    assert fitted.subsystems["wide"].cohort is model.subsystems["wide"].cohort
    assert (
        fitted.subsystems["wide"].calibration.lowest_rate < model.subsystems["wide"].calibration.lowest_rate
    )


def test_telephone_speakers_leave_the_wide_calibration_alone(model, folder):
    def called(read):
        return lambda: [Segment(augment.telephone(segment.samples), segment.speech) for segment in read()]

    speakers = corpus.folder_speakers(folder, ready(model))
    fitted = calibrate(ready(model), {name: called(speakers[name]) for name in list(speakers)[4:14]})
    assert fitted.subsystems["wide"].calibration == model.subsystems["wide"].calibration
    assert fitted.subsystems["narrow"].calibration != model.subsystems["narrow"].calibration


@pytest.mark.parametrize("count", [0, 3, 12])
def test_too_little_to_calibrate_on_is_refused_with_the_amount_needed(model, count):
    short = Segment(read(probe_file("john"))[: 3 * RATE], np.ones(300, bool))
    speakers = {str(n): lambda n=n: [short] * (n % 2) for n in range(count)}
    with pytest.raises(CalibrationError, match="needs 8 speakers with 8 s of speech each"):
        calibrate(ready(model), speakers)


def test_too_little_to_train_on_is_refused_with_the_amount_needed(folder, tmp_path):
    with pytest.raises(ModelError, match="needs 16 speakers"):
        spkengine.train(passage_file("john").parents[1])
    with pytest.raises(ModelError, match="2048 components need"):
        spkengine.train(folder, backend="gmm-ubm", options={"components": 2_048}, copies=0)
    with pytest.raises(ConfigError, match="copies"):
        spkengine.train(folder, copies=-1)
    for n in range(16):
        (tmp_path / str(n)).mkdir()
        soundfile.write(tmp_path / str(n) / "0.wav", np.zeros(RATE), RATE)
    with pytest.raises(ModelError, match="5 s of speech"):
        spkengine.train(tmp_path, backend="gmm-ubm")
    with pytest.raises(CalibrationError, match="8 s of speech"):
        spkengine.train(tmp_path)


def test_every_source_gives_calibration_speakers():
    sizes = {"office": 40, "web": 900, "phone": 200}
    names = [f"{source}-{n}" for source, size in sizes.items() for n in range(size)]
    training, apart = corpus.split(dict.fromkeys(names), 150)
    assert sorted([*training, *apart]) == sorted(names)
    assert sorted(map(len, corpus.sources(apart))) == [10, 50, 90]
    assert corpus.sources(["ann-marie", "bob"]) == [["ann-marie", "bob"]]


def test_an_excerpt_counts_speech_and_keeps_its_pauses():
    segment = Segment(np.arange(1_000 * 160, dtype=np.float32), np.arange(1_000) // 100 % 2 == 1)
    part = excerpt(segment, 1.5, 1)
    assert (part.samples[0], part.seconds, part.speech_seconds) == (350 * 160, 2, 1)
    assert excerpt(segment, 9, 1).seconds == 0


def test_the_codec_keeps_the_speech_in_place():
    samples = read(probe_file("john"))
    assert (
        0.7 < np.corrcoef(samples, channels.through_codec(samples, "libopus", bit_rate=24_000))[0, 1] < 0.9999
    )
