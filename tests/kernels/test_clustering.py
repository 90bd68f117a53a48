import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans, kmeans_plusplus

from kernels import oracles
from spkengine import kernels

pytestmark = pytest.mark.usefixtures("_each_instruction_set")

STARTS = ["k-means++", "k-means||", "random"]


@pytest.mark.parametrize(
    ("count", "dims", "clusters"),
    [(1, 1, 1), (31, 3, 2), (500, 13, 17), (9001, 5, 7), (333, 38, 33), (900, 80, 100)],
)
@pytest.mark.parametrize("offset", [0, 1000])
def test_one_iteration_matches_the_oracle(rng, count, dims, clusters, offset):
    frames = oracles.blobs(rng, count, dims) + offset
    labels = oracles.squared_distances(frames, frames[:clusters]).argmin(axis=1)
    expected = [frames[labels == c].mean(axis=0, dtype=float) for c in range(clusters)]
    result = kernels.kmeans(frames, clusters, init=frames[:clusters], iterations=1)
    assert_allclose(result.centroids, expected, atol=2e-4, rtol=0)
    assert result.inertia == pytest.approx(((frames - np.array(expected)[labels]) ** 2).sum(), rel=1e-5)


@pytest.mark.parametrize("dims", [8, 13])
def test_skipping_distant_centroids_changes_nothing(rng, dims):
    # Clusters this many and this large are searched by neighbourhood after the first iteration.
    frames = (rng.normal(size=(130_000, dims)) / np.arange(1, dims + 1) ** 2).astype(np.float32)
    stepwise = frames[:250]
    for _ in range(3):
        stepwise = kernels.kmeans(frames, 250, init=stepwise, iterations=1).centroids
    assert_allclose(
        kernels.kmeans(frames, 250, init=frames[:250], iterations=3).centroids, stepwise, atol=5e-3
    )


def test_converges_where_scikit_learn_does(rng):
    frames = oracles.blobs(rng, 600, 13, spread=1)
    peer = KMeans(9, init=frames[:9], n_init=1, tol=0).fit(frames.astype(float))
    result = kernels.kmeans(frames, 9, init=frames[:9], tolerance=0)
    assert_allclose(result.centroids, peer.cluster_centers_, atol=1e-4)
    assert result.inertia == pytest.approx(peer.inertia_, rel=1e-5)
    assert kernels.kmeans(frames, 9, init=frames[:9], tolerance=0.1).iterations < result.iterations < 100


@pytest.mark.parametrize("init", ["k-means++", "k-means||"])
def test_careful_starts_are_as_good_as_scikit_learns(rng, init):
    frames = oracles.blobs(rng, 1500, 6, centres=20, spread=30)
    peers = (kmeans_plusplus(frames, 20, random_state=seed, n_local_trials=1)[0] for seed in range(15))
    peer = np.median([oracles.squared_distances(frames, start).min(axis=1).sum() for start in peers])
    ours = np.median(
        [kernels.kmeans(frames, 20, init=init, iterations=0, seed=seed).inertia for seed in range(15)]
    )
    assert ours < 1.3 * peer < kernels.kmeans(frames, 20, init="random", iterations=0).inertia


@pytest.mark.parametrize("init", STARTS)
def test_the_seed_decides_the_start(rng, init):
    frames = oracles.blobs(rng, 300, 4)
    first, again, other = (
        kernels.kmeans(frames, 8, init=init, iterations=0, seed=seed).centroids for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert len(np.unique(first, axis=0)) == 8


@pytest.mark.parametrize("init", STARTS)
def test_more_clusters_than_distinct_frames_cover_them_all(rng, init):
    frames = np.repeat(rng.normal(size=(3, 5)), [200, 2, 1], axis=0)
    assert kernels.kmeans(frames, 7, init=init).inertia == pytest.approx(0, abs=1e-9)


def test_a_centroid_that_attracts_nothing_is_moved(rng):
    frames = oracles.blobs(rng, 200, 3)
    result = kernels.kmeans(frames, 4, init=np.vstack([frames[:2], frames[:2] + 100]))
    assert len(set(oracles.squared_distances(frames, result.centroids).argmin(axis=1))) == 4


def test_lbg_splits_and_refines(rng):
    frames = oracles.blobs(rng, 400, 6).astype(float) + 3
    expected = frames.mean(axis=0, keepdims=True)
    for _ in range(2):
        split = np.vstack([expected * 0.99, expected * 1.01])
        expected = KMeans(len(split), init=split, n_init=1, tol=0).fit(frames).cluster_centers_
    assert_allclose(kernels.lbg(frames, 4, iterations=100, tolerance=0).centroids, expected, atol=1e-4)


def test_lbg_takes_any_size_and_data_centred_on_zero(rng):
    half = rng.integers(-50, 50, size=(200, 4))
    results = [kernels.lbg(np.vstack([half, -half]), size) for size in (1, 2, 3, 7, 12)]
    assert [len(result.centroids) for result in results] == [1, 2, 3, 7, 12]
    assert (np.diff([result.inertia for result in results]) < 0).all()
