"""Time and memory up to a million rows of 100 features and 20 labels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline

from bench.measure import once, time_and_memory
from bench.report import Report, run
from fastml import PMLLD, NoiseAwareClassifier, datasets, metrics, neighbors
from fastml._solvers.neighbors.approximate_graph import approximate_neighbors

N_QUERIES = 5000


def generate(n_rows: int) -> tuple[Any, Any, Any, Any]:
    data = datasets.make_multilabel(
        N_QUERIES + n_rows,
        n_features=100,
        n_labels=20,
        cardinality=3,
        false_candidate_rate=0.3,
        random_state=0,
    )
    return data.X[N_QUERIES:], data.Y[N_QUERIES:], data.X[:N_QUERIES], data.Y_true[:N_QUERIES]


def prepare_fit(cls: Any, n_rows: int) -> Callable[[], Any]:
    X, Y, *_ = generate(n_rows)
    cls(random_state=0).fit(X[:1000], Y[:1000])
    return partial(cls(random_state=0).fit, X, Y)


def growth(report: Report) -> None:
    for cls, n_rows in ((NoiseAwareClassifier, 1_000_000), (PMLLD, 200_000)):
        report.table(cls.__name__, "fit", "memory above the input")
        costs = {n: time_and_memory(prepare_fit, cls, n) for n in (n_rows // 10, n_rows)}
        for n, (seconds, megabytes) in costs.items():
            report.row(f"{n:,} rows", f"{seconds:.1f} s", f"{megabytes:,.0f} MB")
        ratio = costs[n_rows][0] / costs[n_rows // 10][0]
        report.target("under 3 GB", costs[n_rows][1] < 3000)
        report.target(
            f"ten times the rows takes {ratio:.1f} times as long, at most 13", ratio <= 13
        )


def nystroem(report: Report) -> None:
    X, Y, queries, truth = generate(200_000)
    ours = NoiseAwareClassifier(rank=1000, random_state=0)
    ours.fit(X[:2000], Y[:2000])
    our_seconds = once(partial(ours.fit, X, Y)).seconds
    # The peer is handed the kernel width that ours had to search for.
    features = Nystroem(gamma=0.5 / ours.sigma_**2, n_components=1000, random_state=0)
    peer = make_pipeline(features, RidgeCV())
    peer_seconds = once(partial(peer.fit, X, Y)).seconds
    report.table("200,000 rows, rank 1,000", "fit", "average precision")
    for name, seconds, scores in (
        ("NoiseAwareClassifier", our_seconds, ours.decision_function(queries)),
        ("Nystroem + RidgeCV", peer_seconds, peer.predict(queries)),
    ):
        report.row(name, f"{seconds:.1f} s", metrics.average_precision(truth, scores))
    report.target("no slower than scikit-learn", our_seconds <= peer_seconds)


def low_rank(report: Report) -> None:
    X, Y, queries, truth = generate(10_000)
    report.table("average precision at 10,000 rows", "exact", "rank 2,000")
    losses = []
    for cls in (NoiseAwareClassifier, PMLLD):
        models = (cls(rank=rank, random_state=0).fit(X, Y) for rank in ("full", 2000))
        exact, low = (
            metrics.average_precision(truth, m.decision_function(queries)) for m in models
        )
        report.row(cls.__name__, exact, low)
        losses.append(exact - low)
    report.target("the low-rank form loses at most 0.01", max(losses) <= 0.01)


def labels(report: Report) -> None:
    report.table("PMLLD on 2,000 rows", "fit")
    seconds = {}
    for n_labels in 50, 100, 400, 1600:
        rows = datasets.make_multilabel(2000, n_labels=n_labels, cardinality=5, random_state=0)
        seconds[n_labels] = once(partial(PMLLD(random_state=0).fit, rows.X, rows.Y)).seconds
        report.row(f"{n_labels:,} labels", f"{seconds[n_labels]:.1f} s")
    report.target("time is linear in the labels", seconds[1600] <= 16 * seconds[100])


def recall(report: Report) -> None:
    report.table("200,000 rows, 21 neighbours", "recall", "mean distance over the exact one")
    sets = {
        "100 independent features": generate(200_000)[0],
        "digit mosaics": datasets.make_digit_mosaics(200_000, random_state=0)[0].X,
    }
    for name, X in sets.items():
        found = approximate_neighbors(X, 21, np.random.RandomState(0))[0][:2000]
        exact = neighbors.knn_query(X, X[:2000], 22)[0][:, 1:]
        # By distance, so that any of several tied rows counts.
        report.row(name, float(np.mean(found <= exact[:, -1:])), float(found.mean() / exact.mean()))


if __name__ == "__main__":
    run(__doc__, growth, nystroem, low_rank, labels, recall)
