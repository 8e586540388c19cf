"""Partial least squares regression of the labels on the features."""

from typing import Any, ClassVar

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    NON_NEGATIVE,
)
from fastml._estimator.classifier import (
    LinearClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._solvers.projections.pls import fit_pls


class PLS(LinearClassifier):
    """PLS2 regression of the labels on the features by NIPALS, cut at 0.5.

    Each component is the direction of the deflated features that covaries most with the labels.
    It equals scikit-learn's ``PLSRegression(scale=False)``, but iterates on X'Y and never makes X
    dense: a component costs two passes over X, and an iteration O(n_features n_labels).

    Parameters
    ----------
    n_components : int, default=25
        Fewer are used once the features, or their covariance with the labels, are exhausted.
    max_iter : int, default=1000
        NIPALS iterations for each component.
    tol : float, default=1e-5
        The change in the label weights at which a component has converged.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    coef_, intercept_ : ndarrays of shapes (n_labels, n_features) and (n_labels,)
        The scores are ``X @ coef_.T + intercept_``.
    x_weights_ : ndarray of shape (n_features, components found)
        The unit weights of each component, on the deflated features.
    n_iter_ : int
        The most iterations that a component took.

    References
    ----------
    A.-L. Boulesteix and K. Strimmer, "Partial least squares: A versatile tool for the analysis of
    high-dimensional genomic data", Briefings in Bioinformatics, 2007.

    Examples
    --------
    >>> from fastml import PLS, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = PLS(n_components=5).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "n_components": [COUNT],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "x_weights_": f.floats("features", "components"),
        "n_iter_": f.count(low=0),
    }

    def __init__(
        self,
        *,
        n_components: int = 25,
        max_iter: int = 1000,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        result = fit_pls(
            X,
            Y.astype(float),
            data.sample_weight,
            n_components=self.n_components,
            lambda_w=getattr(self, "lambda_w", 0.0),
            lambda_c=getattr(self, "lambda_c", 0.0),
            tol=self.tol,
            max_iter=self.max_iter,
        )
        self._adopt(result.model, 0.5)
        self.x_weights_ = result.weights
        self.n_iter_ = max(result.n_iter, default=0)
        self._warn_if_most_unconverged(result.converged)


class SparsePLS(PLS):
    """`PLS` whose feature weights are soft-thresholded in every NIPALS iteration.

    That is the L1-penalised weight vector. As in `SWIM`, we make the threshold relative to the
    weights' root mean square, and always keep the largest. The cost is that of `PLS`.

    Parameters
    ----------
    lambda_w : float, default=0.1
        The threshold on the feature weights. The other parameters are those of `PLS`.

    References
    ----------
    D. Lee, W. Lee, Y. Lee and Y. Pawitan, "Sparse partial least-squares regression and its
    applications to high-throughput data analysis", Chemometrics and Intelligent Laboratory
    Systems, 2011.

    Examples
    --------
    >>> from fastml import SparsePLS, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = SparsePLS(n_components=5).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "n_components": [COUNT],
        "lambda_w": [NON_NEGATIVE],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE],
    }

    def __init__(
        self,
        *,
        n_components: int = 25,
        lambda_w: float = 0.1,
        max_iter: int = 1000,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.lambda_w = lambda_w
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose


class PPLSMD(PLS):
    """Penalised PLS for multi-label data: both feature and label weights are soft-thresholded.

    Each component so follows a few labels and a few features. We make the thresholds relative, as
    in `SparsePLS`, and regress all labels on the components. The cost is that of `PLS`.
    The paper's abstract penalises only the label loadings; for that form, give ``lambda_w=0``.

    Parameters
    ----------
    lambda_w, lambda_c : float, default=0.1
        The thresholds on the feature and the label weights. The rest are those of `PLS`.

    References
    ----------
    H. Liu, Z. Ma, S. Zhang and X. Wu, "Penalized partial least square discriminant analysis with
    l1-norm for multi-label data", Pattern Recognition, 2015.

    Examples
    --------
    >>> from fastml import PPLSMD, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = PPLSMD(n_components=5).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "n_components": [COUNT],
        "lambda_w": [NON_NEGATIVE],
        "lambda_c": [NON_NEGATIVE],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE],
    }

    def __init__(
        self,
        *,
        n_components: int = 25,
        lambda_w: float = 0.1,
        lambda_c: float = 0.1,
        max_iter: int = 1000,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.lambda_w = lambda_w
        self.lambda_c = lambda_c
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose
