import numpy as np
import pytest
import soundfile
from scipy import signal

from spkengine.errors import ArgumentError
from spkengine.training import augment
from voices import RATE, probe_file, read


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def level_db(samples, low, high):
    hz, power = signal.welch(samples, RATE, nperseg=1024)
    return 10 * np.log10(power[(hz >= low) & (hz <= high)].mean())


@pytest.mark.parametrize("slope", [-1, 0, 1, 2])
def test_noise_has_its_slope(rng, slope):
    noise = augment.coloured_noise(rng, 10 * RATE, slope)
    assert level_db(noise, 400, 500) - level_db(noise, 4000, 5000) == pytest.approx(10 * slope, abs=0.7)
    assert augment.rms(noise) == pytest.approx(1)


def test_mixing_gives_the_snr(rng):
    speech = read(probe_file("john"))
    added = augment.mix(speech, augment.coloured_noise(rng, len(speech)), 7) - speech
    assert 20 * np.log10(speech.std() / added.std()) == pytest.approx(7, abs=0.05)


def test_convolution_is_aligned_to_the_peak(rng):
    samples, impulse = rng.standard_normal(1000, np.float32), np.float32([0, 0.1, -1, 0.5])
    expected = np.convolve(samples, impulse)[2:1002]
    expected *= np.linalg.norm(samples) / np.linalg.norm(expected)
    np.testing.assert_allclose(augment.convolve(samples, impulse), expected, atol=1e-4)


def test_a_room_has_its_decay_and_distance(rng):
    impulse = augment.room(rng, 0.8, direct_db=5)
    remaining = 10 * np.log10(np.cumsum(impulse[::-1].astype(float) ** 2)[::-1])
    assert remaining[1] == pytest.approx(-5, abs=0.01)
    assert remaining[int(0.2 * RATE)] - remaining[int(0.4 * RATE)] == pytest.approx(15, abs=1.5)


def test_the_telephone_band(rng):
    heard = augment.telephone(noise := augment.coloured_noise(rng, 3 * RATE))
    assert level_db(heard, 400, 3300) == pytest.approx(level_db(noise, 400, 3300), abs=0.1)
    assert level_db(heard, 50, 140) < level_db(noise, 50, 140) - 25
    assert level_db(heard, 4000, 8000) < level_db(noise, 4000, 8000) - 60


def test_clipping_flattens_its_fraction(rng):
    clipped = np.abs(augment.clip(rng.standard_normal(RATE, np.float32), 0.1))
    assert np.mean(clipped == clipped.max()) == pytest.approx(0.1, abs=0.001)


def test_whisper_keeps_the_formants_and_loses_the_pitch(rng):
    formant = signal.iirpeak(1000, 3, RATE)
    vowel = signal.lfilter(*formant, np.arange(2 * RATE) % 128 == 0).astype(np.float32)
    whisper = augment.whisper(rng, vowel, emphasis=0)
    assert np.corrcoef(vowel[128:], vowel[:-128])[0, 1] > 0.99
    assert abs(np.corrcoef(whisper[128:], whisper[:-128])[0, 1]) < 0.1
    for band in ((800, 1200), (3000, 4000)):
        assert level_db(whisper, *band) == pytest.approx(level_db(vowel, *band), abs=2)


@pytest.mark.parametrize("samples", [np.zeros(700, np.float32), np.float32([0.5]), np.ones(5000, np.float32)])
def test_odd_input_stays_finite_and_keeps_its_shape(rng, samples):
    for changed in (
        augment.whisper(rng, samples),
        augment.random_eq(rng, samples),
        augment.convolve(samples, augment.room(rng, 0.3)),
        augment.mix(samples, np.zeros_like(samples), 10),
        augment.excerpt(rng, np.ones(1000, np.float32), len(samples)),
    ):
        assert (changed.shape, changed.dtype, np.isfinite(changed).all()) == (samples.shape, np.float32, True)


def test_a_folder_of_silence_is_refused(tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    with pytest.raises(ArgumentError, match="no audio"):
        augment.load_folder(tmp_path)
