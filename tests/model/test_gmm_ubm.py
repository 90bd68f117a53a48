import zlib

import numpy as np
import pytest
import scipy.linalg

from spkengine.builtin.gmm_ubm import GmmUbm
from spkengine.builtin.subspaces import ComponentScatter, NuisanceScatter
from spkengine.model.choose import speaker_model
from spkengine.model.file import Model
from spkengine.plugin.registry import Registry
from spkengine.training import augment, channels
from voices import clip, passage, probe, probe_file, read


@pytest.fixture(scope="module")
def wide():
    scorer = speaker_model(Model.load(GmmUbm.models[0]), Registry()).scorers["wide"]

    def frames(sound):
        return np.concatenate(scorer.extractor.features(scorer.extractor.read(sound)).utterances)

    return scorer.backend, frames


def test_projections_are_the_discriminant_directions():
    rng, owners = np.random.default_rng(0), np.arange(8_000).repeat(3)
    voice, wording = rng.normal(size=(2, 6)), rng.normal(size=(6, 6))
    means = 5 + (rng.normal(size=(8_000, 2)) @ voice)[owners] + rng.normal(size=(len(owners), 6)) @ wording
    scatter = ComponentScatter(1, 6)
    for batch in np.split(means.astype(np.float32), 80):
        scatter.add(scatter.statistics(np.full((300, 1), 50, np.float32), 50 * batch[:, None], owners[:300]))
    expected = scipy.linalg.eigh(voice.T @ voice, wording.T @ wording)[1][:, -2:]
    assert scipy.linalg.subspace_angles(scatter.projections(2)[0], expected).max() < 0.1
    np.testing.assert_allclose(scatter.average()[0], means.mean(axis=0), rtol=1e-4)


def test_what_varies_within_a_speaker_is_shrunk_and_the_speaker_is_not():
    rng, owners = np.random.default_rng(0), np.arange(300).repeat(6)
    vectors = rng.normal(size=(len(owners), 60)).astype(np.float32)
    vectors[:, 0] *= 10
    vectors[:, 1] += 10 * rng.normal(size=300)[owners]
    scatter = NuisanceScatter(60)
    scatter.add(scatter.statistics(vectors, owners))
    directions = scatter.directions(3)
    kept = (vectors - vectors @ directions.T @ directions).std(axis=0)
    assert 1 < kept[0] < 1.4
    assert kept[1] > 9


def test_a_probe_is_the_same_alone_in_a_batch_and_enrolled(wide):
    backend, frames = wide
    short, long = frames(probe("john", 0, 2)), frames(passage("cori"))
    alone = backend.prepare([short])[0]
    np.testing.assert_array_equal(backend.prepare([long, short, short[:1]])[1], alone)
    np.testing.assert_array_equal(backend.embed([short]), alone)


def test_loudness_does_not_matter(wide):
    backend, frames = wide
    heard = frames(probe("john"))
    louder = heard.copy()
    louder[:, 0] += 40
    one, other = backend.prepare([heard, louder])
    assert one @ other > 0.9999


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("store_backend", ["gmm-ubm"])
def test_a_voice_is_known_through_another_microphone_and_room(engine, seed):
    impulse = channels.microphone(np.random.default_rng(seed), echoes=True)
    for name in ("john", "cori", "stranger"):
        sound = clip(augment.convolve(read(probe_file(name)), impulse))
        assert engine.identify(sound).name == (None if name == "stranger" else name)


def test_the_shipped_model_is_small_and_serves_large_galleries():
    assert len(zlib.compress(GmmUbm.models[0].read_bytes())) < 5_000_000
    for band in Model.load(GmmUbm.models[0]).subsystems.values():
        assert band.calibration.lowest_rate < 0.01 / 10_000
