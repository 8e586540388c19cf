"""fPML: feature-induced partial multi-label learning."""

from typing import Any, ClassVar

from sklearn.utils import check_random_state

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
)
from fastml._estimator.base import unequal_to_repeats
from fastml._estimator.classifier import (
    LinearClassifier,
    PartialLabelClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._solvers.baselines.factorisation import factorise
from fastml._solvers.linear import Centred


class FPML(PartialLabelClassifier, LinearClassifier):
    """fPML: labels and features share a low-rank factor, from which a sparse linear model learns.

    It minimises ``|Y - S G|^2 + lambda1 |X - S F|^2 + lambda2 |S G - X W - b|^2 + lambda3 |W|_1``
    over non-negative S and G. Candidates that the features do not support fade in S G.

    Our choices: F is free, so that features may be negative; they are centred, and scaled by one
    factor to unit mean variance; b is a free intercept; the cut is 0.5; and the factors are updated
    column by column. A round costs O(non-zeros x (n_components + 20 labels)).

    Parameters
    ----------
    n_components : int, default=50
        The rank of S; at most the number of rows.
    lambda1, lambda2, lambda3 : float, default=1, 1 and 10
        The weights of the terms, as the authors suggest.
    max_iter : int, default=500
    tol : float, default=1e-4
        Stop when a round lowers the objective by less than this share of its first value.
    random_state : int or RandomState, optional
        Seeds S.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    coef_, intercept_ : ndarrays of shapes (n_labels, n_features) and (n_labels,)
        The scores are ``X @ coef_.T + intercept_``.
    denoised_labels_ : ndarray of shape (n_samples, n_labels)
        S G.
    n_iter_ : int

    References
    ----------
    G. Yu, X. Chen, C. Domeniconi, J. Wang, Z. Li, Z. Zhang and X. Wu, "Feature-induced partial
    multi-label learning", ICDM, 2018.

    Examples
    --------
    >>> from fastml import FPML, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, false_candidate_rate=0.2, random_state=0)
    >>> model = FPML(random_state=0).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PartialLabelClassifier._parameter_constraints,
        "n_components": [COUNT],
        "lambda1": [NON_NEGATIVE],
        "lambda2": [POSITIVE],
        "lambda3": [NON_NEGATIVE],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE],
        "random_state": ["random_state"],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "denoised_labels_": f.diagnostic(f.floats("rows", "labels")),
        "n_iter_": f.count(low=0),
    }
    expected_failed_checks: ClassVar[dict[str, str]] = unequal_to_repeats(
        "each row, repeated or not, gets its own random start"
    )

    def __init__(
        self,
        *,
        n_components: int = 50,
        lambda1: float = 1.0,
        lambda2: float = 1.0,
        lambda3: float = 10.0,
        max_iter: int = 500,
        tol: float = 1e-4,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.lambda3 = lambda3
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        centred = Centred(X, X.shape[1], data.sample_weight)
        weights, denoised, objectives, converged = factorise(
            centred,
            Y.astype(float),
            min(self.n_components, len(Y)),
            check_random_state(self.random_state),
            lambda1=self.lambda1,
            lambda2=self.lambda2,
            lambda3=self.lambda3,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        if not converged:
            self._warn_unconverged("the factorisation")
        self.n_iter_ = len(objectives)
        self.denoised_labels_ = data.restore(denoised)
        self._adopt(centred.model(weights, centred.average(denoised)), 0.5)
