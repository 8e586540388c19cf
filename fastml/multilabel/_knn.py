"""Classifiers that vote among the nearest training rows."""

from typing import Any, ClassVar, Literal

import numpy as np

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    POSITIVE,
    words,
)
from fastml._core.arrays import Floats, Indices, Matrix
from fastml._estimator.classifier import (
    MultilabelClassifier,
    ProbabilisticClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._runtime.memory import row_blocks
from fastml._solvers.label_sets import (
    count_log_odds,
    scores_for_sets,
    shift_to_sets,
    tie_breakers,
    top_labels,
)
from fastml._solvers.neighbors.graph import count_neighbor_labels, find_neighbors, other_rows


class _Neighbors(MultilabelClassifier):
    _fitted: ClassVar[dict[str, f.Check]] = {
        "_X": f.feature_rows("rows", "features"),
        "_Y": f.booleans("rows", "labels"),
        "n_neighbors_": f.count("neighbors"),
        "_tie_breaks": f.floats("labels"),
    }
    n_neighbors: int

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        self._X = X.copy()
        self._Y = Y
        self._tie_breaks = tie_breakers(Y)
        self.n_neighbors_ = min(self.n_neighbors, len(Y))

    def _check_relations(self, sizes: f.Sizes) -> None:
        super()._check_relations(sizes)
        f.require(sizes["neighbors"] <= sizes["rows"], "n_neighbors_ exceeds the rows")

    def _search(self, queries: Matrix | None) -> tuple[Indices, Indices]:
        """Each query's neighbours, and how many of them have each label."""
        neighbors = find_neighbors(self._X, queries, self.n_neighbors_)[1]
        return neighbors, count_neighbor_labels(neighbors, self._Y)


class MLkNN(_Neighbors, ProbabilisticClassifier):
    """ML-kNN: each label's posterior, given how many of a row's neighbours have it.

    Priors and likelihoods are smoothed counts over the training rows, none of which is its own
    neighbour. The cost is an exact neighbour search, in fitting and in prediction. It takes no
    `sample_weight`.

    Mulan scales each feature to [0, 1] by default. To match it, put a `MinMaxScaler` first.

    Parameters
    ----------
    n_neighbors : int, default=10
        At most the rows there are. Distances are Euclidean, and ties go to the earlier row.
    smoothing : float, default=1
        Added to every count; 1 is Laplace's rule.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    References
    ----------
    M.-L. Zhang and Z.-H. Zhou, "ML-KNN: A lazy learning approach to multi-label learning",
    Pattern Recognition, 2007.

    Examples
    --------
    >>> from fastml import MLkNN, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = MLkNN().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Neighbors._parameter_constraints,
        "n_neighbors": [COUNT],
        "smoothing": [POSITIVE],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "_log_odds": f.floats("neighbors+1", "labels", finite=False)
    }

    def __init__(
        self,
        *,
        n_neighbors: int = 10,
        smoothing: float = 1.0,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        Y = data.Y
        super()._fit(data)
        self.n_neighbors_ = other_rows(self.n_neighbors, len(Y))
        _, counts = self._search(None)
        self._log_odds = count_log_odds(counts, Y, self.n_neighbors_, self.smoothing)

    def _decision_function(self, X: Matrix) -> Floats:
        _, counts = self._search(X)
        return np.take_along_axis(self._log_odds, counts, axis=0)


class BRkNN(_Neighbors):
    """Binary relevance by nearest neighbours: a label is predicted if most neighbours have it.

    The score is that share less 0.5. We rank labels with equal votes by their frequency, and leave
    off one with exactly half. Fitting stores the rows; prediction is one search for all labels.
    It takes no `sample_weight`.

    Mulan scales each feature to [0, 1] by default. To match it, put a `MinMaxScaler` first.

    Parameters
    ----------
    n_neighbors : int, default=10
        At most the rows there are. Distances are Euclidean, and ties go to the earlier row.
    variant : {None, "a", "b"}, default=None
        "a" predicts the top label where the set would be empty. "b" predicts as many top labels
        as the neighbours have on average. Neither applies to a single label.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    References
    ----------
    E. Spyromitros, G. Tsoumakas and I. Vlahavas, "An empirical study of lazy multilabel
    classification algorithms", Hellenic Conference on Artificial Intelligence, 2008.

    Examples
    --------
    >>> from fastml import BRkNN, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = BRkNN().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Neighbors._parameter_constraints,
        "n_neighbors": [COUNT],
        "variant": [words("a", "b"), None],
    }

    def __init__(
        self,
        *,
        n_neighbors: int = 10,
        variant: Literal["a", "b"] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.variant = variant
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _decision_function(self, X: Matrix) -> Floats:
        shares = self._search(X)[1] / self.n_neighbors_
        scores = shares - 0.5 + self._tie_breaks
        if self.variant is None or self.n_labels_ == 1:
            return scores
        if self.variant == "a":
            return shift_to_sets(scores, top_labels(scores, 1) | (scores > 0))
        sizes = (shares.sum(axis=1) + 0.5 + 1e-9).astype(np.intp)
        return shift_to_sets(scores, top_labels(scores, sizes))


class LPkNN(_Neighbors):
    """Label powerset by nearest neighbours: the set that most neighbours have is predicted whole.

    Of sets with equal votes we take the nearest neighbour's. The chosen labels rank first, and
    within and below them labels rank by their own votes. The cost is that of `BRkNN`. It takes no
    `sample_weight`.

    Parameters
    ----------
    n_neighbors : int, default=10
        At most the rows there are. Distances are Euclidean, and ties go to the earlier row.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    References
    ----------
    G. Tsoumakas, I. Katakis and I. Vlahavas, "Mining multi-label data", Data Mining and Knowledge
    Discovery Handbook, 2010.

    Examples
    --------
    >>> from fastml import LPkNN, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = LPkNN().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Neighbors._parameter_constraints,
        "n_neighbors": [COUNT],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {"_set_numbers": f.integers("rows")}

    def __init__(
        self,
        *,
        n_neighbors: int = 10,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        Y = data.Y
        super()._fit(data)
        _, set_numbers = np.unique(np.packbits(Y, axis=1), axis=0, return_inverse=True)
        self._set_numbers = set_numbers.ravel()

    def _decision_function(self, X: Matrix) -> Floats:
        neighbors, counts = self._search(X)
        winners = np.empty(len(neighbors), np.intp)
        for rows in row_blocks(len(neighbors), self.n_neighbors_**2):
            sets = self._set_numbers[neighbors[rows]]
            votes = (sets[:, :, None] == sets[:, None]).sum(axis=2)
            winners[rows] = votes.argmax(axis=1)
        chosen = self._Y[neighbors[np.arange(len(neighbors)), winners]]
        return scores_for_sets(chosen, counts / self.n_neighbors_, self._tie_breaks)
