"""Label sets from any estimator's scores."""

from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions

from fastml._base import COUNT, ESTIMATOR, FOLDS, MultilabelClassifier
from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._solvers.groups import group_rows
from fastml._solvers.label_sets import best_f1_cut, cuts_between, shift_to_sets, top_labels
from fastml._wrapping import fit_multilabel, out_of_fold, signed_scores
from fastml.multilabel._binary_relevance import BinaryRelevance


class Thresholded(MultilabelClassifier):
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
    cv : int, default=5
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
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **MultilabelClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "rule": [StrOptions({"at_least_one", "top_k", "cardinality", "f1"})],
        "k": [COUNT],
        "cv": [FOLDS],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        rule: Literal["at_least_one", "top_k", "cardinality", "f1"] = "at_least_one",
        k: int = 1,
        cv: int = 5,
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

    def decision_function(self, X: Any) -> Floats:
        """The inner model's scores, each row shifted so that its predicted labels are positive."""
        scores = shift_to_sets(*self._scores_and_sets(X))
        return scores[:, 0] if self._is_binary else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The label sets that the rule gives. A label that was constant in training stays so."""
        return self._like_y(self._scores_and_sets(X)[1])

    def _fit(self, X: Matrix, Y: Bools) -> None:
        estimator = BinaryRelevance() if self.estimator is None else self.estimator
        self.estimator_, self.thresholds_ = fit_multilabel(estimator, X, Y), np.zeros(Y.shape[1])
        if self.rule in ("at_least_one", "top_k"):
            return

        def fit_and_score(train: Indices, test: Indices) -> Floats:
            return signed_scores(fit_multilabel(estimator, X[train], Y[train]), X[test], Y.shape[1])

        random = check_random_state(self.random_state)
        scores = out_of_fold(fit_and_score, group_rows(X), self.cv, random)
        if self.rule == "cardinality":
            self.thresholds_[:] = cuts_between(np.sort(scores, axis=None)[::-1])[Y.sum()]
        else:
            self.thresholds_[:] = list(map(best_f1_cut, scores.T, Y.T))

    def _decision_function(self, X: Matrix) -> Floats:
        return signed_scores(self.estimator_, X, self.n_labels_)

    def _scores_and_sets(self, X: Any) -> tuple[Floats, Bools]:
        X = self._check_queries(X)
        with self._running():
            scores = self._decision_function(X)
        margins = scores - self.thresholds_
        margins[:, self._never_on], margins[:, self._always_on] = -np.inf, np.inf
        chosen = margins > 0
        if self.rule == "top_k" and self.n_labels_ > 1:
            chosen = top_labels(margins, self.k) | (margins == np.inf)
        elif self.rule == "at_least_one" and self.n_labels_ > 1:
            chosen |= top_labels(margins, 1)
        return scores, chosen & (margins > -np.inf)
