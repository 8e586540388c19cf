"""Tests of whether methods differ."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from fastml._checks.validation import check_real
from fastml._core.arrays import Floats
from fastml.model_selection._table import ResultTable


class TestResults(list[dict[str, Any]]):
    """A list of dicts, one for each test, that prints as a table."""

    __test__ = False  # pytest would collect it from a module that imports it

    def __str__(self) -> str:
        return str(self.table())

    def table(self) -> ResultTable:
        def text(value: Any) -> str:
            if value is None:
                return ""
            return f"{value:.4g}" if isinstance(value, float) else str(value)

        header = list(self[0]) if self else ["no tests"]
        rows = [[text(value) for value in test.values()] for test in self]
        return ResultTable(header, rows)


class FTest(NamedTuple):
    statistic: float
    p_value: float


class FriedmanTest(NamedTuple):
    """Friedman's test over settings, with Nemenyi's test for each pair. Rank 1 is the best.

    `statistic` is corrected for ties. Printing it gives a table.
    """

    statistic: float
    p_value: float
    mean_ranks: dict[str, float]
    critical_difference: float
    pairwise_p_values: dict[tuple[str, str], float]
    n_settings: int

    def __str__(self) -> str:
        f_test = self.iman_davenport
        return (
            f"{self.table()}\n"
            f"Friedman over {self.n_settings} settings: chi-squared {self.statistic:.2f}, "
            f"p = {self.p_value:.3g}\n"
            f"Iman-Davenport: F {f_test.statistic:.2f}, p = {f_test.p_value:.3g}\n"
            f"Nemenyi's critical difference: {self.critical_difference:.2f}"
        )

    def table(self) -> ResultTable:
        """The mean ranks."""
        rows = [[name, f"{rank:.2f}"] for name, rank in self.mean_ranks.items()]
        return ResultTable(["method", "mean rank"], rows)

    @property
    def iman_davenport(self) -> FTest:
        """The F form of the test. As in Demšar (2006), it is not corrected for ties.

        If all settings rank the methods alike, F is infinite, and p is the exact chance of that.
        """
        k = len(self.mean_ranks)
        n = self.n_settings
        chi2 = 12 * n / (k + 1) * float(np.var(list(self.mean_ranks.values())))
        rest = n * (k - 1) - chi2
        if rest <= 1e-9:
            return FTest(np.inf, 1 / math.factorial(k) ** (n - 1))
        statistic = (n - 1) * chi2 / rest
        return FTest(statistic, float(stats.f.sf(statistic, k - 1, (k - 1) * (n - 1))))

    def bonferroni_dunn_difference(self, alpha: float = 0.05) -> float:
        """The least significant difference in mean rank from one control method."""
        alpha = check_real(alpha, "alpha", low=1e-6, high=0.5)
        tail = alpha / 2 / (len(self.mean_ranks) - 1)
        return float(stats.norm.isf(tail)) * self._standard_error()

    def against(self, control: str, *, alpha: float = 0.05) -> TestResults:
        """Each other method against `control`, which should be chosen before the results are seen.

        Returns
        -------
        list of dict
            `rival`, its `rank_difference`, `z`, the plain `p_value`, the adjusted `bonferroni_dunn`
            and `holm`, and the `outcome` for `control` by Holm's test at the level `alpha`.
        """
        ranks = self.mean_ranks
        if control not in ranks:
            raise ValueError(f"There is no method {control!r}. Choose from {', '.join(ranks)}.")
        gaps = {name: rank - ranks[control] for name, rank in ranks.items() if name != control}
        z = np.array(list(gaps.values())) / self._standard_error()
        p = 2 * stats.norm.sf(np.abs(z))
        bonferroni_dunn = np.minimum(len(p) * p, 1)
        adjusted = holm(p)
        return TestResults(
            {
                "rival": name,
                "rank_difference": gap,
                "z": float(z[i]),
                "p_value": float(p[i]),
                "bonferroni_dunn": float(bonferroni_dunn[i]),
                "holm": adjusted[i],
                "outcome": outcome(gap, adjusted[i], alpha),
            }
            for i, (name, gap) in enumerate(gaps.items())
        )

    def _standard_error(self) -> float:
        k = len(self.mean_ranks)
        return float(np.sqrt(k * (k + 1) / (6 * self.n_settings)))


def outcome(advantage: float, p_value: float, alpha: float) -> str:
    is_significant = p_value < check_real(alpha, "alpha", low=0, high=1)
    if not is_significant:
        return "tie"
    return "win" if advantage > 0 else "loss"


def holm(p_values: Floats) -> list[float]:
    """Holm's step-down adjustment."""
    order = np.argsort(p_values)
    steps = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(steps, 1)[np.argsort(order)].tolist()


def signed_rank_test(differences: Floats) -> tuple[float, float, float]:
    """Wilcoxon's rank sums for and against, and the p-value. Zeros are split, as Demšar does."""
    differences = differences.round(12)
    ranks = stats.rankdata(np.abs(differences))
    in_favour = float(ranks @ (np.sign(differences) + 1) / 2)
    p_value = stats.wilcoxon(differences, zero_method="zsplit").pvalue if differences.any() else 1
    return in_favour, float(ranks.sum()) - in_favour, float(p_value)


def paired_t_test(differences: Floats, overlap: float) -> float:
    """The two-sided p-value. `overlap` is Nadeau and Bengio's test / training size, or else 0."""
    if len(differences) < 2:
        raise ValueError("A t-test needs at least two folds. Raise cv or n_repeats.")
    # Differences of rounding alone have almost no variance, and would look significant.
    differences = differences.round(12)
    spread = np.sqrt(differences.var(ddof=1) * (1 / len(differences) + overlap))
    if spread == 0:
        return 1.0 if differences.mean() == 0 else 0.0
    return float(2 * stats.t.sf(abs(differences.mean()) / spread, len(differences) - 1))


def friedman_test(losses: Floats, names: list[str], alpha: float) -> FriedmanTest:
    """`losses` has a row for each setting and a column for each method (Demsar, 2006)."""
    n_settings, n_methods = losses.shape
    ranks = stats.rankdata(losses.round(12), axis=1)
    means = ranks.mean(axis=0)
    middle = (n_methods + 1) / 2
    # This form corrects for ties, and unlike SciPy's it takes two methods.
    scatter = np.sum((ranks - middle) ** 2)
    statistic = (n_methods - 1) * n_settings**2 * np.sum((means - middle) ** 2) / (scatter or 1)
    unit = np.sqrt(n_methods * (n_methods + 1) / (12 * n_settings))
    spread = stats.studentized_range(n_methods, np.inf)
    return FriedmanTest(
        statistic=float(statistic),
        p_value=float(stats.chi2.sf(statistic, n_methods - 1)),
        mean_ranks={names[j]: float(means[j]) for j in np.argsort(means, kind="stable").tolist()},
        critical_difference=float(spread.ppf(1 - alpha) * unit),
        pairwise_p_values={
            (first, second): float(spread.sf(abs(means[i] - means[j]) / unit))
            for i, first in enumerate(names)
            for j, second in enumerate(names)
            if i != j
        },
        n_settings=n_settings,
    )
