"""PML-LENFN: label enhancement by near and far neighbours, with non-linear guidance."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from fastml._checks import fields as f
from fastml._checks.parameters import COUNT, NON_NEGATIVE, POSITIVE, SHARE
from fastml._core.arrays import Floats, Matrix
from fastml._estimator.classifier import LinearClassifier, PartialLabelClassifier
from fastml._estimator.training import TrainingData
from fastml._solvers.baselines.near_far import Penalties, enhance_by_neighbors, fit_guided
from fastml._solvers.linear import RangeScaled, require_weights

# Above this, the network's steps diverge.
_MAX_LAMBDA4 = 1000
# The authors' limit often ends the fit, so only reaching a lower one warns.
_AUTHORS_ROUNDS = 200


class PMLLENFN(PartialLabelClassifier, LinearClassifier):
    """PML-LENFN: candidates reweighted by near and far rows, and a linear model with a guide.

    Each candidate becomes ``alpha + (1 - alpha - beta) near + beta (1 - far)``, with the shares of
    the near and of the far rows that have its label. A linear model is fitted to these values J and
    to a small network, which is fitted to it in turn: ``|X W - J|^2 + |X W - sigmoid(X V) U|^2 +
    lambda1 |W|^2 + lambda2 tr(W L W') + lambda3 |U|^2 + lambda4 |V|^2``. L is the Laplacian of the
    labels' co-occurrence.

    Our choices: each feature is scaled to [-1, 1], as the authors' program does beforehand; the
    intercept is not penalised; negative eigenvalues of L count as 0; the guide starts at 0; and the
    first row is a neighbour like any other, where the program skips it.
    Time is quadratic in the rows.

    Parameters
    ----------
    alpha, beta : float, default=0.7 and 0.1
        The weights of a row's own tag and of the far rows. They sum to at most 1.
    mu : float, default=0.2
        Near and far rows lie within this share of either end of a row's range of similarities.
    lambda1, lambda2, lambda3, lambda4 : float, default=10, 1, 0.01 and 10
        As in the authors' example.
    threshold : float, default=0.9
        As in the authors' program, a row's outputs are stretched to run from 0 to 1, and those
        above this are predicted. A single label is cut at 0.5 as it is.
    max_iter : int, default=200
        The authors' limit, which often ends the fit before `tol` does. Only a lower one warns.
    tol : float, default=1e-3
        Stop when a round lowers the objective by less than this share.
    random_state : int or RandomState, optional
        Seeds the network.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    coef_, intercept_ : ndarrays of shapes (n_labels, n_features) and (n_labels,)
        The outputs are ``X @ coef_.T + intercept_``, and the scores are those less the row's cut.
    label_confidence_ : ndarray of shape (n_samples, n_labels)
        J. It is not a probability.
    n_iter_ : int

    References
    ----------
    Y. Chen, Y. Wu, N. Han, X. Fang, B. Chen and J. Wen, "Partial multi-label learning based on
    near-far neighborhood label enhancement and nonlinear guidance", ACM Multimedia, 2024. The
    authors' program is CcAmbiguous/PML-LENFN on GitHub.

    Examples
    --------
    >>> from fastml import PMLLENFN, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, false_candidate_rate=0.2, random_state=0)
    >>> model = PMLLENFN(random_state=0).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[0, 1, 1, 0],
           [1, 0, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PartialLabelClassifier._parameter_constraints,
        "alpha": [SHARE],
        "beta": [SHARE],
        "mu": [SHARE],
        "threshold": [SHARE],
        "lambda1": [POSITIVE],
        "lambda3": [POSITIVE],
        "lambda2": [NON_NEGATIVE],
        "lambda4": [NON_NEGATIVE],
        "tol": [NON_NEGATIVE],
        "max_iter": [COUNT],
        "random_state": ["random_state"],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "label_confidence_": f.diagnostic(f.floats("rows", "labels")),
        "n_iter_": f.count(),
    }

    def __init__(
        self,
        *,
        alpha: float = 0.7,
        beta: float = 0.1,
        mu: float = 0.2,
        lambda1: float = 10.0,
        lambda2: float = 1.0,
        lambda3: float = 0.01,
        lambda4: float = 10.0,
        threshold: float = 0.9,
        max_iter: int = 200,
        tol: float = 1e-3,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.mu = mu
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.lambda3 = lambda3
        self.lambda4 = lambda4
        self.threshold = threshold
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        if self.alpha + self.beta > 1 + 1e-12:
            raise ValueError("alpha and beta are shares of one weight. Make their sum at most 1.")
        if self.lambda4 > _MAX_LAMBDA4:
            raise ValueError(
                f"The network's steps diverge at this lambda4. Give at most {_MAX_LAMBDA4}."
            )
        Y = data.Y
        X = RangeScaled(data.X, 2, data.sample_weight)
        require_weights(X.shape[1] + Y.shape[1], Y.shape[1], 8)
        enhanced = enhance_by_neighbors(X, Y, self.alpha, self.beta, self.mu)
        weights, intercept, self.n_iter_ = fit_guided(
            X,
            enhanced,
            Penalties(self.lambda1, self.lambda2, self.lambda3, self.lambda4),
            check_random_state(self.random_state),
            tol=self.tol,
            max_iter=self.max_iter,
        )
        if self.n_iter_ == self.max_iter and self.max_iter < _AUTHORS_ROUNDS:
            self._warn_unconverged("the alternation")
        self.label_confidence_ = data.restore(enhanced)
        self._adopt(X.model(weights, intercept), 0)

    def _decision_function(self, X: Matrix) -> Floats:
        outputs = super()._decision_function(X)
        if self.n_labels_ == 1:
            return outputs - 0.5
        lowest = outputs.min(axis=1, keepdims=True)
        return outputs - lowest - self.threshold * np.ptp(outputs, axis=1, keepdims=True)
