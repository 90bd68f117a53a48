import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernels import oracles
from spkengine import kernels

pytestmark = pytest.mark.usefixtures("_each_instruction_set")


@pytest.mark.parametrize("count", [1, 37, 2100])
def test_gmm_gallery(rng, count):
    gmms = [oracles.mixture(rng, size, 11, offset=size / 10) for size in (1, 32, 5, 47)]
    frames = rng.normal(size=(count, 11)).astype(np.float32)
    scores = kernels.GmmGallery(gmms).score(frames)
    assert_allclose(scores, [oracles.posteriors(gmm, frames)[1].mean() for gmm in gmms], rtol=1e-5)
    assert_array_equal(scores, [kernels.GmmGallery([gmm]).score(frames)[0] for gmm in gmms])
    assert_array_equal(
        kernels.GmmGallery(gmms).log_likelihood(frames), [gmm.log_likelihood(frames) for gmm in gmms]
    )
    assert kernels.GmmGallery([]).score(frames).shape == (0,)


@pytest.mark.parametrize("count", [1, 37, 2100])
def test_codebook_gallery(rng, count):
    books = [100 + rng.normal(size=(size, 11)).astype(np.float32) for size in (1, 32, 5, 47)]
    frames = 100 + rng.normal(size=(count, 11)).astype(np.float32)
    scores = kernels.CodebookGallery(books).score(frames)
    assert_allclose(
        scores,
        [np.sqrt(oracles.squared_distances(frames, book).min(axis=1)).mean() for book in books],
        rtol=1e-5,
    )
    assert_array_equal(scores, [kernels.CodebookGallery([book]).score(frames)[0] for book in books])
    assert kernels.CodebookGallery([]).score(frames).shape == (0,)


def test_quantize_rounds_to_the_nearest_step(rng):
    vectors = (rng.normal(size=(4, 300)) * [[1], [1e-9], [1e9], [0]]).astype(np.float32)
    steps, scales = kernels.quantize(vectors)
    assert_array_equal(np.abs(steps).max(axis=1), [127, 127, 127, 0])
    assert (np.abs(steps * scales[:, None] - vectors) <= 0.5001 * scales[:, None]).all()


@pytest.mark.parametrize(
    ("rows", "dims", "probes"),
    [(0, 4, 2), (1, 1, 1), (7, 15, 4), (49, 64, 6), (101, 1030, 11), (30, 100, 150)],
)
def test_vector_gallery(rng, rows, dims, probes):
    steps, scales = rng.integers(-128, 128, (rows, dims), np.int8), rng.uniform(size=rows) / 128
    probes = rng.normal(size=(probes, dims))
    scores = kernels.VectorGallery(steps, scales).score(probes)
    step = np.abs(probes).max(axis=1, keepdims=True) / 32_767
    assert_allclose(scores, np.rint(probes.astype(np.float32) / step) * step @ steps.T * scales, atol=2e-4)
    for p in (0, len(probes) - 1):
        assert_array_equal(
            kernels.VectorGallery(steps[2:], scales[2:]).score(probes[p : p + 1])[0], scores[p, 2:]
        )


@pytest.mark.parametrize(
    ("dims", "probes", "count"), [(192, 1, 1), (192, 5, 30), (7, 2, 700), (64, 1, 6_000)]
)
def test_search_of_joined_galleries(rng, dims, probes, count):
    steps, scales = rng.integers(-128, 128, (6_000, dims), np.int8), rng.uniform(size=6_000) / 128
    offsets, probes = rng.normal(size=6_000).astype(np.float32), rng.normal(size=(probes, dims))
    for column in (steps, scales, offsets):
        column[-2_000:] = column[:2_000]  # Ties.
    spans = itertools.pairwise([0, 1, 1, 18, 5_000, 6_000])
    joined = kernels.VectorGallery.join(kernels.VectorGallery(steps[a:b], scales[a:b]) for a, b in spans)
    scores = kernels.VectorGallery(steps, scales).score(probes)
    best = np.argsort(-(scores + offsets), axis=1, kind="stable")[:, :count]
    assert_array_equal(joined.score(probes), scores)
    assert_array_equal(
        joined.search(probes, count, offsets=offsets), [best, np.take_along_axis(scores, best, 1)]
    )


@pytest.mark.parametrize("dims", [192, 512, 544, 1_031])
def test_byte_scores_are_exact_sums_on_every_instruction_set(rng, dims):
    steps, probes = rng.integers(-128, 128, (9, dims), np.int8), rng.integers(-32_767, 32_768, (5, dims))
    steps[0], probes[0], probes[:, 0] = -128, -32_767, -32_767
    assert_array_equal(kernels.VectorGallery(steps, np.ones(9)).score(probes), np.float32(probes @ steps.T))


@pytest.mark.parametrize("count", [0, 1, 140])
def test_a_stack_of_dense_layers_takes_each_row_alone(rng, count):
    rows, weights = rng.normal(size=(5, count, 9)), rng.normal(size=(5, 9, 21))
    stack = pickle.loads(pickle.dumps(kernels.DenseStack(weights)))
    assert_allclose(stack(rows), rows @ weights, atol=1e-5)
    assert_array_equal(stack(rows[:, -1:]), stack(rows)[:, -1:])


def test_the_longest_vectors_do_not_overflow():
    gallery = kernels.VectorGallery(np.full((3, 20_001), -128, np.int8), np.ones(3))
    assert_allclose(gallery.score(-np.ones((5, 20_001))), 128 * 20_001, rtol=1e-6)


@pytest.mark.parametrize(("rows", "columns", "count"), [(0, 3, 2), (1, 1, 1), (5, 600, 100), (2, 7, 7)])
def test_top_moments(rng, rows, columns, count):
    scores = rng.normal(1e3, 1, (rows, columns))
    best = np.sort(scores)[:, -count:]
    assert_allclose(kernels.top_moments(scores, count), [best.mean(axis=1), best.std(axis=1)], rtol=1e-9)


@pytest.mark.parametrize(
    ("count", "inputs", "outputs"),
    [(0, 3, 2), (1, 1, 1), (13, 7, 33), (131, 193, 16), (300, 500, 57), (2, 900, 300)],
)
def test_dense(rng, count, inputs, outputs):
    rows, weights, bias = (
        rng.normal(size=(count, inputs)),
        rng.normal(size=(inputs, outputs)),
        rng.normal(size=outputs),
    )
    layer = kernels.Dense(weights, bias)
    result = layer(rows)
    assert_allclose(result, rows @ weights + bias, atol=3e-4)
    assert_allclose(kernels.Dense(weights)(rows), rows @ weights, atol=3e-4)
    assert_array_equal(layer(rows, relu=True), np.maximum(result, 0))
    assert_array_equal(layer(rows[-1:]), result[-1:])
    assert_array_equal(layer(rows[1:]), result[1:])


@pytest.mark.parametrize("cost", [0, 0.4, 1.5, 1e9])
def test_best_path_beats_every_other_path(rng, cost):
    paths = np.array(list(itertools.product(range(3), repeat=6)))
    for scores in rng.normal(size=(10, 6, 3)).astype(np.float32):
        totals = scores[np.arange(6), paths].sum(axis=1, dtype=float) - cost * (np.diff(paths) != 0).sum(
            axis=1
        )
        assert_array_equal(kernels.best_path(scores, switch_cost=cost), paths[totals.argmax()])
    assert kernels.best_path(np.empty((0, 3)), switch_cost=cost).shape == (0,)
