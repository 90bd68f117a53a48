import numpy as np
import pytest
import soxr

from spkengine.audio import quality
from spkengine.training import augment
from voices import RATE, probe_file, read

NAMES = ["john", "cori", "stranger"]


def measured(measure, samples):
    return measure(samples, np.ones(len(samples) // 160, bool))


def with_noise(samples, snr_db, slope=0):
    return augment.mix(samples, augment.coloured_noise(np.random.default_rng(0), len(samples), slope), snr_db)


@pytest.mark.parametrize("name", NAMES)
def test_telephone_speech_is_narrowband_at_any_rate_and_under_hiss(name):
    samples = read(probe_file(name))
    upsampled = soxr.resample(soxr.resample(samples, RATE, 8_000), 8_000, RATE)
    for line in (upsampled, augment.telephone(samples), with_noise(upsampled, 45)):
        assert measured(quality.is_narrowband, line)


@pytest.mark.parametrize("name", NAMES)
def test_full_speech_is_wideband_even_in_noise(name):
    samples = read(probe_file(name))
    assert not measured(quality.is_narrowband, samples)
    assert not measured(quality.is_narrowband, with_noise(samples, 10, slope=1))


@pytest.mark.parametrize("snr_db", [10, 20, 30])
def test_the_noise_level_is_measured(snr_db):
    noisy = with_noise(read(probe_file("john")), snr_db)
    assert measured(quality.snr_db, noisy) == pytest.approx(snr_db, abs=2)
