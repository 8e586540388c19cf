from itertools import product

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime, linprog, nnls

from fastml import FPML, PMLFP, PMLLC, PMLLRS, ParticleMAP, ParticleVLS, _core, metrics
from fastml._solvers.baselines.confidence_ranking import pair_costs
from fastml._solvers.baselines.factorisation import factorise
from fastml._solvers.baselines.low_rank_sparse import decompose
from fastml._solvers.baselines.propagation import propagate, reconstruction_weights
from fastml._solvers.linear import Centred
from fastml.neighbors import knn_graph

RNG = np.random.default_rng(0)
# Four clusters, each with one true label, and false candidates at random.
CLUSTER = np.arange(240) % 4
X = 4 * np.eye(4, 6)[CLUSTER] + RNG.normal(size=(240, 6)) + 3
TRUE = np.eye(4, dtype=bool)[CLUSTER]
Y = TRUE | (RNG.random((240, 4)) < 0.3)
SCORES, CONFIDENCES = RNG.normal(size=(8, 4)), RNG.random((8, 4)) * Y[:8]
COSTS = pair_costs(Y[:8], 1, 3)


def hinge(margin):
    return max(0, 0.75 - margin) if margin < 0.5 else max(0, 1 - margin) ** 2


def test_the_pair_loss_follows_its_definition(backend):
    def loss(flat):
        f = flat.reshape(8, 4)
        return sum(
            COSTS[i, b] * max(0, CONFIDENCES[i, a] - CONFIDENCES[i, b]) * hinge(f[i, a] - f[i, b])
            for i, a, b in product(range(8), range(4), range(4))
        )

    value, gradient = _core.pair_loss(SCORES, CONFIDENCES, COSTS)
    assert value == pytest.approx(loss(SCORES))
    assert_allclose(gradient.ravel(), approx_fprime(SCORES.ravel(), loss), atol=1e-5)


def test_confidences_solve_their_linear_programs(backend):
    prices = np.random.default_rng(1).normal(size=(8, 4)) / 3
    P = _core.pair_confidences(SCORES, Y[:8], COSTS, prices, Y[:8] * 1.0, 3000)
    pairs = list(product(range(4), range(4)))
    gaps = np.array([np.eye(4)[a] - np.eye(4)[b] for a, b in pairs])
    constraints = np.block([[gaps, -np.eye(16)], [-np.ones(4), np.zeros(16)]])
    for i in range(8):
        weights = [COSTS[i, b] * hinge(SCORES[i, a] - SCORES[i, b]) for a, b in pairs]
        bounds = [(0, int(on)) for on in Y[i]] + [(0, None)] * 16
        best = linprog([*prices[i], *weights], constraints, [0] * 16 + [-1], bounds=bounds)
        assert prices[i] @ P[i] + weights @ np.maximum(0, gaps @ P[i]) == pytest.approx(
            best.fun, abs=1e-4
        )


@pytest.mark.parametrize("cls", [PMLLC, PMLFP])
def test_confidences_are_feasible_and_favour_the_truth(cls):
    P = cls().fit(X, Y).label_confidence_
    assert (P.min(), P[~Y].max()) == (0, 0)
    assert P.max() <= 1 + 1e-9 <= P.sum(axis=1).min() + 2e-9
    assert P[TRUE].mean() > 0.9
    assert np.mean(P.argmax(axis=1) == CLUSTER) > 0.8
    assert P[Y & ~TRUE].mean() < P[TRUE].mean() / 2


def test_a_strong_prototype_term_picks_the_nearest_prototype():
    prototypes = Y.T @ X / Y.sum(axis=0)[:, None]
    distances = np.where(Y, norm(X[:, None] - prototypes, axis=2), np.inf)
    P = PMLFP(C3=1000).fit(X, Y).label_confidence_
    assert np.mean(P.argmax(axis=1) == distances.argmin(axis=1)) > 0.99


def test_a_strong_co_occurrence_term_keeps_candidates_that_go_together():
    labels = np.column_stack([Y, Y[:, 0]])
    weak, strong = (PMLLC(C3=C3).fit(X, labels).label_confidence_ for C3 in (0, 10))
    false_pair = Y[:, 0] & ~TRUE[:, 0]
    assert strong[false_pair, 0].mean() > 0.9 > 0.3 > weak[false_pair, 0].mean()


