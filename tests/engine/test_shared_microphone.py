import numpy as np
import pytest

from spkengine import Audio, audio
from spkengine.builtin.colour import UsualColour
from spkengine.training import augment
from voices import RATE, SHARED, needs_shared


def test_only_an_unusual_colour_is_taken_out():
    rng = np.random.default_rng(0)
    spreads = np.geomspace(5, 0.5, 19)
    colour = UsualColour(**UsualColour.learn(list(rng.normal(3, spreads, (500, 19)))))
    assert colour.excess(3 + 0.9 * spreads, 1) is None
    assert colour.excess(3 + 3 * spreads, 1) == pytest.approx(3 * spreads, rel=0.1)
    # A word strays far from the mean by its sounds alone, and a minute does not.
    assert colour.excess(3 + 1.3 * spreads, 0.2) is None
    assert colour.excess(3 + 1.3 * spreads, 20) is not None


def honking(samples, rng):
    return augment.equalise(
        samples, np.array([200, 700, 1_500, 2_500, 4_000, 6_000]), np.array([-12, 6, -6, 10, -8, 4])
    )


def echoing(samples, rng):
    return augment.convolve(samples, augment.room(rng, 0.7))


@needs_shared
@pytest.mark.parametrize("channel", [honking, echoing])
@pytest.mark.parametrize("store_backend", ["gmm-ubm"])
def test_one_microphone_does_not_make_strangers_alike(empty, channel):
    rng, probes = np.random.default_rng(0), {}
    for folder in sorted((SHARED / "speech" / "dev").glob("libri*"))[:24]:
        samples = audio.read(min(folder.iterdir()))
        empty.enroll(folder.name, Audio(channel(samples[: 20 * RATE], rng), RATE))
        probes[folder.name] = Audio(channel(samples[20 * RATE : 25 * RATE], rng), RATE)
    passed = {True: [], False: []}
    for speaker, probe in probes.items():
        threshold = empty.verify(speaker, probe).threshold
        for candidate in empty.identify(probe, top=len(probes)).candidates:
            passed[candidate.name == speaker].append(candidate.score >= threshold)
    assert np.mean(passed[True]) > 0.9
    assert np.mean(passed[False]) < 0.04
