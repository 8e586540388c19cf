import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from fastml import config_context
from fastml.neighbors import knn_graph, knn_query

LAYOUTS = [np.asarray, sparse.csr_array]


def brute_force(X, queries, k):
    distances = cdist(X if queries is None else queries, X)
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, axis=1), indices


def assert_graph(graph, expected):
    assert_array_equal(graph.indices, expected[1].ravel())
    assert_allclose(graph.data, expected[0].ravel(), rtol=1e-12)


@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=20),
        elements=st.integers(-2, 2),
    ),
    st.sampled_from(LAYOUTS),
    st.sampled_from(["compiled", "reference"]),
    st.data(),
)
def test_ties_go_to_the_lower_index(X, layout, backend, data):
    k = data.draw(st.integers(1, len(X) - 1))
    with config_context(backend=backend):
        assert_graph(knn_graph(layout(X), k), brute_force(X, None, k))
        assert_array_equal(knn_query(layout(X), X[::-1], k)[1], brute_force(X, X[::-1], k)[1])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_many_tiles_match_brute_force(backend, layout, dtype, n_jobs):
    rng = np.random.default_rng(0)
    X, queries = (
        (rng.integers(0, 4, (n, 37)) * (rng.random((n, 37)) < 0.3)).astype(dtype)
        for n in (1300, 900)
    )
    assert_graph(knn_graph(layout(X), 7, n_jobs=n_jobs), brute_force(X, None, 7))
    distances, indices = knn_query(layout(X), layout(queries), 7, n_jobs=n_jobs)
    expected = brute_force(X, queries, 7)
    assert_array_equal(indices, expected[1])
    assert_allclose(distances, expected[0])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X + 1e9,
        lambda X: X * 1e-30,
        lambda X: X * 1e30,
        lambda X: X + 1e8 * (np.arange(len(X)) % 2)[:, None],
        lambda X: np.vstack([X, np.full((1, 5), 1e8)]),
    ],
    ids=["offset", "tiny", "huge", "distant clusters", "outlier"],
)
def test_exact_far_from_the_origin(backend, layout, distort):
    X = distort(np.random.default_rng(1).normal(size=(500, 5)))
    assert_graph(knn_graph(layout(X), 4), brute_force(X, None, 4))


def test_equals_scikit_learn():
    X = np.random.default_rng(2).normal(size=(800, 20))
    assert_allclose(knn_graph(X, 5).toarray(), kneighbors_graph(X, 5, mode="distance").toarray())


def test_only_the_row_itself_is_left_out(backend):
    assert knn_graph([[0], [1], [10]], 1).indices.tolist() == [1, 0, 1]
    graph = knn_graph([[3], [3], [3], [9]], 1)
    assert graph.indices.tolist() == [1, 0, 0, 0]
    assert graph.data.tolist() == [0, 0, 0, 6]


def test_small_integers_do_not_overflow():
    assert knn_graph(np.array([[0], [255]], np.uint8), 1).data.tolist() == [255, 255]


def test_mixed_precision_queries_are_not_rounded():
    X = np.array([[0], [1]], np.float32)
    assert knn_query(X, [[0.5 + 1e-12]], 1)[1].item() == 1


def test_no_matrix_of_all_pairs_is_made():
    X = np.random.default_rng(3).normal(size=(8000, 4))
    tracemalloc.start()
    knn_graph(X, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2 / 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: knn_graph(np.eye(3), 3), "2 other rows"),
        (lambda: knn_graph(np.eye(3), 0), "at least 1"),
        (lambda: knn_graph(np.eye(3), 1.5), "integer"),
        (lambda: knn_graph(np.eye(3), 1, n_jobs=0), "n_jobs"),
        (lambda: knn_graph([[0], [np.nan]], 1), "NaN"),
        (lambda: knn_query(np.eye(3), np.eye(2), 1), "same columns"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
