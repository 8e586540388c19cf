"""One classifier for each label."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from fastml._checks import fields as f
from fastml._checks.parameters import (
    ESTIMATOR,
)
from fastml._core.arrays import Floats, Matrix
from fastml._estimator.base import WeightedEstimator
from fastml._estimator.classifier import (
    ProbabilisticClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._estimator.wrapping import (
    WrappingClassifier,
    binary_model,
    binary_scores,
    fit_binary,
    in_parallel,
    training_features,
)


class BinaryRelevance(WrappingClassifier, ProbabilisticClassifier, WeightedEstimator):
    """One independent classifier for each label, fitted in parallel.

    A label that is constant in training needs none. The cost is that of the base model, times the
    labels. `predict_proba` exists if the base model has it.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The base model. By default logistic regression, which is saved as plain arrays.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    estimators_ : list
        For each label, the fitted model; for a constant one, its log odds.

    References
    ----------
    G. Tsoumakas, I. Katakis and I. Vlahavas, "Mining multi-label data", Data Mining and Knowledge
    Discovery Handbook, 2010.

    Examples
    --------
    >>> from fastml import BinaryRelevance, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = BinaryRelevance().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ProbabilisticClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
    }
    _fitted: ClassVar[dict[str, f.Check]] = {"estimators_": f.sequence(binary_model, "labels")}

    def __init__(
        self,
        *,
        estimator: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        X = training_features(self.estimator, data)
        self.estimators_ = fit_each_label(self.estimator, replace(data, X=X))

    def _decision_function(self, X: Matrix) -> Floats:
        return score_each_label(self.estimators_, X)


def fit_each_label(estimator: Any, data: TrainingData) -> list[Any]:
    X = data.X
    weights = data.sample_weight
    return in_parallel(lambda y: fit_binary(estimator, X, y, weights), data.Y.T, "labels")


def score_each_label(models: list[Any], X: Matrix) -> Floats:
    return np.column_stack([binary_scores(model, X) for model in models])
