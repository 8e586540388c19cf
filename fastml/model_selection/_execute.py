"""Runs cells here, on joblib's workers, or on a Dask cluster."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any
from uuid import uuid4

from joblib import Parallel, delayed, effective_n_jobs

from fastml._core import threads
from fastml._extras import require
from fastml.datasets import Dataset
from fastml.model_selection._cell import Cell, Record, failure, run_cell

# By number: a data set's name, and a cell on it.
Jobs = Mapping[int, tuple[str, Cell]]


def run_locally(
    jobs: Jobs, data: Mapping[str, Dataset], n_jobs: int | None
) -> Iterator[tuple[int, Record]]:
    """Yield results as they finish. joblib maps a large array into its workers only once."""
    n_workers = effective_n_jobs(n_jobs)
    n_threads = None if n_workers == 1 else max(1, threads.count() // n_workers)
    tasks = (delayed(_numbered)(n, cell, data[name], n_threads) for n, (name, cell) in jobs.items())
    yield from Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(tasks)


def run_on_dask(
    jobs: Jobs, data: Mapping[str, Dataset], client: Any
) -> Iterator[tuple[int, Record]]:
    """Yield results as they finish. A task takes one of a worker's threads, so it uses only one."""
    distributed = require("distributed", "dask", "Running on a cluster")
    with distributed.Client(client) if isinstance(client, str) else nullcontext(client) as cluster:
        # As the result of a task, unlike scattered data, it survives the loss of every copy.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            names = dict.fromkeys(name for name, _ in jobs.values())
            remote = {
                name: cluster.submit(_Shipment(data[name]), key=_key("data")) for name in names
            }
        futures = {
            cluster.submit(_Shipment(cell).run, remote[name], key=_key("cell")): number
            for number, (name, cell) in jobs.items()
        }
        try:
            for future in distributed.as_completed(futures):
                try:
                    record = future.result()
                except distributed.KilledWorker as error:
                    record = failure(error)
                yield futures[future], record
        finally:
            cluster.cancel([*futures, *remote.values()])


class _Shipment:
    """Keeps Dask from searching a dataclass for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __call__(self) -> Any:
        return self.content

    def run(self, data: Dataset) -> Record:
        return run_cell(self.content, data, 1)


def _key(kind: str) -> str:
    return f"fastml-{kind}-{uuid4().hex}"


def _numbered(number: int, cell: Cell, data: Dataset, n_threads: int | None) -> tuple[int, Record]:
    return number, run_cell(cell, data, n_threads)
