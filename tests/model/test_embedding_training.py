"""`train` for a backend that only turns samples into a vector."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import spkengine
from spkengine import Engine, kernels
from spkengine.conformance import check
from spkengine.plugin import EmbeddingBackend
from voices import RATE, another_voice, encoded, passage, probe


class Spectrum(EmbeddingBackend):
    """Its first dimension says how much of the sound lies above a telephone's band, and nothing of the voice."""

    name = "spectrum"

    def embed_samples(self, samples):
        bands = kernels.fbank(samples / np.abs(samples).max(), RATE, filters=24, low_hz=100, high_hz=7_000)
        loud = bands[bands.max(axis=1) > np.median(bands.max(axis=1))].mean(axis=0)
        return np.r_[loud[-3:].mean() - loud.mean(), np.diff(loud[:17])]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    root = tmp_path_factory.mktemp("speakers")
    for name in ("john", "cori"):
        for step, speed in enumerate(np.geomspace(0.7, 1.35, 8)):
            (root / f"{name}{step}").mkdir()
            (root / f"{name}{step}/0.wav").write_bytes(
                encoded(another_voice(passage(name, 0, 10 * speed), speed))
            )
    with threadpool_limits(1):  # On matrices so small, BLAS's other threads would only spin.
        spkengine.train(root, backend="spectrum", plugins=[Spectrum], cohort_size=60).save(root / "model")
    return root / "model"


def test_it_conforms():
    check(Spectrum)


def test_training_gives_it_a_cohort_and_thresholds_and_shrinks_what_places_differ_in(model, tmp_path):
    with Engine.open(tmp_path / "voices.db", model=model, plugins=[Spectrum]) as engine:
        engine.enroll("john", passage("john"))
        claims = [engine.verify("john", probe(name), false_accept_rate=0.1) for name in ("john", "cori")]
        assert [claim.decision for claim in claims] == ["accept", "reject"]
        assert "supports" in engine.verify("john", probe("john"), false_accept_rate=1e-6).reason
        (learnt,), card = engine.model.subsystems.values(), engine.model.card
    assert (card["training_speakers"], card["cohort_size"]) == (16, 60)
    kept = learnt.shared["compensation"].diagonal()
    assert kept[0] < 0.5 * np.median(kept[1:])
