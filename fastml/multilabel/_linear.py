"""Linear models for text and other sparse features: one for each label, or a tree of them."""

from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import logit
from sklearn.utils import check_random_state

from fastml._checks import fields as f
from fastml._checks.parameters import COUNT, NON_NEGATIVE, POSITIVE, check_parameters, whole, words
from fastml._core.arrays import Floats, Matrix
from fastml._estimator.base import WeightedEstimator, unequal_to_repeats
from fastml._estimator.classifier import ProbabilisticClassifier
from fastml._estimator.training import TrainingData
from fastml._runtime.memory import require_memory
from fastml._solvers.many_labels.label_tree import Forest, Shape, forest_field
from fastml._solvers.many_labels.one_vs_rest import (
    UNIT_ROWS_FIELD,
    WEIGHTS_FIELD,
    OneVsRest,
    Settings,
    UnitRows,
    check_costs,
)
from fastml._solvers.noise import MAX_LOGIT

Loss = Literal["squared_hinge", "logistic"]
# What a model takes before it has any weight.
_BYTES_PER_LABEL = 100


class _DescentClassifier(ProbabilisticClassifier, WeightedEstimator):
    """Fitted by dual coordinate descent, sixteen models at a time."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ProbabilisticClassifier._parameter_constraints,
        "loss": [words("squared_hinge", "logistic")],
        "C": [POSITIVE],
        "prune": [NON_NEGATIVE],
        "tol": [NON_NEGATIVE],
        "max_iter": [COUNT],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {"n_iter_": f.count()}
    _takes_probabilities = True
    expected_failed_checks = unequal_to_repeats("the descent stops early, on another path")
    loss: Loss
    C: float
    prune: float
    tol: float
    max_iter: int

    def _has_probabilities(self) -> bool:
        return self.loss == "logistic"

    def _uses_cluster(self) -> bool:
        return True

    def _fit_all(self, data: TrainingData) -> None:
        require_memory(
            _BYTES_PER_LABEL * self.n_labels_,
            f"Fitting {self.n_labels_:,} labels",
            "Drop the rarest labels.",
        )
        check_costs(data.weights[data.weights > 0], self.C)
        super()._fit_all(data)

    def _settings(self) -> Settings:
        return Settings(self.loss, self.C, self.tol, self.max_iter, self.prune)

    def _record_passes(self, n_iter: int) -> None:
        self.n_iter_ = int(n_iter)
        if n_iter == self.max_iter:
            self._warn_unconverged("coordinate descent")


class LinearOneVsRest(_DescentClassifier):
    """A linear support vector machine or logistic regression for each label, sixteen at a time.

    It solves LIBLINEAR's problem in single precision, and one read of a row serves sixteen labels.
    Time grows with the non-zeros times the labels; from some thousands of labels, use `LabelTree`.
    No rows x labels matrix is held. `y` may also hold probabilities. Given a Dask collection, it
    sends the rows to each worker and shares out the labels.

    Columns that are mostly filled are centred, and all are multiplied by one factor that makes the
    rows' mean squared length 1, as it is for TF-IDF. So `C` is free of the features' unit, but
    columns in different units should be standardised first. The intercept is shrunk like a weight,
    but towards its best value without features.

    Parameters
    ----------
    loss : {"squared_hinge", "logistic"}, default="squared_hinge"
        The squared hinge usually ranks better. Only the logistic loss gives `predict_proba`.
    C : float, default=0.5
        The weight of the loss against the penalty. On text, 0.25 is often best for ranking, and
        about ten times as much for the logistic loss.
    prune : float, default=0.01
        Weights of the scaled features that are no larger are dropped.
    tol : float, default=0.1
        Passes end when the dual variables change by less than this share of their norm.
    max_iter : int, default=100
        The most passes over the rows.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    coef_ : csc_array of shape (n_labels, n_features)
        The scores are ``X @ coef_.T + intercept_``.
    intercept_ : ndarray of shape (n_labels,)
    n_iter_ : int
        The most passes that any label took.

    References
    ----------
    C.-J. Hsieh, K.-W. Chang, C.-J. Lin, S. S. Keerthi and S. Sundararajan, "A dual coordinate
    descent method for large-scale linear SVM", ICML 2008.

    Examples
    --------
    >>> from fastml import LinearOneVsRest, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = LinearOneVsRest().fit(data.X, data.Y)
    >>> model.predict_top_k(data.X[:2], 2).indices
    array([[2, 1],
           [1, 0]])
    """

    _fitted: ClassVar[dict[str, f.Check]] = {
        "coef_": WEIGHTS_FIELD,
        "intercept_": f.floats("labels"),
    }

    def __init__(
        self,
        *,
        loss: Loss = "squared_hinge",
        C: float = 0.5,
        prune: float = 0.01,
        tol: float = 0.1,
        max_iter: int = 100,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.loss = loss
        self.C = C
        self.prune = prune
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        scaling = UnitRows.fit(data.X, "none", data.weights)
        model, n_iter = OneVsRest.fit(scaling(data.X), data.targets, data.weights, self._settings())
        self._adopt(model, scaling, n_iter)

    def _adopt(self, model: OneVsRest, scaling: UnitRows, n_iter: int) -> None:
        self.coef_ = model.weights
        centre = scaling.scaler.centre
        self.coef_.data *= scaling.factor
        self.intercept_ = model.intercepts - (self.coef_ @ centre if centre.any() else 0)
        self._record_passes(n_iter)

    def _check_relations(self, sizes: f.Sizes) -> None:
        super()._check_relations(sizes)
        f.require(hasattr(self.coef_, "indptr"), "coef_ is not sparse")

    def _decision_function(self, X: Matrix) -> Floats:
        return OneVsRest(self.coef_, self.intercept_)(X)


class LabelTree(_DescentClassifier):
    """Probabilistic label trees, for label sets that are too large for `LinearOneVsRest`.

    Labels are split into even clusters, up to sixteen ways at each level, by the rows that have
    them. Each node learns from only the rows that have a label below its parent, and prediction
    follows only the likeliest nodes. So both take time that grows with the logarithm of the labels.
    Features are scaled as for `LinearOneVsRest`, and `y` may hold probabilities.

    Use `predict_top_k`, or `predict` with ``output="ranked"``, "names" or "sparse". Each tree finds
    ten labels for each node of its beam, and `decision_function` gives all others -30.

    Parameters
    ----------
    n_trees : int, default=3
        Trees on different clusterings, whose probabilities are averaged.
    leaf_size : int, default=256
        The most labels in a cluster of the last level.
    beam_width : int, default=10
        The nodes that prediction follows at each level. It may be changed after fitting.
    loss : {"squared_hinge", "logistic"}, default="squared_hinge"
        Only the logistic loss gives `predict_proba`. Give it a `C` of about 5.
    C : float, default=0.5
    prune : float, default=0.1
    tol : float, default=0.1
    max_iter : int, default=100
        As for `LinearOneVsRest`.
    random_state : int or RandomState, optional
        Seeds the clustering.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    n_iter_ : int
        The most passes that any node took.

    References
    ----------
    Y. Prabhu, A. Kag, S. Harsola, R. Agrawal and M. Varma, "Parabel: partitioned label trees for
    extreme classification with application to dynamic search advertising", WWW 2018.

    Examples
    --------
    >>> from fastml import LabelTree, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = LabelTree(random_state=0).fit(data.X, data.Y)
    >>> model.predict_top_k(data.X[:2], 2).indices
    array([[2, 1],
           [1, 0]])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_DescentClassifier._parameter_constraints,
        "n_trees": [COUNT],
        "leaf_size": [whole(2)],
        "beam_width": [COUNT],
        "random_state": ["random_state"],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {"_scaling": UNIT_ROWS_FIELD, "_forest": forest_field}

    def __init__(
        self,
        *,
        n_trees: int = 3,
        leaf_size: int = 256,
        beam_width: int = 10,
        loss: Loss = "squared_hinge",
        C: float = 0.5,
        prune: float = 0.1,
        tol: float = 0.1,
        max_iter: int = 100,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_trees = n_trees
        self.leaf_size = leaf_size
        self.beam_width = beam_width
        self.loss = loss
        self.C = C
        self.prune = prune
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        self._scaling = UnitRows.fit(data.X, "none", data.weights)
        self._forest, n_iter = Forest.fit(
            self._scaling(data.X),
            data.targets,
            data.weights,
            self._settings(),
            Shape(self.n_trees, self.leaf_size),
            check_random_state(self.random_state),
        )
        self._record_passes(n_iter)

    def _searches(self) -> bool:
        return True

    def _search(self, X: Matrix) -> Matrix:
        check_parameters(self)  # the beam's width acts here, and may have been set since fit
        found = self._forest.search(self._scaling(X), self.beam_width).astype(float)
        found.data = np.clip(logit(np.minimum(found.data, 1)), 1 - MAX_LOGIT, MAX_LOGIT)
        return found

    def _decision_function(self, X: Matrix) -> Floats:
        return self._searched_scores(X)
