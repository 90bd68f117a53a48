"""The kernels beside their peers, on real speech. `run.py` runs these."""

import sys
import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any

import faiss
import kaldi_native_fbank as knf
import librosa
import numpy as np
import scipy.fft
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.mixture import GaussianMixture
from speech import background
from timing import Row, require, timed

from spkengine import kernels

Array = NDArray[Any]

RATE, SECONDS = 16_000, 600
FRAMES, DIMS, COMPONENTS, ITERATIONS = 512_000, 13, 256, 10


def agree(ours: Array, theirs: Array, tolerance: float) -> str:
    # Two float32 FFTs differ in bins that hold only rounding noise, so the rarest differences are left out.
    difference = float(np.quantile(np.abs(ours - theirs), 0.999))
    return require(difference < tolerance, f"99.9 % of values within {difference:.1e}")


def recordings() -> Iterator[Array]:
    return (samples for _, samples in background())


def gather(pieces: Iterator[Array], length: int) -> Array:
    kept, total = [], 0
    for piece in pieces:
        kept.append(piece)
        total += len(piece)
        if total >= length:
            return np.concatenate(kept)[:length]
    sys.exit(
        "There is too little speech: set SPKENGINE_TEST_DATA to the folder that holds speech/background."
    )


@cache
def speech() -> Array:
    return gather(recordings(), SECONDS * RATE)


def speech_frames(clip: Array) -> Array:
    energy = kernels.frame_energy(clip, RATE, shift_ms=10)
    return np.compress(
        energy > 0.01 * energy.mean(), kernels.mfcc(clip, RATE, shift_ms=10, cepstra=DIMS), axis=0
    )


@cache
def frames() -> Array:
    return gather(map(speech_frames, recordings()), FRAMES)


def numpy_em(data: Array, start: kernels.Gmm) -> kernels.Gmm:
    """EM as two BLAS products on each block of frames that fits in cache."""
    weights: Array = start.weights
    means: Array = start.means
    variances: Array = start.variances
    dims = data.shape[1]
    expanded = np.hstack([np.ones((len(data), 1), np.float32), data, data**2])
    for _ in range(ITERATIONS):
        bias = np.log(weights) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
        factors = np.column_stack([bias, means / variances, -0.5 / variances]).astype(np.float32)
        sums = np.zeros(factors.shape)
        for block in np.split(expanded, range(2048, len(data), 2048)):
            logs = factors @ block.T
            logs -= logs.max(axis=0)
            np.exp(np.maximum(logs, -40, out=logs), out=logs)
            sums += logs @ (block / logs.sum(axis=0)[:, None])
        weights, means = sums[:, 0] / len(data), sums[:, 1 : 1 + dims] / sums[:, :1]
        variances = np.maximum(sums[:, 1 + dims :] / sums[:, :1] - means**2, 1e-6)
    return kernels.Gmm(weights, means, variances)


