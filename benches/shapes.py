"""The kernels away from the shapes of `run.py`, on one thread: python benches/shapes.py"""

from timing import duration, timed  # isort: skip

from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from kernels import ITERATIONS, RATE, Array, faiss_kmeans, numpy_em, speech
from spkengine import kernels

MIXTURES = (
    (59_999, 13, 8),
    (1_251, 38, 32),
    (59_999, 19, 37),
    (59_999, 80, 9),
    (59_999, 39, 129),
    (30_001, 80, 511),
    (59_999, 13, 2_048),
    (20_003, 80, 2_048),
)
"""Frames, dimensions and components."""

FEATURES: dict[str, Callable[[Array, int], Array]] = {
    "mfcc": kernels.mfcc,
    "fbank": partial(kernels.fbank, filters=80),
    "lpc": kernels.lpc,
}
CLIP_SECONDS = (0.5, 5.03, 61, 3_600)


def mixtures() -> None:
    peak = kernels.peak_multiply_adds()
    print(
        "| Frames x dimensions, components | EM | Against NumPy | Share of peak | k-means | Against faiss |"
    )
    print("|---" * 6 + "|")
    for count, dims, components in MIXTURES:
        data = kernels.mfcc(speech(), RATE, shift_ms=10, filters=96, high_hz=8_000, cepstra=dims)[-count:]
        fit = partial(kernels.fit_gmm, data, components, init="random", tolerance=0)
        cluster = partial(kernels.kmeans, data, components, init="random", tolerance=0)
        em, kmeans = (timed(partial(call, iterations=ITERATIONS), 1)[1] for call in (fit, cluster))
        numpy = timed(partial(numpy_em, data, fit(iterations=0)), 1)[1]
        faiss = timed(partial(faiss_kmeans, data, cluster(iterations=0).centroids), 1)[1]
        share = ITERATIONS * data.size * components * 4 / em / peak
        cells = duration(em), f"{numpy / em:.1f}x", f"{share:.0%}", duration(kmeans), f"{faiss / kmeans:.1f}x"
        print(f"| {len(data):,} x {dims}, {components:,} | {' | '.join(cells)} |", flush=True)


def features() -> None:
    print(f"\n| Times real time | {' | '.join(f'{seconds:,} s' for seconds in CLIP_SECONDS)} |")
    print("|---" * (1 + len(CLIP_SECONDS)) + "|")
    clips = {seconds: np.resize(speech(), int(seconds * RATE)) for seconds in CLIP_SECONDS}
    for name, extract in FEATURES.items():
        rates = (seconds / timed(partial(extract, clip, RATE), 1)[1] for seconds, clip in clips.items())
        print(f"| `{name}` | {' | '.join(f'{round(rate, -2):,.0f}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    kernels.set_threads(1)
    with threadpool_limits(1):
        mixtures()
    features()
