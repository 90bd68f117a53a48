"""A search that calibrates only a shortlist gives what calibrating everyone does."""

import pickle

import numpy as np
import pytest

from spkengine import Engine
from spkengine.model.choose import speaker_model
from spkengine.model.file import Model
from spkengine.model.speaker_model import SIDE, Scorer
from spkengine.plugin.registry import Registry
from spkengine.plugin.vectors import voiceprints_of
from spkengine.scoring.cohort import COHORT_MEAN, side_information
from spkengine.scoring.correction import Correction
from spkengine.scoring.gallery import Block, Gallery
from spkengine.stack import Stack


@pytest.fixture(scope="module")
def model():
    with Engine.open(":memory:", backend="compact") as engine:
        return speaker_model(engine.model, Registry())


def sides(rng, count):
    return side_information(
        np.exp(rng.uniform(-1, 5, count)), rng.uniform(0, 40, count), rng.integers(2, size=count)
    )


def stack(model, vectors, side):
    return model.renormalize(Stack({**voiceprints_of(vectors).columns, SIDE: side}, len(side)))


def gallery_of(voiceprints, correction=None):
    ids = np.arange(len(voiceprints))
    everyone = Block(ids, list(map(str, ids)), np.ones(len(ids)), voiceprints)
    return Gallery([everyone[:1], everyone[1:1_500], everyone[1_500:]], correction)


def slowly(gallery, probe, k):
    (scores,) = gallery.scores(probe)
    return [(str(place), scores[place]) for place in np.argsort(-scores, kind="stable")[:k]]


@pytest.mark.parametrize("trained", [True, False])
def test_the_winners_and_their_scores_are_those_of_calibrating_everyone(model, trained):
    if not trained:
        bare = type(model.learnt)(model.learnt.shared)
        model = Scorer(Model(model.recipe, {model.subsystem: bare}), model.registry)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(6_040, 192)) * np.geomspace(1, 0.02, 192)
    people = stack(model, vectors, sides(rng, len(vectors)))
    gallery, shortlisted = gallery_of(people[:6_000], Correction(shift=0.3, scale=1.1, stretch=1.2)), 0
    for probe in map(model.as_probe, people[6_000:]):
        for k in (1, 5):
            assert [match[:2] for match in gallery.search(probe, k)] == slowly(gallery, probe, k)
        shortlisted += bool(gallery.index(model).shortlist(probe, 5))
    assert shortlisted > 20
    assert pickle.loads(pickle.dumps(gallery)).search(probe, 5) == gallery.search(probe, 5)


@pytest.mark.parametrize("nearer", [10, 40, 2_000])
def test_a_winner_behind_many_nearer_people_is_found(model, nearer):
    """The same likeness counts for more from a short enrolment."""
    rng = np.random.default_rng(0)
    voice, vectors = rng.normal(size=192), rng.normal(size=(3_000, 192))
    vectors[:nearer] += 1.1 * voice
    vectors[-1] += 0.85 * voice
    people = stack(model, vectors, side_information([300] * 2_999 + [0.3], 30))
    people.columns[SIDE][:, COHORT_MEAN] = 0
    probe = model.as_probe(stack(model, voice[None], side_information([60], 30))[0])
    gallery = gallery_of(people)
    ranked = probe.normalized([model.pack(people)])[0][0]
    assert (ranked > ranked[-1]).sum() > nearer / 2
    assert gallery.search(probe, 1)[0][:2] == slowly(gallery, probe, 1)[0]
    assert gallery.search(probe, 1)[0].name == "2999"


def test_of_equals_the_first_enrolled_win(model):
    people = stack(model, np.ones((3_000, 192)), side_information([10] * 3_000, 30))
    assert [one.name for one in gallery_of(people).search(model.as_probe(people[0]), 3)] == ["0", "1", "2"]


def test_nobody_within_the_extremes_passes_the_ceiling(model):
    rng = np.random.default_rng(0)
    for _ in range(50):
        weights = {key: tuple(rng.normal(size=7)) for key in ("start", "log_spread")}
        calibration = model.calibration.model_copy(update=weights)
        probe, speakers, score = sides(rng, 1), sides(rng, 300), rng.normal()
        ceiling = calibration.ceiling(score + 1e-4, probe, speakers.min(axis=0), speakers.max(axis=0))
        assert calibration.apply(np.full((1, 300), score), probe, speakers).max() <= ceiling
