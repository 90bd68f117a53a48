import os
from functools import cache

import numpy as np
import pytest
import safetensors.numpy

from spkengine import Engine, kernels
from spkengine.builtin.compact import WEIGHTS, Compact
from spkengine.errors import ConfigError, ModelError
from spkengine.plugin import unit
from voices import RATE, SHARED, clip, noise, passage, passage_file, probe, probe_file, read

ONNX = SHARED / "network" / "compact.onnx"


def talk(seconds):
    both = np.concatenate([read(passage_file("john"))[RATE:], read(passage_file("cori"))])
    return np.resize(both, int(seconds * RATE))


@cache
def reference(seconds):
    """By the front end that the network was trained with, and the network as it was before any folding."""
    onnxruntime = pytest.importorskip("onnxruntime")
    bank = {"window": "povey", "filters": 80, "low_hz": 20, "high_hz": 7_600, "style": "kaldi"}
    logs = kernels.fbank(talk(seconds) * 1_000, RATE, frame_ms=25, shift_ms=10, preemphasis=0.97, **bank)
    frames = np.log(np.exp(logs) + 1e-4 * np.exp(logs).mean())
    (embeddings,) = onnxruntime.InferenceSession(ONNX).run(None, {"frames": [frames - frames.mean(axis=0)]})
    return unit(embeddings[0])


@pytest.mark.skipif(not ONNX.exists(), reason=f"there is no {ONNX}")
@pytest.mark.usefixtures("_each_instruction_set")
@pytest.mark.parametrize("seconds", [0.2, 0.73, 5, 60])
def test_the_shipped_network_is_the_trained_one(seconds):
    expected = reference(seconds)
    assert unit(Compact().network(talk(seconds))[0, : len(expected)]) @ expected > 0.9999


def test_results_do_not_depend_on_threads(tmp_path):
    before, results = kernels.threads(), []
    try:
        for count in (1, 3):
            kernels.set_threads(count)
            with Engine.open(tmp_path / f"{count}.db") as engine:
                engine.enroll("john", passage("john"))
                claim, turns = engine.verify("john", passage("john", 5, 20)), engine.label(clip(talk(30)))
            results.append((Compact().network(talk(17)).tolist(), claim, list(turns)))
    finally:
        kernels.set_threads(before)
    assert results[0] == results[1]


@pytest.mark.parametrize("name", ["john", "cori"])
def test_a_short_command_gets_an_answer(engine, name):
    claims = [engine.verify(claimed, probe(name, 0.2, 1.1)) for claimed in ("john", "cori")]
    assert [claim.decision for claim in claims] == ["accept", "reject"][:: 1 if name == "john" else -1]
    assert claims[0].speech_seconds < 1


@pytest.mark.parametrize(
    "choices",
    [{"vad": "energy"}, {"vad": "ltsd"}, {"denoise": True}, {"vad": "ltsd", "denoise": True}],
    ids=str,
)
def test_it_is_calibrated_for_the_other_vads_and_for_noise_reduction(tmp_path, choices):
    samples = read(probe_file("john"))
    noisy = clip(samples + 2 * samples.std() * noise(10).samples[: len(samples), 0])
    with Engine.open(tmp_path / "chosen.db", **choices) as engine, Engine.open(tmp_path / "0.db") as plain:
        for one in (engine, plain):
            one.enroll("john", passage("john", 0, 10))
        claims = [engine.verify("john", sound) for sound in (noisy, probe("cori"))]
        assert (engine.backend, [claim.decision for claim in claims]) == ("compact", ["accept", "reject"])
        assert claims[0].score != plain.verify("john", noisy).score


@pytest.mark.parametrize("choices", [{"features": ["mfcc"]}, {"frame_ms": 25}], ids=str)
def test_other_features_are_refused_with_a_backend_that_takes_them(tmp_path, choices):
    with pytest.raises(ConfigError, match="gmm-ubm"):
        Engine.open(tmp_path / "voices.db", **choices)
    assert not (tmp_path / "voices.db").exists()


def other_weights(path, seed=0):
    weights = safetensors.numpy.load_file(WEIGHTS)
    weights["pooling.out.weight"] = np.random.default_rng(seed).permutation(weights["pooling.out.weight"])
    safetensors.numpy.save_file(weights, path)
    return path


def test_weights_of_ones_own_are_used_and_get_no_calibration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = other_weights("own.safetensors")
    assert (
        Compact(Compact.Config(model_file=file)).embed_samples(talk(2)) @ Compact().embed_samples(talk(2))
        < 0.5
    )
    with Engine.open(tmp_path / "own.db", options={"model_file": file}) as engine:
        for name in ("john", "cori"):
            engine.enroll(name, passage(name, 0, 7))
    os.chdir(tmp_path.parent)
    with Engine.open(tmp_path / "own.db") as engine:
        assert engine.identify(probe("cori"), closed_set=True).name == "cori"
        claim = engine.verify("john", probe("john"))
        assert (claim.decision, "spkengine calibrate" in claim.reason) == ("inconclusive", True)


def test_weights_that_are_moved_or_replaced_are_noticed(tmp_path):
    file, store = other_weights(tmp_path / "own.safetensors"), tmp_path / "own.db"
    with Engine.open(store, options={"model_file": file}) as engine:
        engine.enroll("john", probe("john"))
    moved = file.rename(tmp_path / "moved.safetensors")
    with Engine.open(store) as engine, pytest.raises(ModelError, match="model_file"):
        engine.identify(probe("john"))
    with Engine.open(store, options={"model_file": moved}) as engine:
        assert engine.verify("john", probe("john"), threshold=0).score > 0.99
    other_weights(file, seed=1)
    with Engine.open(store) as engine:
        with pytest.raises(ModelError, match="rebuild"):
            engine.identify(probe("john"))
        engine.rebuild()
        assert engine.verify("john", probe("john"), threshold=0).score > 0.99


@pytest.mark.parametrize(
    "spoil",
    [
        lambda weights: b"<html>",
        lambda weights: safetensors.numpy.save({"other": np.ones(3)}),
        lambda weights: safetensors.numpy.save(weights | {"stem.0.weight": weights["stem.0.weight"][:5]}),
        lambda weights: safetensors.numpy.save(
            weights | {"stem.0.weight": weights["stem.0.weight"] * np.nan}
        ),
    ],
    ids=["no tensors", "other tensors", "another shape", "not numbers"],
)
def test_a_file_that_is_not_such_weights_is_named_and_makes_no_store(tmp_path, spoil):
    (file := tmp_path / "wrong.safetensors").write_bytes(spoil(safetensors.numpy.load_file(WEIGHTS)))
    with pytest.raises(ModelError, match=r"wrong\.safetensors does not hold weights"):
        Engine.open(tmp_path / "voices.db", options={"model_file": file})
    assert not (tmp_path / "voices.db").exists()
