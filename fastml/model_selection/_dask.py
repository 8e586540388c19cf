"""Runs cells on a Dask cluster."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any
from uuid import uuid4

from fastml._runtime.extras import require
from fastml.datasets import Dataset
from fastml.model_selection._cell import Cell, Jobs, Record, failure, run_cell

distributed = require("distributed", "dask", "Running on a cluster")


def run_on_dask(
    jobs: Jobs, data: Mapping[str, Dataset], client: Any
) -> Iterator[tuple[int, Record]]:
    """Yield results as they finish."""
    study = f"fastml-{uuid4().hex}"
    connection = distributed.Client(client) if isinstance(client, str) else nullcontext(client)
    with connection as cluster:
        cluster.register_plugin(_Holder({name: data[name] for name, _ in jobs.values()}), study)
        futures: dict[Any, int] = {}

        def submit(number: int, turn: str) -> Any:
            dataset, cell = jobs[number]
            future = cluster.submit(_Task(study, dataset, cell), key=f"{study}-{turn}-{number}")
            futures[future] = number
            return future

        try:
            suspects = []
            for future in distributed.as_completed([submit(number, "first") for number in jobs]):
                try:
                    yield futures[future], future.result()
                except distributed.KilledWorker:
                    suspects.append(futures[future])
            for number in suspects:  # singly, since a worker takes its other cells down with it
                try:
                    yield number, submit(number, "alone").result()
                except distributed.KilledWorker as error:
                    yield number, failure(error)
        finally:
            cluster.cancel(list(futures))
            cluster.unregister_worker_plugin(study)


class _Holder(distributed.WorkerPlugin):  # type: ignore[name-defined]
    """A plugin reaches each worker once, a new one too. Dask would drop and resend plain data."""

    def __init__(self, sets: dict[str, Dataset]) -> None:
        self.sets = sets


class _Task:
    """Not a dataclass, which Dask would search for tasks."""

    def __init__(self, study: str, dataset: str, cell: Cell) -> None:
        self.study = study
        self.dataset = dataset
        self.cell = cell

    def __call__(self) -> Record:
        data = distributed.get_worker().plugins[self.study].sets[self.dataset]
        return run_cell(self.cell, data, n_threads=1)  # a task has one of its worker's threads
