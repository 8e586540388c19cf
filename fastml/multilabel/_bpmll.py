"""A neural network trained to rank labels."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from fastml import _core
from fastml._checks import fields as f
from fastml._checks.parameters import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
)
from fastml._core.arrays import Floats, Indices, Matrix, compress_if_sparse
from fastml._estimator.base import WeightedEstimator, unequal_to_repeats
from fastml._estimator.classifier import (
    MultilabelClassifier,
)
from fastml._estimator.training import TrainingData
from fastml._runtime.memory import require_memory
from fastml._runtime.progress import track
from fastml._solvers.label_sets import best_cuts, with_pairs
from fastml._solvers.linear import Centred, Linear, linear_field

# The features are scaled so that the rows have this mean squared length.
_MEAN_SQUARE = 4
# The thresholds' fit takes a trace of ridge, because saturated outputs are nearly constant.
_THRESHOLD_RIDGE = 1e-4


class BPMLL(MultilabelClassifier, WeightedEstimator):
    """BP-MLL: one tanh hidden layer and tanh outputs, with a pairwise exponential loss.

    Row by row, gradient descent lowers the mean of exp(false output - true output) over a row's
    pairs of labels. A linear function of the outputs then gives each row its threshold, fitted
    by least squares to the training rows' best cuts. We centre the features and scale them all by
    one factor, and apply weight decay once an epoch. An epoch costs O(non-zeros x n_hidden).
    It visits a row as many times as its weight, on average.

    Parameters
    ----------
    n_hidden : int, optional
        By default a fifth of the features, as in the paper, but from 8 to 256.
    learning_rate : float, default=0.01
        At the paper's 0.05, the noise of the steps can saturate every output at once.
    n_epochs : int, default=100
    alpha : float, default=0.1
        Weight decay: the penalty is ``alpha / 2`` times the sum of the squared weights.
    random_state : int or RandomState, optional
        Seeds the first weights and the order of the rows.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    References
    ----------
    M.-L. Zhang and Z.-H. Zhou, "Multilabel neural networks with applications to functional
    genomics and text categorization", IEEE TKDE, 2006.

    Examples
    --------
    >>> from fastml import BPMLL, datasets
    >>> data = datasets.make_multilabel(300, n_labels=4, random_state=0)
    >>> model = BPMLL(random_state=0).fit(data.X, data.Y)
    >>> model.predict(data.X[:2])
    array([[1, 1, 1, 0],
           [1, 1, 0, 0]], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **MultilabelClassifier._parameter_constraints,
        "n_hidden": [COUNT, None],
        "learning_rate": [POSITIVE],
        "n_epochs": [COUNT],
        "alpha": [NON_NEGATIVE],
        "random_state": ["random_state"],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "_hidden": linear_field("features", "hidden"),
        "_output": linear_field("hidden", "labels"),
        "_threshold": linear_field("labels", 1),
    }
    expected_failed_checks: ClassVar[dict[str, str]] = unequal_to_repeats(
        "the descent depends on the order of the rows"
    )

    def __init__(
        self,
        *,
        n_hidden: int | None = None,
        learning_rate: float = 0.01,
        n_epochs: int = 100,
        alpha: float = 0.1,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_hidden = n_hidden
        self.learning_rate = learning_rate
        self.n_epochs = n_epochs
        self.alpha = alpha
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, data: TrainingData) -> None:
        X = data.X
        Y = data.Y
        random = check_random_state(self.random_state)
        n_features = X.shape[1]
        n_labels = Y.shape[1]
        n_hidden = self.n_hidden or min(max(n_features // 5, 8), 256)
        require_memory(
            16 * n_hidden * (n_features + n_labels + len(Y)) + 16 * data.weights.sum(),
            "The network",
            "Lower n_hidden, or the weights.",
        )
        centred = Centred(X, _MEAN_SQUARE, data.sample_weight)
        rows = compress_if_sparse(centred.rows, 1.0)
        targets = with_pairs(Y)
        ranked = np.flatnonzero(targets.any(axis=1) & ~targets.all(axis=1))
        hidden = random.uniform(-0.5, 0.5, (n_features + 1, n_hidden))
        output = random.uniform(-0.5, 0.5, (n_hidden + 1, targets.shape[1])) / np.sqrt(n_hidden)
        for _ in track(range(self.n_epochs), "epochs"):
            order = random.permutation(_visits(ranked, data.weights[ranked], random))
            _core.backpropagate(rows, targets, order, hidden, output, self.learning_rate)
            for layer in (hidden, output):
                layer[:-1] /= 1 + self.learning_rate * self.alpha
        self._hidden = centred.model(hidden[:-1], hidden[-1] + centred.offset @ hidden[:-1])
        self._output = Linear(output[:-1, :n_labels].copy(), output[-1, :n_labels])
        scores = self._outputs(X)
        cuts = best_cuts(scores, Y.astype(float)) if n_labels > 1 else np.zeros(len(Y))
        inputs = Centred(scores, None, data.sample_weight)
        solve = inputs.ridge_solver(_THRESHOLD_RIDGE * inputs.n_rows)
        weights = solve(inputs.transposed_dot(cuts[:, None]))
        self._threshold = inputs.model(weights, inputs.average(cuts[:, None]))

    def _outputs(self, X: Matrix) -> Floats:
        return np.tanh(self._output(np.tanh(self._hidden(X))))

    def _decision_function(self, X: Matrix) -> Floats:
        scores = self._outputs(X)
        return scores - self._threshold(scores)


def _visits(rows: Indices, weights: Floats, random: np.random.RandomState) -> Indices:
    counts = weights.astype(np.intp)
    if (counts < weights).any():
        counts += random.random_sample(len(rows)) < weights - counts
    return np.repeat(rows, counts)
