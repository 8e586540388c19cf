"""Label enhancement, the first stage of PML-LD (Xu, Liu and Geng, 2020, Eq. 7 to 11)."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastml._core import threads
from fastml._core.arrays import Floats, Indices
from fastml._runtime.progress import track

# In each round: the steps on the E_k, and the most steps on F.
_GRADIENT_STEPS = 50
_MAX_CONJUGATE_STEPS = 1000
# With more labels than this, each E_k has only so many columns, and time is linear in the labels.
# The least |F_k E_k| is reached at a low rank in any case.
MAX_FULL_LABELS = 64
_LOW_RANK = 16
# A step on E_k is this share of 1 / largest eigenvalue. Under 1, no step can raise the objective or
# empty a row.
_STEP_SHARE = 0.99


class Enhancement(NamedTuple):
    outputs: Floats
    factors: Floats
    objectives: list[float]
    converged: bool


def enhance_labels(
    logical: Floats,
    laplacian: sparse.csr_array,
    groups: Indices,
    weights: Floats | None = None,
    *,
    lambda1: float,
    lambda2: float,
    tol: float,
    max_iter: int,
) -> Enhancement:
    """Minimise |F - L|^2 + lambda2 tr(F' G F) + lambda1 sum_k |F_k E_k|^2 over F and the E_k.

    `groups` numbers the rows' groups from 0, and each row of an E_k has unit length.
    Scaling each row of F and L by the root of its weight gives a problem of the same form.
    """
    roots = np.ones(len(groups)) if weights is None else np.sqrt(weights)
    if weights is not None:
        logical = logical * roots[:, None]
        inverse = sparse.diags_array(1 / roots)
        laplacian = sparse.csr_array(inverse @ laplacian @ inverse)
    # Sorted by group, each F_k is a slice.
    order = np.argsort(groups, kind="stable")
    edges = [0, *np.cumsum(np.bincount(groups))]
    members = [slice(start, stop) for start, stop in pairwise(edges)] if lambda1 else []
    L = logical[order]
    smoothing = lambda2 * laplacian[order][:, order]
    is_full = L.shape[1] <= MAX_FULL_LABELS
    F = L
    E = np.tile(_first_factor(L.shape[1], is_full), (len(members), 1, 1))
    diagonal = (1 + lambda1 + smoothing.diagonal())[:, None]
    objectives: list[float] = []
    converged = False
    with threads.limit_blas(1):
        for round_ in track(range(max_iter), "label enhancement"):
            if not is_full:
                for rows, factor in zip(members, E, strict=True):
                    _update_thin_factor(F[rows], factor)
            elif round_ > 0:
                E = update_factors(np.stack([F[rows].T @ F[rows] for rows in members]), E)
            system = _system(smoothing, members, np.sqrt(lambda1) * E)
            F, residual = _conjugate_gradient(system, diagonal, L, F, min(1e-2 * tol, 1e-4))
            # With system(F) = L - residual, the objective needs no further product.
            objectives.append(float(np.vdot(L, L - F) - np.vdot(F, residual)))
            settled = round_ > 0 and objectives[-2] - objectives[-1] <= tol * objectives[0]
            converged = settled or lambda1 == 0
            if converged:
                break
    return Enhancement(F[np.argsort(order)] / roots[:, None], E, objectives, converged)


def update_factors(scatter: Floats, E: Floats) -> Floats:
    """Lower each tr(E_k' scatter_k E_k) by projected gradient (Eq. 9, 10)."""
    steps = _STEP_SHARE / np.linalg.eigvalsh(scatter)[:, -1]
    update = np.eye(scatter.shape[1]) - steps[:, None, None] * scatter
    for _ in range(_GRADIENT_STEPS):
        E = update @ E
        E /= np.sqrt(np.einsum("kij,kij->ki", E, E))[:, :, None]
    return E


def _first_factor(n_labels: int, is_full: bool) -> Floats:
    if is_full:
        return np.eye(n_labels)
    factor = np.random.default_rng(0).normal(size=(n_labels, _LOW_RANK))
    return factor / np.linalg.norm(factor, axis=1, keepdims=True)


def _update_thin_factor(F: Floats, E: Floats) -> None:
    """`update_factors` in place, without the labels x labels scatter."""
    if len(F) > F.shape[1]:
        F = np.asarray(np.linalg.qr(F, mode="r"))
    step = _STEP_SHARE / np.linalg.eigvalsh(F @ F.T)[-1]
    for _ in range(_GRADIENT_STEPS):
        E -= F.T @ (step * (F @ E))
        E /= np.sqrt(np.einsum("ij,ij->i", E, E))[:, None]


def _system(
    smoothing: sparse.csr_array, members: list[slice], factors: Floats
) -> Callable[[Floats], Floats]:
    """Half the Hessian in F, which is positive definite and close to the identity."""

    def apply(F: Floats) -> Floats:
        out = smoothing @ F
        out += F
        for rows, factor in zip(members, factors, strict=True):
            out[rows] += F[rows] @ factor @ factor.T
        return out

    return apply


def _conjugate_gradient(
    system: Callable[[Floats], Floats], diagonal: Floats, target: Floats, start: Floats, tol: float
) -> tuple[Floats, Floats]:
    """Return the solution and, which SciPy's solver does not, its residual.

    Dividing by the diagonal evens out the hubs that graphs in many dimensions have.
    """
    solution = start.copy()
    residual = target - system(solution)
    direction = residual / diagonal
    error = np.vdot(residual, direction)
    enough = max(tol, 1e-14) ** 2 * np.vdot(target, target)
    for _ in range(_MAX_CONJUGATE_STEPS):
        if error <= enough:
            break
        image = system(direction)
        step = error / np.vdot(direction, image)
        solution += step * direction
        residual -= step * image
        scaled = residual / diagonal
        previous = error
        error = np.vdot(residual, scaled)
        direction = scaled + error / previous * direction
    return solution, residual
