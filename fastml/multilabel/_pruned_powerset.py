"""Label powerset without the rare label sets."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from fastml._base import COUNT, ESTIMATOR, MultilabelClassifier
from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._memory import require_memory
from fastml._progress import track
from fastml._solvers.label_sets import scores_for_sets, tie_breakers
from fastml._wrapping import class_probabilities, fit_classes, training_features


class PrunedProblemTransformation(MultilabelClassifier):
    """One multi-class classifier over the label sets that occur often.

    A row whose set is rare is entered once for each of a few frequent, non-empty subsets of it,
    which we choose by size and then by frequency; with none, it is left out. The likeliest set is
    predicted. Its labels rank first, and labels rank by the total probability of their sets. The
    cost is one fit of the base model, with as many classes as there are frequent sets.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The base model. By default logistic regression, which is saved as plain arrays.
    min_examples : int, default=3
        A set on fewer rows is rare. If every set is, none is pruned.
    max_subsets : int, default=2
        The subsets that stand in for a rare set.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    label_sets_ : boolean ndarray of shape (n_classes, n_labels)
    estimator_ : the fitted model, or None if there is only one set

    References
    ----------
    J. Read, "A pruned problem transformation method for multi-label classification", New Zealand
    Computer Science Research Student Conference, 2008.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **MultilabelClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "min_examples": [COUNT],
        "max_subsets": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        min_examples: int = 3,
        max_subsets: int = 2,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.min_examples = min_examples
        self.max_subsets = max_subsets
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, X: Matrix, Y: Bools) -> None:
        sets, set_of_row, counts = np.unique(Y, axis=0, return_inverse=True, return_counts=True)
        frequent = np.flatnonzero(
            counts >= (self.min_examples if counts.max() >= self.min_examples else 1)
        )
        frequent = frequent[np.lexsort((-counts[frequent], -sets[frequent].sum(axis=1)))]
        self.label_sets_, self._tie_breaks = sets[frequent], tie_breakers(Y)
        classes_of_set = [self._classes_for(labels) for labels in track(sets, "pruning")]
        classes = [classes_of_set[number] for number in set_of_row.ravel()]
        rows = np.repeat(np.arange(len(Y)), [len(own) for own in classes])
        require_memory(
            8 * len(frequent) * (4 * len(rows) + 30 * X.shape[1]),
            f"A model of {len(frequent):,} label sets",
            "Raise min_examples.",
        )
        self.estimator_ = None
        if len(frequent) > 1:
            X = training_features(self.estimator, X, Y.shape[1])
            self.estimator_ = fit_classes(self.estimator, X[rows], np.concatenate(classes))

    def _classes_for(self, labels: Bools) -> Indices:
        subsets = np.flatnonzero(~self.label_sets_[:, ~labels].any(axis=1))
        sizes = self.label_sets_[subsets].sum(axis=1)
        is_frequent = len(subsets) > 0 and sizes[0] == labels.sum()
        return subsets[:1] if is_frequent else subsets[sizes > 0][: self.max_subsets]

    def _decision_function(self, X: Matrix) -> Floats:
        chances = np.ones((X.shape[0], 1))
        if self.estimator_ is not None:
            chances = class_probabilities(self.estimator_, X, len(self.label_sets_))
        chosen = self.label_sets_[chances.round(12).argmax(axis=1)]
        return scores_for_sets(chosen, chances @ self.label_sets_, self._tie_breaks)
