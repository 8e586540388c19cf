"""The results of a study."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from fastml._checks.validation import check_real
from fastml._core.arrays import Floats
from fastml._io.table.escaping import escape
from fastml._io.table.save import write_table
from fastml._runtime.atomic import PathLike
from fastml.metrics.scorers import METRIC_SIGNS
from fastml.model_selection._cell import Record
from fastml.model_selection._significance import (
    FriedmanTest,
    TestResults,
    friedman_test,
    holm,
    outcome,
    paired_t_test,
    signed_rank_test,
)
from fastml.model_selection._table import ResultTable
from fastml.model_selection.recovery import RECOVERY_METRICS

# A data set's name, and a level of noise.
Setting = tuple[str, float | None]
# A repeat, and a fold of it.
Fold = tuple[int, int]

_SIGNS = METRIC_SIGNS | {"fit_time": -1, "predict_time": -1} | dict.fromkeys(RECOVERY_METRICS, 1)
# The entries of a record that are not metrics.
_DESCRIPTIONS = {
    "dataset",
    "noise",
    "method",
    "repeat",
    "fold",
    "seed",
    "noise_kind",
    "noise_follows",
    "n_train",
    "n_test",
    "split_hash",
    "scored_against",
    "backend",
    "best_params",
    "error",
    "traceback",
    "fastml_version",
    "sklearn_version",
}
_MARKS = {"win": " •", "loss": " ◦", "tie": ""}
_PAPER_METRICS = ("ranking_loss", "hamming_loss", "one_error", "coverage", "average_precision")


class Comparison:
    """What `compare` found. A setting is one data set at one level of noise.

    A method that failed on any fold of a setting, or lacks one, has no result there, and is left
    out of its tests.

    Attributes
    ----------
    records : list of dict
        One for each method, setting, repeat and fold: those, the seed, every metric, `fit_time`
        and `predict_time` in seconds, `best_params` of a search, the versions, any `error` and
        its `traceback`, and a `split_hash` of the data and the fold.
    methods : list of str
    settings : list of (data set, noise)
    """

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = list(records)
        self._cells: dict[tuple[Setting, str], dict[Fold, Record]] = defaultdict(dict)
        self._folds: dict[Setting, set[Fold]] = defaultdict(set)
        origins: dict[tuple[Setting, Fold], list[Any]] = {}
        for record in self.records:
            setting = (record["dataset"], record["noise"])
            fold = (record["repeat"], record["fold"])
            if fold in self._cells[setting, record["method"]]:
                raise ValueError(
                    f"There are two records of {record['method']} on fold {record['fold']} of "
                    f"{name_of(setting)}, so they are of different studies. Keep those of one."
                )
            origin = [record.get(name) for name in ("seed", "noise_kind", "split_hash")]
            origin.append(record.get("noise_follows") or "nothing")
            if origins.setdefault((setting, fold), origin) != origin:
                raise ValueError(
                    f"The records of {name_of(setting)} differ in their data, folds or noise, so "
                    "they are of different studies. Keep those of one."
                )
            self._cells[setting, record["method"]][fold] = record
            self._folds[setting].add(fold)
        self.settings = list(dict.fromkeys(setting for setting, _ in self._cells))
        self.methods = list(dict.fromkeys(method for _, method in self._cells))
        self._own_metrics = {name for record in self.records for name in record} - _DESCRIPTIONS

    def __str__(self) -> str:
        return str(self.summary())

    def values(self, metric: str, setting: Setting, method: str) -> Floats | None:
        """The metric on each fold of each repeat, or None if the method failed on any."""
        check_metric(metric, self._own_metrics)
        if method not in self.methods:
            raise ValueError(
                f"There is no method {method!r}. Choose from {', '.join(self.methods)}."
            )
        if setting not in self.settings:
            raise ValueError(f"There is no setting {setting!r}. Choose from {self.settings}.")
        records = self._cells.get((setting, method), {})
        if records.keys() != self._folds.get(setting) or any(r["error"] for r in records.values()):
            return None
        if any(metric not in record for record in records.values()):
            raise ValueError(f"{metric} was not measured. Give compare recovery=True or metrics.")
        found = [records[fold][metric] for fold in sorted(records)]
        return None if None in found else np.array(found)

    def summary(
        self,
        metric: str | Sequence[str] = "average_precision",
        *,
        digits: int = 3,
        against: str | None = None,
        mean_ranks: bool = False,
        spread: bool = True,
    ) -> ResultTable:
        """Mean ± standard deviation over the folds, with each setting's best marked.

        Parameters
        ----------
        metric : str or list of str
            Several give one block of rows each.
        digits : int, default=3
        against : str, optional
            Mark each rival that this method beats by a corrected t-test with •, and each that it
            loses to with ◦.
        mean_ranks : bool, default=False
            End each block with the mean ranks, over the settings in which no method failed.
        spread : bool, default=True
            Whether to give the standard deviations.
        """
        names = [metric] if isinstance(metric, str) else list(metric)
        has_blocks = len(names) > 1
        title_columns = ["metric", "data"] if has_blocks else ["data"]
        table = ResultTable([*title_columns, *self.methods], [])

        def add_row(titles: list[str], cells: list[str], merits: Floats) -> None:
            highest = np.nanmax(np.append(merits, -np.inf))
            best = np.flatnonzero(merits >= highest - 1e-12)
            table.best |= {(len(table.rows), len(titles) + int(j)) for j in best}
            table.rows.append([*titles, *cells])

        for name in names:
            if table.rows:
                table.rules.add(len(table.rows))
            marks = {}
            if against:
                for test in self.t_tests(against, name):
                    setting = (test["dataset"], test["noise"])
                    marks[setting, test["rival"]] = _MARKS[test["outcome"]]
            title = [name] if has_blocks else []
            merits = self._merits(name)
            for setting, own in zip(self.settings, merits, strict=True):
                cells = []
                for method in self.methods:
                    text = self._cell(name, setting, method, digits, spread)
                    cells.append(text + marks.get((setting, method), ""))
                add_row([*title, name_of(setting)], cells, own)
            complete = merits[~np.isnan(merits).any(axis=1)]
            if mean_ranks and len(complete):
                ranks = rankdata(-complete.round(12), axis=1).mean(axis=0)
                add_row([*title, "mean rank"], [f"{rank:.2f}" for rank in ranks], -ranks)
        return table

    def t_tests(
        self,
        method: str,
        metric: str = "average_precision",
        *,
        corrected: bool = True,
        alpha: float = 0.05,
    ) -> TestResults:
        """Paired t-tests of `method` against each other method, in each setting.

        Folds share training rows, which makes the plain test too eager. `corrected` allows for
        that, after Nadeau and Bengio (2003); most papers do not.

        Returns
        -------
        list of dict
            `dataset`, `noise`, `rival`, the mean `difference` (method less rival), `p_value`, and
            `outcome`: "win", "tie" or "loss" for `method` at the level `alpha`.
        """
        check_real(alpha, "alpha", low=0, high=1)
        tests = TestResults()
        for setting in self.settings:
            own = self.values(metric, setting, method)
            for rival in self.methods:
                theirs = self.values(metric, setting, rival)
                if rival == method or own is None or theirs is None:
                    continue
                records = self._cells[setting, method].values()
                overlap = float(np.mean([r["n_test"] / r["n_train"] for r in records]))
                p_value = paired_t_test(own - theirs, overlap if corrected else 0.0)
                difference = float(np.mean(own - theirs))
                tests.append(
                    {
                        "dataset": setting[0],
                        "noise": setting[1],
                        "rival": rival,
                        "difference": difference,
                        "p_value": p_value,
                        "outcome": outcome(_sign(metric) * difference, p_value, alpha),
                    }
                )
        return tests

    def win_tie_loss(
        self,
        method: str,
        metrics: Sequence[str] = _PAPER_METRICS,
        *,
        corrected: bool = True,
        alpha: float = 0.05,
    ) -> ResultTable:
        """Count the outcomes of `t_tests` over the settings, by metric and rival."""
        names = [metrics] if isinstance(metrics, str) else metrics
        counts = {}
        for metric in names:
            tests = self.t_tests(method, metric, corrected=corrected, alpha=alpha)
            counts[metric] = Counter((test["rival"], test["outcome"]) for test in tests)
        counts["total"] = sum(counts.values(), Counter())
        rivals = [m for m in self.methods if m != method]
        tested = {rival for rival, _ in counts["total"]}
        rows = []
        for name, count in counts.items():
            row = [name]
            for rival in rivals:
                if rival in tested:
                    numbers = [str(count[rival, result]) for result in ("win", "tie", "loss")]
                    row.append("/".join(numbers))
                else:
                    row.append("failed")
            rows.append(row)
        return ResultTable([f"{method} against", *rivals], rows)

    def friedman(self, metric: str = "average_precision", *, alpha: float = 0.05) -> FriedmanTest:
        """Test whether the methods' ranks differ, over the settings in which none failed.

        It takes the settings as independent, which noise levels of one data set are not.
        """
        merits = self._merits(metric)
        means = merits[~np.isnan(merits).any(axis=1)]
        if len(means) < 2 or len(self.methods) < 2:
            failed = sorted({record["method"] for record in self.records if record["error"]})
            advice = f"Mend or leave out {', '.join(failed)}." if failed else "Add some."
            raise ValueError(
                f"Friedman's test needs two methods and two settings in which none failed. {advice}"
            )
        alpha = check_real(alpha, "alpha", low=1e-6, high=0.5)
        return friedman_test(-means, self.methods, alpha)

    def wilcoxon(
        self, method: str, metric: str = "average_precision", *, alpha: float = 0.05
    ) -> TestResults:
        """Wilcoxon's signed-rank tests of `method` against each other method, over the settings.

        Returns
        -------
        list of dict
            `rival`, `n_settings`, the rank sums `r_plus` and `r_minus` for and against `method`,
            `p_value`, Holm's adjustment of it as `holm`, and the `outcome` by that at `alpha`.
        """
        self.values(metric, self.settings[0], method)  # it checks the names
        merits = dict(zip(self.methods, self._merits(metric).T, strict=True))
        tests = TestResults()
        for rival in self.methods:
            differences = merits[method] - merits[rival]
            differences = differences[~np.isnan(differences)]
            if rival != method and len(differences) > 1:
                r_plus, r_minus, p_value = signed_rank_test(differences)
                tests.append(
                    {
                        "rival": rival,
                        "n_settings": len(differences),
                        "r_plus": r_plus,
                        "r_minus": r_minus,
                        "p_value": p_value,
                    }
                )
        if not tests:
            raise ValueError("Wilcoxon's test needs two methods and two settings. Add some.")
        adjusted = holm(np.array([test["p_value"] for test in tests]))
        for test, p_value in zip(tests, adjusted, strict=True):
            advantage = test["r_plus"] - test["r_minus"]
            test |= {"holm": p_value, "outcome": outcome(advantage, p_value, alpha)}
        return tests

    def to_frame(self) -> Any:
        """The records as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.records)

    def to_csv(self, path: PathLike) -> None:
        """Write the records to a ``.csv`` or ``.tsv`` file."""
        names = list(dict.fromkeys(name for record in self.records for name in record))
        rows: list[Any] = [names]
        for record in self.records:
            rows.append([record.get(name) for name in names])

        def text(cell: Any) -> str:
            return escape("" if cell is None else str(cell))

        write_table(path, ([text(cell) for cell in row] for row in rows))

    def _merits(self, metric: str) -> Floats:
        """Settings x methods: the means, signed so that higher is better, or NaN."""
        means = []
        for setting in self.settings:
            found = [self.values(metric, setting, method) for method in self.methods]
            means.append([np.nan if values is None else values.mean() for values in found])
        return _sign(metric) * np.array(means)

    def _cell(self, metric: str, setting: Setting, method: str, digits: int, spread: bool) -> str:
        values = self.values(metric, setting, method)
        if values is None:
            has_run = self.values("average_precision", setting, method) is not None
            return "n/a" if has_run else "failed"
        deviation = f" ± {values.std(ddof=1):.{digits}f}" if spread and len(values) > 1 else ""
        return f"{values.mean():.{digits}f}{deviation}"


def check_metric(metric: str, own: Collection[str] = ()) -> None:
    if metric not in _SIGNS and metric not in own:
        names = ", ".join(dict.fromkeys([*_SIGNS, *sorted(own)]))
        raise ValueError(f"There is no metric {metric!r}. Choose from {names}.")


def check_own_metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(metrics, Mapping) or not all(map(callable, metrics.values())):
        raise ValueError("metrics must be a dict of functions of (Y, scores, predicted), by name.")
    taken = set(metrics) & {*_SIGNS, *_DESCRIPTIONS}
    if taken:
        raise ValueError(f"Records already have {min(taken)!r}. Give that metric another name.")
    return dict(metrics)


def _sign(metric: str) -> int:
    return _SIGNS.get(metric, -1 if metric.endswith(("loss", "error")) else 1)


def name_of(setting: Setting) -> str:
    dataset, noise = setting
    return dataset if noise is None else f"{dataset}/{noise:g}"
