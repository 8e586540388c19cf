import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastml._solvers.label_sets import best_cut
from fastml._solvers.noise import Evidence, estimate_rate, fit_link, posterior


def evidence(candidates, *verdicts):
    return Evidence(candidates, np.ones(len(candidates)), *verdicts)


def planted(rate, n_rows=20_000):
    rng = np.random.default_rng(0)
    signals = 0.25 * rng.normal(size=(n_rows, 3))
    p = expit(10 * signals - 1)
    truth = rng.random(p.shape) < p
    return signals, p, truth, truth | (rng.random(p.shape) < rate)


@pytest.mark.parametrize("rate", [0, 0.3, 0.8])
def test_a_planted_model_is_recovered(rate):
    signals, p, _, candidates = planted(rate)
    estimate = estimate_rate(signals, evidence(candidates))
    assert estimate.rate == pytest.approx(rate, abs=0.015)
    assert (
        estimate.interval[0] <= estimate.rate <= estimate.interval[1] < estimate.interval[0] + 0.05
    )
    link = fit_link(signals, evidence(candidates), np.full(3, rate))
    assert np.abs(expit(link(signals)) - p).mean() < 0.015


def test_the_posterior_is_the_share_of_such_candidates_that_are_true():
    _, p, truth, candidates = planted(0.4)
    belief = posterior(p, evidence(candidates), 0.4)
    assert not belief[~candidates].any()
    bins = (5 * belief[candidates]).astype(int)
    assert_allclose(
        np.bincount(bins, truth[candidates]), np.bincount(bins, belief[candidates]), rtol=0.08
    )


def test_verdicts_pin_a_rate_that_scores_cannot():
    signals, _, truth, candidates = planted(0.5, 2000)
    low, high = estimate_rate(0 * signals, evidence(candidates)).interval
    assert high - low > 0.5
    checked = candidates & (np.arange(2000) < 300)[:, None]
    estimate = estimate_rate(0 * signals, evidence(candidates, checked & truth, checked & ~truth))
    assert estimate.rate == pytest.approx(0.5, abs=0.04)
    assert np.ptp(estimate.interval) < 0.1


def test_the_cut_has_the_lowest_expected_loss():
    scores, noise = np.random.default_rng(0).normal(size=(2, 30, 4))
    p = expit(scores + noise)

    def loss(cut):
        return np.where(scores > cut, 1 - p, p).sum()

    assert loss(best_cut(scores, p, np.ones(30))) == pytest.approx(
        min(map(loss, [-np.inf, *scores.flat]))
    )
