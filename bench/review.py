"""The review, with a reviewer simulated from each table's true tags."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

from bench import data
from bench.real_noise import OVER_TAGGED
from bench.report import Report, run
from fastml import auditing, datasets

COUNTS = (100, 300, 1000)
N_DRAWS = 3


def load(name: str, n_rows: int | None, draw: int = 0) -> datasets.Dataset:
    """Each `draw` has other ids, and so another random sample."""
    table = pd.read_csv(data.FOLDER / f"checked/{name}.csv.gz", keep_default_na=False, nrows=n_rows)
    table["id"] = [f"{draw}-{i}" for i in table["id"]]
    return datasets.load(table, labels="tags", true_labels="true_tags")


def truth_of(table: Any, row: int) -> list[str]:
    return [table.label_names[j] for j in np.flatnonzero(table.Y_true[row])]


def wrong_cells(audit: auditing.Report) -> int:
    """At a fixed cut, since default cleaning would do nothing for an order with no random rows."""
    cleaned = audit.cleaned(max_confidence=0.5, add_missing=True)
    return int(np.sum(cleaned.Y != audit.data.Y_true))


def by_our_order(audit: auditing.Report) -> list[tuple[int, float]]:
    """Wrong cells and their estimate at each count. It relearns after every 20 rows, then 50."""
    rows = {name: i for i, name in enumerate(audit.data.ids or ())}
    verdicts = []
    results = []
    while len(verdicts) < COUNTS[-1]:
        for one in audit.next_batch(20 if len(verdicts) < COUNTS[0] else 50):
            verdicts.append(
                replace(one, true_tags=truth_of(audit.data, rows[one.id]), checked="all")
            )
        audit = audit.with_verdicts(verdicts)
        if len(verdicts) in COUNTS:
            results.append(
                (wrong_cells(audit), sum(one["remaining"] or 0 for one in audit.by_label()))
            )
    return results


def by_order(audit: auditing.Report, order: Any, is_random: bool) -> list[int]:
    ids = audit.data.ids or []
    verdicts = [
        auditing.Verdict(ids[i], truth_of(audit.data, i), is_random=is_random) for i in order
    ]
    return [wrong_cells(audit.with_verdicts(verdicts[:n])) for n in COUNTS]


def cleanlab_order(audit: auditing.Report) -> Any:
    from cleanlab.multilabel_classification.rank import get_label_quality_scores

    X = audit.model[0].transform(audit.data.X)
    Y = np.asarray(audit.data.Y)
    models = (OneVsRestClassifier(LogisticRegression(C=C, solver="liblinear")) for C in (1, 3, 10))
    chances = max(
        (cross_val_predict(model, X, Y, method="predict_proba") for model in models),
        key=lambda proba: np.log(np.where(Y, proba, 1 - proba) + 1e-12).sum(),
    )
    return np.argsort(get_label_quality_scores([np.flatnonzero(r).tolist() for r in Y], chances))


def order(report: Report) -> None:
    """Every order's verdicts teach our noise model, which then cleans the other rows."""
    report.table(
        "data (wrong cells)",
        "rows checked",
        "left",
        "its estimate",
        "at random",
        "cleanlab's order",
    )
    wins = []
    for name in OVER_TAGGED:
        audits = [auditing.audit(load(name, 3000, draw)) for draw in range(N_DRAWS)]
        ours = np.mean(list(map(by_our_order, audits)), axis=0)
        shuffles = (
            np.random.default_rng(seed).permutation(len(audits[0].data.X))
            for seed in range(N_DRAWS)
        )
        random = np.mean([by_order(audits[0], rows, True) for rows in shuffles], axis=0)
        peer = by_order(audits[0], cleanlab_order(audits[0]), False)
        title = f"{name} ({np.sum(audits[0].data.Y != audits[0].data.Y_true):,})"
        for k, count in enumerate(COUNTS):
            report.row(
                title * (k == 0), count, *(f"{n:,.0f}" for n in (*ours[k], random[k], peer[k]))
            )
            wins.append(ours[k][0] < min(random[k], peer[k]))
    report.target(f"fewest left in {sum(wins)} of {len(wins)}", all(wins))


if __name__ == "__main__":
    run(__doc__, order)
