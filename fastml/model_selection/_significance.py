"""Tests of whether methods differ."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from fastml._core.arrays import Floats


class FriedmanTest(NamedTuple):
    """Friedman's test over settings, with Nemenyi's test for each pair. Rank 1 is the best."""

    statistic: float
    p_value: float
    mean_ranks: dict[str, float]
    critical_difference: float
    pairwise_p_values: dict[tuple[str, str], float]
    n_settings: int


def paired_t_test(differences: Floats, overlap: float) -> float:
    """The two-sided p-value. `overlap` is Nadeau and Bengio's test / training size, or else 0."""
    if len(differences) < 2:
        raise ValueError("A t-test needs at least two folds. Raise cv or n_repeats.")
    # Differences of rounding alone have almost no variance, and would look significant.
    differences = differences.round(12)
    spread = np.sqrt(differences.var(ddof=1) * (1 / len(differences) + overlap))
    if spread == 0:
        return float(differences.mean() == 0)
    return float(2 * stats.t.sf(abs(differences.mean()) / spread, len(differences) - 1))


def friedman_test(losses: Floats, names: list[str], alpha: float) -> FriedmanTest:
    """`losses` has a row for each setting and a column for each method (Demsar, 2006)."""
    n_settings, n_methods = losses.shape
    ranks = stats.rankdata(losses.round(12), axis=1)
    means, middle = ranks.mean(axis=0), (n_methods + 1) / 2
    # This form corrects for ties, and unlike SciPy's it takes two methods.
    scatter = np.sum((ranks - middle) ** 2)
    statistic = (n_methods - 1) * n_settings**2 * np.sum((means - middle) ** 2) / (scatter or 1)
    unit = np.sqrt(n_methods * (n_methods + 1) / (12 * n_settings))
    spread = stats.studentized_range(n_methods, np.inf)
    return FriedmanTest(
        float(statistic),
        float(stats.chi2.sf(statistic, n_methods - 1)),
        {names[j]: float(means[j]) for j in np.argsort(means, kind="stable").tolist()},
        float(spread.ppf(1 - alpha) * unit),
        {
            (first, second): float(spread.sf(abs(means[i] - means[j]) / unit))
            for i, first in enumerate(names)
            for j, second in enumerate(names)
            if i != j
        },
        n_settings,
    )
