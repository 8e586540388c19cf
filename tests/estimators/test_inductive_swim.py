import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml import SWIM, InductiveSWIM, config_context, datasets, metrics

RNG = np.random.default_rng(0)
X, Y, QUERIES = RNG.random((90, 12)), RNG.random((90, 4)) < 0.4, RNG.random((50, 12))


def test_without_a_threshold_all_components_give_least_squares(backend):
    model = InductiveSWIM(n_components=40, lambda_w=0).fit(X, Y)
    coefficients = np.linalg.lstsq(np.column_stack([X, np.ones(90)]), Y - 0.5, rcond=None)[0]
    expected = QUERIES @ coefficients[:-1] + coefficients[-1]
    assert_allclose(model.decision_function(QUERIES), expected, atol=1e-7)


def test_one_component_is_swim_on_a_batch_of_one(backend):
    # In one dimension of queries, SWIM's s is the query itself.
    inductive = InductiveSWIM(n_components=1, lambda_w=0.7).fit(X, Y).decision_function(QUERIES[:1])
    assert_allclose(inductive, SWIM(lambda_w=0.7).fit(X, Y).decision_function(QUERIES[:1]))


@pytest.mark.parametrize("cut", [0, 0.85], ids=["dense", "sparse"])
def test_the_batch_does_not_matter(backend, cut):
    model = InductiveSWIM().fit(X * (X > cut), Y)
    alone = np.vstack([model.decision_function(row[None]) for row in QUERIES])
    assert_allclose(model.decision_function(QUERIES), alone, atol=1e-12)


def test_working_memory_does_not_grow_with_the_queries():
    n = 40_000  # enough for the working memory to outweigh the predictions
    model = InductiveSWIM(n_components=1).fit(RNG.random((n, 3)), RNG.random((n, 2)) < 0.5)
    peaks = []
    for n_queries in (2000, 8000):
        queries = RNG.random((n_queries, 3))
        tracemalloc.start()
        model.predict(queries)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model", [SWIM(n_components=4), InductiveSWIM()], ids=["SWIM", "inductive"]
)
def test_explain_lists_the_weights_behind_the_scores(model):
    rows, weights = model.fit(X, Y).explain(QUERIES, limit=500)
    centred = Y - Y.mean(axis=0)
    rebuilt = np.einsum("qr,qrl->ql", weights, centred[rows]) + Y.mean(axis=0) - 0.5
    assert_allclose(rebuilt, model.decision_function(QUERIES))
    assert (np.diff(np.abs(weights)) <= 0).all()
    assert_array_equal(model.explain(QUERIES, 3).rows, rows[:, :3])


def test_accuracy_on_yahoo_arts(data_dir):
    data = datasets.load(data_dir / "yahoo/arts.mat")
    is_query = np.arange(len(data.X)) % 10 == 0
    model = InductiveSWIM().fit(data.X[~is_query], data.Y[~is_query])
    precision = metrics.average_precision(
        data.Y[is_query], model.decision_function(data.X[is_query])
    )
    assert precision == pytest.approx(0.645, abs=0.002)


@pytest.mark.parametrize("size", [1e-60, 1, 1e60])
def test_single_precision_agrees_with_the_twin_for_queries_of_any_size(size):
    rng = np.random.default_rng(0)
    rows = rng.random((1540, 60)) * (rng.random((1540, 60)) < 0.2)
    model = InductiveSWIM().fit(rows[40:], rng.random((1500, 4)) < 0.3)
    assert model._is_single
    with config_context(backend="reference"):
        expected = model.decision_function(size * rows[:40])
    assert_allclose(model.decision_function(size * rows[:40]), expected, atol=1e-5 * max(size, 1))
