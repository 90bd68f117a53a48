import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from kernels import oracles
from spkengine import kernels

pytestmark = pytest.mark.usefixtures("_each_instruction_set")


@pytest.mark.parametrize(
    ("count", "dims", "components"),
    [(1, 1, 1), (7, 2, 3), (65, 13, 17), (9001, 5, 8), (130, 38, 32), (700, 80, 65), (33, 7, 515)],
)
@pytest.mark.parametrize("offset", [0, 1000])
def test_likelihood_and_statistics_match_the_oracle(rng, count, dims, components, offset):
    gmm = oracles.mixture(rng, components, dims, offset)
    frames = (offset + rng.normal(size=(count, dims))).astype(np.float32)
    posteriors, likelihood = oracles.posteriors(gmm, frames)
    assert_allclose(gmm.log_likelihood(frames), likelihood, rtol=2e-6, atol=1e-5)
    for second_order in (False, True):
        stats = gmm.stats(frames, second_order=second_order)
        assert (stats.frames, stats.second is not None) == (count, second_order)
        assert stats.log_likelihood == pytest.approx(likelihood.sum(), rel=1e-5)
        assert_allclose(stats.counts, posteriors.sum(axis=0), rtol=1e-4, atol=1e-9)
        # Compared about the offset, which would otherwise hide every error.
        first = stats.first - offset * stats.counts[:, None]
        assert_allclose(first, posteriors.T @ (frames - offset), rtol=1e-4, atol=5e-4)
    second = stats.second - offset * (stats.first + first)
    assert_allclose(second, posteriors.T @ (frames - offset) ** 2, rtol=1e-4, atol=5e-4)


def test_a_distant_frame_keeps_its_likelihood(rng):
    gmm, frames = oracles.mixture(rng, 5, 3), np.array([[1e6, 0, 0], [0, 0, 0]])
    assert_allclose(gmm.log_likelihood(frames), oracles.posteriors(gmm, frames)[1], rtol=1e-5)
    assert gmm.stats(frames).counts.sum() == pytest.approx(2)


def test_statistics_add(rng):
    gmm, frames = oracles.mixture(rng, 9, 4), rng.normal(size=(300, 4))
    whole = gmm.stats(frames, second_order=True)
    parts = sum(gmm.stats(part, second_order=True) for part in np.split(frames, [0, 1, 130]))
    for field in ("counts", "first", "second", "log_likelihood", "frames"):
        assert_allclose(getattr(parts, field), getattr(whole, field), rtol=1e-5, atol=1e-4)
    assert (whole + gmm.stats(frames)).second is None


