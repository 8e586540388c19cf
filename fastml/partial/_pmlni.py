"""PML-NI: noisy label identification."""

from typing import Any, ClassVar

from fastml._checks import fields as f
from fastml._checks.parameters import COUNT, NON_NEGATIVE, POSITIVE
from fastml._estimator.classifier import LinearClassifier, PartialLabelClassifier
from fastml._estimator.training import TrainingData
from fastml._solvers.baselines.noisy_label_identification import split_weights
from fastml._solvers.linear import RangeScaled
from fastml.partial._noise_cut import cut_under_noise


class PMLNI(PartialLabelClassifier, LinearClassifier):
    """PML-NI: a low-rank linear classifier U, beside a sparse linear model V of the false tags.

    It minimises ``|Y - X W - b|^2 / 2 + alpha |W|^2 / 2 + beta |U|_* + gamma |V|_1`` with
    W = U + V, and predicts with U. No matrix has a nuclear norm above its L1 norm, so V is zero
    unless `gamma` is below `beta`.

    Our choices: each feature is scaled to a range of 2, as the authors' program does beforehand;
    the intercept is not penalised; and ADMM has a fixed step, so that it factors one matrix.
    The authors' program fits its threshold to the true labels. Ours is 0.5, or the cut of the noise
    model of `NoiseAwareClassifier` where that finds uniform noise.

    Parameters
    ----------
    alpha, beta, gamma : float, default=10, 0.5 and 0.5
        The weights of the three norms, as in the authors' example. They call the first lambda.
    max_iter : int, default=500
    tol : float, default=1e-3
        ADMM's residuals at which it stops, relative to the size of W.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    coef_, intercept_ : ndarrays of shapes (n_labels, n_features) and (n_labels,)
        U, for the features as given. The scores are ``X @ coef_.T + intercept_``.
    noise_coef_ : ndarray of shape (n_labels, n_features)
        V, likewise.
    n_iter_ : int

    References
    ----------
    M.-K. Xie and S.-J. Huang, "Partial multi-label learning with noisy label identification",
    IEEE Transactions on Pattern Analysis and Machine Intelligence, 2022.

    Examples
    --------
    >>> from fastml import PMLNI, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, false_candidate_rate=0.2, random_state=0)
    >>> model = PMLNI().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PartialLabelClassifier._parameter_constraints,
        "alpha": [POSITIVE],
        "beta": [NON_NEGATIVE],
        "gamma": [NON_NEGATIVE],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "noise_coef_": f.diagnostic(f.floats("labels", "features")),
        "n_iter_": f.count(),
    }

    def __init__(
        self,
        *,
        alpha: float = 10.0,
        beta: float = 0.5,
        gamma: float = 0.5,
        max_iter: int = 500,
        tol: float = 1e-3,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        Y = data.Y.astype(float)
        X = RangeScaled(data.X, 2, data.sample_weight)
        U, V, self.n_iter_, converged = split_weights(
            X,
            Y,
            alpha=self.alpha,
            beta=self.beta,
            gamma=self.gamma,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        if not converged:
            self._warn_unconverged("ADMM")
        model = X.model(U, X.average(Y))
        self.noise_coef_ = V.T * X.factors
        cut = cut_under_noise(model, data)
        self._adopt(model, 0.5 if cut is None else cut)
