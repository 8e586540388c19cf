"""Iterative stratification beside the iterative-stratification package."""

import numpy as np
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold as PeerKFold

from bench.measure import side_by_side
from bench.report import Report, run
from fastml import datasets
from fastml.model_selection import MultilabelStratifiedKFold


def folds(report: Report) -> None:
    Y = datasets.make_multilabel(100_000, n_labels=100, cardinality=5, random_state=0).Y
    timings = side_by_side(
        lambda: list(MultilabelStratifiedKFold(5, random_state=0).split(Y, Y)),
        lambda: list(PeerKFold(5, shuffle=True, random_state=0).split(Y, Y)),
        repeats=3,
    )
    report.table(
        "100,000 x 100, five folds",
        "time",
        "mean deviation of label frequency",
        "spread of fold sizes",
    )
    deviations = []
    for name, (seconds, splits) in zip(
        ("fastml", "iterative-stratification"), timings, strict=True
    ):
        shares = np.array([Y[test].mean(axis=0) for _, test in splits])
        deviations.append(np.abs(shares - Y.mean(axis=0)).mean())
        report.row(
            name,
            f"{seconds:.2f} s",
            f"{deviations[-1]:.1e}",
            int(np.ptp([len(t) for _, t in splits])),
        )
    speed_up = timings[1].seconds / timings[0].seconds
    report.target(f"{speed_up:.0f}x, at least 10x", speed_up >= 10)
    report.target("as well balanced", deviations[0] <= deviations[1])


if __name__ == "__main__":
    run(__doc__, folds)
