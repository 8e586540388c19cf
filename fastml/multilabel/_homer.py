"""A hierarchy of multi-label classifiers."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import expit
from sklearn.utils import check_random_state

from fastml._checks import fields as f
from fastml._checks.parameters import (
    ESTIMATOR,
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
    binary_model,
    binary_scores,
    fit_binary,
    in_parallel,
    training_features,
)
from fastml._solvers.label_sets import scores_for_sets, tie_breakers

# The most rounds of balanced k-means at a node.
_MAX_ROUNDS = 10


class HOMER(WrappingClassifier, WeightedEstimator):
    """A tree of label groups, made by balanced k-means, with a classifier for each node.

    A node's classifier says whether a row has any of its labels, and learns from the rows that
    have one of its parent's. A label is predicted if every node above it says yes, and ranks by
    the product of their probabilities. We balance the groups by exact assignment, where the paper
    uses a greedy one. There are under twice as many classifiers as labels, most on few rows.

    Mulan's defaults differ: its base model is a C4.5 tree, which no scaling affects.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The base model. By default logistic regression, which is saved as plain arrays.
    n_children : int, default=3
        The groups into which a node's labels are split.
    random_state : int or RandomState, optional
        Seeds k-means.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    nodes_ : list of ndarrays
        The labels under each node but the root, parents first.
    estimators_ : list
        Each node's classifier.

    References
    ----------
    G. Tsoumakas, I. Katakis and I. Vlahavas, "Effective and efficient multilabel classification
    in domains with large number of labels", Workshop on Mining Multidimensional Data, 2008.

    Examples
    --------
    >>> from fastml import HOMER, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = HOMER(random_state=0).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **MultilabelClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "n_children": [whole(2)],
        "random_state": ["random_state"],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "nodes_": f.sequence(f.integers("members", below="labels"), "nodes"),
        "estimators_": f.sequence(binary_model, "nodes"),
        "_tie_breaks": f.floats("labels"),
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        n_children: int = 3,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.n_children = n_children
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        X = training_features(self.estimator, data)
        Y = data.Y
        data = replace(data, X=X)
        random = check_random_state(self.random_state)
        nodes = []
        pending = [(np.arange(Y.shape[1]), np.arange(len(Y)))]
        while pending:
            labels, rows = pending.pop()
            points = Y[np.ix_(rows, labels)].T
            for group in balanced_k_means(points, data.weights[rows], self.n_children, random):
                has_any = Y[np.ix_(rows, labels[group])].any(axis=1)
                nodes.append((labels[group], rows, has_any))
                if len(group) > 1:
                    pending.append((labels[group], rows[has_any]))
        self.nodes_ = [labels for labels, _, _ in nodes]
        self._tie_breaks = tie_breakers(Y, data.sample_weight)

        def fit_node(node: tuple[Indices, Indices, Bools]) -> Any:
            _, rows, has_any = node
            part = data.take(rows)
            return fit_binary(self.estimator, part.X, has_any, part.sample_weight)

        self.estimators_ = in_parallel(fit_node, nodes, "nodes")

    def _decision_function(self, X: Matrix) -> Floats:
        chances = np.ones((count_rows(X), self.n_labels_))
        chosen = np.ones(chances.shape, bool)
        for labels, model in zip(self.nodes_, self.estimators_, strict=True):
            scores = binary_scores(model, X)[:, None]
            chances[:, labels] *= expit(scores)
            chosen[:, labels] &= scores > 0
        return scores_for_sets(chosen, chances, self._tie_breaks)


def balanced_k_means(
    points: Bools, weights: Floats, n_groups: int, random: np.random.RandomState
) -> list[Indices]:
    """Split the rows of `points` into groups whose sizes differ by at most one.

    Each column counts `weights` times.
    """
    if len(points) <= n_groups:
        return list(np.arange(len(points))[:, None])
    rows = sparse.csr_array(points, dtype=np.float64)
    centres = rows[random.choice(len(points), n_groups, replace=False)].toarray()
    seats = np.arange(len(points)) % n_groups
    groups = None
    for _ in range(_MAX_ROUNDS):
        costs = np.sum(weights * centres**2, axis=1) - 2 * (rows @ (weights * centres).T)
        _, seat_of_point = linear_sum_assignment(costs[:, seats])
        previous = groups
        groups = seats[seat_of_point]
        if previous is not None and np.array_equal(groups, previous):
            break
        centres = np.array([points[groups == group].mean(axis=0) for group in range(n_groups)])
    return [np.flatnonzero(groups == group) for group in range(n_groups)]
