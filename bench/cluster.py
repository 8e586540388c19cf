"""The default fit on a local Dask cluster of two one-thread workers, beside one process.

The client has a process of its own, apart from the scheduler, so that its memory is its own.
"""

import logging
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from bench.measure import IS_TOY, in_new_process, once_with_memory
from bench.report import Report, run
from fastml import NoiseAwareClassifier, metrics

N_FEATURES = 100
N_LABELS = 20
N_VERDICTS = 100
N_QUERIES = 5000
PARTITION_ROWS = 4000 if IS_TOY else 100_000
N_ROWS = 10 * PARTITION_ROWS
# Together they hold under half of ten million rows.
WORKER_MEMORY = "1.8 GB"
# Probabilities that are computed in single precision agree so far.
SAME_MODEL = 1e-3


class Fit(NamedTuple):
    seconds: float
    # Above those that the process had before.
    megabytes: float
    proba: Any
    # By the workers, to each other and to the client.
    megabytes_sent: float = 0.0


def rows(n_rows: int) -> Any:
    """Each partition is drawn anew whenever it is read, and so takes no disk."""
    return da.random.default_rng(0).normal(size=(n_rows, N_FEATURES), chunks=(PARTITION_ROWS, -1))


def queries() -> Any:
    return np.random.default_rng(1).normal(size=(N_QUERIES, N_FEATURES))


def true_labels(X: Any) -> Any:
    return X[:, :N_LABELS] + X[:, N_LABELS : 2 * N_LABELS] ** 2 / 2 > 1.7


def tags(X: Any) -> Any:
    """A false label is tagged by the far digits of a feature, which no kernel can follow."""
    return true_labels(X) | (np.abs(X[:, -N_LABELS:]) * 1e6 % 1 < 0.3)


def verdicts(n_rows: int) -> dict[int, list[int]]:
    """On rows drawn at random."""
    checked = np.sort(np.random.default_rng(2).choice(n_rows, N_VERDICTS, replace=False))
    truth = true_labels(rows(n_rows)[checked].compute())
    return {int(row): np.flatnonzero(own).tolist() for row, own in zip(checked, truth, strict=True)}


def fit(X: Any, Y: Any, verified: Any) -> Fit:
    few = queries()[:300]
    NoiseAwareClassifier(false_candidate_rate=0.3).fit(few, tags(few))  # for its imports
    model = NoiseAwareClassifier(random_state=0)
    timing, megabytes = once_with_memory(partial(model.fit, X, Y, verified=verified))
    return Fit(timing.seconds, megabytes, model.predict_proba(queries()))


def fit_in_memory(n_rows: int, verified: Any) -> Fit:
    X = rows(n_rows).compute()
    return fit(X, tags(X), verified)


def fit_as_client(address: str, n_rows: int, verified: Any) -> Fit:
    X = rows(n_rows)
    Y = X.map_blocks(tags, dtype=bool, chunks=(X.chunks[0], (N_LABELS,)))
    with Client(address) as client:
        client.run(exec, "import fastml.partial")
        found = fit(X, Y, verified)
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    return found._replace(megabytes_sent=sum(sent.values()) / 1e6)


def fit_on_workers(n_rows: int, verified: Any) -> Fit:
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=WORKER_MEMORY,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.ERROR,
    ) as cluster:
        return in_new_process(fit_as_client, cluster.scheduler_address, n_rows, verified)


def megabytes_of(n_rows: int) -> float:
    return 8 * n_rows * N_FEATURES / 1e6


def workers(report: Report) -> None:
    cases = {"none": None, str(N_VERDICTS): verdicts(N_ROWS)}
    # First, since a cluster leaves its workers' limit of one thread in the environment.
    in_memory = [in_new_process(fit_in_memory, N_ROWS, verified) for verified in cases.values()]
    on_workers = [fit_on_workers(N_ROWS, verified) for verified in cases.values()]
    large = fit_on_workers(10 * N_ROWS, verdicts(10 * N_ROWS))

    def add_row(n_rows: int, n_verdicts: object, place: str, one: Fit) -> None:
        report.row(
            f"{n_rows:,} ({megabytes_of(n_rows):,.0f} MB)",
            n_verdicts,
            place,
            f"{one.seconds:.0f} s",
            f"{one.megabytes_sent:,.0f} MB" if one.megabytes_sent else "",
            f"{one.megabytes:,.0f} MB",
            metrics.average_precision(true_labels(queries()), one.proba),
        )

    report.table(
        "rows", "verdicts", "on", "fit", "sent", "the client's memory", "average precision"
    )
    differences = []
    for name, near, far in zip(cases, in_memory, on_workers, strict=True):
        add_row(N_ROWS, name, "one process", near)
        add_row(N_ROWS, name, "two workers", far)
        differences.append(np.abs(far.proba - near.proba).max())
    add_row(10 * N_ROWS, N_VERDICTS, "two workers", large)
    report.text(f"\nThe workers' probabilities are within {max(differences):.0e} of one process's.")
    project(report, on_workers[1], large)

    for name, near, far in zip(cases, in_memory, on_workers, strict=True):
        ratio = far.seconds / near.seconds
        share = far.megabytes_sent / megabytes_of(N_ROWS)
        report.target(f"verdicts {name}: {ratio:.2f} times as long, at most 1.2", ratio <= 1.2)
        report.target(f"verdicts {name}: {share:.0%} of the data is sent, under 25%", share < 0.25)
    report.target("the same model, to single precision", max(differences) < SAME_MODEL)
    growth = large.megabytes / on_workers[1].megabytes - 1
    report.target(f"the client's memory grows by {growth:.0%}, under 10%", growth < 0.1)


def project(report: Report, small: Fit, large: Fit) -> None:
    # Each cost is a fixed part and one that grows with the rows. Only the second is shared out.
    seconds, sent, megabytes = (
        (getattr(large, name) - getattr(small, name)) / 9
        for name in ("seconds", "megabytes_sent", "megabytes")
    )
    minutes = (small.seconds - seconds + 100 * seconds * 2 / 50) / 60
    report.text(
        f"\n**Projected, not measured:** along the line from {N_ROWS:,} rows to ten times that, "
        f"{100 * N_ROWS:,} would take 50 workers {minutes:.1f} minutes. Two would send "
        f"{(small.megabytes_sent + 99 * sent) / 1000:.1f} GB, and the client would need "
        f"{small.megabytes + 99 * max(megabytes, 0):,.0f} MB."
    )


if __name__ == "__main__":
    run(__doc__, workers)
