"""Chooses the scaling and the penalty of linear models, by their loss on held-out rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import ceil

import numpy as np
from scipy import sparse

from fastml._core.arrays import Bools, Floats, Indices, Matrix, column_sums, squared_row_norms
from fastml._runtime.progress import track
from fastml._solvers.groups import Holdout
from fastml._solvers.kernel_ridge.exact import penalty_unit
from fastml._solvers.kernel_ridge.search import is_mostly_zeros
from fastml._solvers.layout import Grid
from fastml._solvers.many_labels.margin_link import Histogram
from fastml._solvers.many_labels.one_vs_rest import OneVsRest, Settings, UnitRows, single_rows
from fastml._solvers.scaling import fit_scaler

# The search uses at most so many rows and labels.
_MAX_ROWS = 40_000
_MAX_LABELS = 128
# C starts here. It is doubled or halved, at most so often, while the loss falls by this factor.
USUAL_C = 0.25
_MAX_DOUBLINGS = 6
_LOSS_FACTOR = 0.9995
# Powers of the inverse document frequency. Features that come as TF-IDF may do better with more of
# it or with less. Among the scalings, None stands for rows that keep their lengths.
_IDF_POWERS = (0, 1, -1)
# Fewer rows than this cost little, and take none of the short cuts below.
_MANY_ROWS = 2000
# An intercept moves a whole step for each row, and would jitter for several passes. Many rows
# settle it under a firmer prior: its variance is this many rows over theirs, down to this.
_INTERCEPT_ROWS = 300
_LEAST_INTERCEPT_WEIGHT = 0.05
# Weights under this multiple of C are dropped, within these limits. That costs no held-out loss.
_PRUNED_PER_C = 0.2
_PRUNE_LIMITS = (0.01, 0.025)
# Up to the usual C, a last pass that moves this much is near enough. A higher C converges slowly.
_USUAL_TOL = 0.25
_LEAST_TOL = 0.1
_SEARCH_SLACK = 1.6


def hinge_settings(C: float, weights: Floats) -> Settings:
    """For rows of about unit length, with these weights."""
    if len(weights) < _MANY_ROWS:
        return Settings("squared_hinge", C, tol=_LEAST_TOL, max_iter=50, prune=_PRUNE_LIMITS[0])
    cost = C * weights.mean()
    return Settings(
        "squared_hinge",
        C,
        tol=float(np.clip(_USUAL_TOL * np.sqrt(USUAL_C / cost), _LEAST_TOL, _USUAL_TOL)),
        max_iter=50,
        prune=float(np.clip(_PRUNED_PER_C * cost, *_PRUNE_LIMITS)),
        intercept_weight=max(_INTERCEPT_ROWS / len(weights), _LEAST_INTERCEPT_WEIGHT),
    )


def search_settings(C: float, weights: Floats) -> Settings:
    """Rougher fits, which are only compared."""
    settings = hinge_settings(C, weights)
    slack = 1 if len(weights) < _MANY_ROWS else _SEARCH_SLACK
    return settings._replace(tol=slack * settings.tol)


def split_sample(
    holdout: Holdout, n_rows: int, random: np.random.RandomState
) -> tuple[Indices, Bools]:
    """At most `n_rows` rows, and which of them to hold out: about a quarter, in whole groups."""
    turns = random.permutation(holdout.groups.max() + 1)[holdout.groups]
    rows = np.sort(random.permutation(len(turns))[:n_rows])
    return rows, held_quarter(turns[rows])


def held_quarter(turns: Indices) -> Bools:
    """The rows of every fourth group, given each row's group's place in a random order."""
    _, renumbered = np.unique(turns, return_inverse=True)
    return renumbered % 4 == 1


def has_unit_rows(X: Matrix) -> bool:
    """Apart from empty ones, as TF-IDF gives them."""
    lengths = squared_row_norms(X)
    return np.allclose(lengths[lengths > 0], 1)


def search_labels(labels: Matrix, weights: Floats) -> Indices:
    """The commonest labels, and an even spread of the rest."""
    order = np.argsort(-column_sums(labels, weights), kind="stable")
    half = _MAX_LABELS // 2
    stride = max(1, ceil((len(order) - half) / half))
    return np.sort(np.append(order[:half], order[half::stride]))


def choose_linear(
    X: Matrix, labels: Matrix, holdout: Holdout, weights: Floats, random: np.random.RandomState
) -> tuple[UnitRows, str, float]:
    """A scaling, its name and C."""
    rows, is_held = split_sample(holdout, _MAX_ROWS, random)
    own = weights[rows]
    targets = sparse.csr_array(labels[rows][:, search_labels(labels, weights)], dtype=np.float32)
    by_label = single_rows(targets.T.tocsr())

    def loss(sample: Matrix, C: float) -> float:
        model, _ = OneVsRest.fit(sample, by_label, own * ~is_held, search_settings(C, own))
        return held_out_loss(model(sample[is_held]), targets, own, is_held)

    return walk(X, weights, rows, loss if is_held.any() else None, stride=1)


def walk(
    X: Matrix,
    weights: Floats,
    rows: Indices,
    loss_of: Callable[[Matrix, float], float] | None,
    stride: int,
) -> tuple[UnitRows, str, float]:
    """First the scaling, at the usual C, and then C, by so many doublings at a time.

    `loss_of` takes these `rows`, scaled, and a C. Without it, the usual ones are taken.
    """
    sample = X[rows]
    own = weights[rows]
    options: tuple[int | str | None, ...] = ("standard", None)
    if is_mostly_zeros(sample, own):
        options = _IDF_POWERS if has_unit_rows(sample) else (*_IDF_POWERS, None)
    unit = USUAL_C / penalty_unit(weights)

    @cache
    def scaled(option: int | str | None) -> Matrix:
        return _fit_scaling(sample, own, option)(sample)

    @cache
    def loss(option: int | str | None, doublings: int) -> float:
        assert loss_of is not None
        return loss_of(scaled(option), unit * 2.0**doublings)

    best: int | str | None = options[0]
    doublings = 0
    if loss_of is not None:
        best = min(
            track(options, "choosing the scaling"), key=lambda option: round(loss(option, 0), 3)
        )
        step = -stride if loss(best, -stride) < loss(best, 0) else stride
        while abs(doublings) < _MAX_DOUBLINGS:
            improves = loss(best, doublings + step) < _LOSS_FACTOR * loss(best, doublings)
            if not improves:
                break
            doublings += step
    if best is None:
        name = "none"
    elif isinstance(best, str):
        name = best
    else:
        name = "tfidf"
    return _fit_scaling(X, weights, best), name, unit * 2.0**doublings


def held_out_loss(scores: Floats, targets: Matrix, weights: Floats, is_held: Bools) -> float:
    """The log loss of the held-out rows' `scores`, once they are calibrated."""
    histogram = Histogram(column_sums(targets, weights * ~is_held), weights[~is_held])
    histogram.add(Grid((len(scores), targets.shape[1])), scores, targets[is_held], weights[is_held])
    return histogram.calibrate()[1]


def _fit_scaling(X: Matrix, weights: Floats, option: int | str | None) -> UnitRows:
    if not isinstance(option, int):
        return UnitRows.fit(X, option or "none", weights)
    scaler = fit_scaler(X, "tfidf", weights)
    return UnitRows(replace(scaler, weights=np.power(scaler.weights, option)), 1.0)  # type: ignore[arg-type]
