"""SWIM, the transductive instance-weighting method."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from fastml._checks.parameters import (
    COUNT,
    NON_NEGATIVE,
    check_parameters,
)
from fastml._core import threads
from fastml._core.arrays import Floats, Matrix
from fastml._runtime.memory import row_blocks
from fastml._solvers.projections.swim import InstanceMap, map_instances
from fastml.multilabel._instance_weighting import InstanceWeighting


class SWIM(InstanceWeighting):
    """Sparse weighted instance-based multi-label learning.

    Sparse partial least squares expresses each query as a weighted sum of the training rows, and
    the same weights are applied to their labels. A label is predicted where that sum exceeds 0.5.

    **SWIM is transductive.** Its components are fitted to the whole batch of queries, so a row's
    scores depend on the rest of its batch, and the work is done in `predict`. Use
    `InductiveSWIM` for scores that do not. Each iteration takes two passes over the non-zeros of
    the training rows and the queries. It takes no `sample_weight`.

    Parameters
    ----------
    n_components : int, default=25
        Latent variables. Fewer are used if the training rows or the queries have a lower rank.
    lambda_w, lambda_c : float, default=0.1
        Soft thresholds on the weights of the training rows and of the queries, as multiples of
        the weights' root mean square.
    max_iter : int, default=100
        NIPALS iterations for each component. A few slow components are normal and harmless: they
        mix directions of nearly equal strength. `ConvergenceWarning` means that most were slow.
    tol : float, optional
        The relative change at which a component has converged: by default 0.003 with `momentum`,
        and 0.001 without.
    momentum : bool, default=True
        Accelerate the iteration, and start each component from the last step of the one before.
        That takes a quarter of the steps, and usually ends nearer the converged answer. Where the
        thresholds allow several answers, it may find another. False gives the paper's iteration.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean training row.
    label_frequencies_ : ndarray of shape (n_labels,)
        The share of training rows that have each label.

    References
    ----------
    H. Liu, X. Li and S. Zhang, "Learning Instance Correlation Functions for Multilabel
    Classification", IEEE Transactions on Cybernetics, 2016.

    Examples
    --------
    >>> from fastml import SWIM, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = SWIM(n_components=5).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _is_transductive = True
    expected_failed_checks: ClassVar[dict[str, str]] = {
        "check_methods_subset_invariance": "a row's scores depend on its batch",
        "check_non_transformer_estimators_n_iter": "it iterates in predict, so has no n_iter_",
    }
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **InstanceWeighting._parameter_constraints,
        "n_components": [COUNT],
        "lambda_w": [NON_NEGATIVE],
        "lambda_c": [NON_NEGATIVE],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE, None],
        "momentum": ["boolean"],
    }

    def __init__(
        self,
        *,
        n_components: int = 25,
        lambda_w: float = 0.1,
        lambda_c: float = 0.1,
        max_iter: int = 100,
        tol: float | None = None,
        momentum: bool = True,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.lambda_w = lambda_w
        self.lambda_c = lambda_c
        self.max_iter = max_iter
        self.tol = tol
        self.momentum = momentum
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _weight_blocks(self, X: Matrix) -> Iterator[Floats]:
        instance_map = self._map(X)
        for rows in row_blocks(X.shape[0], 8 * len(self._Y)):
            yield instance_map.queries[rows] @ instance_map.training.T

    def _decision_function(self, X: Matrix) -> Floats:
        return np.vstack(list(self._score_blocks(X)))

    def _score_blocks(self, X: Matrix) -> Iterator[Floats]:
        """The components are those of the whole batch."""
        instance_map = self._map(X)
        with threads.beside_openmp():
            loadings = instance_map.training.T @ (self._Y - self.label_frequencies_)
            for rows in row_blocks(X.shape[0], 8 * self.n_labels_):
                yield instance_map.queries[rows] @ loadings + (self.label_frequencies_ - 0.5)

    def _map(self, X: Matrix) -> InstanceMap:
        # The parameters act here, and may have been set since fit.
        check_parameters(self)
        tol = self.tol
        if tol is None:
            tol = 3e-3 if self.momentum else 1e-3
        instance_map = map_instances(
            self._X,
            self.mean_,
            X,
            n_components=int(self.n_components),
            lambda_w=self.lambda_w,
            lambda_c=self.lambda_c,
            tol=tol,
            momentum=bool(self.momentum),
            max_iter=self.max_iter,
        )
        self._warn_if_most_unconverged(instance_map.converged)
        return instance_map
