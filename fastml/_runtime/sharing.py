"""What the lower layers need to know of a cluster, without importing Dask."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple


class Workers(NamedTuple):
    """Runs ``work(job)`` for each job on so many threads, and returns the results in order."""

    map: Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
    n_threads: int


#: Set during a fit to a Dask collection, if there is a cluster to share blocks of labels with.
workers: ContextVar[Workers | None] = ContextVar("fastml_workers", default=None)


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")
