"""What holds for every built-in VAD, and what is special to the classic two."""

import numpy as np
import pytest

from spkengine.builtin.gate import Gate
from spkengine.builtin.vads import EnergyConfig, EnergyVad, LtsdVad
from spkengine.errors import AudioError
from vad import signals
from voices import RATE, passage_file, probe_file, read

every_vad = pytest.mark.parametrize("kind", [Gate, EnergyVad, LtsdVad])


def scene(colour, snr_db):
    rng = np.random.default_rng(0)
    talks = [signals.trimmed(read(passage_file(name)))[: 15 * RATE] for name in ("john", "cori")]
    pieces = [piece for talk in talks for piece in np.split(talk, 6)[:4]]
    return signals.with_pauses(rng, pieces, signals.noise(rng, 40 * RATE, colour), snr_db)


@every_vad
@pytest.mark.parametrize("length", [0, 1, 159, 160, 479, 480, 511, 512, 735, 736, 832, 1153, 3000, 16_001])
def test_there_is_one_decision_for_each_tick(kind, length):
    found = kind().detect(read(probe_file("john"))[RATE:][:length])
    assert (found.shape, found.dtype) == ((length // 160,), bool)


@every_vad
@pytest.mark.parametrize("offset", [0, 0.08])
def test_digital_silence_is_not_speech(kind, offset):
    assert not kind().detect(np.full(3 * RATE, offset, np.float32)).any()


@every_vad
@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (10**-2.5, 0), (32768, 0), (1, 0.08), (0.01, 0.08)])
def test_level_and_dc_do_not_matter(kind, gain, offset):
    samples, _ = scene("pink", 20)
    changed = samples * np.float32(gain) + np.float32(offset)
    assert np.mean(kind().detect(samples) == kind().detect(changed)) > 0.995


@every_vad
def test_speech_is_found_amid_long_digital_silence(kind):
    speech = read(probe_file("cori"))[: 4 * RATE]
    found = kind().detect(np.pad(speech, 18 * RATE))
    assert found[1800:2200].mean() > 0.7
    assert found[:1770].sum() == found[2230:].sum() == 0


@pytest.mark.parametrize("kind", [Gate, LtsdVad])
@pytest.mark.parametrize("colour", ["white", "pink", "rumble"])
@pytest.mark.parametrize("snr_db", [10, 5])
def test_speech_is_told_from_pauses_in_noise(kind, colour, snr_db):
    samples, truth = scene(colour, snr_db)
    found = kind().detect(samples)
    assert found[truth].mean() >= 0.9
    assert found[~truth].mean() <= 0.15


def test_energy_drops_what_is_under_a_hundredth_of_the_mean():
    # The mean power is about 1/3, so the line is near 0.0033.
    tone = np.sin(np.arange(RATE, dtype=np.float32))
    samples = np.concatenate([tone * power**0.5 for power in (1, 0.003, 0.004)])
    found = EnergyVad().detect(samples)
    assert np.flatnonzero(~found[:195]).tolist() == list(range(101, 195))
    assert found[202:].all()
    assert EnergyVad(EnergyConfig(hangover_ms=200)).detect(samples).sum() == found.sum() + 20
    assert EnergyVad(EnergyConfig(ratio=0.005)).detect(samples).all()


@pytest.mark.parametrize("colour", ["white", "pink", "brown", "rumble"])
def test_ltsd_finds_nothing_in_steady_noise_even_beside_digital_silence(colour):
    noise = signals.noise(np.random.default_rng(1), 10 * RATE, colour).astype(np.float32)
    assert LtsdVad().detect(noise).mean() < 0.01
    assert LtsdVad().detect(np.pad(noise, (5 * RATE, 0))).mean() < 0.03


def test_ltsd_takes_the_colour_of_recorded_noise_at_any_level():
    samples, truth = scene("rumble", 5)
    right, wrong = LtsdVad(), LtsdVad()
    for vad, colour in ((right, "rumble"), (wrong, "white")):
        vad.hear_noise(signals.noise(np.random.default_rng(1), 3 * RATE, colour).astype(np.float32) / 1000)
    found = right.detect(samples)
    assert found[truth].mean() >= 0.9
    assert found[~truth].mean() <= 0.15
    assert wrong.detect(samples)[~truth].mean() > 0.9


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.full(RATE, 0.1), np.sin(np.arange(700)), np.zeros(0)])
def test_noise_that_has_no_colour_is_refused(samples):
    with pytest.raises(AudioError, match="noise sample"):
        LtsdVad().hear_noise(samples.astype(np.float32))
