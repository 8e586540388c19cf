import tracemalloc

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.utils.estimator_checks import estimator_checks_generator

from fastml import SWIM, InductiveSWIM, datasets, metrics

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def problem(n_rows=80, n_features=30, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows + 20, n_features)) * (rng.random((n_rows + 20, n_features)) < density)
    return X[20:], rng.random((n_rows, 5)) < 0.3, X[:20]


def explicit_weights(X, queries, n_components, lambda_w, lambda_c):
    """The method with its matrices centred and deflated in full."""

    def soft(v, penalty):
        kept = np.sign(v) * np.maximum(np.abs(v) - penalty * np.sqrt(np.mean(v**2)), 0)
        if not kept.any():
            kept = v * (np.abs(v) == np.abs(v).max())
        return kept / norm(kept)

    A, B = X - X.mean(axis=0), queries - X.mean(axis=0)
    W, P, Q = [], [], []
    for _ in range(n_components):
        s = np.ones(X.shape[1])
        for _ in range(100):
            w = soft(A @ s, lambda_w)
            t = A.T @ w
            s, old = B.T @ soft(B @ t, lambda_c), s
            if norm(s - old) <= 1e-3 * norm(s):
                break
        p, q = A @ t / (t @ t), B @ s / (s @ s)
        A, B = A - np.outer(p, t), B - np.outer(q, s)
        W, P, Q = [*W, w], [*P, p], [*Q, q * (t @ s) / (t @ t)]
    W, P, Q = np.transpose(W), np.transpose(P), np.transpose(Q)
    return Q @ (W @ np.linalg.inv(P.T @ W)).T


@pytest.mark.parametrize("density", [1.0, 0.15])
@pytest.mark.parametrize("penalties", [(0, 0), (0.1, 0.1), (1, 0.3), (50, 50)])
def test_equals_explicit_deflation(backend, density, penalties):
    X, Y, queries = problem(density=density)
    model = SWIM(n_components=6, lambda_w=penalties[0], lambda_c=penalties[1], momentum=False)
    model.fit(X, Y)
    weights = explicit_weights(X, queries, 6, *penalties)
    assert_allclose(model.instance_weights(queries), weights, atol=1e-9)
    expected = weights @ (Y - Y.mean(axis=0)) + Y.mean(axis=0) - 0.5
    assert_allclose(model.decision_function(queries), expected, atol=1e-9)


def test_unpenalised_weights_rebuild_the_queries():
    X, Y, _ = problem(n_features=5)
    model = SWIM(lambda_w=0, lambda_c=0, tol=1e-12, max_iter=5000).fit(X, Y)
    centred = X - model.mean_
    # Queries that are the training rows share their components exactly.
    assert_allclose(model.instance_weights(X) @ centred, centred, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_stops_at_the_rank_of_either_side(backend, dtype):
    X, Y, queries = problem()
    low_rank = (X[:, :2] @ X[:2]).astype(dtype)
    assert len(SWIM().fit(low_rank, Y)._map(queries).converged) == 2
    assert len(SWIM().fit(X, Y)._map(np.tile(queries[:3], (4, 1))).converged) == 3


def test_a_query_at_the_mean_gets_the_label_frequencies(backend):
    X, Y, _ = problem()
    assert_allclose(SWIM().fit(X, Y).decision_function([X.mean(axis=0)])[0], Y.mean(axis=0) - 0.5)


@pytest.mark.parametrize("with_stranger", [False, True])
def test_one_hot_rows_are_learned(backend, with_stranger):
    X = np.tile(np.eye(4, 5), (10, 1))
    queries = np.eye(5)[: 4 + with_stranger]
    assert_allclose(SWIM().fit(X, X[:, :4]).predict(queries)[:4], np.eye(4))


@pytest.mark.parametrize("distort", [lambda X: X + 1e6, lambda X: X * 1e8, lambda X: X * 1e-8])
def test_offset_and_scale_do_not_matter(distort):
    X, Y, queries = problem()
    expected = SWIM(n_components=5).fit(X, Y).decision_function(queries)
    scores = SWIM(n_components=5).fit(distort(X), Y).decision_function(distort(queries))
    assert_allclose(scores, expected, atol=1e-6)


def test_sparse_rows_are_never_made_dense(backend):
    rng = np.random.default_rng(0)
    entries = rng.random(20_000), (rng.integers(0, 2000, 20_000), rng.integers(0, 50_000, 20_000))
    X = sparse.csr_array(entries, shape=(2000, 50_000))
    tracemalloc.start()
    SWIM(n_components=3).fit(X[500:], rng.random((1500, 4)) < 0.3).predict(X[:500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 50_000


def test_each_declared_check_does_fail():
    failed = set()
    for model, check in estimator_checks_generator(SWIM()):
        if check.func.__name__ in SWIM.expected_failed_checks:
            with pytest.raises((AssertionError, AttributeError)):
                check(model)
            failed.add(check.func.__name__)
    assert failed == set(SWIM.expected_failed_checks)


def test_accuracy_on_yahoo_arts(data_dir):
    data = datasets.load(data_dir / "yahoo/arts.mat")
    is_query = np.arange(len(data.X)) % 10 == 0
    model = SWIM(momentum=False).fit(data.X[~is_query], data.Y[~is_query])
    scores = model.decision_function(data.X[is_query])
    assert metrics.average_precision(data.Y[is_query], scores) == pytest.approx(0.572, abs=0.002)
    assert metrics.hamming_loss(data.Y[is_query], scores > 0) == pytest.approx(0.0572, abs=3e-4)
    quick = model.set_params(momentum=True).decision_function(data.X[is_query])
    converged = model.set_params(momentum=False, tol=1e-5, max_iter=1000)
    converged = converged.decision_function(data.X[is_query])
    assert norm(quick - converged) < 0.5 * norm(scores - converged)


@pytest.mark.parametrize("density", [1.0, 0.15])
def test_momentum_converges_to_the_plain_iterations_answer(backend, density):
    X, Y, queries = problem(density=density)
    plain, quick = (
        SWIM(n_components=6, tol=1e-8, max_iter=5000, momentum=momentum).fit(X, Y)
        for momentum in (False, True)
    )
    assert_allclose(quick.decision_function(queries), plain.decision_function(queries), atol=1e-5)


@pytest.mark.parametrize("model", [SWIM(n_components=5), InductiveSWIM()], ids=str)
def test_empty_columns_change_nothing_and_take_no_working_memory(model):
    X, Y, queries = problem(density=0.15)
    expected = model.fit(X, Y).decision_function(queries)
    spread = sparse.csr_array((np.ones(30), (range(30), range(0, 10**6, 33_334))), (30, 10**6))
    model.fit(sparse.csr_array(X) @ spread, Y)
    tracemalloc.start()
    scores = model.decision_function(sparse.csr_array(queries) @ spread)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(scores, expected, atol=1e-9)
    assert peak < 3 * 8 * 10**6
