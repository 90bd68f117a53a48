"""The classic backends on made-up frames, against float64 oracles and known parameters."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from spkengine.builtin import columns
from spkengine.builtin.gmm import Gmm, mixture
from spkengine.builtin.llr import GmmUbmLlr
from spkengine.builtin.vq import Vq

CENTRES = np.array([[-6, 0, 3], [0, 6, -3], [6, -6, 0]])
SCALES = np.array([10, 1, 0.3])


def draw(rows, seed, shift=0):
    """Three clusters of weights 0.5, 0.3 and 0.2 and spread 1, in columns of very different scales."""
    rng = np.random.default_rng(seed)
    frames = CENTRES[rng.choice(3, rows, p=[0.5, 0.3, 0.2])] + shift + rng.standard_normal((rows, 3))
    return (frames * SCALES).astype(np.float32)


def trained(plugin, **options):
    backend = plugin(plugin.Config(**options))
    shared = backend.train(SimpleNamespace(sample=lambda rows: draw(min(rows, 6_000), 0)))
    backend.load(shared)
    return backend, shared


def score(backend, frames, *enrolments):
    gallery = backend.pack([backend.enroll([one]) for one in enrolments])
    return backend.score(backend.prepare([frames]), gallery)[0]


def log_joint(frames, weights, means, variances):
    return np.log(weights) + norm.logpdf(frames[:, None].astype(float), means, np.sqrt(variances)).sum(axis=2)


def test_bytes_are_within_half_a_level_in_every_column():
    matrix = np.column_stack([draw(50, 1) + 1_000 * SCALES, np.full(50, 7)]).astype(np.float32)
    restored = columns.from_bytes("means", columns.to_bytes("means", matrix))
    assert (np.abs(restored - matrix) <= np.ptp(matrix, axis=0) / 500).all()


@pytest.mark.parametrize("init", ["k-means++", "k-means||"])
def test_gmm_finds_the_true_mixture(init):
    backend = Gmm(Gmm.Config(components=3, init=init))
    backend.load({})
    found = mixture(backend.enroll([draw(20_000, 1), draw(20_000, 2)]))
    order = np.argsort(-found.weights)
    assert found.weights[order] == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    assert found.means[order] / SCALES == pytest.approx(CENTRES, abs=0.06)
    assert found.variances / SCALES**2 == pytest.approx(np.ones((3, 3)), abs=0.08)


def test_gmm_starts_differ():
    plus, parallel = (
        trained(Gmm, init=init)[0].enroll([draw(900, 1)]) for init in ("k-means++", "k-means||")
    )
    assert not np.array_equal(plus["weights"], parallel["weights"])


@pytest.mark.parametrize("plugin", [Vq, Gmm])
def test_the_narrowest_column_counts(plugin):
    backend, _ = trained(plugin)
    shifts = [[0, 0, 0], [0, 0, 1.5], [0, 0, -1.5]]
    enrolments = [draw(1_000, seed, shift) for seed, shift in enumerate(shifts)]
    assert [score(backend, draw(100, 9, shift), *enrolments).argmax() for shift in shifts] == [0, 1, 2]


def test_vq_scores_the_mean_distance_saved_over_the_background_codebook():
    backend, shared = trained(Vq, centroids=8)
    enrolment, frames = draw(500, 1, 1), draw(80, 2, 1)
    own = columns.from_bytes("codebook", backend.enroll([enrolment]))
    background, speaker = (
        cdist(frames * shared["scale"], book).min(axis=1).mean() for book in (shared["codebook"], own)
    )
    assert len(own) == 8
    assert score(backend, frames, enrolment)[0] == pytest.approx(background - speaker, abs=1e-5)


def test_gmm_scores_the_floored_likelihood_ratio():
    backend, ubm = trained(Gmm, components=3)
    enrolment, frames = draw(500, 1, 4), np.vstack([draw(70, 2, 4), draw(10, 3, -1)])
    own = mixture(backend.enroll([enrolment]))

    def ratios(rows):
        speaker = log_joint(rows, own.weights, own.means, own.variances)
        return logsumexp(speaker, axis=1) - logsumexp(log_joint(rows, **ubm), axis=1)

    assert (ratios(frames) < -10).sum() >= 5
    expected = np.maximum(ratios(frames), -10).mean()
    assert score(backend, frames, *[enrolment] * 130) == pytest.approx(expected, abs=1e-3)


def test_llr_is_the_likelihood_ratio_of_map_means():
    backend, ubm = trained(GmmUbmLlr, components=3)
    enrolment, frames = draw(60, 1, 1), draw(80, 2, 1)
    posteriors = softmax(log_joint(enrolment, **ubm), axis=1)
    means = (posteriors.T @ enrolment + 16 * ubm["means"]) / (posteriors.sum(axis=0)[:, None] + 16)
    speaker, background = (
        logsumexp(log_joint(frames, **one), axis=1) for one in (ubm | {"means": means}, ubm)
    )
    assert score(backend, frames, enrolment)[0] == pytest.approx((speaker - background).mean(), abs=2e-3)
    assert score(backend, frames, enrolment)[0] > 0 > score(backend, draw(80, 3, -1), enrolment)[0]
