"""Slow, readable float64 twins of the kernels, and data to feed both."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import logsumexp

from spkengine import kernels


def voice(rng, n_samples):
    """Noise through two resonances, swelling and fading, with an offset."""
    poles = 0.95 * np.exp(1j * np.array([0.3, -0.3, 1.1, -1.1]))
    sound = lfilter([0.01], np.poly(poles).real, rng.normal(size=n_samples))
    return (sound * (1.1 + np.sin(np.arange(n_samples) / 700)) + 0.01).astype(np.float32)


def cut(samples, length, shift):
    starts = range(0, len(samples) - length + 1, shift)
    return np.array([samples[start : start + length] for start in starts], float).reshape(-1, length)


def windowed(samples, length=512, shift=256, preemphasis=0.95, window="hamming"):
    shapes = {
        "hamming": np.hamming(length),
        "hann": np.hanning(length),
        "blackman": np.blackman(length),
        "povey": np.hanning(length) ** 0.85,
    }
    return cut(lfilter([1, -preemphasis], [1], samples.astype(float)), length, shift) * shapes[window]


def power(frames):
    return np.abs(np.fft.rfft(frames, max(4, 1 << (frames.shape[1] - 1).bit_length()))) ** 2


def blobs(rng, count, dims, centres=5, spread=4):
    means = spread * rng.normal(size=(centres, dims))
    return (means[rng.integers(centres, size=count)] + rng.normal(size=(count, dims))).astype(np.float32)


def mixture(rng, components, dims, offset=0):
    """Components that overlap at any number of dimensions, so that posteriors are not all 0 or 1."""
    shape, near = (components, dims), 2 / np.sqrt(dims)
    means, variances = offset + near * rng.normal(size=shape), np.exp(0.5 * near * rng.normal(size=shape))
    return kernels.Gmm(rng.dirichlet(np.full(components, 3)), means, variances)


def posteriors(gmm, frames):
    """Each frame's posteriors (frames, C) and log-likelihood."""
    variances = gmm.variances.astype(float)
    offsets = frames.astype(float)[:, None] - gmm.means
    logs = np.log(gmm.weights) - 0.5 * (offsets**2 / variances + np.log(2 * np.pi * variances)).sum(axis=2)
    total = logsumexp(logs, axis=1)
    return np.exp(logs - total[:, None]), total


def squared_distances(frames, centroids):
    return ((frames.astype(float)[:, None] - centroids) ** 2).sum(axis=2)


def speaker_network():
    """A small one, with random weights and five dimensions."""
    rng = np.random.default_rng(0)

    def network(inputs, outputs, stride):
        weights = rng.normal(size=(3, 1, inputs, outputs)) / inputs
        layer = kernels.Convolution(weights, np.zeros(outputs), stride=(stride, 1))
        return kernels.Network([kernels.Block([layer])], inputs)

    head = kernels.Dense(rng.normal(size=(64, 5)))
    return kernels.SpeakerNetwork(network(80, 32, 2), network(32, 32, 1), head)
