"""Today's code beside an earlier release, which $FASTML_RELEASED names by its Python interpreter.

Each side runs `bench/timed_fit.py` in a process of its own, on the same file of inputs.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import scale

from bench import data
from bench.measure import side_by_side
from bench.report import Report, run
from bench.scale import generate
from bench.suite.inputs import labels, sparse_rows
from bench.suite.workload import on_threads
from fastml import SWIM, InductiveSWIM, datasets, metrics

THREADS = [int(n) for n in os.environ.get("FASTML_BENCH_THREADS", "1,2").split(",")]
HEADER = "threads", "seconds", "in 0.1.0", "speed-up", "average precision", "in 0.1.0"


def measure(python: str, job: dict[str, Any], n_threads: int) -> list[dict[str, Any]]:
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(n_threads))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job").write_bytes(pickle.dumps(job))
        command = [python, "-I", str(Path(__file__).with_name("timed_fit.py"))]
        subprocess.run(command, check=True, cwd=folder, env=os.environ | limits)
        return pickle.loads(Path(folder, "results").read_bytes())


def race(
    report: Report, name: str, splits: dict[str, data.Split], least: float, repeats: int
) -> None:
    """SWIM works in predict, so that is timed too."""
    if not (released := os.environ.get("FASTML_RELEASED")):
        raise SystemExit("Set FASTML_RELEASED to the Python of an environment with that release.")
    job = {"name": name, "inputs": [split[:3] for split in splits.values()], "repeats": repeats}
    report.table(name, *HEADER, "MB", "in 0.1.0")
    outcomes = []
    for n_threads in THREADS:
        sides = (measure(python, job, n_threads) for python in (sys.executable, released))
        by_set = defaultdict(list)
        for (title, split), *pair in zip(splits.items(), *sides, strict=True):
            seconds, megabytes = ([side[key] for side in pair] for key in ("seconds", "megabytes"))
            precisions = [metrics.average_precision(split.truth, side["scores"]) for side in pair]
            by_set[title.partition(", fold")[0]].append([*seconds, *precisions, *megabytes])
        ratios = []
        losses = []
        for title, folds in by_set.items():
            seconds, precisions, megabytes = np.mean(folds, axis=0).reshape(3, 2).tolist()
            ratios.append(seconds[1] / seconds[0])
            losses.append(precisions[1] - precisions[0])
            sizes = (f"{size:,.0f}" for size in megabytes)
            report.row(title, n_threads, *seconds, f"{ratios[-1]:.1f}x", *precisions, *sizes)
        ratio = geometric_mean(ratios) if len(ratios) > 2 else min(ratios)
        loss = max(losses)
        outcomes += [
            (f"{name} on {n_threads}: {ratio:.1f}x, at least {least}x", ratio >= least),
            (f"{name} on {n_threads}: loses {loss:.4f}, at most 0.003", loss <= 0.003),
        ]
    if repeats == 1:
        outcomes.append(("in no more memory", megabytes[0] <= megabytes[1]))
    for outcome in outcomes:
        report.target(*outcome)


def swim(report: Report) -> None:
    splits = {name: data.every_tenth(data.load(name)) for name in data.YAHOO}
    race(report, "SWIM", splits, 2.5, repeats=3)
    race(report, "InductiveSWIM", splits, 1.5, repeats=3)


def empty_columns(report: Report) -> None:
    X = sparse_rows(5000, 10_000, 0.005)
    Y = labels(5000, 20, 2)
    wide = sparse.csr_array((X.data, X.indices * 100, X.indptr), (5000, 1_000_000))
    report.table("seconds", "threads", "10,000 columns", "1,000,000 columns")
    ratios = []
    for model in SWIM(), InductiveSWIM():
        for n_threads in THREADS:
            fits = (
                lambda X=X, m=model: m.fit(X[500:], Y[500:]).predict(X[:500]) for X in (X, wide)
            )
            with on_threads(n_threads):
                seconds = [timing.seconds for timing in side_by_side(*fits, repeats=3)]
            report.row(type(model).__name__, n_threads, *seconds)
            ratios.append(seconds[1] / seconds[0])
    report.target(f"they cost {max(ratios):.2f}x, at most 1.5x", max(ratios) <= 1.5)


def small(report: Report) -> None:
    splits = {}
    for name, level in ("scene", 3), ("yeast", 9):
        X = scale(data.load(name).X)
        Y = data.load(name).Y
        noisy = datasets.add_label_noise(Y, mean_candidates=level, random_state=0)
        folds = data.folds(X, noisy, Y)
        splits |= {f"{name}, fold {number}": split for number, split in enumerate(folds, 1)}
    race(report, "NoiseAwareClassifier", splits, 2, repeats=2)


def medium(report: Report) -> None:
    race(report, "NoiseAwareClassifier", {"10,000 rows": data.Split(*generate(10_000))}, 4, 1)


def large(report: Report) -> None:
    race(report, "NoiseAwareClassifier", {"1,000,000 rows": data.Split(*generate(10**6))}, 4, 1)


if __name__ == "__main__":
    run(__doc__, swim, empty_columns, small, medium, large)
