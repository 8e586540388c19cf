"""Kernel ridge regression in the span of some landmark rows, streamed over the rest."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import eigh, qr, solve
from scipy.linalg.blas import dsyrk, dtrmm

from fastml._core.arrays import Floats, Indices, Matrix, column_means, column_sums
from fastml._memory import require_memory
from fastml._progress import track
from fastml._solvers.groups import Holdout, members_by_size
from fastml._solvers.kernels import Kernel, KernelChoice, fit_kernel
from fastml._solvers.linalg import matmul
from fastml._solvers.ridge import ExactRidge, HeldOut, Ridge, RidgeFit, choose_penalty, penalty_unit

MAX_EXACT_ROWS = 10_000
DEFAULT_RANK = 2000
# Keeps the landmarks' kernel matrix invertible when some of them nearly coincide.
_JITTER = 1e-6


def plan_rank(rank: str | int, n_rows: int, n_targets: int, n_matrices: int = 2) -> int:
    """The number of landmarks, which is `n_rows` for the exact form. Refuses what cannot fit."""
    if isinstance(rank, str):
        rank = n_rows if rank == "full" or n_rows <= MAX_EXACT_ROWS else DEFAULT_RANK
    rank = min(int(rank), n_rows)
    for_targets = 8 * 12 * n_rows * n_targets
    require_memory(
        for_targets,
        f"Fitting {n_targets:,} labels of {n_rows:,} rows",
        "Drop the rarest labels, or fit on a sample of the rows.",
    )
    require_memory(
        for_targets + 8 * rank**2 * (n_matrices if rank == n_rows else 8),
        f"The kernel matrix of {rank:,} rows",
        f"Use the low-rank form with a smaller rank, such as rank={min(DEFAULT_RANK, rank // 2)}.",
    )
    return rank


def make_ridge(
    X: Matrix,
    choice: KernelChoice,
    rank: int,
    random: np.random.RandomState,
    sigma: float | None = None,
    row_weights: Floats | None = None,
) -> Ridge:
    weights = np.ones(X.shape[0]) if row_weights is None else row_weights
    if rank == X.shape[0]:
        return ExactRidge(*fit_kernel(X, choice, sigma, row_weights), weights)
    chances = None if np.ptp(weights) == 0 else weights / weights.sum()
    landmarks = np.sort(random.choice(X.shape[0], rank, replace=False, p=chances))
    return LowRankRidge(X, *fit_kernel(X[landmarks], choice, sigma), weights, landmarks)


class LowRankRidge:
    """Ridge regression on the Nystroem kernel. It holds rank x rank matrices, never n x rank."""

    def __init__(
        self, X: Matrix, kernel: Kernel, gram: Floats, row_weights: Floats, landmarks: Indices
    ) -> None:
        self.X, self.landmarks = X, landmarks
        self.row_weights, self.total_weight = row_weights, row_weights.sum()
        self.kernel = kernel
        self.gram = gram
        self.n_rows, self.rank = X.shape[0], len(gram)
        self.mean = np.empty(0)  # until the first pass

    def solver(self, penalty: float) -> Callable[[Floats], RidgeFit]:
        return partial(self._fit, penalty=penalty)

    def smoother(self, holdout: Holdout, penalty: float) -> Callable[[Floats], HeldOut]:
        return partial(self.held_out, holdout=holdout, penalty=penalty)

    def held_out(
        self,
        targets: Floats,
        holdout: Holdout,
        penalty: float | None = None,
        start: float | None = None,
    ) -> HeldOut:
        """With P the matrix that takes targets to fits, residuals grow by (I - P_gg)^-1."""
        coordinates = self._project(targets)
        if penalty is None:
            penalty = self._choose_penalty(targets, coordinates, start)
        weights, intercept = self._weights(targets, coordinates, penalty)
        # P = (F F' + 1/n) W, with F = (kernel - mean) R'. A triangular R halves the work.
        R = np.asfortranarray(qr((self.basis / np.sqrt(self.spectrum + penalty)).T, mode="r")[0])

        def features_and_residuals(rows: Indices) -> tuple[Floats, Floats]:
            block = self.kernel(self.X[rows])
            residuals = targets[rows] - matmul(block, weights) - intercept
            block -= self.mean
            return dtrmm(1.0, R, block.T, overwrite_b=True).T, residuals

        scores = targets.copy()
        batches = list(members_by_size(holdout.groups, self.kernel.blocks(self.n_rows)[0].stop))
        for members in track(batches, "held-out scores"):
            if members.shape[1] > self.rank:
                scores[members[0]] -= self._inflate_large(members[0], features_and_residuals)
                continue
            F, residuals = (
                part.reshape(*members.shape, -1) for part in features_and_residuals(members.ravel())
            )
            held = (self.row_weights[members] * holdout.fractions[members])[:, None]
            hat = (1 / self.total_weight + F @ F.transpose(0, 2, 1)) * held
            unexplained = np.eye(members.shape[1]) - hat
            scores[members] -= np.linalg.solve(unexplained, residuals)
        return HeldOut(weights, intercept, penalty, scores)

    def _inflate_large(
        self, rows: Indices, compute: Callable[[Indices], tuple[Floats, Floats]]
    ) -> Floats:
        """(I - F F'W)^-1 e = e + F (I - F'W F)^-1 F'W e, for a group too large to hold F F'."""

        def with_intercept(block: slice) -> tuple[Floats, Floats]:
            F, residuals = compute(rows[block])
            return np.column_stack([F, np.full(len(F), self.total_weight**-0.5)]), residuals

        blocks = self.kernel.blocks(len(rows))
        unexplained, moments = np.eye(self.rank + 1), np.zeros((self.rank + 1, 1))
        for block in blocks:
            F, residuals = with_intercept(block)
            weighted = F.T * self.row_weights[rows[block]]
            unexplained -= matmul(weighted, F)
            moments = moments + matmul(weighted, residuals)
        shift = solve(unexplained, moments, assume_a="sym")
        return np.vstack([e + matmul(F, shift) for F, e in map(with_intercept, blocks)])

    def _fit(self, targets: Floats, penalty: float) -> RidgeFit:
        weights, intercept = self._weights(targets, self._project(targets), penalty)
        fitted = self.kernel.expand(self.X, weights) + intercept
        return RidgeFit(weights, intercept, (targets - fitted) / penalty, fitted)

    def _weights(
        self, targets: Floats, coordinates: Floats, penalty: float
    ) -> tuple[Floats, Floats]:
        weights = matmul(self.basis, coordinates / (self.spectrum + penalty)[:, None])
        return weights, column_means(targets, self.row_weights) - np.einsum(
            "i,ij->j", self.mean, weights
        )

    def _project(self, targets: Floats) -> Floats:
        """The centred targets in the eigenbasis, which the first pass also finds."""
        is_first = len(self.mean) == 0
        target_mean = column_means(targets, self.row_weights)
        moments = np.zeros((self.rank, targets.shape[1]))
        if is_first:
            # Summed around the landmarks' own mean, the scatter does not cancel.
            origin = (self.gram.sum(axis=0) + self.gram.sum(axis=1) - 1) / self.rank
            scatter, offset = np.zeros((self.rank, self.rank), order="F"), np.zeros(self.rank)
        for rows in track(self.kernel.blocks(self.n_rows), "low-rank fit"):
            block, weights = self.kernel(self.X[rows]), self.row_weights[rows]
            moments += matmul(block.T, (targets[rows] - target_mean) * weights[:, None])
            if is_first:
                block -= origin
                offset += column_sums(block, weights) / self.total_weight
                if (weights != 1).any():
                    block *= np.sqrt(weights)[:, None]
                scatter = dsyrk(1.0, block.T, 1.0, scatter, lower=True, overwrite_c=True)
        if is_first:
            self.mean = origin + offset
            scatter -= self.total_weight * np.outer(offset, offset)
            spectrum, self.basis = eigh(
                scatter, self.gram + _JITTER * np.eye(self.rank), lower=True
            )
            self.spectrum = np.maximum(spectrum, 0)
        return matmul(self.basis.T, moments)

    def _choose_penalty(self, targets: Floats, coordinates: Floats, start: float | None) -> float:
        """By generalised cross-validation: leave-one-out with equal leverages, at no extra pass."""
        centred = targets - column_means(targets, self.row_weights)
        total = np.einsum("i,ij,ij->", self.row_weights, centred, centred)
        energies = np.sum(coordinates**2, axis=1)
        del centred

        def gain(penalty: float) -> float:
            shrunk = self.spectrum + penalty
            error = total - np.sum(energies * (shrunk + penalty) / shrunk**2)
            free = 1 - np.sum(self.spectrum / shrunk) / (self.n_rows - 1)
            return float(total - error / free**2) / (self.total_weight * targets.shape[1])

        unit = penalty_unit(self.row_weights)
        return choose_penalty(gain, start or unit, unit)
