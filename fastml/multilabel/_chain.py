"""Classifiers that each see the labels before their own."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.utils import check_random_state

from fastml._checks import fields as f
from fastml._checks.parameters import COUNT, ESTIMATOR, words
from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._estimator.base import WeightedEstimator
from fastml._estimator.classifier import ProbabilisticClassifier
from fastml._estimator.training import TrainingData
from fastml._estimator.wrapping import (
    binary_model,
    binary_scores,
    features_for,
    fit_binary,
    in_parallel,
    training_features,
)


class ClassifierChain(ProbabilisticClassifier, WeightedEstimator):
    """A chain of classifiers, each of which gets the earlier labels as extra features.

    Links are fitted to the true labels, so all in parallel, and predict from the earlier links'
    predictions. Columns come back in their original order. An ensemble averages the chains'
    probabilities; we give every chain all the rows. It costs `BinaryRelevance` for each chain.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The base model. By default logistic regression, which is saved as plain arrays.
    order : list of int or "random", optional
        The labels' positions, from the first link to the last. By default, the columns' order.
    n_chains : int, default=1
        Chains after the first take random orders.
    random_state : int or RandomState, optional
        Seeds the orders.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    orders_ : ndarray of shape (n_chains, n_labels)
    estimators_ : list
        Every link, chain by chain.

    References
    ----------
    J. Read, B. Pfahringer, G. Holmes and E. Frank, "Classifier chains for multi-label
    classification", Machine Learning, 2011.

    Examples
    --------
    >>> from fastml import ClassifierChain, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = ClassifierChain(random_state=0).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ProbabilisticClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "order": ["array-like", words("random"), None],
        "n_chains": [COUNT],
        "random_state": ["random_state"],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "orders_": f.integers("chains", "labels", below="labels"),
        "estimators_": f.sequence(f.checked_later, "links"),
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        order: Sequence[int] | Literal["random"] | None = None,
        n_chains: int = 1,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.order = order
        self.n_chains = n_chains
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        Y = data.Y
        random = check_random_state(self.random_state)
        n_labels = Y.shape[1]
        self.orders_ = np.array([random.permutation(n_labels) for _ in range(self.n_chains)])
        if not isinstance(self.order, str):
            order = range(n_labels) if self.order is None else self.order
            if len(order) != n_labels or set(order) != set(range(n_labels)):
                raise ValueError(f"order must list each of 0 to {n_labels - 1} once, not {order}.")
            self.orders_[0] = order
        X = training_features(self.estimator, data)

        def fit_link(labels: Indices) -> Any:
            inputs = _extended(X, Y[:, labels[:-1]])
            return fit_binary(self.estimator, inputs, Y[:, labels[-1]], data.sample_weight)

        links = (order[: link + 1] for order in self.orders_ for link in range(n_labels))
        self.estimators_ = in_parallel(fit_link, links, "links")

    def _check_relations(self, sizes: f.Sizes) -> None:
        super()._check_relations(sizes)
        is_each_once = (np.sort(self.orders_) == np.arange(self.n_labels_)).all()
        f.require(is_each_once and 0 < self.orders_.size == sizes["links"], "a link is missing")
        for link, model in enumerate(self.estimators_):
            binary_model(model, {"features": sizes["features"] + link % self.n_labels_})

    def _decision_function(self, X: Matrix) -> Floats:
        X = features_for(self.estimator, X)
        links = iter(self.estimators_)
        scores = np.empty((len(self.orders_), X.shape[0], self.n_labels_))
        for own, order in zip(scores, self.orders_, strict=True):
            for link, label in enumerate(order):
                earlier_labels = own[:, order[:link]] > 0
                own[:, label] = binary_scores(next(links), _extended(X, earlier_labels))
        if len(scores) == 1:
            return scores[0]
        on = expit(scores).sum(axis=0) + 1e-300
        off = expit(-scores).sum(axis=0) + 1e-300
        return np.log(on) - np.log(off)


def _extended(X: Matrix, labels: Bools) -> Matrix:
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(labels, dtype=X.dtype)], format="csr")
    return np.hstack([X, labels])
