import kaldi_native_fbank as knf
import librosa
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.fft import dct
from scipy.linalg import solve_toeplitz
from scipy.signal import resample_poly, savgol_filter

from kernels import oracles
from spkengine import kernels

pytestmark = pytest.mark.usefixtures("_each_instruction_set")

FEATURES = [kernels.mfcc, kernels.fbank, kernels.lpc, kernels.lpcc, kernels.spectrogram, kernels.frame_energy]


@pytest.mark.parametrize("window", ["hamming", "hann", "blackman", "povey"])
@pytest.mark.parametrize(
    ("length", "shift", "count"),
    [(3, 1, 40), (7, 9, 17), (16, 5, 1), (33, 11, 531), (256, 99, 15), (400, 160, 33), (1411, 705, 9)],
)
def test_spectrogram_and_energy_match_numpy(rng, length, shift, count, window):
    samples = oracles.voice(rng, length + count * shift - 1)
    framing = {"frame_ms": length, "shift_ms": shift}
    expected = oracles.power(oracles.windowed(samples, length, shift, 0.9, window))
    actual = kernels.spectrogram(samples, 1000, preemphasis=0.9, window=window, **framing)
    assert len(actual) == count == kernels.frame_count(len(samples), 1000, **framing)
    assert_allclose(actual, expected, rtol=1e-4, atol=1e-7 * expected.max())
    energy = (oracles.cut(samples, length, shift) ** 2).mean(axis=1)
    assert_allclose(kernels.frame_energy(samples, 1000, **framing), energy, rtol=1e-5)


