"""Sparse labels, top-k lists and blocks of rows give what whole dense matrices give."""

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import KFold, cross_validate

from fastml import PLS, metrics
from fastml.model_selection import MultilabelStratifiedKFold


def draw(seed):
    random = np.random.default_rng(seed)
    Y = random.random((20, 7)) < 0.3
    Y[0] = np.arange(7) < 2
    return Y, random.integers(5, size=Y.shape).astype(float), random.random(20) + 0.1


@given(st.integers(0, 999))
def test_sparse_labels_and_blocks_change_nothing(seed):
    Y, scores, weights = draw(seed)
    expected = metrics.evaluate(Y, scores, scores > 2, sample_weight=weights)
    blocks = iter(np.split(scores, [3, 11]))
    found = metrics.evaluate(
        sparse.csr_array(Y), blocks, sparse.coo_matrix(scores > 2), sample_weight=weights
    )
    assert found == pytest.approx(expected)


@given(st.integers(0, 999), st.integers(3, 7))
def test_labels_that_a_top_k_list_omits_tie_for_last(seed, k):
    Y, scores, _ = draw(seed)
    indices = np.argsort(-scores, axis=1)[:, :k]
    best = np.take_along_axis(scores, indices, axis=1)
    np.put_along_axis(whole := np.full(Y.shape, -1.0), indices, best, axis=1)
    expected = pytest.approx(metrics.evaluate(Y, whole))
    assert metrics.evaluate(sparse.csr_array(Y), (indices, best)) == expected
    assert metrics.evaluate(Y, [(indices[:5], best[:5]), (indices[5:], best[5:])]) == expected


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ((np.zeros((20, 2), int), np.ones((20, 2))), "distinct label positions"),
        ((np.full((20, 1), 7), np.ones((20, 1))), "from 0 to 6"),
        ([np.ones((5, 7))], "Give every block"),
    ],
)
def test_bad_lists_and_blocks_are_refused(scores, message):
    with pytest.raises(ValueError, match=message):
        metrics.average_precision(draw(0)[0], scores)


def test_labels_too_many_to_hold_densely_are_split_and_scored():
    Y = sparse.eye_array(20_000, 10**7, format="csr")
    assert metrics.evaluate(Y, predicted=Y)["micro_f1"] == 1
    assert [len(test) for _, test in MultilabelStratifiedKFold(2).split(Y, Y)] == [10_000] * 2


def test_sparse_labels_are_split_as_dense_ones():
    Y, splitter = draw(0)[0], MultilabelStratifiedKFold(4, random_state=0)
    for ours, dense in zip(*(splitter.split(Y, y) for y in (sparse.csc_array(Y), Y)), strict=True):
        assert_array_equal(ours[1], dense[1])


def test_routed_weights_reach_our_scorers():
    Y, X, weights = draw(0)
    with sklearn.config_context(enable_metadata_routing=True):
        model, scorer = PLS().set_fit_request(sample_weight=False), metrics.get_scorer("micro_f1")
        found = cross_validate(
            model, X, Y, cv=KFold(2), scoring=scorer, params={"sample_weight": weights}
        )
    expected = [
        metrics.micro_f1(Y[b], PLS().fit(X[a], Y[a]).predict(X[b]), sample_weight=weights[b])
        for a, b in KFold(2).split(X)
    ]
    assert_allclose(found["test_score"], expected)
