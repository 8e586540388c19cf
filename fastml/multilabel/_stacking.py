"""A second level of binary relevance, on the first level's scores."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from fastml._base import ESTIMATOR, FOLDS, NON_NEGATIVE, ProbabilisticClassifier
from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._wrapping import (
    binary_scores,
    fit_binary,
    in_parallel,
    out_of_fold,
    training_features,
)
from fastml.multilabel._binary_relevance import fit_each_label, score_each_label


class MLStacking(ProbabilisticClassifier):
    """Stacked binary relevance, pruned by the labels' phi correlations.

    Each label's second classifier sees the first level's out-of-fold confidences for that label
    and those correlated with it. We use one kind of model on both levels, and five folds. It costs
    ``cv + 1`` times `BinaryRelevance`, and a small second level.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The base model. By default logistic regression, which is saved as plain arrays.
    min_phi : float, default=0.05
        A label is an input to another if their correlation is at least this in size.
    cv : int, default=5
        Folds; at most the rows there are.
    random_state : int or RandomState, optional
        Seeds the folds.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    inputs_ : boolean ndarray of shape (n_labels, n_labels)
        Row j marks the labels that label j's second classifier sees.
    estimators_, final_estimators_ : lists
        The two levels.

    References
    ----------
    G. Tsoumakas et al., "Correlation-based pruning of stacked binary relevance models for
    multi-label learning", Workshop on Learning from Multi-Label Data, 2009.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ProbabilisticClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "min_phi": [NON_NEGATIVE],
        "cv": [FOLDS],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        min_phi: float = 0.05,
        cv: int = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.min_phi = min_phi
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, X: Matrix, Y: Bools) -> None:
        X = training_features(self.estimator, X, Y.shape[1])

        def fit_and_score(train: Indices, test: Indices) -> Floats:
            return score_each_label(fit_each_label(self.estimator, X[train], Y[train]), X[test])

        random = check_random_state(self.random_state)
        confidences = expit(out_of_fold(fit_and_score, np.arange(len(Y)), self.cv, random))
        standard = (Y - Y.mean(axis=0)) / np.maximum(Y.std(axis=0), 1e-12)
        self.inputs_ = np.abs(standard.T @ standard) / len(Y) >= self.min_phi
        np.fill_diagonal(self.inputs_, True)
        self.estimators_ = fit_each_label(self.estimator, X, Y)
        self.final_estimators_ = in_parallel(
            lambda j: fit_binary(self.estimator, confidences[:, self.inputs_[j]], Y[:, j]),
            range(Y.shape[1]),
            "second level",
        )

    def _decision_function(self, X: Matrix) -> Floats:
        confidences = expit(score_each_label(self.estimators_, X))
        pairs = zip(self.final_estimators_, self.inputs_, strict=True)
        return np.column_stack(
            [binary_scores(model, confidences[:, seen]) for model, seen in pairs]
        )
