"""One fit on a local Dask cluster, whose workers together hold under half of the data."""

import logging
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from bench.measure import once, once_with_memory
from bench.report import Report, run
from fastml import NoiseAwareClassifier, metrics
from fastml._solvers.groups import group_copies
from fastml._solvers.kernel_ridge.fold_sums import N_FOLDS

N_FEATURES = 100
N_LABELS = 20
PARTITION_ROWS = 100_000
WORKER_MEMORY = "950 MB"


def rows(n_rows: int) -> Any:
    """Each partition is drawn anew whenever it is read, and so takes no disk."""
    return da.random.default_rng(0).normal(size=(n_rows, N_FEATURES), chunks=(PARTITION_ROWS, -1))


def true_labels(X: Any) -> Any:
    return X[:, :N_LABELS] + X[:, N_LABELS : 2 * N_LABELS] ** 2 / 2 > 1.7


def tags(X: Any) -> Any:
    """A false label is tagged by the far digits of a feature, which no kernel can follow."""
    return true_labels(X) | (np.abs(X[:, -N_LABELS:]) * 1e6 % 1 < 0.3)


def fit_on(n_workers: int, X: Any, Y: Any) -> tuple[Any, float, float, float]:
    """The model, seconds, the client's megabytes, and those that the workers sent each other."""
    options = {"threads_per_worker": 1, "memory_limit": WORKER_MEMORY, "dashboard_address": None}
    with (
        LocalCluster(n_workers=n_workers, silence_logs=logging.ERROR, **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(exec, "import fastml.partial")
        timing, megabytes = once_with_memory(
            partial(NoiseAwareClassifier(random_state=0).fit, X, Y)
        )
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    return timing.result, timing.seconds, megabytes, sum(sent.values()) / 1e6


def workers(report: Report) -> None:
    X = rows(1_000_000)
    queries = np.random.default_rng(1).normal(size=(1000, N_FEATURES))
    Y = X.map_blocks(tags, dtype=bool, chunks=(X.chunks[0], (N_LABELS,)))
    local = once(partial(NoiseAwareClassifier(random_state=0).fit, X.compute(), Y.compute()))
    expected = local.result.predict_proba(queries)
    report.table("1,000,000 rows", "fit", "sent", "largest difference in probability")
    report.row("one process, two threads", f"{local.seconds:.0f} s", "", "")
    seconds = []
    differences = []
    for n_workers in 1, 2:
        model, time, _, sent = fit_on(n_workers, X, Y)
        seconds.append(time)
        differences.append(np.abs(model.predict_proba(queries) - expected).max())
        report.row(
            f"workers: {n_workers}", f"{time:.0f} s", f"{sent:,.0f} MB", f"{differences[-1]:.0e}"
        )
    report.target("the same model, to single precision", max(differences) < 1e-3)
    gain = seconds[0] / seconds[1]
    report.target(f"two workers gain {gain:.2f}x, at least 1.6x", gain >= 1.6)


def beyond_memory(report: Report) -> None:
    X = rows(5_000_000)
    queries = np.random.default_rng(1).normal(size=(5000, N_FEATURES))
    Y = X.map_blocks(tags, dtype=bool, chunks=(X.chunks[0], (N_LABELS,)))
    model, seconds, megabytes, sent = fit_on(2, X, Y)
    precision = metrics.average_precision(true_labels(queries), model.decision_function(queries))
    report.text(
        f"Two workers, each limited to {WORKER_MEMORY}, fit 5 million rows (4 GB) in "
        f"{seconds:.0f} s. They send {sent / 1000:.1f} GB, and the client uses {megabytes:.0f} MB. "
        f"Average precision is {precision:.3f}, and a false-candidate rate of 0.3 is estimated as "
        f"{model.false_candidate_rate_:.3f}.\n"
    )
    prints = np.random.default_rng(0).integers(2**63, size=10_000_000, dtype=np.uint64)
    folding, size = once_with_memory(lambda: group_copies(prints).folds(N_FOLDS))
    report.text(
        "**Projected, not measured:** at those rates, 100 million rows would keep 50 workers busy "
        f"for {20 * seconds * 2 / 50 / 60:.0f} minutes, and they would send "
        f"{20 * sent / 1000:.0f} GB. The client would add about {10 * folding.seconds:.0f} s and "
        f"need {10 * size / 1000:.0f} GB to assign the folds, which is ten times what it takes for "
        "10 million rows."
    )
    report.target("the client holds under half of the data too", megabytes < X.nbytes / 2e6)


if __name__ == "__main__":
    run(__doc__, workers, beyond_memory)
