import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from fastml import BRkNN, LPkNN, MLkNN, datasets

DATA = datasets.make_multilabel(130, n_features=5, n_labels=4, cardinality=1.3, random_state=0)
X, Y, QUERIES = DATA.X[:100], DATA.Y[:100], DATA.X[100:]
NEAREST = np.argsort(cdist(QUERIES, X))[:, :5]


def test_mlknn_follows_the_papers_pseudo_code():
    own = np.argsort(cdist(X, X))[:, 1:6]
    expected = np.empty((30, 4))
    for label, y in enumerate(Y.T):
        prior = (0.5 + y.sum()) / (1 + 100)
        for query, count in enumerate(y[NEAREST].sum(axis=1)):
            on, off = (
                (0.5 + np.sum(y[own[y == v]].sum(axis=1) == count)) / (3 + np.sum(y == v))
                for v in (1, 0)
            )
            expected[query, label] = prior * on / (prior * on + (1 - prior) * off)
    assert_allclose(MLkNN(n_neighbors=5, smoothing=0.5).fit(X, Y).predict_proba(QUERIES), expected)


def test_mlknn_leaves_out_only_the_row_itself():
    assert MLkNN(n_neighbors=1).fit([[0], [1], [10]], np.eye(3))._search(None)[
        0
    ].ravel().tolist() == [1, 0, 1]
    assert MLkNN(n_neighbors=1).fit([[0], [0], [10]], np.eye(3))._search(None)[
        0
    ].ravel().tolist() == [1, 0, 0]


def test_brknn_equals_scikit_learn():
    expected = KNeighborsClassifier(4).fit(X, Y).predict(QUERIES)
    assert_array_equal(BRkNN(n_neighbors=4).fit(X, Y).predict(QUERIES), expected)


def test_brknn_variants_set_the_sizes_and_keep_the_order():
    plain, a, b = (
        BRkNN(n_neighbors=5, variant=v).fit(X, Y).decision_function(QUERIES)
        for v in (None, "a", "b")
    )
    assert not (plain > 0).any(axis=1).all()
    assert_array_equal((a > 0).sum(axis=1), np.maximum((plain > 0).sum(axis=1), 1))
    assert_array_equal((b > 0).sum(axis=1), Y[NEAREST].sum(axis=2).mean(axis=1).round())
    assert_array_equal(np.argsort(b), np.argsort(plain))


def test_lpknn_predicts_the_commonest_whole_set():
    sets = [list(map(tuple, Y[rows])) for rows in NEAREST]
    assert_array_equal(
        LPkNN(n_neighbors=5).fit(X, Y).predict(QUERIES), [max(s, key=s.count) for s in sets]
    )


@pytest.mark.parametrize(("cls", "expected"), [(MLkNN, 99), (BRkNN, 100), (LPkNN, 100)])
def test_neighbours_are_capped(cls, expected):
    assert cls(n_neighbors=10**6).fit(X, Y).n_neighbors_ == expected
