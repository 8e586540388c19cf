"""PML-NI, PML-LENFN and Schirn, against optimality conditions and their equations in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import solve_sylvester
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale

from fastml import PMLLC, PMLLENFN, PMLNI, PrunedProblemTransformation, Schirn, datasets, metrics


def problem(n_features):
    data = datasets.make_multilabel(
        40, n_features=n_features, n_labels=4, false_candidate_rate=0.2, random_state=0
    )
    X = minmax_scale(data.X, (-1, 1))
    return X, X - X.mean(axis=0), data.Y


@pytest.mark.parametrize("n_features", [6, 60])
@pytest.mark.parametrize("gamma", [0.3, 2])
def test_pmlni_meets_the_optimality_conditions(n_features, gamma):
    X, centred, Y = problem(n_features)
    model = PMLNI(beta=1, gamma=gamma, tol=1e-10, max_iter=100_000).fit(X, Y)
    U, V = model.coef_.T, model.noise_coef_.T
    G = centred.T @ (Y - centred @ (U + V)) - 10 * (U + V)
    # The negative gradient is a subgradient of both norms.
    assert np.linalg.norm(G, 2) <= 1 + 1e-5
    assert np.abs(G).max() <= gamma + 1e-5
    assert np.sum(G * U) == pytest.approx(np.linalg.norm(U, "nuc"), abs=1e-5)
    assert np.sum(G * V) == pytest.approx(gamma * np.abs(V).sum(), abs=1e-5)
    assert V.any() == (gamma < 1)


@pytest.mark.parametrize("n_features", [6, 60])
def test_schirn_ends_at_a_stationary_point(n_features):
    X, centred, Y = problem(n_features)
    model = Schirn(beta=1, alpha=0.1, rank_weight=0.5, max_iter=1000).fit(X / 2, Y)
    outputs = model.decision_function(X / 2) + 0.8
    left, _, right = np.linalg.svd(outputs, full_matrices=False)
    # The authors' step for C doubles the weight of the nuclear norm.
    errors = outputs - model.denoised_labels_ - 0.5 * left @ right
    assert_allclose(centred.T / 2 @ errors + model.coef_.T, 0, atol=1e-6)
    assert_allclose(errors.sum(axis=0), 0, atol=1e-6)
    assert np.array_equal(Y > model.denoised_labels_, (Y == 1) & (outputs < 0.45))


@pytest.mark.parametrize("n_features", [6, 60])
def test_pmllenfn_enhances_by_definition_and_solves_the_sylvester_equation(n_features):
    X, centred, Y = problem(n_features)
    with pytest.warns(UserWarning, match="did not converge"):
        model = PMLLENFN(mu=0.4, max_iter=1).fit(X, Y)
    distances, J = cdist(X, X), np.zeros(Y.shape)
    for i, row in enumerate(np.exp(-distances / (2 * np.sort(distances)[:, 1].mean() ** 2))):
        near, far = row >= 1 - 0.4 * np.ptp(row), row <= row.min() + 0.4 * np.ptp(row)
        J[i] = Y[i] * (0.7 + 0.2 * Y[near].mean(axis=0) + 0.1 * (1 - Y[far].mean(axis=0)))
    assert_allclose(model.label_confidence_, J)
    shares = J.T @ J / np.sum(J**2, axis=0)[:, None]
    laplacian = np.diag(shares.sum(axis=1)) - (shares + shares.T) / 2
    W = solve_sylvester(2 * centred.T @ centred, 10 * np.eye(4) + laplacian, centred.T @ J)
    assert_allclose(model.coef_.T, W, atol=1e-3)


@pytest.mark.parametrize("cls", [PMLLC, PMLNI])
def test_label_sets_are_usable_under_heavy_noise(cls, data_dir):
    data = datasets.load(data_dir / "mulan/emotions.arff")
    X, tags = (
        minmax_scale(data.X),
        datasets.add_label_noise(data.Y, mean_candidates=5, random_state=0),
    )
    predicted = cls().fit(X[100:], tags[100:]).predict(X[:100])
    assert metrics.hamming_loss(data.Y[:100], predicted) < 0.33


def test_pruning_loses_no_frequent_label_and_has_mulans_rules():
    Y = np.vstack(
        [np.tile([1, 0, 0, 0, 0, 0], (20, 1)), np.eye(6, dtype=int)[2:] + np.eye(6, dtype=int)[1]]
    )
    X = np.column_stack([10.0 * Y[:, 1], np.arange(24) % 2])
    assert PrunedProblemTransformation().fit(X, Y).predict(X)[20:, 1].all()
    sets = np.repeat([[1, 1, 0], [0, 1, 1], [0, 0, 1], [1, 1, 1]], [6, 4, 3, 1], axis=0)
    for disjoint, counts in (False, [7, 12, 8]), (True, [7, 11, 8]):
        model = PrunedProblemTransformation(disjoint=disjoint, threshold=0.21).fit(
            np.ones((14, 1)), sets
        )
        assert_allclose(model.decision_function([[1]])[0], np.divide(counts, 15) - 0.21, atol=1e-3)
