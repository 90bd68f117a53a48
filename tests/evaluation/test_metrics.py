import numpy as np
import pytest
from sklearn.metrics import roc_curve

from spkengine.evaluation.metrics import Trials, measure


def all_pairs(rng, speakers=30, each=6, gap=2.5):
    probe, claimed = np.divmod(np.arange(speakers * each * speakers), speakers)
    target = probe // each == claimed
    scores = rng.standard_normal(len(probe)) + gap * target
    return Trials(scores, scores > 2, target, np.zeros(len(probe), bool), probe, probe // each)


@pytest.mark.parametrize("seed", range(4))
def test_figures_agree_with_scikit_learn(seed):
    trials = all_pairs(np.random.default_rng(seed))
    trials.scores[:] = trials.scores.round(1)  # Ties must be handled alike too.
    result = measure(trials, "x", "all", 0.01, calibrated=True)
    false_accepts, accepts, _ = roc_curve(trials.target, trials.scores, drop_intermediate=False)
    assert result.eer.value == pytest.approx(np.maximum(false_accepts, 1 - accepts).min())
    assert result.min_dcf.value == pytest.approx((1 - accepts + 99 * false_accepts).min())
    table, target = trials.scores.reshape(-1, 30), trials.target.reshape(-1, 30)
    assert result.top1.value == pytest.approx(
        np.mean(table[target] > np.where(target, -99, table).max(axis=1))
    )
    assert result.impostors_accepted.value == pytest.approx(trials.accepted[~trials.target].mean())


def test_intervals_usually_hold_the_truth():
    truth = 0.1056  # Two unit normals 2.5 apart cross at this tail.
    results = [
        measure(all_pairs(np.random.default_rng(s)), "x", "all", 0.01, calibrated=False) for s in range(30)
    ]
    assert sum(one.eer.low <= truth <= one.eer.high for one in results) >= 25
    assert all(one.eer.high - one.eer.low < 0.1 and one.true_accepted is None for one in results)


def test_no_errors_do_not_give_an_empty_interval():
    result = measure(all_pairs(np.random.default_rng(0), gap=50), "x", "all", 0.01, calibrated=True)
    assert (result.eer.value, result.top1.value) == (0, 1)
    assert result.top1.low < 1
    assert result.eer.high > 0


def test_a_probe_that_cannot_be_scored_is_a_miss():
    trials = all_pairs(np.random.default_rng(0), gap=50)
    trials.scores[trials.probe < 18] = -np.inf
    result = measure(trials, "x", "all", 0.01, calibrated=False)
    assert (result.eer.value, result.top1.value) == pytest.approx((0.1, 0.9))
