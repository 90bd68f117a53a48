import shutil

import kaldi_native_fbank
import numpy as np
import onnx
import pytest

from spkengine import Engine
from spkengine.conformance import check
from spkengine.errors import ConfigError, ModelError
from spkengine.plugin import Framing
from spkengine_neural.backend import KaldiFbank, Neural
from voices import SHARED, passage, probe, resampled

CAMPPLUS = SHARED / "models" / "campplus-for-tests.onnx"
needs_campplus = pytest.mark.skipif(not CAMPPLUS.exists(), reason=f"there is no {CAMPPLUS}")


def write_network(path, power=2.0):
    """A small real network, with WeSpeaker's names: how much each bin varies."""
    graph = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 13]>
        spread (float[batch, frames, 80] feats) => (float[batch, 80] embs) {{
            power = Constant <value = float {{{power}}}> ()
            size = Abs (feats)
            raised = Pow (size, power)
            embs = ReduceMean <axes = [1], keepdims = 0> (raised)
        }}"""
    )
    onnx.save(graph, path)
    return path


@pytest.mark.parametrize(
    ("preset", "window", "gain"), [("campplus", "povey", 1), ("wespeaker", "hamming", 32768)]
)
def test_the_front_end_is_kaldis(preset, window, gain):
    samples = probe("john").samples[:, 0]
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, window, 80
    kaldi = kaldi_native_fbank.OnlineFbank(options)
    kaldi.accept_waveform(16_000, samples * gain)
    front_end = Neural(Neural.Config(preset=preset)).front_end
    feature = KaldiFbank(KaldiFbank.Config(**front_end.features[0].options))
    ours = feature.extract(samples, Framing(16_000, front_end.frame_ms, front_end.shift_ms, 0, 8_000))
    np.testing.assert_allclose(ours, [kaldi.get_frame(n) for n in range(kaldi.num_frames_ready)], atol=0.02)


@needs_campplus
def test_a_store_moves_to_campplus_and_decides(engine):
    engine.rebuild("neural", options={"model_file": CAMPPLUS})
    with Engine.open(engine.path) as reopened:
        assert reopened.backend == "neural"
        assert [reopened.identify(probe(name)).name for name in ("john", "cori", "stranger")] == [
            "john",
            "cori",
            None,
        ]
        assert reopened.verify("john", resampled(probe("john"), 8_000)).accepted
        assert reopened.identify(probe("john", 0.2, 0.6), closed_set=True).decision == "identified"


@needs_campplus
@pytest.mark.parametrize("choices", [{"vad": "energy"}, {"vad": "ltsd"}, {"denoise": True}], ids=str)
def test_it_is_calibrated_for_the_other_vads_and_for_noise_reduction(tmp_path, choices):
    options = {"model_file": CAMPPLUS}
    with Engine.open(tmp_path / "voices.db", backend="neural", options=options, **choices) as engine:
        engine.enroll("john", passage("john", 0, 8))
        assert [engine.verify("john", probe(name)).decision for name in ("john", "cori")] == [
            "accept",
            "reject",
        ]


@needs_campplus
def test_it_conforms():
    check(Neural, model_file=CAMPPLUS)
    check(KaldiFbank)


def test_other_weights_rank_but_get_no_calibration(tmp_path):
    options = {"model_file": write_network(tmp_path / "own.onnx")}
    with Engine.open(tmp_path / "own.db", backend="neural", options=options) as engine:
        engine.enroll("john", passage("john"))
        claim = engine.verify("john", probe("john"))
        assert (claim.decision, claim.threshold) == ("inconclusive", None)
        assert "spkengine calibrate" in claim.reason
        assert engine.verify("john", probe("john"), threshold=0.5).accepted


def test_a_network_that_is_replaced_or_moved_is_noticed(tmp_path):
    file, store = write_network(tmp_path / "own.onnx"), tmp_path / "own.db"
    with Engine.open(store, backend="neural", options={"model_file": file, "preset": "wespeaker"}) as engine:
        engine.enroll("john", passage("john"))
    moved = shutil.move(file, tmp_path / "moved.onnx")
    with Engine.open(store) as engine, pytest.raises(ModelError, match="model_file"):
        engine.identify(probe("john"))
    with Engine.open(store, options={"model_file": moved}) as engine:
        assert engine.identify(probe("john"), closed_set=True).name == "john"
    write_network(file, power=1.0)
    with Engine.open(store) as engine, pytest.raises(ModelError, match="rebuild"):
        engine.identify(probe("john"))
    with pytest.raises(ConfigError, match="rebuild"):
        Engine.open(store, options={"model_file": file})


def test_a_file_that_is_no_network_is_named(tmp_path):
    (tmp_path / "page.onnx").write_text("<html>")
    with pytest.raises(ModelError, match=r"page\.onnx is not an ONNX"):
        Neural(Neural.Config(model_file=tmp_path / "page.onnx")).embed([np.zeros((100, 80), np.float32)])
