"""Threads, processes, signals and the environment."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernels import oracles
from spkengine import kernels


def run(code, **environment):
    """What `code` prints in a new interpreter. A hang ends in a timeout."""
    script = "import numpy as np\nfrom spkengine import kernels\n" + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def everything(samples, frames):
    """Every parallel kernel, on input large enough to be shared out."""
    gmm = kernels.fit_gmm(frames, 40, iterations=2, init="k-means||")
    noise = kernels.noise_spectrum(samples, 16_000, quietest=0.1)
    return [
        kernels.mfcc(samples, 16_000),
        kernels.lpc(samples, 16_000),
        kernels.ltsd(samples, 16_000, noise),
        kernels.denoise(samples, 16_000, noise),
        kernels.deltas(frames),
        kernels.lbg(frames, 40, iterations=2).centroids,
        gmm.variances,
        gmm.stats(frames).first,
        gmm.log_likelihood(frames),
        gmm.segment_stats(frames, [0, 10, 5000, len(frames)])[1],
        kernels.GmmGallery([gmm] * 2).score(frames),
        kernels.CodebookGallery([gmm.means] * 2).score(frames),
        kernels.VectorGallery(*kernels.quantize(frames)).score(frames[:21]),
        kernels.Dense(gmm.means.T)(frames),
        oracles.speaker_network()(samples, [[0, 2_500], [1_200, 1_300]], local=300),
    ]


def test_results_depend_neither_on_threads_nor_on_other_callers(rng):
    data = oracles.voice(rng, 400_000), oracles.blobs(rng, 30_000, 26)
    before, results = kernels.threads(), []
    try:
        for count in (1, 2, 5):
            kernels.set_threads(count)
            results.append(everything(*data))
        with ThreadPoolExecutor(3) as callers:
            results += callers.map(lambda _: everything(*data), range(3))
    finally:
        kernels.set_threads(before)
    for result in results[1:]:
        for actual, expected in zip(result, results[0], strict=True):
            assert_array_equal(actual, expected)


def test_every_sample_is_checked_whichever_task_reads_it():
    for place in (65_535, 65_536, 65_537, 131_071, 139_999):
        samples = np.zeros(140_000, np.float32)
        samples[place] = np.nan
        with pytest.raises(ValueError, match="finite"):
            kernels.mfcc(samples, 16_000)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_its_own_pool():
    code = """
        import os, signal
        frames = np.random.default_rng(0).normal(size=(40_000, 13))
        fit = lambda: kernels.fit_gmm(frames, 64, iterations=2, init="random").means
        expected = fit()
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(0 if np.array_equal(fit(), expected) else 1)
        print(os.wait()[1], np.array_equal(fit(), expected))
    """
    assert run(code, SPKENGINE_THREADS="2") == ["0", "True"]


@pytest.mark.parametrize("threads", ["1", "2"])
def test_ctrl_c_ends_an_endless_call(threads):
    # The timer is a Python thread, so it can only fire if the call has released the GIL.
    code = """
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        frames = np.random.default_rng(0).normal(size=(40_000, 13)).astype(np.float32)
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        try:
            kernels.fit_gmm(frames, 64, iterations=10**12, tolerance=0)
        except KeyboardInterrupt:
            print("interrupted", len(kernels.kmeans(frames, 2).centroids))
    """
    assert run(code, SPKENGINE_THREADS=threads) == ["interrupted", "2"]


def test_the_environment_chooses_threads_and_instruction_set():
    code = "print(kernels.threads(), kernels.instruction_set())"
    assert run(code, SPKENGINE_THREADS="3", SPKENGINE_SIMD="scalar") == ["3", "scalar"]


@pytest.mark.parametrize("variable", ["SPKENGINE_THREADS", "SPKENGINE_SIMD"])
def test_a_wrong_setting_is_named_on_first_use(variable):
    code = """
        from spkengine.errors import ArgumentError
        try:
            kernels.mfcc(np.zeros(1000), 16_000)
        except ArgumentError as error:
            print(error)
    """
    assert run(code, **{variable: "many"})[0] == variable


def test_importing_is_light():
    assert run("import sys; print(*{'pydantic', 'scipy'} & set(sys.modules))") == []
