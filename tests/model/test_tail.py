from statistics import NormalDist

import numpy as np
import pytest

from spkengine.errors import CalibrationError
from spkengine.scoring.calibration import terms, threshold_for
from spkengine.scoring.cohort import against_cohort, normalize, side_information
from spkengine.training.tail import AIM, Trials, fit_tail


def side(seconds, snr_db=40, narrowband=0):
    return side_information(seconds, snr_db, narrowband)


def trials(scores, probes, speakers):
    return Trials(scores, np.column_stack(terms(probes, speakers)), np.ones(len(scores)))


def strangers(rng, probes, speakers, shape):
    """Scores that rise and widen with the speech on both sides, and move with its noise and its lines."""
    _, _, _, speech, shared, unequal, called = terms(probes, speakers)
    return 3 * speech + shared - 2 * unequal + called + np.exp(speech) * getattr(rng, shape)(size=len(probes))


def fitted(shape, speakers=400, pairs=50_000):
    rng, count = np.random.default_rng(0), 100_000
    sides = [
        side(rng.uniform(1, 20, count), rng.choice([10, 40], count), rng.choice(2, count)) for _ in range(2)
    ]
    scores = strangers(rng, *sides, shape)
    return fit_tail(trials(scores, *sides), speakers, pairs)


@pytest.mark.parametrize("shape", ["normal", "logistic"])
def test_the_rate_holds_in_each_condition_and_past_what_was_counted(shape):
    calibration, rng = fitted(shape), np.random.default_rng(1)
    for seconds, *recording in [(1.5, 40), (15, 40), (4, 10), (4, 40, 1)]:
        probe, speakers = side([seconds], *recording), side(np.full(1_000_000, 18), *recording)
        raw = strangers(rng, probe.repeat(len(speakers), axis=0), speakers, shape)
        scores = calibration.apply(raw[None], probe, speakers)
        assert 0.006 < (scores >= threshold_for(0.01)).mean() / AIM < 0.012
        assert (scores >= threshold_for(2e-5)).mean() / AIM < 6e-5


def test_a_heavy_tail_bends_the_scale():
    assert fitted("logistic").bend > 2 * fitted("normal").bend


def test_the_map_rises_and_stays_finite():
    raw = np.r_[-1e9, np.linspace(-50, 500, 1_000), 1e9]
    scores = fitted("logistic").apply(raw[None], side([3]), side(np.full(len(raw), 300)))[0]
    assert np.isfinite(scores).all()
    assert (np.diff(scores) > 0).all()


def test_few_speakers_promise_less_and_keep_a_wider_margin():
    few, many = fitted("normal", 10, 45), fitted("normal")
    assert many.lowest_rate < 1e-6 < 1e-4 < few.lowest_rate < 1e-3
    assert few.margin > 5 * many.margin


def test_scores_that_never_differ_are_refused():
    sides = [side(np.full(500, 5))] * 2
    with pytest.raises(CalibrationError, match="hardly differ"):
        fit_tail(trials(np.zeros(500), *sides), 10, 45)


def test_thresholds_are_normal_quantiles_shared_among_candidates():
    assert threshold_for(0.01) == pytest.approx(2.3263, abs=1e-4)
    assert 1 - NormalDist().cdf(threshold_for(0.01, 300)) ** 300 == pytest.approx(0.01)


def test_normalisation_cancels_what_a_probe_adds_to_every_score():
    rng = np.random.default_rng(0)
    cohort, scores = rng.normal(size=(1, 400)), rng.normal(size=(1, 7))
    probes = against_cohort(side([3, 3]), np.vstack([cohort, 2 * cohort + 5]), None, enrolled=False)
    plain, shifted = normalize(np.vstack([scores, 2 * scores + 5]), probes, side(np.full(7, 20)))
    np.testing.assert_allclose(plain, shifted, atol=1e-4)
