"""Runs cells here, or on joblib's workers."""

from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor
from itertools import islice
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from fastml._core import threads
from fastml.datasets import Dataset
from fastml.model_selection._cell import Cell, Jobs, Record, failure, run_cell


def run_locally(
    jobs: Jobs, data: Mapping[str, Dataset], n_jobs: int | None
) -> Iterator[tuple[int, Record]]:
    """Yield results as they finish. joblib maps a large array into its workers only once."""
    n_workers = effective_n_jobs(n_jobs)
    n_threads = None if n_workers == 1 else max(1, threads.count() // n_workers)
    pending = dict(jobs)
    n_suspects = 0
    while pending:
        # When a worker dies, the cells that were under way run singly, to find which killed it.
        batch = list(pending.items())
        if n_suspects:
            batch = batch[:1]
        tasks = (delayed(_numbered)(n, cell, data[name], n_threads) for n, (name, cell) in batch)
        try:
            for number, record in _as_finished(tasks, n_jobs):
                del pending[number]
                yield number, record
        except BrokenExecutor as error:
            if len(batch) > 1:
                n_suspects = 2 * n_workers
                continue
            culprit, _ = batch[0]
            del pending[culprit]
            yield culprit, failure(error)
        n_suspects = max(0, n_suspects - 1)


def _as_finished(tasks: Iterator[Any], n_jobs: int | None) -> Iterator[Any]:
    backend, _ = get_active_backend()
    if backend.supports_return_generator:
        yield from Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(tasks)
        return
    with Parallel(n_jobs, batch_size=1) as parallel:  # in rounds, so that results are kept early
        while one_round := list(islice(tasks, 4 * effective_n_jobs(n_jobs))):
            yield from parallel(one_round)


def _numbered(number: int, cell: Cell, data: Dataset, n_threads: int | None) -> tuple[int, Record]:
    return number, run_cell(cell, data, n_threads)