@pytest.mark.parametrize(
    ("rate", "filters", "low_hz", "high_hz", "cepstra"),
    [
        (16_000, 55, 0, 6000, 15),
        (8000, 23, 100, 6000, 22),
        (44_100, 41, 40, 7600, 1),
        (11_025, 3, 0, 4000, 2),
    ],
)
def test_mel_features_match_librosas_filters(rng, rate, filters, low_hz, high_hz, cepstra):
    samples = oracles.voice(rng, rate // 2)
    power = oracles.power(oracles.windowed(samples, *kernels.frame_samples(rate)))
    size, top = 2 * (power.shape[1] - 1), min(high_hz, rate / 2)
    bank = librosa.filters.mel(
        sr=rate, n_fft=size, n_mels=filters, fmin=low_hz, fmax=top, htk=True, norm=None
    )
    logs = np.log(power @ bank.T)
    mel = {"filters": filters, "low_hz": low_hz, "high_hz": high_hz}
    assert_allclose(kernels.fbank(samples, rate, **mel), logs, atol=3e-4)
    for first in (0, 1):
        actual = kernels.mfcc(samples, rate, cepstra=cepstra, with_c0=first == 0, **mel)
        assert_allclose(actual, dct(logs, norm="ortho")[:, first : first + cepstra], atol=3e-4)


@pytest.mark.parametrize(
    ("rate", "window", "scale"), [(16_000, "povey", 1), (16_000, "hamming", 32768), (22_050, "povey", 1)]
)
def test_kaldi_fbank_matches_kaldi(rng, rate, window, scale):
    samples = np.append(oracles.voice(rng, rate), np.zeros(1000, np.float32)) * scale
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq, options.frame_opts.window_type = 0, rate, window
    options.mel_opts.num_bins = 80
    kaldi = knf.OnlineFbank(options)
    kaldi.accept_waveform(rate, samples)
    expected = [kaldi.get_frame(i) for i in range(kaldi.num_frames_ready)]
    framing = {"frame_ms": 25, "shift_ms": 10, "preemphasis": 0.97, "window": window}
    actual = kernels.fbank(samples, rate, filters=80, low_hz=20, high_hz=rate, style="kaldi", **framing)
    assert_allclose(actual, expected, atol=3e-3)


def scipy_lpc(frames, order):
    lags = [np.correlate(frame, frame, "full")[len(frame) - 1 :] for frame in frames]
    return np.array([solve_toeplitz(r[:order], r[1 : order + 1]) for r in lags])


@pytest.mark.parametrize(("length", "order"), [(512, 23), (401, 1), (130, 8), (255, 40)])
def test_lpc_matches_scipy(rng, length, order):
    samples = oracles.voice(rng, 5000)
    actual = kernels.lpc(samples, 1000, frame_ms=length, shift_ms=256, order=order)
    assert_allclose(actual, scipy_lpc(oracles.windowed(samples, length), order), atol=1e-4)


def test_lpc_is_exact_on_telephone_band_audio(rng):
    samples = resample_poly(oracles.voice(rng, 3000), 2, 1).astype(np.float32)
    assert_allclose(kernels.lpc(samples, 16_000), scipy_lpc(oracles.windowed(samples), 23), atol=5e-3)


@pytest.mark.parametrize(("order", "cepstra"), [(12, 5), (4, 19)])
def test_lpcc_is_the_cepstrum_of_the_all_pole_model(rng, order, cepstra):
    samples = oracles.voice(rng, 5000)
    inverse = np.insert(-scipy_lpc(oracles.windowed(samples), order), 0, 1, axis=1)
    expected = np.fft.irfft(-2 * np.log(np.abs(np.fft.rfft(inverse, 1 << 14))))[:, 1 : cepstra + 1]
    assert_allclose(kernels.lpcc(samples, 16_000, order=order, cepstra=cepstra), expected, atol=1e-4)


@pytest.mark.parametrize(("count", "width"), [(1, 2), (3, 4), (1100, 1), (50, 2)])
def test_deltas_are_least_squares_slopes(rng, count, width):
    frames = rng.normal(size=(count, 7))
    expected = savgol_filter(frames, 2 * width + 1, 1, deriv=1, axis=0, mode="nearest")
    assert_allclose(kernels.deltas(frames, width=width), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("count", "width"), [(0, 3), (1, 1), (5, 300), (300, 300), (301, 300), (900, 301), (40, 2)]
)
def test_the_local_mean_stays_inside_the_frames(rng, count, width):
    frames, shares = rng.normal(50, 1, (count, 11)), rng.uniform(size=11)
    starts = (np.arange(count) - min(width, count) // 2).clip(0, max(count - width, 0))
    means = np.reshape([frames[start : start + width].mean(axis=0) for start in starts], frames.shape)
    assert_allclose(
        kernels.remove_local_mean(frames, width=width, shares=shares), frames - shares * means, atol=2e-5
    )


@pytest.mark.parametrize("count", [1, 31, 1_024, 50_001])
def test_peak_and_mean(rng, count):
    samples = rng.normal(-0.5, 1, count).astype(np.float32)
    assert kernels.peak_and_mean(samples) == (
        np.abs(samples).max(),
        pytest.approx(samples.mean(dtype=float), abs=1e-6),
    )
    for bad in (np.nan, -np.inf):
        samples[count // 2] = bad
        assert not np.isfinite(kernels.peak_and_mean(samples)[0])
    assert kernels.peak_and_mean([]) == (0, 0)


@pytest.mark.parametrize("count", [1, 2, 7, 160])
def test_time_delay_inputs_follow_the_recent_peak(rng, count):
    bands = rng.normal(0, 6, (count, 5))
    peaks = np.array([bands[max(t - 50, 0) : t + 1].max() for t in range(count)])
    moves = np.diff(peaks, prepend=peaks[0]).clip(-4, 4)
    rows = np.column_stack([np.maximum(bands - peaks[:, None], -14) * 4 / 14 + 2, moves])
    expected = [rows.take(range(t - 1, t + 3), axis=0, mode="clip").ravel() for t in range(0, count, 2)]
    assert_allclose(kernels.time_delay_inputs(bands + 9), expected, atol=1e-5)


@pytest.mark.parametrize("feature", FEATURES)
def test_degenerate_audio_gives_finite_rows(feature):
    time = np.arange(4000)
    for samples in (
        0 * time,
        0 * time + 1,
        np.sin(time / 5),
        1e-30 * np.sin(time),
        1e12 * (-1.0) ** time,
        1.0 * (time == 900),
    ):
        rows = feature(samples, 16_000)
        assert len(rows) == 14
        assert np.isfinite(rows).all()
    assert feature(np.ones(511), 16_000).shape == feature([], 16_000).shape == (0, *rows.shape[1:])


@pytest.mark.parametrize("feature", [kernels.mfcc, kernels.lpc])
def test_loudness_does_not_matter(rng, feature):
    samples = 1e-2 * oracles.voice(rng, 8000)
    assert_allclose(feature(samples * 1e-3, 16_000), feature(samples, 16_000), atol=1e-3)


@pytest.mark.parametrize("feature", FEATURES)
def test_a_frame_does_not_depend_on_where_the_audio_was_cut(rng, feature):
    samples = oracles.voice(rng, 80_000)
    # The first frame of a piece lacks the sample that its pre-emphasis reads.
    assert_array_equal(feature(samples[256 * 250 : 256 * 270], 16_000)[1:], feature(samples, 16_000)[251:269])
