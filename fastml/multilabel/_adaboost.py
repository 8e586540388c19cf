"""Boosted decision stumps over (row, label) pairs."""

from typing import Any, ClassVar

from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    whole,
)
from fastml._core.arrays import Floats, Matrix
from fastml._estimator.base import WeightedEstimator
from fastml._estimator.classifier import (
    MultilabelClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._runtime.memory import require_memory
from fastml._solvers.baselines.boosting import Stumps, boost, vote


class AdaBoostMH(MultilabelClassifier, WeightedEstimator):
    """Real AdaBoost.MH: boosted stumps that each cut one feature and vote on every label.

    A round picks the cut that minimises Z = 2 sum sqrt(W+ W-) over the labels and its two sides,
    votes half the log of W+ / W-, smoothed by one pair's first weight, and reweights the pairs.
    We try only `max_bins` - 1 cuts of a feature. A round costs O(non-zeros x labels).

    Mulan's differs: it runs Weka's discrete AdaBoost.M1 on (row, label) pairs, for 10 rounds.

    Parameters
    ----------
    n_estimators : int, default=300
        Rounds.
    max_bins : int, default=32
        A feature with no more distinct values than this gets every possible cut.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    features_, thresholds_ : ndarrays of shape (n_estimators,)
        Each stump's cut.
    votes_ : ndarray of shape (n_estimators, 2, n_labels)
        Its votes at or below the cut, and above it.

    References
    ----------
    R. E. Schapire and Y. Singer, "BoosTexter: A boosting-based system for text categorization",
    Machine Learning, 2000.

    Examples
    --------
    >>> from fastml import AdaBoostMH, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = AdaBoostMH().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **MultilabelClassifier._parameter_constraints,
        "n_estimators": [COUNT],
        "max_bins": [whole(2, 1024)],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "features_": f.integers("rounds", below="features"),
        "thresholds_": f.floats("rounds", finite=False),
        "votes_": f.floats("rounds", 2, "labels"),
    }

    def __init__(
        self,
        *,
        n_estimators: int = 300,
        max_bins: int = 32,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_bins = max_bins
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        require_memory(
            48 * (X.size + X.shape[1] * self.max_bins), "Binning the features", "Lower max_bins."
        )
        self.features_, self.thresholds_, self.votes_ = boost(
            X, Y, data.weights, self.n_estimators, self.max_bins
        )

    def _decision_function(self, X: Matrix) -> Floats:
        return vote(X, Stumps(self.features_, self.thresholds_, self.votes_))
