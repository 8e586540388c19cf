"""Whole commands, and a model in a service, beside the usual tools.

Each command is a process of its own on two threads, and its time includes the imports.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

from bench import text_peers
from bench.measure import once, side_by_side, time_tagger
from bench.report import Report, run
from bench.suite.tables import csv_file, text_features, training_and_test
from bench.suite.workload import on_threads
from fastml import load_model

REPEATS = 3
FASTML = sys.executable, "-I", "-m", "fastml"
TWO_THREADS = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}


class Row(NamedTuple):
    fit: float
    opening: float
    one_row: float
    batch: float
    megabytes: float
    precisions: list[float]


def seconds_of(*command: Any) -> float:
    words = list(map(str, command))
    return once(
        partial(subprocess.run, words, check=True, env=TWO_THREADS, capture_output=True)
    ).seconds


def precisions(best: list[list[str]], tags: Any) -> list[float]:
    rows = zip(best, tags, strict=True)
    hits = np.array([[name in cell.split(";") for name in own] for own, cell in rows])
    return [float(hits[:, :k].mean()) for k in (1, 5)]


def load_tagger(path: Path) -> Callable[[list[str]], list[list[str]]]:
    model = load_model(path)

    def tag(texts: list[str]) -> list[list[str]]:
        rows = model.predict(texts, top_k=5, output="ranked")
        return [[name for name, _ in row] for row in rows]

    return tag


def fastml_row(folder: Path, test: Any) -> Row:
    path = folder / "tagger.fastml"
    command = [*FASTML, "fit", csv_file("cooking", False), "--labels", "tags", "-o", path]
    fit = median(seconds_of(*command) for _ in range(REPEATS))
    with on_threads(2):
        *times, best = time_tagger(partial(load_tagger, path), test["text"].tolist())
    return Row(fit, *times, path.stat().st_size / 1e6, precisions(best, test["tags"]))


def peer_row(name: str, folder: Path, test: Any) -> Row:
    folder = folder / name
    fit = seconds_of(
        sys.executable, "-m", "bench.text_peers", name, csv_file("cooking", False), folder
    )
    *times, best = time_tagger(partial(text_peers.load, name, folder), test["text"].tolist())
    size = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    return Row(fit, *times, size, precisions(best, test["tags"]))


def tagger(report: Report) -> None:
    test = training_and_test("cooking")[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = {"fastml": fastml_row(folder, test)}
        for peer in *text_peers.FASTTEXT, text_peers.NAPKIN:
            rows[peer] = peer_row(peer, folder, test)
    report.table("cooking", "fit", "model", "open it", "one text", "3,081 texts", "P@1", "P@5")
    for name, row in rows.items():
        report.row(
            name,
            f"{row.fit:.1f} s",
            f"{row.megabytes:.1f} MB",
            f"{row.opening:.2f} s",
            f"{row.one_row * 1e6:,.0f} µs",
            f"{row.batch:.2f} s",
            *row.precisions,
        )
    ours, *others = rows.values()
    fasttexts = others[: len(text_peers.FASTTEXT)]
    most_accurate = max(fasttexts, key=lambda row: row.precisions[1])
    report.target("fit: faster than the most accurate fastText", ours.fit < most_accurate.fit)
    report.target("one text in 200 microseconds", ours.one_row <= 200e-6)
    report.target("a batch as fast as fastText", ours.batch <= min(row.batch for row in fasttexts))
    report.target("at most 8 MB, opened in 0.2 s", ours.megabytes <= 8 and ours.opening <= 0.2)


def audit_seconds() -> float:
    return seconds_of(*FASTML, "audit", csv_file("photos", True), "--labels", "tags")


def first_row_seconds() -> float:
    """From starting the command until the server has handed out a row."""
    command = [*FASTML, "review", csv_file("photos", True), "--labels", "tags"]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with subprocess.Popen(
            [*command, "--verdicts", f"{folder}/verdicts.db", "--quiet"],
            stdout=subprocess.PIPE,
            env=TWO_THREADS,
            text=True,
        ) as server:
            try:
                address = re.findall(r"http://\S+", server.stdout.readline())[0]
                headers = {"Content-Type": "application/json"}
                request = Request(f"{address}next", b'{"skipped": []}', headers)
                assert json.load(build_opener(ProxyHandler({})).open(request))["row"]
                return time.perf_counter() - start
            finally:
                server.kill()


def audit(report: Report) -> None:
    audited, served = (
        median(measure() for _ in range(REPEATS)) for measure in (audit_seconds, first_row_seconds)
    )
    report.text(
        f"On the words of 20,015 photos, `fastml audit` takes {audited:.1f} s, and `fastml review` "
        f"hands out its first row after {served:.1f} s."
    )


def features(report: Report) -> None:
    workload = text_features()
    with on_threads(2):
        ours, peer = side_by_side(workload.run, workload.peer)
    report.text(
        f"Those questions' words and 4-grams become features in {ours.seconds:.2f} s. "
        f"`TfidfVectorizer` takes {peer.seconds:.2f} s for the words alone."
    )
    report.target("no slower than TfidfVectorizer", ours.seconds <= peer.seconds)


if __name__ == "__main__":
    run(__doc__, tagger, audit, features)
