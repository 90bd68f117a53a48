from typing import NamedTuple

import numpy as np
import pytest

from spkengine import Engine
from spkengine.conformance import check
from spkengine.errors import ModelError
from spkengine.plugin import TrainingSpeaker
from spkengine_jfa import Jfa
from spkengine_jfa.em import fit_diagonal, fit_subspaces
from spkengine_jfa.factors import Sessions, Subspaces, speaker_factors
from voices import passage, probe, resampled

COMPONENTS, COLUMNS, SPEAKER_RANK, CHANNEL_RANK = 8, 12, 3, 2
SIZE = COMPONENTS * COLUMNS


class Truth(NamedTuple):
    v: np.ndarray
    u: np.ndarray
    d: np.ndarray

    @classmethod
    def draw(cls, residual):
        rng = np.random.default_rng(0)
        v, u = rng.normal(0, 0.3, (SPEAKER_RANK, SIZE)), rng.normal(0, 0.6, (CHANNEL_RANK, SIZE))
        return cls(v, u, residual * rng.uniform(0.5, 1.5, SIZE))

    @property
    def subspaces(self):
        return Subspaces(np.vstack([self.v, self.u]).astype(np.float32), SPEAKER_RANK, COMPONENTS)

    def speaker(self, rng, sessions):
        """y, z, and the supervector of each session."""
        y, z = rng.standard_normal(SPEAKER_RANK), rng.standard_normal(SIZE)
        return y, z, y @ self.v + z * self.d + rng.standard_normal((sessions, CHANNEL_RANK)) @ self.u

    def population(self, seed, speakers):
        rng = np.random.default_rng(seed)
        return [observe(rng, self.speaker(rng, 4)[2]) for _ in range(speakers)]


def observe(rng, supervectors):
    counts = rng.uniform(2, 30, (len(supervectors), COMPONENTS))
    spread = np.repeat(counts, COLUMNS, axis=1)
    sums = spread * supervectors + np.sqrt(spread) * rng.standard_normal(spread.shape)
    return Sessions(counts.astype(np.float32), sums.astype(np.float32))


def covariance_error(found, true):
    """Loadings are known only up to a rotation, which their covariance does not see."""
    return np.linalg.norm(found.T @ found - true.T @ true) / np.linalg.norm(true.T @ true)


def test_the_posterior_is_that_of_one_large_linear_model():
    truth, rng, count = Truth.draw(0), np.random.default_rng(1), 3
    sessions = observe(rng, truth.speaker(rng, count)[2])
    design = np.hstack([np.tile(truth.v.T, (count, 1)), np.kron(np.eye(count), truth.u.T)])
    weights = np.repeat(sessions.counts.ravel(), COLUMNS)
    covariance = np.linalg.inv(np.eye(design.shape[1]) + design.T * weights @ design)
    mean = covariance @ design.T @ sessions.sums.ravel()

    posterior = truth.subspaces.posterior(sessions)
    for index, (means, moments) in enumerate(zip(posterior.means, posterior.second_moments(), strict=True)):
        own = np.r_[:SPEAKER_RANK, SPEAKER_RANK + CHANNEL_RANK * index + np.arange(CHANNEL_RANK)]
        assert means == pytest.approx(mean[own], abs=1e-4)
        assert moments - np.outer(means, means) == pytest.approx(covariance[np.ix_(own, own)], abs=2e-6)


def test_em_finds_the_true_v_u_and_d():
    truth = Truth.draw(0.2)
    subspaces = fit_subspaces(truth.population(1, 500), SPEAKER_RANK, CHANNEL_RANK, 6)
    assert covariance_error(subspaces.loadings[:SPEAKER_RANK], truth.v) < 0.2
    assert covariance_error(subspaces.loadings[SPEAKER_RANK:], truth.u) < 0.12
    diagonal = fit_diagonal(subspaces, truth.population(2, 500))
    assert np.abs(diagonal / truth.d - 1).mean() < 0.1


def test_a_speakers_factors_are_found_through_any_channel():
    truth, rng = Truth.draw(0.3), np.random.default_rng(3)
    people = [truth.speaker(rng, 2) for _ in range(50)]
    diagonal = truth.d.astype(np.float32)
    found = [speaker_factors(truth.subspaces, diagonal, observe(rng, one[2])) for one in people]
    for factor, least in ((0, 0.97), (1, 0.75)):
        ours, true = (np.concatenate([one[factor] for one in side]) for side in (found, people))
        assert np.corrcoef(ours, true)[0, 1] > least


class Speakers(list):
    def sample(self, frames):
        everything = np.concatenate([session[0] for speaker in self for session in speaker.sessions])
        return everything[:: -(-len(everything) // frames)]


def test_trained_on_frames_it_sees_past_channels_that_mislead_a_plain_supervector():
    truth, rng = Truth.draw(0.25), np.random.default_rng(4)
    centres = rng.normal(0, 6, (COMPONENTS, COLUMNS))

    def speak(supervector):
        means = np.repeat(centres + supervector.reshape(centres.shape), 15, axis=0)
        return (means + rng.standard_normal(means.shape)).astype(np.float32)

    people = [[[speak(one)] for one in truth.speaker(rng, 4)[2]] for _ in range(170)]
    backend = Jfa(Jfa.Config(components=COMPONENTS, speaker_rank=SPEAKER_RANK, channel_rank=CHANNEL_RANK))
    backend.load(backend.train(Speakers(TrainingSpeaker("", sessions) for sessions in people[20:])))
    enrolments, probes = ([one[session][0] for one in people[:20]] for session in (0, 1))
    scores = backend.score(
        backend.prepare(probes), backend.pack([backend.enroll([one]) for one in enrolments])
    )

    plain = [np.reshape(side, (20, COMPONENTS, -1, COLUMNS)).mean(axis=2) for side in (probes, enrolments)]
    distances = np.square(plain[0][:, None] - plain[1]).sum(axis=(2, 3))
    assert (distances.argmin(axis=1) == np.arange(20)).mean() < 0.6
    assert (scores.argmax(axis=1) == np.arange(20)).mean() > 0.9


@pytest.mark.parametrize("options", [{}, {"components": 16, "speaker_rank": 1, "channel_rank": 1}])
def test_conforms(options):
    check(Jfa, **options)


def test_ships_calibrated(tmp_path):
    with Engine.open(tmp_path / "voices.db", backend="jfa") as engine:
        for name in ("john", "cori"):
            engine.enroll(name, passage(name))
        assert [engine.identify(probe(name)).name for name in ("john", "cori", "stranger")] == [
            "john",
            "cori",
            None,
        ]
        assert engine.verify("john", resampled(probe("john"), 8_000)).accepted


def test_other_options_ask_for_training(tmp_path):
    with pytest.raises(ModelError, match="spkengine train"):
        Engine.open(tmp_path / "voices.db", backend="jfa", options={"channel_rank": 5})
