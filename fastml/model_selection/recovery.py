"""How well a fitted method tells its own training rows' true candidates from the false ones."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from fastml import metrics
from fastml._core.arrays import to_dense
from fastml._estimator.wrapping import final_step, signed_scores

RECOVERY_METRICS = ("recovery_auc", "recovery_average_precision")
_OWN_ESTIMATES = ("label_confidence_", "label_distributions_", "denoised_labels_")


def recovery(model: Any, X: Any, candidates: Any, truth: Any) -> dict[str, float | None]:
    """By the method's own estimate of the training labels, or else by its scores for those rows."""
    is_true = truth[candidates > 0] > 0
    if is_true.all() or not is_true.any():
        return dict.fromkeys(RECOVERY_METRICS)
    last = final_step(model)
    last = final_step(getattr(last, "best_estimator_", last))
    own = [to_dense(getattr(last, name)) for name in _OWN_ESTIMATES if hasattr(last, name)]
    scores = np.asarray(own[0], float) if own else signed_scores(model, X, truth.shape[1])
    ranked = np.where(candidates > 0, scores, scores.min() - 1)
    return {
        "recovery_auc": float(roc_auc_score(is_true, scores[candidates > 0])),
        "recovery_average_precision": float(metrics.average_precision(truth, ranked)),
    }
