"""PML-LRS: low-rank and sparse decomposition of the candidates."""

from typing import Any, ClassVar

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
)
from fastml._estimator.classifier import (
    LinearClassifier,
    PartialLabelClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._solvers.baselines.low_rank_sparse import decompose
from fastml._solvers.linear import Centred

# At this size of X, noise in Y pulls on W about as hard as a nuclear norm of weight 1 resists.
_SUM_OF_SQUARES = 10


class PMLLRS(PartialLabelClassifier, LinearClassifier):
    """PML-LRS: the candidates are a low-rank truth P plus sparse noise Q, and P is linear in X.

    ADMM minimises ``|P - X W - b|^2 + eta |W|_* + gamma |P|_* + beta |Q|_1`` with Y = P + Q. We add
    the free intercept b, scale X by one factor to a sum of squares of 10, and cut at 0.5, which
    under heavy noise predicts too much. It factors one dense matrix, of the size of the features
    or of the rows, whichever are fewer; a step costs O(non-zeros x labels + rows x labels^2).

    Parameters
    ----------
    eta, gamma, beta : float, default=1, 0.1 and 1
        The weights of the three norms, as the authors suggest.
    max_iter : int, default=2000
    tol : float, default=1e-4
        ADMM's residuals at which it stops, relative to the size of Y.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    coef_, intercept_ : ndarrays of shapes (n_labels, n_features) and (n_labels,)
        The scores are ``X @ coef_.T + intercept_``.
    denoised_labels_ : ndarray of shape (n_samples, n_labels)
        P.
    n_iter_ : int

    References
    ----------
    L. Sun et al., "Partial multi-label learning by low-rank and sparse decomposition", AAAI, 2019.

    Examples
    --------
    >>> from fastml import PMLLRS, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, false_candidate_rate=0.2, random_state=0)
    >>> model = PMLLRS().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PartialLabelClassifier._parameter_constraints,
        "eta": [NON_NEGATIVE],
        "gamma": [NON_NEGATIVE],
        "beta": [POSITIVE],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "denoised_labels_": f.diagnostic(f.floats("rows", "labels")),
        "n_iter_": f.count(low=0),
    }

    def __init__(
        self,
        *,
        eta: float = 1.0,
        gamma: float = 0.1,
        beta: float = 1.0,
        max_iter: int = 2000,
        tol: float = 1e-4,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.eta = eta
        self.gamma = gamma
        self.beta = beta
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        centred = Centred(X, _SUM_OF_SQUARES / data.weights.sum(), data.sample_weight)
        weights, denoised, self.n_iter_, converged = decompose(
            centred,
            Y.astype(float),
            eta=self.eta,
            gamma=self.gamma,
            beta=self.beta,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        if not converged:
            self._warn_unconverged("ADMM")
        self.denoised_labels_ = data.restore(denoised)
        self._adopt(centred.model(weights, centred.average(denoised)), 0.5)
