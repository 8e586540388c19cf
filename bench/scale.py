"""Time and memory on generated data: up to a million rows, and up to 100,000 labels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline

from bench.measure import in_new_process, once, once_with_memory, side_by_side, time_and_memory
from bench.report import Report, run
from bench.suite import inputs
from bench.suite.tasks import swim
from bench.suite.workload import on_threads
from bench.text import precisions
from fastml import PMLLD, SWIM, InductiveSWIM, NoiseAwareClassifier, datasets, metrics, neighbors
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
    sizes = {NoiseAwareClassifier: (100_000, 1_000_000), PMLLD: (20_000, 200_000)}
    report.table("100 features, 20 labels", "rows", "fit", "memory above the input")
    outcomes = []
    for cls, counts in sizes.items():
        small, large = costs = [time_and_memory(prepare_fit, cls, n_rows) for n_rows in counts]
        for n_rows, (seconds, megabytes) in zip(counts, costs, strict=True):
            report.row(cls.__name__, f"{n_rows:,}", f"{seconds:.1f} s", f"{megabytes:,.0f} MB")
        ratio = large[0] / small[0]
        outcomes += [
            (f"{cls.__name__}: under 3 GB", large[1] < 3000),
            (f"ten times the rows take {ratio:.1f} times as long, at most 13", ratio <= 13),
        ]
    for outcome in outcomes:
        report.target(*outcome)


def audit_text(n_rows: int) -> tuple[float, float, float]:
    """Seconds, megabytes and precision at 5."""
    X, Y = inputs.generated_text(n_rows + N_QUERIES, n_labels=100_000, n_words=200_000)
    model = NoiseAwareClassifier(random_state=0)
    timing, megabytes = once_with_memory(partial(model.fit, X[:n_rows], Y[:n_rows]))
    best = model.predict_top_k(X[n_rows:], 5).indices
    return timing.seconds, megabytes, precisions(Y[n_rows:], best)[1]


def many_labels(report: Report) -> None:
    report.table("NoiseAwareClassifier, 100,000 labels", "fit", "memory above the input", "P@5")
    for n_rows in 50_000, 500_000:
        seconds, megabytes, precision = in_new_process(audit_text, n_rows)
        report.row(f"{n_rows:,} rows", f"{seconds:.0f} s", f"{megabytes:,.0f} MB", precision)
    report.target("under 8 GB", megabytes < 8000)


def second_thread(report: Report) -> None:
    work = swim("arts_full").run
    seconds = []
    for n_threads in 1, 2:
        with on_threads(n_threads):
            seconds.append(side_by_side(work, repeats=7)[0].seconds)
    gain = seconds[0] / seconds[1]
    report.target(f"SWIM's second thread gains {gain:.2f}x, at least 1.7x", gain >= 1.7)


def empty_columns(report: Report) -> None:
    X = inputs.sparse_rows(5000, 10_000, 0.005)
    Y = inputs.labels(5000, 20, 2)
    wide = sparse.csr_array((X.data, X.indices * 100, X.indptr), (5000, 1_000_000))
    report.table("seconds", "threads", "10,000 columns", "1,000,000 columns")
    ratios = []
    for model in SWIM(), InductiveSWIM():
        for n_threads in 1, 2:
            fits = (
                lambda X=X, m=model: m.fit(X[500:], Y[500:]).predict(X[:500]) for X in (X, wide)
            )
            with on_threads(n_threads):
                seconds = [timing.seconds for timing in side_by_side(*fits, repeats=3)]
            report.row(type(model).__name__, n_threads, *seconds)
            ratios.append(seconds[1] / seconds[0])
    report.target(f"they cost {max(ratios):.2f}x, at most 1.5x", max(ratios) <= 1.5)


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
    run(
        __doc__,
        growth,
        many_labels,
        second_thread,
        empty_columns,
        nystroem,
        low_rank,
        labels,
        recall,
    )
