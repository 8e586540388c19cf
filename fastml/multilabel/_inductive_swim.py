"""SWIM with components for each query on its own."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    NON_NEGATIVE,
    check_parameters,
)
from fastml._core import threads
from fastml._core.arrays import Floats, Matrix
from fastml._estimator.training import TrainingData
from fastml._solvers.projections.swim import rounding_noise, suits_single_precision, weigh_each
from fastml.multilabel._instance_weighting import InstanceWeighting


class InductiveSWIM(InstanceWeighting):
    """Instance-weighted multi-label learning whose scores do not depend on the batch.

    Like `SWIM` it rebuilds a query from the training rows and applies the same weights to their
    labels, but each query gets its own components. Each one thresholds the training rows'
    similarities to what is left of the query, and takes away the part that those rows explain.

    Fitting stores the rows. A query takes ``2 * n_components`` passes over their non-zeros, and
    working memory does not grow with the number of queries. It takes no `sample_weight`.
    From 1,000 well-scaled rows it works in single precision, which moves scores by about 1e-6.

    Parameters
    ----------
    n_components : int, default=5
        Steps for each query. More fit the query more closely, and in the end its noise.
    lambda_w : float, default=1
        The soft threshold on the weights, as a multiple of their root mean square.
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

    Examples
    --------
    >>> from fastml import InductiveSWIM, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = InductiveSWIM(n_components=5).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **InstanceWeighting._parameter_constraints,
        "n_components": [COUNT],
        "lambda_w": [NON_NEGATIVE],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {"_noise": f.number(low=0), "_is_single": f.boolean}

    def __init__(
        self,
        *,
        n_components: int = 5,
        lambda_w: float = 1.0,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.lambda_w = lambda_w
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        super()._fit(data)
        self._noise = rounding_noise(self._X, self.mean_)
        self._X = self._X.astype(np.float64, copy=False)
        self._is_single = suits_single_precision(self._X, self.mean_)

    def _check_relations(self, sizes: f.Sizes) -> None:
        super()._check_relations(sizes)
        f.require(self._X.dtype == np.float64, "_X must be float64")

    def _weight_blocks(self, X: Matrix) -> Iterator[Floats]:
        return self._read_out(X, sparse.eye_array(len(self._Y), format="csr"))

    def _read_out(self, X: Matrix, readout: Matrix) -> Iterator[Floats]:
        # The parameters act here, and may have been set since fit.
        check_parameters(self)
        return weigh_each(
            self._X,
            self.mean_,
            self._noise,
            X,
            readout,
            n_components=self.n_components,
            lambda_w=self.lambda_w,
            single=self._is_single,
        )

    def _decision_function(self, X: Matrix) -> Floats:
        # A last label that every row has gives the sum of the weights.
        labels = sparse.csr_array(np.pad(self._Y, ((0, 0), (0, 1)), constant_values=True).T)
        with threads.beside_openmp():
            sums = np.vstack(list(self._read_out(X, labels)))
        return sums[:, :-1] + (1 - sums[:, -1:]) * self.label_frequencies_ - 0.5
