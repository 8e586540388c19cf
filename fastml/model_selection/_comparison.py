"""The results of a study."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastml._atomic import PathLike
from fastml._core.arrays import Floats
from fastml._extras import require
from fastml._validation import check_real
from fastml.datasets._table.escaping import escape
from fastml.datasets._table.save import write_table
from fastml.metrics._scorers import METRIC_SIGNS
from fastml.model_selection._cell import Record
from fastml.model_selection._significance import FriedmanTest, friedman_test, paired_t_test
from fastml.model_selection._table import ResultTable

# A data set's name, and a level of noise.
Setting = tuple[str, float | None]
# A repeat, and a fold of it.
Fold = tuple[int, int]

_SIGNS = METRIC_SIGNS | {"fit_time": -1, "predict_time": -1}
_PAPER_METRICS = ("ranking_loss", "hamming_loss", "one_error", "coverage", "average_precision")


class Comparison:
    """What `compare` found. A setting is one data set at one level of noise.

    A method that failed on any fold of a setting, or lacks one, has no result there, and is left
    out of its tests.

    Attributes
    ----------
    records : list of dict
        One for each method, setting, repeat and fold: those, the seed, every metric, `fit_time`
        and `predict_time` in seconds, `best_params` of a search, the versions, `error`, and a
        `split_hash` of the data and the fold.
    methods : list of str
    settings : list of (data set, noise)
    """

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = list(records)
        self._cells: dict[tuple[Setting, str], dict[Fold, Record]] = defaultdict(dict)
        self._folds: dict[Setting, set[Fold]] = defaultdict(set)
        origins: dict[tuple[Setting, Fold], list[Any]] = {}
        for record in self.records:
            setting, fold = (record["dataset"], record["noise"]), (record["repeat"], record["fold"])
            if fold in self._cells[setting, record["method"]]:
                raise ValueError(
                    f"There are two records of {record['method']} on fold {record['fold']} of "
                    f"{name_of(setting)}, so they are of different studies. Keep those of one."
                )
            origin = [record.get(name) for name in ("seed", "noise_kind", "split_hash")]
            if origins.setdefault((setting, fold), origin) != origin:
                raise ValueError(
                    f"The records of {name_of(setting)} differ in their data, folds or noise, so "
                    "they are of different studies. Keep those of one."
                )
            self._cells[setting, record["method"]][fold] = record
            self._folds[setting].add(fold)
        self.settings = list(dict.fromkeys(setting for setting, _ in self._cells))
        self.methods = list(dict.fromkeys(method for _, method in self._cells))

    def __str__(self) -> str:
        return str(self.summary())

    def values(self, metric: str, setting: Setting, method: str) -> Floats | None:
        """The metric on each fold of each repeat, or None if the method failed on any."""
        check_metric(metric)
        if method not in self.methods:
            raise ValueError(
                f"There is no method {method!r}. Choose from {', '.join(self.methods)}."
            )
        if setting not in self.settings:
            raise ValueError(f"There is no setting {setting!r}. Choose from {self.settings}.")
        records = self._cells.get((setting, method), {})
        if records.keys() != self._folds.get(setting) or any(r["error"] for r in records.values()):
            return None
        return np.array([records[fold][metric] for fold in sorted(records)])

    def summary(self, metric: str = "average_precision", *, digits: int = 3) -> ResultTable:
        """Mean ± standard deviation over the folds, with each setting's best marked."""
        table = ResultTable(["data", *self.methods], [])
        for i, setting in enumerate(self.settings):
            found = [self.values(metric, setting, method) for method in self.methods]
            table.rows.append([name_of(setting), *(_mean_and_spread(v, digits) for v in found)])
            merits = {j: _SIGNS[metric] * v.mean() for j, v in enumerate(found, 1) if v is not None}
            table.best |= {(i, j) for j in merits if merits[j] >= max(merits.values()) - 1e-12}
        return table

    def t_tests(
        self,
        method: str,
        metric: str = "average_precision",
        *,
        corrected: bool = True,
        alpha: float = 0.05,
    ) -> list[Record]:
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
        tests = []
        for setting in self.settings:
            own = self.values(metric, setting, method)
            for rival in self.methods:
                theirs = self.values(metric, setting, rival)
                if rival == method or own is None or theirs is None:
                    continue
                overlap = np.mean(
                    [r["n_test"] / r["n_train"] for r in self._cells[setting, method].values()]
                )
                p_value = paired_t_test(own - theirs, float(overlap) * corrected)
                difference = float(np.mean(own - theirs))
                side = "win" if _SIGNS[metric] * difference > 0 else "loss"
                tests.append(
                    {
                        "dataset": setting[0],
                        "noise": setting[1],
                        "rival": rival,
                        "difference": difference,
                        "p_value": p_value,
                        "outcome": side if p_value < alpha else "tie",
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
        counts = {
            metric: Counter(
                (test["rival"], test["outcome"])
                for test in self.t_tests(method, metric, corrected=corrected, alpha=alpha)
            )
            for metric in ([metrics] if isinstance(metrics, str) else metrics)
        }
        counts["total"] = sum(counts.values(), Counter())
        rivals, outcomes = [m for m in self.methods if m != method], ("win", "tie", "loss")
        rows = [
            [
                name,
                *("/".join(str(own[rival, outcome]) for outcome in outcomes) for rival in rivals),
            ]
            for name, own in counts.items()
        ]
        return ResultTable([f"{method} against", *rivals], rows)

    def friedman(self, metric: str = "average_precision", *, alpha: float = 0.05) -> FriedmanTest:
        """Test whether the methods' ranks differ, over the settings in which none failed.

        It takes the settings as independent, which noise levels of one data set are not.
        """
        rows = (
            [self.values(metric, setting, method) for method in self.methods]
            for setting in self.settings
        )
        means = [[v.mean() for v in row if v is not None] for row in rows]
        means = [row for row in means if len(row) == len(self.methods)]
        if len(means) < 2 or len(self.methods) < 2:
            failed = sorted({record["method"] for record in self.records if record["error"]})
            raise ValueError(
                "Friedman's test needs two methods and two settings in which none failed. "
                + (f"Mend or leave out {', '.join(failed)}." if failed else "Add some.")
            )
        alpha = check_real(alpha, "alpha", low=1e-6, high=0.5)
        return friedman_test(-_SIGNS[metric] * np.array(means), self.methods, alpha)

    def to_frame(self) -> Any:
        """The records as a pandas DataFrame."""
        return require("pandas", "pandas", "A DataFrame").DataFrame(self.records)

    def to_csv(self, path: PathLike) -> None:
        """Write the records to a ``.csv`` or ``.tsv`` file."""
        names = list(dict.fromkeys(name for record in self.records for name in record))
        rows: list[Any] = [
            names,
            *([record.get(name) for name in names] for record in self.records),
        ]
        write_table(
            path, ([escape("" if cell is None else str(cell)) for cell in row] for row in rows)
        )


def check_metric(metric: str) -> None:
    if metric not in _SIGNS:
        raise ValueError(f"There is no metric {metric!r}. Choose from {', '.join(_SIGNS)}.")


def name_of(setting: Setting) -> str:
    return setting[0] if setting[1] is None else f"{setting[0]}/{setting[1]:g}"


def _mean_and_spread(values: Floats | None, digits: int) -> str:
    if values is None:
        return "failed"
    spread = f" ± {values.std(ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{values.mean():.{digits}f}{spread}"
