"""Alternates between the noise model and a scorer, for as long as that helps."""

from dataclasses import replace

from fastml._core.arrays import Bools, Floats, column_means
from fastml._solvers.calibration import Calibration
from fastml._solvers.noise.posterior import Table
from fastml.partial._noise_model import NoiseModel
from fastml.partial._scorers import EstimatorScorer, Scorer

# Uniform noise that explains less of the tags than this does not repay a second fit.
_MIN_REFITTED_SHARE = 0.05
# Rounds of refitting to one true label a row, if they are cheap and if they are not.
_CHEAP_ROUNDS = 10
_DEAR_ROUNDS = 2


def correct(
    scorer: Scorer, table: Table, trusted: Bools, true_labels_per_row: float | None
) -> tuple[NoiseModel, Calibration, Floats]:
    """The audit, and the calibration and held-out log odds of the scorer's last fit."""

    def audit(table: Table) -> NoiseModel:
        return NoiseModel._fitted(table, trusted, true_labels_per_row, scorer.everyone.verdicts)

    def refit(noise: NoiseModel) -> Floats:
        scorer.refit(noise.proba, float(table.rates.mean()))
        return scorer.calibrate()

    noise = audit(table)
    logits = table.logits
    scorer.extend_audit(noise)
    if true_labels_per_row == 1:
        for _ in range(_CHEAP_ROUNDS if scorer.refits_cheaply else _DEAR_ROUNDS):
            noise = audit(replace(table, logits=refit(noise), rates=0 * table.rates))
    elif noise.has_learnt and scorer.refits_cheaply:
        # Scores for the corrected labels are evidence too. Half-way is best: more feeds back.
        change = refit(noise) - table.logits
        change -= column_means(change, table.weights)
        noise = audit(replace(table, logits=table.logits + change / 2))
    is_noisy = not isinstance(scorer, EstimatorScorer) and noise.false_share > _MIN_REFITTED_SHARE
    if is_noisy or noise.n_verdicts or true_labels_per_row:
        logits = refit(noise)
    if (noise.has_learnt or true_labels_per_row) and not table.shortlist:
        return noise, *scorer.calibration.with_competition(logits, noise.proba, table.weights)
    return noise, scorer.calibration, logits
