"""A second level of binary relevance, on the first level's scores."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from fastml._checks import fields as f
from fastml._checks.parameters import (
    ESTIMATOR,
    FOLDS,
    NON_NEGATIVE,
)
from fastml._checks.validation import take_rows
from fastml._core.arrays import Floats, Indices, Matrix, column_means
from fastml._estimator.base import WeightedEstimator
from fastml._estimator.classifier import (
    ProbabilisticClassifier,
)
from fastml._estimator.folds import make_folds, out_of_fold
from fastml._estimator.training import TrainingData
from fastml._estimator.wrapping import (
    WrappingClassifier,
    binary_model,
    binary_scores,
    final_step,
    fit_binary,
    in_parallel,
    training_features,
)
from fastml.multilabel._binary_relevance import fit_each_label, score_each_label


class MLStacking(WrappingClassifier, ProbabilisticClassifier, WeightedEstimator):
    """Stacked binary relevance, pruned by the labels' phi correlations.

    Each label's second classifier sees the first level's out-of-fold confidences for that label
    and those correlated with it. We use one kind of model on both levels, and five folds. It costs
    ``cv + 1`` times `BinaryRelevance`, and a small second level.

    Mulan's defaults differ: C4.5 trees on both levels, ten folds, and no pruning of labels.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The base model. By default logistic regression, which is saved as plain arrays.
    min_phi : float, default=0.05
        A label is an input to another if their correlation is at least this in size.
    cv : int, splitter or list of (train, test), default=5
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

    Examples
    --------
    >>> from fastml import MLStacking, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = MLStacking(random_state=0).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ProbabilisticClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "min_phi": [NON_NEGATIVE],
        "cv": FOLDS,
        "random_state": ["random_state"],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "inputs_": f.booleans("labels", "labels"),
        "estimators_": f.sequence(binary_model, "labels"),
        "final_estimators_": f.sequence(f.checked_later, "labels"),
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        min_phi: float = 0.05,
        cv: Any = 5,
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

    def _fit(self, data: TrainingData) -> None:
        Y = data.Y
        data = replace(data, X=training_features(self.estimator, data))

        def fit_and_score(train: Indices, test: Indices) -> Floats:
            models = fit_each_label(self.estimator, data.take(train))
            return score_each_label(models, take_rows(data.X, test))

        random = check_random_state(self.random_state)
        folds = make_folds(self.cv, data, np.arange(len(Y)), random)
        confidences = expit(out_of_fold(fit_and_score, folds))
        shares = column_means(Y, data.sample_weight)
        chances = data.weights / data.weights.sum()
        standard = (Y - shares) / np.sqrt(np.maximum(shares * (1 - shares), 1e-12))
        self.inputs_ = np.abs(standard.T * chances @ standard) >= self.min_phi
        np.fill_diagonal(self.inputs_, True)
        self.estimators_ = fit_each_label(self.estimator, data)
        # Steps that read text or a table have no place on the second level.
        final = final_step(self.estimator) if self._passes_input else self.estimator

        def fit_final(label: int) -> Any:
            inputs = confidences[:, self.inputs_[label]]
            return fit_binary(final, inputs, Y[:, label], data.sample_weight)

        self.final_estimators_ = in_parallel(fit_final, range(Y.shape[1]), "second level")

    def _check_relations(self, sizes: f.Sizes) -> None:
        super()._check_relations(sizes)
        for model, seen in zip(self.final_estimators_, self.inputs_, strict=True):
            binary_model(model, {"features": int(seen.sum())})

    def _decision_function(self, X: Matrix) -> Floats:
        confidences = expit(score_each_label(self.estimators_, X))
        pairs = zip(self.final_estimators_, self.inputs_, strict=True)
        return np.column_stack(
            [binary_scores(model, confidences[:, seen]) for model, seen in pairs]
        )
