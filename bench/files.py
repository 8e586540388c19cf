"""Reading ARFF beside liac-arff, and the start-up time of the command line."""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Any

import arff
import numpy as np
from numpy.testing import assert_array_equal
from scipy import sparse

from bench import data
from bench.measure import side_by_side
from bench.report import Report, run
from fastml import datasets

# By file: its labels, which come last, and the form in which liac-arff reads it fastest.
FILES = {"yeast": (14, arff.DENSE), "bibtex-train": (159, arff.COO)}


def read_with_liac(path: Path, form: int) -> Any:
    with path.open() as file:
        return arff.load(file, encode_nominal=True, return_type=form)["data"]


def peak_bytes(path: Path, n_labels: int) -> int:
    tracemalloc.start()
    datasets.load(path, labels=-n_labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def reading(report: Report) -> None:
    report.table("file", "fastml", "liac-arff", "time at 10x the rows", "memory at 10x the rows")
    is_faster, growths = [], []
    for name, (n_labels, form) in FILES.items():
        path = data.FOLDER / f"mulan/{name}.arff"
        header, rows = path.read_text().split("@data")
        with tempfile.TemporaryDirectory() as folder:
            large = Path(folder, "large.arff")
            large.write_text(f"{header}@data{10 * rows}")
            ours, peer, tenfold = side_by_side(
                partial(datasets.load, path, labels=-n_labels),
                partial(read_with_liac, path, form),
                partial(datasets.load, large, labels=-n_labels),
                repeats=3,
            )
            memory = peak_bytes(large, n_labels) / peak_bytes(path, n_labels)
        expected = peer.result
        if form == arff.COO:
            expected = sparse.coo_array((expected[0], expected[1:])).toarray()
        found = np.hstack([sparse.csr_array(ours.result.X).toarray(), ours.result.Y])
        assert_array_equal(found, expected)
        time = tenfold.seconds / ours.seconds
        report.row(
            name, f"{ours.seconds:.2f} s", f"{peer.seconds:.2f} s", f"{time:.1f}x", f"{memory:.1f}x"
        )
        is_faster.append(ours.seconds <= peer.seconds)
        growths += [time, memory]
    report.target("at least as fast as liac-arff", all(is_faster))
    report.target("linear: at most 12 times the time and memory", max(growths) <= 12)


def start_up(report: Report) -> None:
    commands = (
        [Path(sys.executable).with_name("fastml"), "--help"],
        [sys.executable, "-c", "import numpy"],
    )
    runs = (
        partial(subprocess.run, command, check=True, capture_output=True) for command in commands
    )
    ours, peer = side_by_side(*runs)
    report.target(
        f"fastml --help takes {ours.seconds:.3f} s, at most 0.1 s more than importing NumPy, "
        f"{peer.seconds:.3f} s",
        ours.seconds <= peer.seconds + 0.1,
    )


if __name__ == "__main__":
    run(__doc__, reading, start_up)
