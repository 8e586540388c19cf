"""Iterative stratification beside the iterative-stratification package, and on sparse labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold as PeerKFold
from scipy import sparse

from bench.measure import side_by_side, time_and_memory
from bench.report import Report, run
from fastml import datasets, metrics
from fastml.model_selection import MultilabelStratifiedKFold, multilabel_train_test_split

SPARSE_SHAPE = 400_000, 100_000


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


def prepare_sparse(task: str) -> Callable[[], Any]:
    """Five labels a row, whose frequencies fall off as in tagged text."""
    random = np.random.default_rng(0)
    n_rows, n_labels = SPARSE_SHAPE

    def draw() -> Any:
        labels = (n_labels ** random.random(5 * n_rows)).astype(int)
        cells = np.ones(len(labels), bool), (np.repeat(np.arange(n_rows), 5), labels)
        return sparse.csr_array(cells, SPARSE_SHAPE)

    Y = draw()
    predicted = draw()
    return {
        "five folds": lambda: list(MultilabelStratifiedKFold(5, random_state=0).split(Y, Y)),
        "train and test": lambda: multilabel_train_test_split(Y, Y, random_state=0),
        "set metrics": lambda: metrics.evaluate(Y, predicted=predicted),
    }[task]


def sparse_labels(report: Report) -> None:
    report.table("400,000 x 100,000, sparse", "time", "memory above the input")
    peaks = []
    for task in ("five folds", "train and test", "set metrics"):
        seconds, megabytes = time_and_memory(prepare_sparse, task)
        report.row(task, f"{seconds:.2f} s", f"{megabytes:.0f} MB")
        peaks.append(megabytes)
    report.target("under 1 GB", max(peaks) < 1000)


if __name__ == "__main__":
    run(__doc__, folds, sparse_labels)