def em() -> Iterator[Row]:
    data = frames()
    gmm, ours = timed(
        lambda: kernels.fit_gmm(data, COMPONENTS, iterations=ITERATIONS, init="random", tolerance=0)
    )
    # The peers are given our start, which only our side is timed making.
    start = kernels.fit_gmm(data, COMPONENTS, iterations=0, init="random")

    def scikit_learn() -> kernels.Gmm:
        peer = GaussianMixture(
            COMPONENTS, covariance_type="diag", max_iter=ITERATIONS, tol=0, init_params="random_from_data"
        )
        peer.set_params(
            weights_init=start.weights, means_init=start.means, precisions_init=1 / start.variances
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            peer.fit(data)
        return kernels.Gmm(peer.weights_, peer.means_, peer.covariances_)

    for name, call in (("NumPy in blocks", lambda: numpy_em(data, start)), ("scikit-learn", scikit_learn)):
        other, theirs = timed(call)
        mine, peers = (model.log_likelihood(data).mean(dtype=float) for model in (gmm, other))
        quality = require(mine > peers - 0.01, f"log-likelihood {mine:.3f} against {peers:.3f}")
        yield Row(name, ours, theirs, quality, ITERATIONS * FRAMES * COMPONENTS * 4 * DIMS)


def faiss_kmeans(data: Array, start: Array) -> Any:
    # By default faiss would train on a sample of the frames.
    limits = {"min_points_per_centroid": 1, "max_points_per_centroid": len(data)}
    peer = faiss.Kmeans(data.shape[1], len(start), niter=ITERATIONS, **limits)
    peer.train(data, init_centroids=start)
    return peer.centroids


def kmeans() -> Iterator[Row]:
    data = (frames() - frames().mean(axis=0)) / frames().std(axis=0)
    result, ours = timed(
        lambda: kernels.kmeans(data, COMPONENTS, iterations=ITERATIONS, init="random", tolerance=0)
    )
    start = kernels.kmeans(data, COMPONENTS, iterations=0, init="random").centroids

    def scikit_learn() -> Any:
        return KMeans(COMPONENTS, init=start, n_init=1, max_iter=ITERATIONS, tol=0).fit(data).cluster_centers_

    for name, call in (("faiss", lambda: faiss_kmeans(data, start)), ("scikit-learn", scikit_learn)):
        centroids, theirs = timed(call)
        mine, peers = (
            np.mean(pairwise_distances_argmin_min(data, c)[1] ** 2, dtype=float)
            for c in (result.centroids, centroids)
        )
        quality = require(mine < 1.002 * peers, f"inertia per frame {mine:.3f} against {peers:.3f}")
        yield Row(name, ours, theirs, quality, ITERATIONS * FRAMES * COMPONENTS * DIMS)


def emphasised(samples: Array) -> Array:
    return np.append(samples[:1], samples[1:] - 0.95 * samples[:-1])


def windowed(samples: Array) -> Array:
    cut: Array = np.lib.stride_tricks.sliding_window_view(emphasised(samples), 512)[::256]
    return np.asarray(cut * np.hamming(512).astype(samples.dtype))


def mfcc() -> Iterator[Row]:
    samples = speech()

    def peer() -> Array:
        framing: dict[str, Any] = {
            "n_fft": 512,
            "hop_length": 256,
            "window": np.hamming(512),
            "center": False,
        }
        mel = librosa.feature.melspectrogram(
            y=emphasised(samples), sr=RATE, n_mels=55, fmax=6000, htk=True, norm=None, **framing
        )
        return librosa.feature.mfcc(S=np.log(np.maximum(mel, 1e-24)), n_mfcc=16)[1:].T

    # Its first call imports and compiles for seconds.
    peer()
    (mine, ours), (other, theirs) = timed(lambda: kernels.mfcc(samples, RATE)), timed(peer)
    yield Row("librosa", ours, theirs, agree(mine, other, 1e-3))


def fbank() -> Iterator[Row]:
    samples = speech()
    # Its interface takes a list, and converting to one is no part of its time.
    listed = samples.tolist()

    def peer() -> Array:
        options = knf.FbankOptions()
        options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
        kaldi = knf.OnlineFbank(options)
        kaldi.accept_waveform(RATE, listed)
        return np.array([kaldi.get_frame(i) for i in range(kaldi.num_frames_ready)])

    framing: dict[str, Any] = {"frame_ms": 25, "shift_ms": 10, "preemphasis": 0.97, "window": "povey"}
    mine, ours = timed(
        lambda: kernels.fbank(samples, RATE, filters=80, low_hz=20, high_hz=8000, style="kaldi", **framing)
    )
    other, theirs = timed(peer)
    yield Row("kaldi-native-fbank", ours, theirs, agree(mine, other, 3e-3))


def numpy_levinson(samples: Array, order: int = 23) -> Array:
    """Autocorrelation by dot products, then the recursion on all frames at once, in float64 as ours is."""
    cut = windowed(samples.astype(float))
    blocks = np.split(cut, range(128, len(cut), 128))
    lags = np.hstack([[np.vecdot(b[:, lag:], b[:, : 512 - lag]) for lag in range(order + 1)] for b in blocks])
    a, error = np.zeros((order, len(cut))), lags[0] + 1e-200
    for m in range(order):
        reflection = (lags[m + 1] - np.einsum("if,if->f", a[:m], lags[m:0:-1])) / error
        a[:m] -= reflection * a[:m][::-1]
        a[m] = reflection
        error *= 1 - reflection**2
    return a.T


def prediction_gain(samples: Array, coefficients: Array) -> float:
    """The median, over frames with any sound, of their energy over that of the prediction's error, in dB."""
    cut = windowed(samples)
    sounding = (cut**2).sum(axis=1) > 1e-12
    power = np.abs(scipy.fft.rfft(cut[sounding], 1024)) ** 2
    response = np.abs(scipy.fft.rfft(np.insert(-coefficients[sounding], 0, 1, axis=1), 1024)) ** 2
    return float(np.median(10 * np.log10(power.sum(axis=1) / (power * response).sum(axis=1))))


def lpc() -> Iterator[Row]:
    samples = speech()
    mine, ours = timed(lambda: kernels.lpc(samples, RATE))
    other, theirs = timed(lambda: numpy_levinson(samples))
    yield Row("NumPy Levinson", ours, theirs, agree(mine, other, 1e-3))
    # librosa uses Burg's method, so its coefficients differ: compare how well they predict.
    librosa.lpc(windowed(samples[:RATE]), order=23)
    other, theirs = timed(lambda: -librosa.lpc(windowed(samples), order=23)[:, 1:])
    gain, peers = prediction_gain(samples, mine), prediction_gain(samples, other)
    yield Row(
        "librosa",
        ours,
        theirs,
        require(gain > peers - 0.01, f"prediction gain {gain:.2f} against {peers:.2f} dB"),
    )
