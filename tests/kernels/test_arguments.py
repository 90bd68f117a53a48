"""Any input gives a right result or an `ArgumentError`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from kernels import oracles
from spkengine import kernels
from spkengine.errors import ArgumentError

SAMPLES = np.sin(np.arange(2000) ** 2)
FRAMES = SAMPLES[:60].reshape(20, 3)
GMM = kernels.Gmm([0.5, 0.5], FRAMES[:2], np.ones((2, 3)))
LAYER = kernels.Convolution(SAMPLES[:6].reshape(3, 1, 1, 2), [0, 1])
NETWORK = kernels.Network(
    [kernels.Block([LAYER, kernels.Convolution(SAMPLES[:4].reshape(1, 1, 2, 2), [0, 1])])], 3
)
SPEAKER = oracles.speaker_network()
NOISE = np.ones(5)
SMALL = {"frame_ms": 8, "shift_ms": 4}

OF_SAMPLES = {
    "mfcc": lambda x: kernels.mfcc(x, 1000, **SMALL),
    "fbank": lambda x: kernels.fbank(x, 1000, style="kaldi", **SMALL),
    "lpcc": lambda x: kernels.lpcc(x, 1000, order=5, **SMALL),
    "frame_energy": lambda x: kernels.frame_energy(x, 1000, **SMALL),
    "noise_spectrum": lambda x: kernels.noise_spectrum(x, 1000, **SMALL),
    "ltsd": lambda x: kernels.ltsd(x, 1000, NOISE, **SMALL),
    "denoise": lambda x: kernels.denoise(x, 1000, NOISE, **SMALL),
    "SpeakerNetwork": SPEAKER,
}
OF_FRAMES = {
    "deltas": kernels.deltas,
    "remove_local_mean": lambda x: kernels.remove_local_mean(x, width=4, shares=np.ones(3)),
    "time_delay_inputs": kernels.time_delay_inputs,
    "top_moments": lambda x: kernels.top_moments(x, 2),
    "kmeans": lambda x: kernels.kmeans(x, 3, init="k-means||").centroids,
    "lbg": lambda x: kernels.lbg(x, 3).centroids,
    "fit_gmm": lambda x: kernels.fit_gmm(x, 3).log_likelihood(x),
    "stats": lambda x: GMM.updated(GMM.stats(x, second_order=True)).variances,
    "segment_stats": lambda x: GMM.segment_stats(x, [0, 1, 3])[1],
    "GmmGallery": kernels.GmmGallery([GMM]).score,
    "CodebookGallery": lambda x: kernels.CodebookGallery([x]).score(x),
    "VectorGallery": lambda x: kernels.VectorGallery(*kernels.quantize(x)).score(x),
    "Dense": lambda x: kernels.Dense(x)(np.transpose(FRAMES)),
    "Network": NETWORK,
    "best_path": lambda x: kernels.best_path(x, switch_cost=1),
}
CALLS = OF_SAMPLES | OF_FRAMES
QUICK = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def valid(name):
    return SAMPLES if name in OF_SAMPLES else FRAMES


@pytest.mark.parametrize("name", CALLS)
@QUICK
@given(data=st.data())
def test_extreme_arrays_give_finite_results_or_are_refused(name, data):
    shape = (
        st.integers(0, 900 if name == "SpeakerNetwork" else 70)
        if name in OF_SAMPLES
        else st.tuples(st.integers(0, 24), st.sampled_from([3, 3, 3, 0, 1]))
    )
    values = data.draw(arrays.arrays(np.float32, shape, elements=st.floats(-(2.0**39), 2.0**39, width=32)))
    try:
        result = CALLS[name](values)
    except ArgumentError:
        return
    assert np.isfinite(result).all()


@pytest.mark.parametrize("name", CALLS)
def test_layout_and_type_do_not_matter(name):
    values = np.round(100 * valid(name)).astype(np.float32)
    unaligned = np.frombuffer(b"\0" + values.tobytes(), np.float32, offset=1).reshape(values.shape)
    strided, reversed_ = np.repeat(values, 2, axis=0)[::2], values[::-1].copy()[::-1]
    expected = CALLS[name](values)
    for same in (
        unaligned,
        strided,
        reversed_,
        np.asfortranarray(values),
        values.astype(">f8"),
        values.astype(np.int16),
        values.tolist(),
    ):
        assert_array_equal(CALLS[name](same), expected)


@pytest.mark.parametrize("name", CALLS)
def test_unusable_arrays_are_refused(name):
    values = valid(name)
    wrong = [None, "text", 1.0, [[1], [1, 2]], values[None], values + 0j, values > 0, values.astype(object)]
    for place in (0, -1):
        # A speaker network first brings its samples to one peak, so any that are finite will do.
        for value in (np.nan, np.inf, 1e300, *[1e30] * (name != "SpeakerNetwork")):
            wrong.append(values.copy())
            wrong[-1].flat[place] = value
    for array in wrong:
        with pytest.raises(ArgumentError):
            CALLS[name](array)


MISUSES = [
    ("sample_rate", lambda: kernels.mfcc(SAMPLES, 0)),
    ("sample_rate", lambda: kernels.mfcc(SAMPLES, "16000")),
    ("frame_ms", lambda: kernels.mfcc(SAMPLES, 8000, frame_ms=np.inf)),
    ("shift_ms", lambda: kernels.frame_count(10, 8000, shift_ms=0)),
    ("preemphasis", lambda: kernels.lpc(SAMPLES, 8000, preemphasis=np.nan)),
    ("window", lambda: kernels.lpc(SAMPLES, 8000, window="box")),
    ("window", lambda: kernels.lpc(SAMPLES, 8000, window=[])),
    ("style", lambda: kernels.fbank(SAMPLES, 8000, style="slaney")),
    ("filters", lambda: kernels.fbank(SAMPLES, 8000, filters=10**12)),
    ("low_hz", lambda: kernels.fbank(SAMPLES, 8000, low_hz=4000)),
    ("cepstra", lambda: kernels.mfcc(SAMPLES, 8000, cepstra=55)),
    ("order", lambda: kernels.lpc(SAMPLES, 8000, order=-1)),
    ("order", lambda: kernels.lpc(SAMPLES, 8000, order=2.5)),
    ("width", lambda: kernels.deltas(FRAMES, width=0)),
    ("bins", lambda: kernels.ltsd(SAMPLES, 8000, NOISE)),
    ("negative", lambda: kernels.ltsd(SAMPLES, 1000, -NOISE, **SMALL)),
    ("amount", lambda: kernels.denoise(SAMPLES, 1000, NOISE, amount=2, **SMALL)),
    ("overlap", lambda: kernels.denoise(SAMPLES, 1000, NOISE, frame_ms=8, shift_ms=7)),
    ("quietest", lambda: kernels.noise_spectrum(SAMPLES, 8000, quietest=0)),
    ("too few", lambda: kernels.kmeans(FRAMES, 21)),
    ("at least one", lambda: kernels.fit_gmm(FRAMES, 0)),
    ("init", lambda: kernels.kmeans(FRAMES, 2, init="best")),
    ("init", lambda: kernels.kmeans(FRAMES, 2, init=FRAMES)),
    ("init", lambda: kernels.fit_gmm(FRAMES, 3, init=GMM)),
    ("tolerance", lambda: kernels.kmeans(FRAMES, 2, tolerance=-1)),
    ("variance_floor", lambda: kernels.fit_gmm(FRAMES, 2, variance_floor=0)),
    ("weights", lambda: kernels.Gmm([1, 1], GMM.means, GMM.variances)),
    ("shapes", lambda: kernels.Gmm([1], GMM.means, GMM.variances)),
    ("variances", lambda: kernels.Gmm(GMM.weights, GMM.means, 0 * GMM.variances)),
    ("too far", lambda: kernels.Gmm([1], [[0]], [[1e-30]]).log_likelihood([[1e12]])),
    ("too far", lambda: kernels.Gmm([1], [[0]], [[1e-30]]).stats([[1e12]])),
    ("dimensions", lambda: GMM.stats(FRAMES[:, :2])),
    ("second_order", lambda: GMM.updated(GMM.stats(FRAMES))),
    ("shape", lambda: GMM.adapted(kernels.fit_gmm(FRAMES, 1).stats(FRAMES))),
    ("do not add", lambda: GMM.stats(FRAMES) + kernels.fit_gmm(FRAMES, 1).stats(FRAMES)),
    ("segment", lambda: GMM.segment_stats(FRAMES, [0, 21])),
    ("segment", lambda: GMM.segment_stats(FRAMES, [5, 4])),
    ("boundaries", lambda: GMM.segment_stats(FRAMES, [-1, 4])),
    ("no frames", lambda: kernels.GmmGallery([GMM]).score(FRAMES[:0])),
    ("Gmm", lambda: kernels.GmmGallery([FRAMES])),
    ("sequence", lambda: kernels.CodebookGallery(None)),
    ("centroid", lambda: kernels.CodebookGallery([FRAMES[:0]])),
    ("int8", lambda: kernels.VectorGallery(FRAMES, np.ones(20))),
    ("scales", lambda: kernels.VectorGallery(FRAMES.astype(np.int8), [1])),
    (
        "count",
        lambda: kernels.VectorGallery(*kernels.quantize(FRAMES)).search(FRAMES, 21, offsets=np.ones(20)),
    ),
    ("offsets", lambda: kernels.VectorGallery(*kernels.quantize(FRAMES)).search(FRAMES, 1, offsets=[1])),
    ("galleries", lambda: kernels.VectorGallery.join([FRAMES])),
    ("bias", lambda: kernels.Dense(FRAMES, [1])),
    ("switch_cost", lambda: kernels.best_path(FRAMES, switch_cost=-1)),
    ("threads", lambda: kernels.set_threads(0)),
    ("scalar", lambda: kernels.set_instruction_set("mmx")),
]


@pytest.mark.parametrize(("cause", "call"), MISUSES, ids=[cause for cause, _ in MISUSES])
def test_errors_name_their_cause(cause, call):
    with pytest.raises(ArgumentError, match=cause):
        call()
