import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import maximum_filter1d

from kernels import oracles
from spkengine import kernels

pytestmark = pytest.mark.usefixtures("_each_instruction_set")


def hann_power(samples, rate):
    return oracles.power(
        oracles.windowed(samples, *kernels.frame_samples(rate, frame_ms=46, shift_ms=23), 0, "hann")
    )


def test_noise_spectrum_is_the_mean_of_the_quietest_frames(rng):
    noise = rng.normal(size=16_000)
    expected = hann_power(noise, 8000).mean(axis=0)
    assert_allclose(kernels.noise_spectrum(noise, 8000), expected, rtol=1e-4)
    mostly_loud = np.append(noise, 30 * rng.normal(size=48_000))
    assert kernels.noise_spectrum(mostly_loud, 8000, quietest=0.2).mean() == pytest.approx(
        expected.mean(), rel=0.1
    )


@pytest.mark.parametrize(("n_samples", "order"), [(368, 5), (2000, 0), (100_000, 5)])
def test_ltsd_matches_its_definition(rng, n_samples, order):
    samples, noise = oracles.voice(rng, n_samples), kernels.noise_spectrum(rng.normal(size=4000), 8000)
    envelope = maximum_filter1d(hann_power(samples, 8000), 2 * order + 1, axis=0, mode="nearest")
    assert_allclose(
        kernels.ltsd(samples, 8000, noise, order=order),
        10 * np.log10((envelope / noise).mean(axis=1)),
        atol=1e-3,
    )


def test_ltsd_of_noise_and_of_silence(rng):
    noise, silence = rng.normal(size=80_000), np.zeros(4000)
    assert np.median(kernels.ltsd(noise, 8000, kernels.noise_spectrum(noise, 8000))) == pytest.approx(
        4.8, abs=0.1
    )
    nothing = kernels.noise_spectrum(silence, 8000)
    assert_allclose(kernels.ltsd(silence, 8000, nothing), -100)
    assert np.isfinite(kernels.ltsd(1e11 * noise, 8000, nothing)).all()
    assert kernels.ltsd([], 8000, nothing).shape == (0,)
    assert not kernels.denoise(silence, 8000, nothing).any()


@pytest.mark.parametrize(
    ("rate", "n_samples"), [(8000, 0), (8000, 5), (8000, 60_001), (11_025, 3000), (44_100, 9000)]
)
def test_denoise_by_nothing_returns_the_audio(rng, rate, n_samples):
    samples, noise = oracles.voice(rng, n_samples), kernels.noise_spectrum(rng.normal(size=rate), rate)
    assert_allclose(kernels.denoise(samples, rate, noise, amount=0), samples, atol=3e-6)


@pytest.mark.parametrize("amount", [0.5, 0.9])
def test_denoise_lowers_noise_and_keeps_a_tone(rng, amount):
    noise, tone = 0.1 * rng.normal(size=32_000), np.sin(np.arange(32_000) / 3)
    spectrum = kernels.noise_spectrum(0.1 * rng.normal(size=32_000), 16_000)
    assert kernels.denoise(noise, 16_000, spectrum, amount=amount).std() == pytest.approx(
        0.1 * (1 - amount), abs=0.006
    )
    cleaned = kernels.denoise(tone + noise, 16_000, spectrum, amount=amount)
    assert cleaned @ tone / (tone @ tone) == pytest.approx(1, abs=0.01)
    assert (cleaned - tone).std() < 0.1 * (1.15 - amount)
