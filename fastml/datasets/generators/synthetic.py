"""A seeded multi-label problem of any size."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.utils import check_random_state

from fastml._checks.validation import check_integer, check_real
from fastml._core.arrays import Floats
from fastml._io.dataset import Dataset
from fastml._runtime.memory import require_memory, row_blocks
from fastml.datasets.generators.noise import add_label_noise

# So that the cost of a label does not grow with the number of labels.
_MOST_FACTORS = 32
# The weight of a score's non-linear term, beside a linear term of unit variance.
_BEND = 0.8
# The first label's log odds are this far above the middle, and the last label's as far below.
_IMBALANCE = 1.25
# The thresholds are quantiles of so many scores, which fixes a frequency to about 0.005.
_CALIBRATION_ROWS = 10_000


def make_multilabel(
    n_samples: int = 1000,
    *,
    n_features: int = 20,
    n_labels: int = 5,
    cardinality: float = 2.0,
    ambiguity: float = 0.3,
    false_candidate_rate: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> Dataset:
    """Generate correlated labels of unequal frequency that can be learned from the features.

    The features are standard normal. A few linear mixtures of them drive all the labels: a
    label is on where a mildly non-linear function of those, plus noise, passes a threshold.

    Parameters
    ----------
    n_samples : int, default=1000
        The number of rows.
    n_features : int, default=20
        The number of features.
    n_labels : int, default=5
        The number of labels. They run from the most frequent to the rarest.
    cardinality : float, default=2.0
        The expected number of true labels in a row, above 0 and below `n_labels`.
        Some rows may have none.
    ambiguity : float, default=0.3
        The standard deviation of the noise in a label's score, whose signal has one of about 1.
        At 0 the features determine the true labels.
    false_candidate_rate : float or array-like of shape (n_labels,), optional
        If given, `Y` holds candidates drawn as in `add_label_noise`, and `Y_true` the truth.
    random_state : int, RandomState or None, default=None
        Pass an int for the same result on every call. Each seed is a different problem, so
        take training and test rows from one call.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> make_multilabel(200, false_candidate_rate=0.3, random_state=0)
    Dataset(200 rows, 20 features, 5 labels, with Y_true)
    """
    n_samples = check_integer(n_samples, "n_samples", low=1)
    n_features = check_integer(n_features, "n_features", low=1)
    n_labels = check_integer(n_labels, "n_labels", low=1)
    ambiguity = check_real(ambiguity, "ambiguity", low=0)
    frequencies = _label_frequencies(n_labels, cardinality)
    bytes_per_label = 4 if false_candidate_rate is None else 10  # candidates take more copies
    require_memory(
        n_samples * (8 * n_features + bytes_per_label * n_labels),
        f"Generating {n_samples:,} rows",
        "Ask for fewer rows, features or labels.",
    )
    random = check_random_state(random_state)

    # Fewer factors than labels makes the labels correlated.
    n_factors = min(n_features, n_labels // 2 + 2, _MOST_FACTORS)
    mixing = _orthonormal_columns(random.standard_normal((n_features, n_factors)))
    directions = random.standard_normal((2, n_factors, n_labels))
    straight, bent = directions / np.linalg.norm(directions, axis=1, keepdims=True)

    def draw_scores(factors: Floats) -> Floats:
        scores = factors @ straight + _BEND * np.abs(factors @ bent)
        return scores + ambiguity * random.standard_normal(scores.shape)

    # Orthonormal mixing keeps the factors standard normal, so they can be sampled without X.
    sample = draw_scores(random.standard_normal((_CALIBRATION_ROWS, n_factors)))
    thresholds = [np.quantile(sample[:, j], 1 - frequencies[j]) for j in range(n_labels)]

    X = random.standard_normal((n_samples, n_features))
    Y = np.empty((n_samples, n_labels), dtype=np.int32)
    for rows in row_blocks(n_samples, 8 * (3 * n_labels + n_factors)):
        Y[rows] = draw_scores(X[rows] @ mixing) > thresholds
    if false_candidate_rate is None:
        return Dataset(X, Y)
    candidates = add_label_noise(Y, false_candidate_rate=false_candidate_rate, random_state=random)
    return Dataset(X, candidates, Y_true=Y)


def _label_frequencies(n_labels: int, cardinality: float) -> Floats:
    """Falling probabilities, evenly spaced in log odds, that sum to `cardinality`."""
    cardinality = check_real(cardinality, "cardinality", low=0)
    if not 0 < cardinality < n_labels:
        raise ValueError(
            f"cardinality, the mean number of labels in a row, must be above 0 and below "
            f"n_labels={n_labels}, not {cardinality:g}. Pass, say, cardinality={n_labels / 2:g}."
        )
    log_odds = logit(cardinality / n_labels) + np.linspace(_IMBALANCE, -_IMBALANCE, n_labels)
    reach = 2 * _IMBALANCE
    shift = brentq(lambda shift: expit(log_odds + shift).sum() - cardinality, -reach, reach)
    return expit(log_odds + shift)


def _orthonormal_columns(matrix: Floats) -> Floats:
    Q, R = np.linalg.qr(matrix)
    return Q * np.sign(np.diag(R))  # LAPACK builds may choose different signs
