"""The correction that a store fits to its own impostor trials, on made-up scores."""

import numpy as np
import pytest

from spkengine.scoring.calibration import threshold_for
from spkengine.scoring.correction import Correction, fit_correction, stretched

STORES = 40


def trials(rng, people, centre=0.0, width=1.0):
    """Each newcomer against up to 32 of those before. Some people are more like everybody than others are."""
    own = rng.normal(size=people)
    pairs = [(new, old) for new in range(people) for old in rng.permutation(new)[:32]]
    scores = 0.3 * own[pairs].sum(axis=1) + np.sqrt(1 - 2 * 0.3**2) * rng.normal(size=len(pairs))
    return centre + width * scores


def passing(people, centre, width, rate=0.01):
    """The share of strangers that pass, over many stores of such people."""
    rng = np.random.default_rng(0)
    strangers = rng.normal(centre, width, 100_000)
    fits = [fit_correction(trials(rng, people, centre, width), people) for _ in range(STORES)]
    return np.mean([(one.apply(strangers) >= threshold_for(rate)).mean() for one in fits])


@pytest.mark.parametrize(("centre", "width"), [(0, 1), (0.7, 1), (1.3, 1.2), (2.5, 1.3), (5, 1.5)])
def test_the_rate_holds_and_is_not_far_stricter(centre, width):
    assert 0.004 < passing(60, centre, width) < 0.015
    assert 0.003 < passing(10, centre, width) < 0.025


def test_it_holds_at_a_stricter_rate_too():
    assert 0.0002 < passing(100, 1.3, 1.3, rate=0.001) < 0.002


def test_a_household_of_alike_voices_is_helped_already():
    assert passing(4, 2, 1.2) < 0.05  # It would be 39 %.


@pytest.mark.parametrize("people", [2, 4, 10, 60])
def test_ordinary_people_are_mostly_left_alone(people):
    """The shipped calibrations aim below the rate, which puts ordinary strangers a little below zero."""
    rng = np.random.default_rng(0)
    shifts = [fit_correction(trials(rng, people, -0.3), people).shift for _ in range(STORES)]
    assert np.median(shifts) == 0
    assert np.mean(shifts) < 0.12


def test_it_never_raises_a_score_and_keeps_their_order():
    rng, scores = np.random.default_rng(0), np.linspace(-30, 30, 601)
    assert fit_correction(trials(rng, 100, -3, 0.5), 100) == fit_correction(np.zeros(0), 1) == Correction()
    for centre, width in [(-3, 3), (0, 2), (3, 0.2), (3, 2), (1e6, 1)]:
        corrected = fit_correction(trials(rng, 30, centre, width), 30).apply(scores)
        assert (corrected <= scores).all()
        assert (np.diff(corrected) > 0).all()


@pytest.mark.parametrize("people", [3, 4, 10, 60])
@pytest.mark.parametrize("same", [4.5, 7, 15])
def test_one_person_under_two_names_moves_it_little(people, same):
    rng, moves = np.random.default_rng(0), []
    for _ in range(STORES // 2):
        scores = trials(rng, people, -0.3)
        moves.append(
            fit_correction(np.r_[same, scores[1:]], people).shift - fit_correction(scores, people).shift
        )
    assert np.mean(moves) < 0.15


def searches(rng, among, count, stretch=1.0):
    """The two best scores of each search, where those above 2.33 lie `stretch` times as far from it."""
    rates = rng.exponential(size=(count, 2)).cumsum(axis=1) / np.reshape(among, (-1, 1))
    scores = np.vectorize(threshold_for)(rates)
    return np.maximum(scores, 2.33 + stretch * (scores - 2.33))


@pytest.mark.parametrize("people", [1_000, 1_000_000])
@pytest.mark.parametrize("stretch", [1, 1.3, 1.8])
def test_a_search_keeps_its_rate_where_the_far_tail_is_heavy(people, stretch):
    rng, named = np.random.default_rng(0), []
    strangers = searches(rng, people, 5_000, stretch)[:, 0]
    for _ in range(STORES):
        among = rng.uniform(0.2, 1, 128) * people  # As when they were enrolled one by one.
        fit = stretched(Correction(), searches(rng, among, 128, stretch), among)
        named.append((fit.apply(strangers) >= threshold_for(0.01, people)).mean())
    assert 0.003 < np.mean(named) < 0.015


def test_a_light_tail_copies_and_a_few_people_enrolled_twice_stretch_nothing():
    best, among = searches(np.random.default_rng(0), 10_000, 128) - 0.7, np.full(128, 10_000)
    twice = np.vstack([np.column_stack([[7] * 25, best[:25, 0]]), best[25:]])
    copies = np.vstack([np.full((40, 2), 11), best[40:]])
    for highest in (best, twice, copies):
        assert stretched(Correction(), highest, among) == Correction()