def test_propagation_reaches_its_closed_form():
    neighbors = knn_graph(X, 4).indices.reshape(-1, 4)
    weights, graph = reconstruction_weights(X, neighbors), np.zeros((240, 240))
    for row, own in enumerate(neighbors):
        best = nnls(X[own].T, X[row])[0]
        graph[row, own] = best / best.sum()
    assert_allclose(weights, np.take_along_axis(graph, neighbors, 1), atol=1e-3)
    F = Y * np.linalg.solve(np.eye(240) - 0.9 * graph, Y / Y.sum(axis=1, keepdims=True))
    assert_allclose(
        propagate(weights, neighbors, Y, 0.9, 1e-9, 999)[0],
        F / F.sum(axis=1, keepdims=True),
        atol=1e-4,
    )


@pytest.mark.parametrize(("cls", "n_pairs"), [(ParticleVLS, 10), (ParticleMAP, 6)])
def test_particle_keeps_the_true_candidates_and_predicts_them(cls, n_pairs):
    model = cls().fit(X, Y)
    assert np.mean(model.credible_ != TRUE) < 0.01
    assert len(model.estimators_) == n_pairs
    assert metrics.hamming_loss(TRUE, model.predict(X)) < 0.02


def test_map_scores_are_the_odds_of_being_credible_given_the_votes():
    model = ParticleMAP().fit(X, Y)
    votes, credible = model._counts(X)[:, 0], model.credible_[:, 0]
    assert_array_equal(model._counts(X).sum(axis=1), 6)
    on, off = (
        (1 + side.sum()) * (1 + np.sum(votes[side] == votes[0])) / (4 + side.sum())
        for side in (credible, ~credible)
    )
    assert model.decision_function(X[:1])[0, 0] == pytest.approx(np.log(on / off), abs=1e-6)


def test_admm_reaches_a_minimum_of_the_convex_objective():
    rows, labels = Centred(X[:30], mean_square=0.3), Y[:30] * 1.0
    W, P, _, converged = decompose(
        rows, labels, eta=1.5, gamma=0.8, beta=0.6, tol=1e-9, max_iter=20_000
    )

    def objective(W, P):
        fit = norm(P - P.mean(axis=0) - rows.dot(W)) ** 2
        return fit + 1.5 * norm(W, "nuc") + 0.8 * norm(P, "nuc") + 0.6 * np.abs(labels - P).sum()

    assert converged
    for direction in np.random.default_rng(0).normal(size=(300, 36, 4)) * 1e-3:
        # Off the kinks of the L1 norm, where almost any move would be uphill.
        moves = direction[:6], direction[6:] * (P != labels)
        assert objective(W + moves[0], P + moves[1]) >= objective(W, P) - 1e-7


def test_the_sparse_part_takes_the_false_candidates():
    noise = Y - PMLLRS(beta=0.5).fit(X, Y).denoised_labels_
    assert noise[Y & ~TRUE].mean() > 0.4 > 0.1 > np.abs(noise[Y == TRUE]).mean()


def test_factorisation_descends_to_a_lasso_optimum():
    rows = Centred(X, mean_square=6)
    settings = {"lambda1": 1, "lambda2": 2, "lambda3": 60, "tol": 1e-10, "max_iter": 500}
    W, labels, objectives, _ = factorise(rows, Y * 1.0, 5, np.random.RandomState(0), **settings)
    assert (np.diff(objectives) < 1e-6).all()
    assert labels.min() >= 0
    assert np.linalg.matrix_rank(labels) <= 5
    pull = 2 * 2 * rows.transposed_dot(labels - rows.dot(W))
    assert_allclose(pull[W != 0], 60 * np.sign(W[W != 0]), rtol=1e-2)
    assert np.abs(pull[W == 0]).max() <= 60.1


def test_the_shared_factor_fades_false_candidates():
    denoised = FPML(n_components=4, random_state=0).fit(X, Y).denoised_labels_
    assert denoised[TRUE].mean() > 0.85 > 0.5 > denoised[Y & ~TRUE].mean()
