"""PML-lc and PML-fp: linear rankers with a confidence for each candidate."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
)
from fastml._core.arrays import (
    Bools,
    Floats,
    squared_row_norms,
)
from fastml._estimator.classifier import (
    LinearClassifier,
    PartialLabelClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._solvers.baselines.confidence_ranking import fit_confidence_ranking, pair_costs
from fastml._solvers.label_sets import (
    best_cut,
    with_pairs,
)
from fastml._solvers.linear import Centred
from fastml.partial._noise_cut import cut_under_noise


class _ConfidenceRanker(PartialLabelClassifier, LinearClassifier):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PartialLabelClassifier._parameter_constraints,
        "C1": [NON_NEGATIVE],
        "C2": [POSITIVE],
        "C3": [NON_NEGATIVE],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "label_confidence_": f.diagnostic(f.floats("rows", "labels")),
        "n_iter_": f.count(low=0),
    }

    def __init__(
        self,
        *,
        C1: float = 1.0,
        C2: float = 10.0,
        C3: float = 1.0,
        max_iter: int = 30,
        tol: float = 0.3,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.C1 = C1
        self.C2 = C2
        self.C3 = C3
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    @abstractmethod
    def _price(self, X: Centred, Y: Bools) -> Callable[[Floats], Floats]:
        """The gradient in P of the term that C3 weighs."""

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        n_labels = Y.shape[1]
        centred = Centred(X, 1, data.sample_weight)
        Y = with_pairs(Y)
        price = self._price(centred, Y)
        result = fit_confidence_ranking(
            centred,
            Y,
            pair_costs(Y, self.C1, self.C2),
            lambda P: self.C3 * price(P),
            tol=self.tol,
            max_iter=self.max_iter,
        )
        if not result.converged:
            self._warn_unconverged("the confidences")
        P = result.confidences[:, :n_labels]
        self.n_iter_ = result.n_iter
        model = centred.model(result.weights[:, :n_labels], result.intercept[:n_labels])
        relative = P / np.maximum(P.max(axis=1, keepdims=True), 1e-9)
        cut = cut_under_noise(model, data)
        if cut is None:
            cut = best_cut(model(X), relative, data.weights)
        self._adopt(model, cut)
        self.label_confidence_ = data.restore(P)


class PMLLC(_ConfidenceRanker):
    """PML-lc: a linear ranker whose candidates' confidences follow label co-occurrence.

    It alternates between the ranker f and confidences P in [0, 1], zero off the candidates and
    summing to at least 1 in a row, to minimise
    ``|W|^2 + sum_ikl C max(0, P_ik - P_il) hinge(f_ik - f_il) / pairs_i - C3 sum_i P_i' S P_i``.
    C is `C1` if l is a candidate, and `C2` if not.

    Our choices: S is the labels' co-occurrence rate (cosine) with a zero diagonal, over the number
    of labels; its term is linearised at each round; the hinge is rounded over a width of 0.5; rows
    are scaled by one factor to unit mean square; and one cut gives the label sets. It is fitted
    to P, or to the noise model of `NoiseAwareClassifier` where that finds uniform noise.
    A step costs O(non-zeros x labels + rows x labels^2).

    Parameters
    ----------
    C1, C2, C3 : float, default=1, 10 and 1
        The authors suggest 1, then 1 to 10, then 1 to 100.
    max_iter : int, default=30
        Rounds.
    tol : float, default=0.3
        Stop when a round moves no more than this share of the confidence. It is loose on purpose:
        further rounds put a row's whole confidence on the label that the ranker already prefers.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    coef_, intercept_ : ndarrays of shapes (n_labels, n_features) and (n_labels,)
        The scores are ``X @ coef_.T + intercept_``.
    label_confidence_ : ndarray of shape (n_samples, n_labels)
        P. It is fitted to these very rows, and is not a probability.
    n_iter_ : int

    References
    ----------
    M.-K. Xie and S.-J. Huang, "Partial multi-label learning", AAAI, 2018.

    Examples
    --------
    >>> from fastml import PMLLC, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, false_candidate_rate=0.2, random_state=0)
    >>> model = PMLLC().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    def _price(self, X: Centred, Y: Bools) -> Callable[[Floats], Floats]:
        columns = Y / np.sqrt(_totals(X, Y))
        together = X.weigh(columns).T @ columns * (1 - np.eye(Y.shape[1])) / Y.shape[1]
        return lambda P: -2 * P @ together


class PMLFP(_ConfidenceRanker):
    """PML-fp: a linear ranker whose candidates' confidences follow label prototypes.

    It is `PMLLC` with the last term replaced by ``C3 sum_ij P_ij |x_i - prototype_j|``. We take a
    label's prototype to be the mean of the rows that have it as a candidate. Parameters,
    attributes, cost and our other choices are those of `PMLLC`.

    References
    ----------
    M.-K. Xie and S.-J. Huang, "Partial multi-label learning", AAAI, 2018.

    Examples
    --------
    >>> from fastml import PMLFP, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, false_candidate_rate=0.2, random_state=0)
    >>> model = PMLFP().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 0, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    def _price(self, X: Centred, Y: Bools) -> Callable[[Floats], Floats]:
        prototypes = X.rows.T @ (X.weigh(Y / _totals(X, Y)))
        squares = squared_row_norms(X.rows)[:, None] - 2 * (X.rows @ prototypes)
        distances = np.sqrt(np.maximum(squares + np.sum(prototypes**2, axis=0), 0))
        return lambda _: distances


def _totals(X: Centred, Y: Bools) -> Floats:
    """The weight of each label's rows, or 1 if it has none."""
    return np.where(Y.any(axis=0), X.weigh(Y.astype(float)).sum(axis=0), 1)
