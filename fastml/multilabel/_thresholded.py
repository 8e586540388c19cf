"""Label sets from any estimator's scores."""

from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.utils import check_random_state

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    ESTIMATOR,
    FOLDS,
    words,
)
from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._estimator.base import WeightedEstimator
from fastml._estimator.classifier import (
    MultilabelClassifier,
)
from fastml._estimator.folds import make_folds, multilabel_out_of_fold
from fastml._estimator.training import TrainingData
from fastml._estimator.wrapping import (
    WrappingClassifier,
    fit_multilabel,
    holdout_for,
    multilabel_model,
    signed_scores,
)
from fastml._solvers.label_sets import (
    best_f1_cut,
    cardinality_cut,
    shift_to_sets,
    top_labels,
)
from fastml.multilabel._binary_relevance import BinaryRelevance


class Thresholded(WrappingClassifier, WeightedEstimator):
    """Turn any estimator's scores into label sets by a chosen rule.

    The rule changes the sets only. `decision_function` keeps the inner model's order in each row,
    so ranking metrics are the inner model's, and is shifted so that predicted labels are positive.
    No shift can do that where a cut falls in a tie, or where per-label cuts pick a label and pass
    over a higher one; there `predict` follows the rule, and not the sign.

    Parameters
    ----------
    estimator : scikit-learn classifier or regressor, optional
        By default `BinaryRelevance()`. One that takes a single label is fitted once for each.
    rule : {"at_least_one", "top_k", "cardinality", "f1"}, default="at_least_one"
        "at_least_one" adds the top label to an empty set. "top_k" takes the `k` highest, with ties
        going to the earlier label. "cardinality" uses the one cut at which out-of-fold sets are as
        large as the training sets. "f1" cuts each label where its out-of-fold F1 is best. The last
        two cost ``cv + 1`` fits. The first two do not apply to a single label.
    k : int, default=1
    cv : int, splitter or list of (train, test), default=5
    random_state : int or RandomState, optional
        Seeds the folds.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    estimator_ : the fitted estimator
    thresholds_ : ndarray of shape (n_labels,)
        The cuts on its `decision_function`, or on its probabilities or predictions less 0.5.

    Examples
    --------
    >>> from fastml import Thresholded, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = Thresholded(rule="top_k", k=2, random_state=0).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 0, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **MultilabelClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "rule": [words("at_least_one", "top_k", "cardinality", "f1")],
        "k": [COUNT],
        "cv": FOLDS,
        "random_state": ["random_state"],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "estimator_": multilabel_model,
        "thresholds_": f.floats("labels", finite=False),
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        rule: Literal["at_least_one", "top_k", "cardinality", "f1"] = "at_least_one",
        k: int = 1,
        cv: Any = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.k = k
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        estimator = BinaryRelevance() if self.estimator is None else self.estimator
        Y = data.Y
        self.estimator_ = fit_multilabel(estimator, data.X, Y, data.sample_weight)
        self.thresholds_ = np.zeros(Y.shape[1])
        if self.rule in ("at_least_one", "top_k"):
            return
        random = check_random_state(self.random_state)
        folds = make_folds(self.cv, data, holdout_for(data).groups, random)
        scores = multilabel_out_of_fold(estimator, data, signed_scores, folds)
        if self.rule == "cardinality":
            self.thresholds_[:] = cardinality_cut(scores, Y, data.weights)
        else:
            for label in range(Y.shape[1]):
                self.thresholds_[label] = best_f1_cut(scores[:, label], Y[:, label], data.weights)

    def _decision_function(self, X: Matrix) -> Floats:
        return signed_scores(self.estimator_, X, self.n_labels_)

    def _finish(self, scores: Floats, labels: Indices | None = None) -> Floats:
        return shift_to_sets(scores, self._apply_rule(scores))

    def _label_sets(self, scores: Floats, labels: Indices | None) -> tuple[Floats, Bools]:
        chosen = self._apply_rule(scores)
        return shift_to_sets(scores, chosen), chosen

    def _apply_rule(self, scores: Floats) -> Bools:
        """A label that was constant in training stays so."""
        margins = scores - self.thresholds_
        margins[:, self._never_on] = -np.inf
        margins[:, self._always_on] = np.inf
        chosen = margins > 0
        if self.rule == "top_k" and self.n_labels_ > 1:
            chosen = top_labels(margins, self.k) | (margins == np.inf)
        elif self.rule == "at_least_one" and self.n_labels_ > 1:
            chosen |= top_labels(margins, 1)
        return chosen & (margins > -np.inf)
