"""The likelihood of raters' ticks on one label, with each cell's strength summed out."""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp

from fastml._core.arrays import Bools, Floats, Indices
from fastml._core.noise.grid import GRID

__all__ = ["sum_out_strength"]


def sum_out_strength(
    rows: Indices,
    means: Floats,
    weights: Floats,
    starts: Indices,
    voices: Indices,
    ticks: Bools,
    likelihoods: Floats,
    truth: Floats,
) -> tuple[float, Floats, Floats, Floats]:
    """Each of `rows` has a strength on the `GRID`, with normal weights around its mean.

    Row i has the ratings ``starts[i]:starts[i + 1]``. A rating's chance at each point of the grid
    is ``likelihoods[voice, tick]``, which is at least 1e-14. The `means` are within 12 of 0.

    Returns the weighted log likelihood; its gradient in the `means`; each row's posterior mean of
    `truth`; and the expected counts, which are its gradient in the log `likelihoods`.
    """
    outcomes = 2 * voices + ticks
    shape = len(starts) - 1, 2 * len(likelihoods)
    rated = sparse.csr_array((np.ones(len(outcomes)), outcomes, starts), shape)[rows]
    log_prior = log_softmax(-((GRID - means[:, None]) ** 2) / 2, axis=1)
    log_joint = log_prior + rated @ np.log(likelihoods).reshape(-1, len(GRID))
    log_evidence = logsumexp(log_joint, axis=1)
    posterior = np.exp(log_joint - log_evidence[:, None])
    gradient = weights * ((posterior - np.exp(log_prior)) @ GRID)
    counts = (rated.T @ (weights[:, None] * posterior)).reshape(likelihoods.shape)
    return float(weights @ log_evidence), gradient, posterior @ truth, counts
