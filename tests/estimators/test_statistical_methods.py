import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import eigh
from sklearn.cross_decomposition import PLSRegression

from fastml import CCA, PLS, PPLSMD, SparseCCA, SparsePLS, datasets

DATA = datasets.make_multilabel(200, n_features=12, random_state=0)
X, Y = DATA.X, DATA.Y
CENTRED, RESIDUALS = X - X.mean(axis=0), Y - Y.mean(axis=0)


@pytest.mark.parametrize("rows", [X, sparse.csr_array(X * (X > 1))], ids=["dense", "sparse"])
def test_pls_equals_scikit_learn(backend, rows):
    dense = sparse.csr_array(rows).toarray()
    peer = PLSRegression(6, scale=False, tol=1e-22, max_iter=5000).fit(dense, Y)
    scores = PLS(n_components=6, tol=1e-11).fit(rows, Y).decision_function(rows)
    assert_allclose(scores + 0.5, peer.predict(dense), atol=1e-8)


def test_pls_stops_at_the_rank(backend):
    rows = np.column_stack([X[:, :2], np.full(200, 0.1)])
    model = PLS(n_components=3).fit(rows, Y)
    assert model.x_weights_.shape == (3, 2)
    assert_allclose(
        model.coef_.T, np.linalg.lstsq(rows - rows.mean(axis=0), RESIDUALS, 1e-9)[0], atol=1e-9
    )


def soft_unit(v, penalty):
    kept = np.sign(v) * np.maximum(np.abs(v) - penalty * np.sqrt(np.mean(v**2)), 0)
    return kept / np.linalg.norm(kept)


@pytest.mark.parametrize(
    ("model", "lambda_c"), [(SparsePLS(lambda_w=0.7), 0), (PPLSMD(lambda_w=0.7, lambda_c=0.6), 0.6)]
)
def test_penalised_weights_are_fixed_points_of_nipals_on_the_deflated_data(model, lambda_c):
    model.set_params(n_components=3, tol=1e-11).fit(X, Y)
    rows = CENTRED
    for w in model.x_weights_.T:
        t = rows @ w
        assert_allclose(
            soft_unit(rows.T @ RESIDUALS @ soft_unit(RESIDUALS.T @ t, lambda_c), 0.7), w, atol=1e-8
        )
        assert (w == 0).any()
        rows = rows - np.outer(t, t @ rows) / (t @ t)


@pytest.mark.parametrize("n_rows", [200, 9], ids=["tall", "wide"])
def test_cca_solves_its_generalised_eigenproblem(n_rows):
    A, B = (part[:n_rows] - part[:n_rows].mean(axis=0) for part in (X, Y))
    scatter = A.T @ A
    values, vectors = eigh(
        A.T @ B @ np.linalg.pinv(B) @ A, scatter + 0.3 * np.trace(scatter) / 12 * np.eye(12)
    )
    model = CCA(n_components=2, alpha=0.3).fit(X[:n_rows], Y[:n_rows])
    assert_allclose(model.correlations_**2, values[:-3:-1])
    assert_allclose(np.abs(model.x_weights_), np.abs(vectors[:, :-3:-1]), atol=1e-9)
    projected = A @ vectors[:, -2:]
    fitted = projected @ np.linalg.lstsq(projected, B, rcond=None)[0] + Y[:n_rows].mean(axis=0)
    assert_allclose(model.decision_function(X[:n_rows]) + 0.5, fitted, atol=1e-9)


def test_sparse_cca_finds_the_planted_features_and_tends_to_cca():
    labels = X[:, [2, 7]] > 0
    used = SparseCCA(lambda_w=1.0).fit(X, labels).coef_.any(axis=0)
    assert np.flatnonzero(used).tolist() == [2, 7]
    assert_allclose(SparseCCA(lambda_w=1e-5).fit(X, Y).coef_, CCA().fit(X, Y).coef_, atol=1e-4)


def test_a_dense_system_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="500,000 x 500,000"):
        CCA().fit(sparse.eye_array(500_000), np.arange(10**6).reshape(-1, 2) % 3 == 0)
