"""The metrics as scikit-learn scorers."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastml.metrics import _ranking, _sets

# By name: the metric, whether it takes scores, and whether it is a loss.
_SCORERS: dict[str, tuple[Callable[..., float], bool, bool]] = {
    "average_precision": (_ranking.average_precision, True, False),
    "neg_ranking_loss": (_ranking.ranking_loss, True, True),
    "neg_one_error": (_ranking.one_error, True, True),
    "neg_coverage": (_ranking.coverage, True, True),
    "precision_at_k": (_ranking.precision_at_k, True, False),
    "neg_hamming_loss": (_sets.hamming_loss, False, True),
    "subset_accuracy": (_sets.subset_accuracy, False, False),
    "micro_f1": (_sets.micro_f1, False, False),
    "macro_f1": (_sets.macro_f1, False, False),
    "example_f1": (_sets.example_f1, False, False),
}
# For each metric that `evaluate` gives: 1 if higher is better, and -1 if lower is.
METRIC_SIGNS = {metric.__name__: -1 if is_loss else 1 for metric, _, is_loss in _SCORERS.values()}
_SCORERS["candidate_score"] = (_ranking.candidate_score, True, False)


@dataclass(frozen=True)
class Scorer:
    name: str
    options: dict[str, Any]

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        metric, takes_scores, is_loss = _SCORERS[self.name]
        response = label_scores(estimator, X) if takes_scores else estimator.predict(X)
        value = metric(y, response, sample_weight=sample_weight, **self.options)
        return -value if is_loss else value

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this of each scorer in a dictionary."""
        return True


def get_scorer(name: str, **options: Any) -> Callable[..., float]:
    """Return a metric as a `scoring` argument for `GridSearchCV` or `cross_validate`.

    Parameters
    ----------
    name : str
        One of `get_scorer_names()`. Higher is always better, so losses are negated, as in
        "neg_hamming_loss". The scorer works with any multi-label scikit-learn estimator.
    **options
        Passed to the metric, such as ``k=5``.
    """
    if name not in _SCORERS:
        raise ValueError(f"There is no scorer {name!r}. Choose from {', '.join(_SCORERS)}.")
    # A search would turn this TypeError into scores of NaN.
    signature(_SCORERS[name][0]).bind(None, None, **options)
    return Scorer(name, options)


def get_scorer_names() -> list[str]:
    """Return the names that `get_scorer` takes."""
    return list(_SCORERS)


def label_scores(estimator: Any, X: Any, *, prefer_probabilities: bool = False) -> Any:
    """A rows x labels matrix of scores from any fitted multi-label estimator."""
    has_probabilities = hasattr(estimator, "predict_proba")
    if hasattr(estimator, "decision_function") and not (prefer_probabilities and has_probabilities):
        return estimator.decision_function(X)
    if not has_probabilities:
        return estimator.predict(X)
    probabilities = estimator.predict_proba(X)
    if not isinstance(probabilities, list):
        return probabilities
    # Forests and neighbours give a matrix for each label, with one column if it is constant.
    pairs = zip(probabilities, estimator.classes_, strict=True)
    return np.column_stack([columns @ (classes == 1) for columns, classes in pairs])
