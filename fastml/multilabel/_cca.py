"""Canonical correlation analysis between the features and the labels."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    POSITIVE,
)
from fastml._core.arrays import Floats
from fastml._estimator.classifier import (
    LinearClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._runtime.progress import track
from fastml._solvers.linear import Centred
from fastml._solvers.projections.cca import Canonical, fit_cca, regress_on_projections


class CCA(LinearClassifier):
    """Ridge-regularised canonical correlation analysis, then least squares on the projections.

    The weights maximise ``w'X'Y (Y'Y)^+ Y'X w / w'(X'X + penalty I) w``. We regress the labels on
    the projections and cut at 0.5, where the paper trains a classifier on them. It factors one
    dense matrix, of the size of the features or of the rows, whichever are fewer.

    Parameters
    ----------
    n_components : int, default=25
        There are at most as many as labels.
    alpha : float, default=0.1
        The penalty, as a share of the mean diagonal entry of X'X, so that units do not matter.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    coef_, intercept_ : ndarrays of shapes (n_labels, n_features) and (n_labels,)
        The scores are ``X @ coef_.T + intercept_``.
    x_weights_ : ndarray of shape (n_features, components found)
        The projection.
    correlations_ : ndarray
        The regularised canonical correlations, highest first.

    References
    ----------
    L. Sun, S. Ji and J. Ye, "Canonical correlation analysis for multilabel classification: A
    least-squares formulation, extensions, and analysis", IEEE TPAMI, 2011.

    Examples
    --------
    >>> from fastml import CCA, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = CCA().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "n_components": [COUNT],
        "alpha": [POSITIVE],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "x_weights_": f.floats("features", "components"),
        "correlations_": f.floats("components"),
    }

    def __init__(
        self,
        *,
        n_components: int = 25,
        alpha: float = 0.1,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        # Scaled so that the diagonal of X'X averages the number of rows.
        centred = Centred(X, X.shape[1], data.sample_weight)
        labels = Y.astype(float)
        canonical = fit_cca(centred, labels, self.n_components, self.alpha * centred.n_rows)
        weights = self._project(centred, canonical)
        self._adopt(regress_on_projections(centred, weights, labels), 0.5)
        self.x_weights_ = centred.scale * weights
        self.correlations_ = canonical.correlations

    def _project(self, X: Centred, canonical: Canonical) -> Floats:
        return canonical.weights


class SparseCCA(CCA):
    """`CCA` with an L1 penalty on the feature weights.

    CCA's weights solve a least-squares problem whose targets are the labels' canonical variates.
    The paper seeks its solution of least L1 norm, which is only sparse with more features than
    rows. We use the penalised form, an elastic net for each component, which is sparse for any
    shape. It costs `CCA` plus coordinate descent.

    Parameters
    ----------
    lambda_w : float, default=0.1
        The L1 penalty, as a multiple of the root mean square of the features' covariances with
        the variate. The other parameters are those of `CCA`, whose correlations it reports.

    References
    ----------
    D. Chu, L.-Z. Liao, M. K. Ng and X. Zhang, "Sparse canonical correlation analysis: New
    formulation and algorithm", IEEE TPAMI, 2013.

    Examples
    --------
    >>> from fastml import SparseCCA, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = SparseCCA().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "n_components": [COUNT],
        "alpha": [POSITIVE],
        "lambda_w": [POSITIVE],
    }

    def __init__(
        self,
        *,
        n_components: int = 25,
        alpha: float = 0.1,
        lambda_w: float = 0.1,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.lambda_w = lambda_w
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _project(self, X: Centred, canonical: Canonical) -> Floats:
        from sklearn.linear_model import ElasticNet

        weights = np.zeros_like(canonical.weights)
        rows = X.rows.tocsc() if sparse.issparse(X.rows) else np.asfortranarray(X.rows)
        for k in track(range(weights.shape[1]), "sparse weights"):
            variate = canonical.label_variates[:, k]
            l1 = self.lambda_w * np.sqrt(np.mean(X.transposed_dot(variate) ** 2)) / X.n_rows
            total = l1 + self.alpha
            net = ElasticNet(total, l1_ratio=l1 / total, tol=1e-9, max_iter=10_000, random_state=0)
            weights[:, k] = net.fit(rows, variate, X.row_weights).coef_
        return weights
