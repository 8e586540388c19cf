"""Hierarchical logistic regression: weights that all labels share, and weights of each label's own.

It is fitted by Laplace's approximation. The labels' own weights come in families, each with a
variance that MacKay's updates take from the data.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from fastml._core import threads
from fastml._core.arrays import Bools, Floats, Indices

# The pseudo-count of the hyperprior on each family's variance, in effective parameters.
_VARIANCE_PSEUDO_COUNT = 2.0
# The fit ends after so many Newton steps, or when one gains less than this.
_MAX_STEPS = 25
_TOLERANCE_NATS = 0.02
# The lengths that the line search tries, each half the last.
_N_STEP_LENGTHS = 20


class Examples(NamedTuple):
    """Sorted by label. The log odds are offset + shared @ a + own @ b[label]."""

    offsets: Floats
    shared: Floats
    own: Floats
    labels: Indices
    outcomes: Bools
    counts: Floats


class Prior(NamedTuple):
    shared_spreads: Floats
    # The family of each own weight, and each family's standard deviation.
    families: Indices
    family_spreads: Floats


class Fit(NamedTuple):
    shared: Floats
    own: Floats
    log_evidence: float
    # Approximate leave-one-out values.
    held_out_logits: Floats


class _Newton(NamedTuple):
    """The inverse Hessian, through the Schur complement of its labels' blocks."""

    shared_covariance: Floats
    own_covariances: Floats
    couplings: Floats
    shared_step: Floats
    own_steps: Floats


def log_likelihood(logits: Floats, outcomes: Bools, counts: Floats) -> float:
    return float(np.sum(counts * log_expit(np.where(outcomes, logits, -logits))))


@threads.limit_blas(1)  # its matrices are small
def fit_hierarchical(examples: Examples, prior: Prior, n_labels: int) -> Fit:
    present, starts, slots = np.unique(examples.labels, return_index=True, return_inverse=True)
    stops = [*starts[1:], len(slots)]
    parts = [slice(start, stop) for start, stop in zip(starts, stops, strict=True)]
    design = np.hstack([examples.shared, examples.own])
    a = np.zeros(examples.shared.shape[1])
    b = np.zeros((len(present), examples.own.shape[1]))
    shared_precisions = prior.shared_spreads**-2
    variances = prior.family_spreads**2

    def evaluate(a: Floats, b: Floats) -> tuple[Floats, float]:
        logits = examples.offsets + np.einsum("ij,j->i", examples.shared, a)
        logits += np.einsum("ij,ij->i", examples.own, b[slots])
        penalty = float(shared_precisions @ a**2 + np.sum(b**2 / variances[prior.families]))
        return logits, log_likelihood(logits, examples.outcomes, examples.counts) - penalty / 2

    for step in range(_MAX_STEPS):
        precisions = 1 / variances[prior.families]
        logits, value = evaluate(a, b)
        newton = _newton(examples, design, parts, logits, (a, shared_precisions), (b, precisions))
        for length in 0.5 ** np.arange(_N_STEP_LENGTHS):
            trial_a = a + length * newton.shared_step
            trial_b = b + length * newton.own_steps
            gain = evaluate(trial_a, trial_b)[1] - value
            if gain >= 0:
                break
        if (gain < _TOLERANCE_NATS and step > 1) or step == _MAX_STEPS - 1:
            break
        a = trial_a
        b = trial_b
        variances = _updated_variances(newton, b, precisions, prior)
    log_volume = np.linalg.slogdet(newton.shared_covariance * shared_precisions)[1]
    log_volume += np.linalg.slogdet(newton.own_covariances * precisions)[1].sum()
    own = np.zeros((n_labels, b.shape[1]))
    own[present] = b
    return Fit(a, own, value + log_volume / 2, _held_out(examples, parts, logits, newton))


def _newton(
    examples: Examples,
    design: Floats,
    parts: list[slice],
    logits: Floats,
    shared: tuple[Floats, Floats],
    own: tuple[Floats, Floats],
) -> _Newton:
    """`shared` and `own` are the weights, and their prior precisions."""
    shared_weights, shared_precisions = shared
    own_weights, own_precisions = own
    p = expit(logits)
    n = len(shared_weights)
    errors = examples.counts * (examples.outcomes - p)
    curvatures = examples.counts * p * (1 - p)
    hessians = np.array([design[part].T * curvatures[part] @ design[part] for part in parts])
    gradients = np.array([errors[part] @ design[part] for part in parts])
    own_covariances = np.linalg.inv(hessians[:, n:, n:] + np.diag(own_precisions))
    couplings = own_covariances @ hessians[:, n:, :n]
    schur = np.sum(hessians[:, :n, :n] - hessians[:, :n, n:] @ couplings, axis=0)
    covariance = np.linalg.inv(schur + np.diag(shared_precisions))
    own_gradients = gradients[:, n:] - own_precisions * own_weights
    gradient = gradients[:, :n].sum(axis=0) - shared_precisions * shared_weights
    step = covariance @ (gradient - np.einsum("jos,jo->s", couplings, own_gradients))
    own_steps = np.einsum("jab,jb->ja", own_covariances, own_gradients) - couplings @ step
    return _Newton(covariance, own_covariances, couplings, step, own_steps)


def _updated_variances(newton: _Newton, b: Floats, precisions: Floats, prior: Prior) -> Floats:
    uncertainty = np.einsum("jaa->ja", newton.own_covariances)
    through_shared = np.sum(newton.couplings @ newton.shared_covariance * newton.couplings, axis=2)
    determined = 1 - (uncertainty + through_shared) * precisions
    n_families = len(prior.family_spreads)
    squares = np.bincount(prior.families, (b**2).sum(axis=0), n_families)
    counts = np.bincount(prior.families, determined.sum(axis=0), n_families)
    prior_squares = _VARIANCE_PSEUDO_COUNT * prior.family_spreads**2
    return (squares + prior_squares) / (counts + _VARIANCE_PSEUDO_COUNT)


def _held_out(examples: Examples, parts: list[slice], logits: Floats, newton: _Newton) -> Floats:
    """One Newton step away from the fit, for each example."""
    variances = np.empty(len(logits))
    for part, covariance, coupling in zip(
        parts, newton.own_covariances, newton.couplings, strict=True
    ):
        own = examples.own[part]
        shared = examples.shared[part] - own @ coupling
        variances[part] = np.sum(own @ covariance * own, axis=1)
        variances[part] += np.sum(shared @ newton.shared_covariance * shared, axis=1)
    p = expit(logits)
    return logits - variances * (examples.outcomes - p) / (1 - p * (1 - p) * variances)