def test_segment_statistics_are_those_of_each_segment(rng):
    gmm, frames = oracles.mixture(rng, 19, 6, offset=2), 2 + rng.normal(size=(5000, 6))
    pairs = [(3, 3), (3, 4), (4, 70), (70, 5000)]
    for boundaries, segments in (([3, 3, 4, 70, 5000], pairs), ([(10, 50), (0, 30)],) * 2):
        counts, first = gmm.segment_stats(frames, boundaries)
        expected = [gmm.stats(frames[start:stop]) for start, stop in segments]
        assert_allclose(counts, [stats.counts for stats in expected], rtol=1e-5)
        assert_allclose(first, [stats.first for stats in expected], rtol=1e-5, atol=1e-5)
    assert gmm.segment_stats(frames, [])[1].shape == (0, 19, 6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_follows_scikit_learn(rng):
    frames, start = oracles.blobs(rng, 2000, 5, spread=1.5), oracles.mixture(rng, 6, 5)
    weights = start.weights / start.weights.sum(dtype=float)
    given = {"weights_init": weights, "means_init": start.means, "precisions_init": 1 / start.variances}
    peer = GaussianMixture(6, covariance_type="diag", max_iter=8, tol=0, init_params="random", **given).fit(
        frames.astype(float)
    )
    gmm = kernels.fit_gmm(frames, 6, init=start, iterations=8, tolerance=0)
    assert_allclose(gmm.weights, peer.weights_, atol=1e-5)
    assert_allclose(gmm.means, peer.means_, atol=2e-4)
    assert_allclose(gmm.variances, peer.covariances_, atol=2e-4)


def test_dropping_small_posteriors_costs_a_large_mixture_next_to_nothing(rng):
    frames = oracles.blobs(rng, 8_000, 9, spread=1.5)
    exact = start = kernels.fit_gmm(frames, 70, init="random", iterations=0)
    for _ in range(5):
        exact = exact.updated(exact.stats(frames, second_order=True))
    pruned = kernels.fit_gmm(frames, 70, init=start, iterations=5, tolerance=0)
    assert pruned.log_likelihood(frames).mean() == pytest.approx(
        exact.log_likelihood(frames).mean(), abs=2e-3
    )
    assert_allclose(pruned.weights, exact.weights, atol=5e-4)


def test_dimensions_that_all_components_share_count_in_the_likelihood_and_the_sums(rng):
    frames, base = rng.normal(1, 2, (203, 7)), oracles.mixture(rng, 9, 7)
    means, variances = base.means.copy(), base.variances.copy()
    means[:, [0, 3, 4]], variances[:, [0, 3, 5]] = 2.5, 3
    logs = np.log(base.weights) + norm.logpdf(frames[:, None], means, np.sqrt(variances)).sum(axis=2)
    gmm = kernels.Gmm(base.weights, means, variances)
    stats = gmm.stats(frames, second_order=True)
    assert_allclose(gmm.log_likelihood(frames), logsumexp(logs, axis=1), rtol=1e-5)
    assert stats.log_likelihood == pytest.approx(logsumexp(logs, axis=1).sum())
    assert_allclose(stats.second, softmax(logs, axis=1).T @ frames**2, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("init", ["k-means++", "k-means||", "random"])
def test_recovers_a_known_mixture_whatever_the_scale_of_a_dimension(rng, init):
    scale = np.array([100, 1e-4])
    frames = np.vstack([rng.normal(-5, 1, (3000, 2)), rng.normal(5, 2, (1000, 2))]) * scale
    gmm = kernels.fit_gmm(frames, 2, init=init, tolerance=1e-6)
    order = gmm.means[:, 0].argsort()
    assert_allclose(gmm.weights[order], [0.75, 0.25], atol=0.01)
    assert_allclose(gmm.means[order] / scale, [[-5, -5], [5, 5]], atol=0.2)
    assert_allclose(gmm.variances[order] / scale**2, [[1, 1], [4, 4]], rtol=0.15)


def test_em_starts_from_the_frames_nearest_to_each_centroid(rng):
    frames = oracles.blobs(rng, 500, 3) + 50
    labels = oracles.squared_distances(frames, frames[:3]).argmin(axis=1)
    gmm = kernels.fit_gmm(frames, 3, init=frames[:3], iterations=0)
    assert_allclose(gmm.weights, np.bincount(labels) / 500, rtol=1e-6)
    assert_allclose(gmm.variances, [frames[labels == c].var(axis=0) for c in range(3)], rtol=1e-4)


def test_variances_are_floored_relative_to_the_data(rng):
    frames = np.repeat([[0, 0, 7.1], [2, 2e-3, 7.1]], 50, axis=0)
    gmm = kernels.fit_gmm(frames, 4, variance_floor=0.01)
    # The constant third dimension counts as having a variance of one.
    assert_allclose(gmm.variances[gmm.weights > 0.1], [[0.01, 1e-8, 0.01]] * 2, rtol=1e-3)
    assert np.isfinite(gmm.log_likelihood(frames)).all()


def test_adaptation_moves_only_the_means(rng):
    gmm = oracles.mixture(rng, 10, 3)
    stats = gmm.stats(rng.normal(size=(80, 3)))
    adapted = gmm.adapted(stats, relevance=8)
    assert_allclose(adapted.means, (stats.first + 8 * gmm.means) / (stats.counts[:, None] + 8), atol=1e-6)
    assert_array_equal(adapted.variances, gmm.variances)
    assert_array_equal(adapted.weights, gmm.weights)
    assert_array_equal(gmm.adapted(gmm.stats(np.empty((0, 3))), relevance=0).means, gmm.means)


def test_a_mixture_is_immutable_and_pickles():
    means = np.zeros((1, 2), np.float32)
    gmm = kernels.Gmm([1], means, [[1, 2]])
    means += 1
    assert not gmm.means.any()
    with pytest.raises(ValueError, match="read-only"):
        gmm.means[0] = 1
    with pytest.raises(AttributeError):
        gmm.means = means
    assert pickle.loads(pickle.dumps(gmm)).log_likelihood(means) == gmm.log_likelihood(means)
