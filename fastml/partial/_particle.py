"""PARTICLE: pairwise classifiers on the candidates that propagation finds credible."""

from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from fastml._checks import fields as f
from fastml._checks.parameters import COUNT, ESTIMATOR, NON_NEGATIVE, SHARE, SHARE_BELOW_ONE
from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._estimator.classifier import (
    PartialLabelClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._estimator.wrapping import (
    binary_model,
    binary_scores,
    features_for,
    fit_binary,
    in_parallel,
)
from fastml._runtime.memory import require_memory
from fastml._solvers.baselines.propagation import elicit, propagate, reconstruction_weights
from fastml._solvers.label_sets import count_log_odds, tie_breakers
from fastml._solvers.linear import Centred
from fastml._solvers.neighbors.graph import find_neighbors, other_rows

# Pairs have few rows each, and at this scale the default model's penalty is firm enough for them.
_MEAN_SQUARE = 10
# The first label of a pair wins where the score exceeds this.
_WINNING_SCORE = 1e-9


class _Particle(PartialLabelClassifier):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PartialLabelClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "n_neighbors": [COUNT],
        "alpha": [SHARE_BELOW_ONE],
        "threshold": [SHARE],
        "max_iter": [COUNT],
        "tol": [NON_NEGATIVE],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "label_confidence_": f.diagnostic(f.floats("rows", "labels")),
        "credible_": f.diagnostic(f.booleans("rows", "labels")),
        "n_iter_": f.count(),
        "_pairs": f.integers("pairs", 2, below="labels+1"),
        "estimators_": f.sequence(binary_model, "pairs"),
        "_accuracies": f.probabilities("pairs"),
        "_scale": f.number(low=0),
        "_tie_breaks": f.floats("labels"),
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        n_neighbors: int = 10,
        alpha: float = 0.95,
        threshold: float = 0.9,
        max_iter: int = 1000,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.threshold = threshold
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _elicit(self, X: Matrix, Y: Bools) -> None:
        distances, neighbors = find_neighbors(X, None, other_rows(self.n_neighbors, len(Y)))
        weights = reconstruction_weights(X, neighbors)
        F, self.n_iter_, converged = propagate(
            weights, neighbors, Y, self.alpha, self.tol, self.max_iter
        )
        if not converged:
            self._warn_unconverged("label propagation")
        self.label_confidence_, self.credible_ = elicit(F, distances, neighbors, Y, self.threshold)
        self._tie_breaks = tie_breakers(self.credible_)

    def _fit_pairs(self, X: Matrix, Y: Bools, with_virtual: bool) -> None:
        """The virtual label, numbered last, beats non-candidates and loses to credible labels."""
        n_labels = Y.shape[1]
        require_memory(
            4 * n_labels**2 * (X.shape[1] + 64),
            f"A classifier for each pair of {n_labels:,} labels",
            "Drop the rarest labels, or use NoiseAwareClassifier.",
        )
        self._scale = Centred(X, _MEAN_SQUARE).scale if self.estimator is None else 1.0
        X = self._features(X)
        always = np.ones((len(Y), 1), bool)
        wins = np.hstack([self.credible_, always])
        loses = np.hstack([~Y, always])

        def fit_pair(pair: Indices) -> tuple[Any, float]:
            first, second = pair
            first_wins = wins[:, first] & loses[:, second]
            second_wins = wins[:, second] & loses[:, first]
            rows = np.flatnonzero(first_wins | second_wins)
            model = fit_binary(self.estimator, X[rows], first_wins[rows], None)
            if len(rows) == 0:
                return model, 0.0
            predicted = binary_scores(model, X[rows]) > _WINNING_SCORE
            return model, float(np.mean(predicted == first_wins[rows]))

        n_compared = n_labels + 1 if with_virtual else n_labels
        self._pairs = np.array(list(combinations(range(n_compared), 2)))
        fitted = in_parallel(fit_pair, self._pairs, "pairs of labels")
        self.estimators_ = [model for model, _ in fitted]
        self._accuracies = np.array([accuracy for _, accuracy in fitted])

    def _features(self, X: Matrix) -> Matrix:
        return features_for(self.estimator, X) * self._scale

    def _votes(self, X: Matrix, weights: Floats) -> Floats:
        X = self._features(X)
        votes = np.zeros((X.shape[0], self.n_labels_ + 1))
        for (first, second), model, weight in zip(
            self._pairs, self.estimators_, weights, strict=True
        ):
            first_wins = binary_scores(model, X) > _WINNING_SCORE
            votes[:, first] += weight * first_wins
            votes[:, second] += weight * ~first_wins
        return votes


class ParticleVLS(_Particle):
    """PARTICLE with virtual label splitting.

    The candidates are propagated over the neighbour graph, with non-negative reconstruction
    weights. Those whose pooled confidence is near their row's best are credible. For each pair of
    labels, a classifier learns from rows where one is credible and the other is no candidate.
    Labels that get more votes than a virtual label are predicted.

    Our choices: the mask to the candidates comes after propagation; a row's pooled confidences are
    stretched to run from 0 to 1; a vote weighs its classifier's training accuracy; equal votes rank
    by frequency; and the default base model is not the paper's SVM, and sees the rows scaled by one
    factor to a mean square of 10. The authors' program differs: it counts a row as its own
    neighbour, and scales the confidences otherwise. It costs a neighbour search, and a base model
    for each pair of labels. It takes no `sample_weight`.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The base model. By default logistic regression, which is saved as plain arrays.
    n_neighbors : int, default=10
    alpha : float, default=0.95
        The share of a row's confidence that comes from its neighbours.
    threshold : float, default=0.9
        The confidence from which a candidate is credible.
    max_iter : int, default=1000
    tol : float, default=1e-5
        The relative change at which propagation stops.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    label_confidence_ : ndarray of shape (n_samples, n_labels)
        The pooled confidences, which are not probabilities.
    credible_ : boolean ndarray of shape (n_samples, n_labels)
    estimators_ : list
        A classifier for each pair.
    n_iter_ : int

    References
    ----------
    J.-P. Fang and M.-L. Zhang, "Partial multi-label learning via credible label elicitation",
    AAAI, 2019.

    Examples
    --------
    >>> from fastml import ParticleVLS, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, false_candidate_rate=0.2, random_state=0)
    >>> model = ParticleVLS().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 0, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        self._elicit(X, Y)
        self._fit_pairs(X, Y, with_virtual=True)

    def _decision_function(self, X: Matrix) -> Floats:
        votes = self._votes(X, self._accuracies)
        return votes[:, :-1] - votes[:, -1:] + self._tie_breaks


class ParticleMAP(_Particle):
    """PARTICLE with maximum a posteriori reasoning on the pairwise votes.

    Credible labels and pairwise classifiers are those of `ParticleVLS`, as are the parameters,
    attributes and cost. A label's score is the log odds that it is credible, given its number of
    votes. We count the votes on the row itself, and estimate the odds from the training rows
    alone, with Laplace smoothing. It takes no `sample_weight`.

    References
    ----------
    J.-P. Fang and M.-L. Zhang, "Partial multi-label learning via credible label elicitation",
    AAAI, 2019.

    Examples
    --------
    >>> from fastml import ParticleMAP, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, false_candidate_rate=0.2, random_state=0)
    >>> model = ParticleMAP().fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 0, 0, 0],
           [1, 0, 0, 0]], dtype=int32)
    """

    _fitted: ClassVar[dict[str, f.Check]] = {"_log_odds": f.floats("votes+1", "labels")}

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        self._elicit(X, Y)
        # A single label has no other to be compared with.
        self._fit_pairs(X, Y, with_virtual=Y.shape[1] == 1)
        most_votes = max(1, Y.shape[1] - 1)
        self._log_odds = count_log_odds(self._counts(X), self.credible_, most_votes, smoothing=1)

    def _check_relations(self, sizes: f.Sizes) -> None:
        super()._check_relations(sizes)
        most = np.bincount(self._pairs.ravel(), minlength=1).max()
        f.require(most <= sizes["votes"], "a label can get more votes than _log_odds covers")

    def _counts(self, X: Matrix) -> Indices:
        """A pair that had no rows to learn from has no vote."""
        return self._votes(X, np.sign(self._accuracies))[:, :-1].astype(np.intp)

    def _decision_function(self, X: Matrix) -> Floats:
        return np.take_along_axis(self._log_odds, self._counts(X), axis=0) + self._tie_breaks
