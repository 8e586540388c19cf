"""Label powerset without the rare label sets."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    ESTIMATOR,
    SHARE,
    whole,
)
from fastml._checks.validation import count_rows
from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._estimator.base import WeightedEstimator
from fastml._estimator.classifier import (
    MultilabelClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._estimator.wrapping import (
    WrappingClassifier,
    check_base_model,
    class_probabilities,
    fit_classes,
    training_features,
)
from fastml._runtime.memory import require_memory
from fastml._runtime.progress import track
from fastml._solvers.label_sets import scores_for_sets, tie_breakers


class PrunedProblemTransformation(WrappingClassifier, WeightedEstimator):
    """One multi-class classifier over the label sets that occur often.

    A row whose set is rare is entered once for each of a few frequent, non-empty subsets of it,
    which we choose by size and then by frequency; with none, it is left out. The likeliest set is
    predicted. Its labels rank first, and labels rank by the total probability of their sets. The
    cost is one fit of the base model, with as many classes as there are frequent sets.

    A frequent label that is in no frequent set gets a set of its own, so that it is not lost.
    Mulan differs in two ways, which `threshold` and `disjoint` give, and its base model is a tree.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The base model. By default logistic regression, which is saved as plain arrays.
    min_examples : int, default=3
        A set on fewer rows is rare. If every set is, none is pruned.
    max_subsets : int, default=2
        The subsets that stand in for a rare set.
    disjoint : bool, default=False
        Whether those subsets must share no label, as in Mulan.
    threshold : float, optional
        Predict the labels whose sets' total probability exceeds this. Mulan's is 0.21.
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

    Examples
    --------
    >>> from fastml import PrunedProblemTransformation, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = PrunedProblemTransformation().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **MultilabelClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "min_examples": [COUNT],
        "max_subsets": [whole(0)],
        "disjoint": ["boolean"],
        "threshold": [SHARE, None],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "label_sets_": f.booleans("sets", "labels"),
        "estimator_": f.checked_later,
        "_tie_breaks": f.floats("labels"),
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        min_examples: int = 3,
        max_subsets: int = 2,
        disjoint: bool = False,
        threshold: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.min_examples = min_examples
        self.max_subsets = max_subsets
        self.disjoint = disjoint
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        Y = data.Y
        sets, set_of_row = np.unique(Y, axis=0, return_inverse=True)
        counts = np.bincount(set_of_row.ravel(), data.weights)
        min_count = self.min_examples if counts.max() >= self.min_examples else 0
        frequent = np.flatnonzero(counts >= min_count)
        # The largest sets first, and among equals the commonest.
        frequent = frequent[np.lexsort((-counts[frequent], -sets[frequent].sum(axis=1)))]
        is_frequent_label = counts @ sets >= self.min_examples
        lost = np.flatnonzero(is_frequent_label & ~sets[frequent].any(axis=0))
        singletons = lost[:, None] == np.arange(Y.shape[1])
        self.label_sets_ = np.vstack([sets[frequent], singletons])
        self._tie_breaks = tie_breakers(Y, data.sample_weight)
        own_sets = np.arange(len(lost)) + len(frequent)
        classes_of_set = [
            np.append(self._classes_for(labels, sets[frequent]), own_sets[labels[lost]])
            for labels in track(sets, "pruning")
        ]
        classes = [classes_of_set[number] for number in set_of_row.ravel()]
        rows = np.repeat(np.arange(len(Y)), [len(own) for own in classes])
        require_memory(
            8 * len(self.label_sets_) * (4 * len(rows) + 30 * getattr(self, "n_features_in_", 0)),
            f"A model of {len(self.label_sets_):,} label sets",
            "Raise min_examples.",
        )
        self.estimator_ = None
        if len(self.label_sets_) > 1:
            part = replace(data, X=training_features(self.estimator, data)).take(rows)
            self.estimator_ = fit_classes(
                self.estimator, part.X, np.concatenate(classes), part.sample_weight
            )

    def _check_relations(self, sizes: f.Sizes) -> None:
        super()._check_relations(sizes)
        n_sets = sizes["sets"]
        if n_sets != 1 or self.estimator_ is not None:
            check_base_model(self.estimator_, sizes.get("features"), n_sets if n_sets > 2 else 1)
            n_classes = len(getattr(self.estimator_, "classes_", range(max(n_sets, 2))))
            f.require(n_classes == n_sets, "estimator_ has other classes than label_sets_")

    def _classes_for(self, labels: Bools, frequent: Bools) -> Indices:
        subsets = np.flatnonzero(~frequent[:, ~labels].any(axis=1))
        sizes = frequent[subsets].sum(axis=1)
        if len(subsets) > 0 and sizes[0] == labels.sum():
            return subsets[:1]
        chosen: list[Any] = []
        subsets = subsets[sizes > 0]
        while len(subsets) and len(chosen) < self.max_subsets:
            chosen.append(subsets[0])
            overlaps = (frequent[subsets] & frequent[subsets[0]]).any(axis=1)
            subsets = subsets[~overlaps] if self.disjoint else subsets[1:]
        return np.array(chosen, np.intp)

    def _decision_function(self, X: Matrix) -> Floats:
        chances = np.ones((count_rows(X), 1))
        if self.estimator_ is not None:
            chances = class_probabilities(self.estimator_, X, len(self.label_sets_))
        if self.threshold is not None:
            return chances @ self.label_sets_ - self.threshold + self._tie_breaks
        chosen = self.label_sets_[chances.round(12).argmax(axis=1)]
        return scores_for_sets(chosen, chances @ self.label_sets_, self._tie_breaks)
