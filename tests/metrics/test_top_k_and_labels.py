import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import metrics as peer

from fastml import metrics

RANDOM = np.random.default_rng(0)
Y = RANDOM.random((80, 9)) < np.linspace(0.05, 0.5, 9)
SCORES, WEIGHTS = RANDOM.normal(size=Y.shape) + Y, RANDOM.random(80)
ORDER = np.argsort(-SCORES, axis=1)
LISTS = metrics.TopK(ORDER[:, :4], np.take_along_axis(SCORES, ORDER[:, :4], axis=1))


@pytest.mark.parametrize("scores", [SCORES, LISTS, [SCORES[:30], SCORES[30:]]])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_against_scikit_learn_and_the_definitions(scores, layout):
    has, hits = Y.any(axis=1), np.take_along_axis(Y, ORDER[:, :3], axis=1)
    expected = peer.ndcg_score(Y[has], SCORES[has], k=3, sample_weight=WEIGHTS[has])
    assert metrics.ndcg_at_k(layout(Y), scores, 3, sample_weight=WEIGHTS) == pytest.approx(expected)
    recall = np.mean(hits.sum(axis=1)[has] / Y.sum(axis=1)[has])
    assert metrics.recall_at_k(layout(Y), scores, 3) == pytest.approx(recall)
    chances = metrics.label_propensities(layout(Y))
    assert_allclose(1 / chances, 1 + (np.log(80) - 1) * (2.5 / (Y.sum(axis=0) + 1.5)) ** 0.55)
    earned, best = np.sum(hits / chances[ORDER[:, :3]]), np.sort(Y / chances)[:, -3:].sum()
    for normalize, total in (True, best), (False, 240):
        options = {"propensities": chances, "normalize": normalize}
        found = metrics.propensity_scored_precision(layout(Y), scores, 3, **options)
        assert found == pytest.approx(earned / total)


@given(st.permutations(range(9)), st.integers(1, 9))
def test_ties_count_against_the_model_in_any_order(columns, k):
    tied = SCORES.round()
    for metric in metrics.ndcg_at_k, metrics.recall_at_k:
        assert metric(Y[:, columns], tied[:, columns], k) == pytest.approx(
            metric(Y, tied - Y / 9, k)
        )


@given(st.integers(1, 9), st.integers(-1, 3))
def test_scikit_learns_ndcg_counts_empty_rows_and_shares_ties(k, digits):
    tied = SCORES.round(digits)
    assert not Y.any(axis=1).all()
    found = metrics.ndcg_at_k(Y, tied, k, sample_weight=WEIGHTS, convention="sklearn")
    assert found == pytest.approx(peer.ndcg_score(Y, tied, k=k, sample_weight=WEIGHTS))


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="'standard' or 'sklearn'"):
        metrics.ndcg_at_k(Y, SCORES, convention="other")
    with pytest.raises(ValueError, match="only 4 labels"):
        metrics.ndcg_at_k(Y, LISTS, 5)
    with pytest.raises(ValueError, match="nothing to find"):
        metrics.recall_at_k(0 * Y, SCORES)
    with pytest.raises(ValueError, match="label_propensities"):
        metrics.propensity_scored_precision(Y, SCORES, propensities=np.zeros(9))


@pytest.mark.parametrize("is_listed", [False, True])
def test_the_label_report_is_scikit_learns(is_listed):
    scores = np.where(np.argsort(ORDER) < 4, SCORES, -99) if is_listed else SCORES.round(1)
    report = metrics.label_report(
        Y, LISTS if is_listed else scores, SCORES > 0.5, sample_weight=WEIGHTS
    )
    options = {"average": None, "sample_weight": WEIGHTS}
    expected = peer.precision_recall_fscore_support(Y, SCORES > 0.5, **options)
    areas = (
        peer.roc_auc_score(Y, scores, **options),
        peer.average_precision_score(Y, scores, **options),
    )
    assert_allclose(report.to_numpy().T, [*expected, *areas])


def test_what_is_undefined_is_not_a_number():
    truth = np.array([[0, 1, 1], [0, 1, 0]])
    report = metrics.label_report(truth, truth * 1.0, 0 * truth, label_names=list("abc"))
    assert report.isna().sum(axis=1).to_dict() == {"a": 5, "b": 2, "c": 1}
