import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.special import expit

from spkengine import Engine
from spkengine.conformance import check
from spkengine_crbm import Crbm
from spkengine_crbm.machine import Machine, Reconstructor, fit
from voices import passage, probe

VISIBLE, HIDDEN, NOISE = 12, 2, 0.3


def true_machine(seed):
    """Each hidden unit has a direction of its own, strong enough to hold it near -1 or 1 for a while."""
    directions = np.linalg.qr(np.random.default_rng(seed).standard_normal((VISIBLE, HIDDEN))).Q
    units = VISIBLE + HIDDEN
    return Machine(
        (1.3 * directions).astype(np.float32), np.zeros(units, np.float32), np.ones(units, np.float32)
    )


def dreams(machine, rows, seed):
    """The visible states of chains that have run for long."""
    rng, states = np.random.default_rng(seed), np.zeros((rows, VISIBLE))
    for _ in range(50):
        hidden = np.tanh(states @ machine.weights + rng.normal(0, NOISE, (rows, HIDDEN)))
        states = np.tanh(hidden @ machine.weights.T + rng.normal(0, NOISE, (rows, VISIBLE)))
    return states.astype(np.float32)


def test_reconstruction_is_one_pass_through_the_papers_sigmoid():
    rng = np.random.default_rng(0)
    weights, biases, gains = rng.normal(0, 0.5, (5, 3)), rng.normal(0, 0.5, 8), rng.uniform(0.5, 2, 8)
    states = rng.uniform(-1, 1, (40, 5))
    hidden = -1 + 2 * expit(2 * gains[5:] * (states @ weights + biases[5:]))
    visible = -1 + 2 * expit(2 * gains[:5] * (hidden @ weights.T + biases[:5]))
    machine = Machine(*(array.astype(np.float32) for array in (weights, biases, gains)))
    errors = Reconstructor(machine).errors(states.astype(np.float32))
    assert errors == pytest.approx(np.linalg.norm(visible - states, axis=1), abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_contrastive_divergence_finds_the_machine_that_made_the_data(seed):
    truth = true_machine(seed)
    found = fit(dreams(truth, 4_000, 1), HIDDEN, steps=1_500, noise=NOISE)
    assert np.degrees(subspace_angles(found.weights, truth.weights)).max() < 10
    assert np.linalg.svdvals(found.weights) == pytest.approx([1.3, 1.3], rel=0.2)
    assert found.gains[:VISIBLE] == pytest.approx(1, abs=0.15)
    unseen = dreams(truth, 1_000, 2)
    assert Reconstructor(found).errors(unseen).mean() < 1.03 * Reconstructor(truth).errors(unseen).mean()


def test_speakers_who_differ_only_in_their_correlations_are_told_apart():
    backend, machines = Crbm(Crbm.Config(hidden=4)), [true_machine(seed) for seed in range(6)]
    backend.load({"centre": np.zeros(VISIBLE, np.float32), "spread": np.ones(VISIBLE, np.float32)})

    def frames(machine, rows, seed):
        states = dreams(machine, rows, seed)
        return (states - states.mean(axis=0)) / states.std(axis=0)

    gallery = backend.pack([backend.enroll([frames(machine, 1_000, 1)]) for machine in machines])
    scores = backend.score(backend.prepare([frames(machine, 300, 2) for machine in machines]), gallery)
    assert scores.argmax(axis=1).tolist() == list(range(6))


@pytest.mark.parametrize("options", [{}, {"hidden": 16}])
def test_conforms(options):
    check(Crbm, **options)


def test_ships_calibrated(tmp_path):
    with Engine.open(tmp_path / "voices.db", backend="crbm") as engine:
        for name in ("john", "cori"):
            engine.enroll(name, passage(name))
        assert [engine.identify(probe(name)).name for name in ("john", "cori", "stranger")] == [
            "john",
            "cori",
            None,
        ]
