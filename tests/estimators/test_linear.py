"""`LinearOneVsRest` and `LabelTree`, against LIBLINEAR, optimality conditions and brute force."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from texts import make_texts

from fastml import LabelTree, LinearOneVsRest, metrics

ROWS, LABELS = make_texts(3000, 120)
X, Y, QUERIES, TRUTH = ROWS[:2500], LABELS[:2500], ROWS[2500:], LABELS[2500:]
EXACT = {"tol": 1e-5, "max_iter": 2000, "prune": 0}


@pytest.mark.parametrize("loss", ["squared_hinge", "logistic"])
def test_the_gradient_vanishes_with_weights_and_soft_targets(loss):
    rng = np.random.default_rng(0)
    targets, weights = np.clip(rng.normal(size=(400, 20)), 0, 1), 2 * rng.random(400)
    model = LinearOneVsRest(loss=loss, C=2, **EXACT).fit(X[:400], targets, weights)
    u, mean = X[:400] @ model.coef_.T.toarray() + model.intercept_, weights @ targets
    if loss == "logistic":
        errors, offsets = targets - expit(u), logit((mean + 0.5) / (weights.sum() + 1))
    else:
        errors = 2 * (targets * np.maximum(1 - u, 0) - (1 - targets) * np.maximum(1 + u, 0))
        offsets = 2 * mean / weights.sum() - 1
    errors *= 2 * weights[:, None]
    assert_allclose(model.coef_.T.toarray(), X[:400].T @ errors, atol=2e-3)
    assert_allclose(model.intercept_ - offsets, errors.sum(axis=0), atol=2e-2)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [("squared_hinge", LinearSVC()), ("logistic", LogisticRegression(solver="liblinear"))],
)
def test_it_is_liblinear_for_a_balanced_label(loss, peer):
    """Both then shrink the intercept towards 0."""
    rows, tags = X[:400].toarray(), np.argsort(np.argsort(Y[:400, :20].sum(axis=1))) >= 200
    scores = (
        LinearOneVsRest(loss=loss, C=peer.C, **EXACT).fit(rows, tags).decision_function(QUERIES)
    )
    expected = peer.set_params(tol=1e-8).fit(rows, tags).decision_function(QUERIES)
    assert_allclose(scores, expected, atol=1e-3)


@pytest.mark.parametrize("model", [LinearOneVsRest(**EXACT), LabelTree(**EXACT)], ids=str)
def test_weights_are_repeats_once_converged(model):
    counts = np.random.default_rng(0).integers(3, size=300)
    rows = np.repeat(np.arange(300), counts)
    expected = model.fit(X[rows], Y[rows][:, :5]).decision_function(QUERIES)
    found = model.fit(X[:300], Y[:300, :5], counts).decision_function(QUERIES)
    assert_allclose(expit(found), expit(expected), atol=1e-3)


@pytest.mark.parametrize(
    "model", [LinearOneVsRest(), LabelTree(leaf_size=8, random_state=0)], ids=str
)
def test_threads_change_nothing(model):
    one, two = (model.set_params(n_jobs=n).fit(X, Y).predict_top_k(QUERIES, 5) for n in (1, 2))
    assert_array_equal(one, two)


def test_pruning_drops_only_small_weights():
    whole, pruned = (LinearOneVsRest(prune=p).fit(X, Y).coef_.toarray() for p in (0, 0.1))
    assert_allclose(pruned, whole * (np.abs(whole) > 0.1), atol=1e-6)


@pytest.mark.parametrize("loss", ["squared_hinge", "logistic"])
def test_a_wide_beam_gives_the_product_along_each_path(loss):
    model = LabelTree(n_trees=1, leaf_size=3, beam_width=120, loss=loss, random_state=0).fit(X, Y)
    (tree,), rows = model._forest.trees, model._scaling(QUERIES[:20])
    u = (rows @ tree.weights.T).toarray() + tree.intercepts
    steps = expit(u) if loss == "logistic" else np.exp(-(np.maximum(1 - u, 0) ** 2))
    proba = np.ones((20, 1 + u.shape[1]))
    for node, parent in enumerate(np.repeat(np.arange(len(tree.starts) - 1), np.diff(tree.starts))):
        proba[:, node + 1] = proba[:, parent] * steps[:, node]
    expected = proba[:, -120:][:, np.argsort(tree.labels)]
    assert_allclose(expit(model.decision_function(QUERIES[:20])), expected, atol=1e-5)
    cells = np.divmod(np.arange(expected.size), 120)
    assert_allclose(model._forest.proba(rows, *cells), expected.ravel(), atol=1e-5)


def test_a_tree_ranks_about_as_well_as_one_model_for_each_label():
    flat, tree = (
        metrics.precision_at_k(TRUTH, model.fit(X, Y).predict_top_k(QUERIES, 2))
        for model in (LinearOneVsRest(), LabelTree(leaf_size=16, random_state=0))
    )
    assert tree > flat - 0.03 > 0.8


def test_clusters_hold_labels_that_share_words():
    topics = np.arange(64) % 4
    rows = np.random.default_rng(0).random((64, 40)) * (np.arange(40) // 10 == topics[:, None])
    trees = LabelTree(leaf_size=16, n_trees=9, random_state=0).fit(rows, np.eye(64))._forest.trees
    purity = [np.bincount(leaf).max() for t in trees for leaf in topics[t.labels].reshape(4, 16)]
    assert np.mean(purity) > 13


def test_a_narrow_beam_still_lists_as_many_labels_as_are_asked_for():
    model = LabelTree(leaf_size=4, beam_width=1, random_state=0).fit(X, Y)
    scores = model.decision_function(QUERIES)
    for k in 2, 60:
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        assert_array_equal(model.predict_top_k(QUERIES, k).indices, order)
    assert_array_equal(model.predict(QUERIES, output="sparse").toarray(), scores > 0)


@pytest.mark.parametrize("model", [LinearOneVsRest(prune=0.3), LabelTree(n_trees=1)], ids=str)
@pytest.mark.slow
def test_no_rows_by_labels_matrix_is_held(model):
    rows, labels = make_texts(20_000, 10_000)
    tracemalloc.start()
    model.fit(rows, labels).predict(rows, output="ranked", top_k=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 10_000


def test_probabilities_outside_the_unit_interval_are_refused():
    with pytest.raises(ValueError, match="must be binary"):
        LinearOneVsRest().fit(X, sparse.csr_array(Y * 1.5))


@pytest.mark.parametrize("C", [0.3, 0.7, 3.3])
def test_a_label_that_no_row_has_does_not_prolong_the_descent(C):
    X, Y = make_texts(500, 15)
    assert LinearOneVsRest(C=C).fit(X, sparse.hstack([Y, 0 * Y[:, :1]])).n_iter_ < 20
