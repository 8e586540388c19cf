"""Schirn: sparse noise under high-rank predictions."""

from typing import Any, ClassVar

from fastml._checks import fields as f
from fastml._checks.parameters import COUNT, NON_NEGATIVE, POSITIVE, SHARE
from fastml._estimator.classifier import LinearClassifier, PartialLabelClassifier
from fastml._estimator.training import TrainingData
from fastml._solvers.baselines.high_rank import fit_high_rank
from fastml._solvers.linear import RangeScaled


class Schirn(PartialLabelClassifier, LinearClassifier):
    """Schirn: a linear model that drops a sparse set of candidates, and keeps its rank high.

    It lowers ``|X W + b - (Y - N)|^2 + alpha |N|_1 + beta |W|^2 - 2 rank_weight |X W + b|_*``. The
    noise N is 0 or 1 and lies within Y. The problem is not convex; we follow the authors'
    augmented Lagrangian, with their start and their schedule.

    Our choices: each feature is scaled to a range of 1, and we add the free intercept b. The
    authors' program leaves scaling to its user. We decompose one matrix, of the size of the
    features or of the rows, whichever are fewer, and take only thin singular vectors.

    Parameters
    ----------
    alpha, beta, rank_weight : float, default=0.5, 0.1 and 0.04
        As in the authors' example, where the last is lambda. They tune `beta` from 0.1 to 1,000
        for each data set, and wide data needs the larger values.
    threshold : float, default=0.8
        The output above which a label is predicted, as in the authors' program. A single label is
        cut at 0.5.
    max_iter : int, default=100
        Iterations, all of which are taken.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    coef_, intercept_ : ndarrays of shapes (n_labels, n_features) and (n_labels,)
        The scores are ``X @ coef_.T + intercept_``.
    denoised_labels_ : ndarray of shape (n_samples, n_labels)
        Y - N.
    n_iter_ : int

    References
    ----------
    C. Si, Y. Cui, F. Yang, X. Yang and W. Shen, "Revisiting sparsity constraint under high-rank
    property in partial multi-label learning", arXiv:2505.20938, 2025. The authors' program is
    cuiyidan0514/Schirn on GitHub.

    Examples
    --------
    >>> from fastml import Schirn, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, false_candidate_rate=0.2, random_state=0)
    >>> model = Schirn().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[0, 1, 1, 0],
           [0, 0, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PartialLabelClassifier._parameter_constraints,
        "alpha": [NON_NEGATIVE],
        "beta": [POSITIVE],
        "rank_weight": [NON_NEGATIVE],
        "threshold": [SHARE],
        "max_iter": [COUNT],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "denoised_labels_": f.diagnostic(f.floats("rows", "labels")),
        "n_iter_": f.count(),
    }

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.1,
        rank_weight: float = 0.04,
        threshold: float = 0.8,
        max_iter: int = 100,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.rank_weight = rank_weight
        self.threshold = threshold
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        Y = data.Y
        X = RangeScaled(data.X, 1, data.sample_weight)
        weights, intercept, noise = fit_high_rank(
            X,
            Y,
            alpha=self.alpha,
            beta=self.beta,
            rank_weight=self.rank_weight,
            n_iter=self.max_iter,
        )
        self.denoised_labels_ = data.restore((Y & ~noise).astype(float))
        self.n_iter_ = self.max_iter
        self._adopt(X.model(weights, intercept), self.threshold if Y.shape[1] > 1 else 0.5)
