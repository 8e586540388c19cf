"""From any model's held-out scores to the probabilities of the true labels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from fastml import _fields as f
from fastml._core.arrays import Bools, Floats, Indices
from fastml._solvers.groups import group_sums
from fastml._solvers.linalg import matmul
from fastml._solvers.noise import LINK_FIELD, Evidence, Link, RateEstimate, estimate_rate, fit_link

MIN_EXAMPLES = 10
_MAX_MIXED_LABELS = 1000
# The prior spread of a direction's reliability around the common one.
_RELIABILITY_SPREAD = 0.6


@dataclass
class Calibration:
    """Takes a model's scores to the log odds that the labels are true."""

    centre: Floats
    mixing: Floats | None
    link: Link

    def __call__(self, scores: Floats) -> Floats:
        signals = scores - self.centre
        return self.link(signals if self.mixing is None else matmul(signals, self.mixing))


CALIBRATION_FIELD = f.record(
    Calibration,
    centre=f.floats("labels"),
    mixing=f.nullable(f.floats("labels", "labels")),
    link=LINK_FIELD,
)


class Calibrated(NamedTuple):
    calibration: Calibration
    held_out_logits: Floats
    rates: Floats
    estimate: RateEstimate | None


def judgeable(candidates: Bools, groups: Indices, min_examples: int) -> Bools:
    """The labels that enough distinct groups of rows have for the noise model to be tested."""
    counts = group_sums(candidates, groups, np.ones(len(groups)))
    return np.count_nonzero(counts, axis=0) >= min_examples


def calibrate(
    signals: Floats, centre: Floats, evidence: Evidence, judged: Bools, rates: Floats | None
) -> Calibrated:
    """Fit the noise model to `signals`, which are held-out scores less their `centre`.

    The rate is estimated unless `rates` gives it. Labels that are not `judged` count as clean.
    """
    residuals = evidence.targets - evidence.shares()
    weights = evidence.row_weights
    # Scores come in any unit; the priors are for that of a probability.
    strength = np.einsum("i,ij,ij->", weights, signals, signals)
    unit = (
        max(0.0, np.einsum("i,ij,ij->", weights, signals, residuals) / strength)
        if strength > 1e-20
        else 0
    )
    signals = unit * signals
    mixing = _reliable_part(signals, residuals, weights) if unit else None
    del residuals
    if mixing is not None:
        signals = matmul(signals, mixing)
    estimate = None
    if rates is None:
        labels = np.s_[:] if judged.all() else judged
        estimate = estimate_rate(signals[:, labels], evidence.take(np.s_[:], labels))
        rates = np.full(len(judged), estimate.rate)
    rates = rates * judged
    link = fit_link(signals, evidence, rates)
    calibration = Calibration(centre, mixing, Link(unit * link.slopes, link.offsets))
    return Calibrated(calibration, link(signals), rates, estimate)


def _reliable_part(signals: Floats, residuals: Floats, weights: Floats) -> Floats | None:
    """Shrink each principal direction of the signals by how well it predicts the labels.

    Labels that go together then share their evidence, and chance differences between them fade.
    """
    if signals.shape[1] > _MAX_MIXED_LABELS:
        return None
    if (weights != 1).any():
        signals, residuals = (part * np.sqrt(weights)[:, None] for part in (signals, residuals))
    energies, directions = eigh(matmul(signals.T, signals))

    def along(matrix: Floats) -> Floats:
        return np.einsum("ij,ij->j", directions, matmul(matrix, directions))

    noise = along(matmul(residuals.T, residuals)) / weights.sum() / _RELIABILITY_SPREAD**2
    noise = np.maximum(noise, 0) + 1e-9 * energies[-1]
    reliabilities = (along(matmul(signals.T, residuals)) + noise) / (energies + noise)
    return matmul(directions * np.clip(reliabilities, 0, 2), directions.T)
