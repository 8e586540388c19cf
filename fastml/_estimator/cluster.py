"""Rows that lie in the partitions of a Dask collection, and the passes that a fit makes over them.

Every pass is a plain Dask graph, so it runs on the current scheduler and survives a lost worker.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, reduce
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple, Self
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastml._checks.validation import check_features, count_rows, warn_loaded_whole
from fastml._core import threads
from fastml._core.arrays import Bools, Indices, Matrix, nonzeros_by_column, to_dense
from fastml._estimator.training import Target, check_target
from fastml._runtime.extras import require
from fastml._runtime.sharing import Workers, is_dask, workers
from fastml._solvers.groups import Holdout, fingerprints, group_copies
from fastml._solvers.sampling import sample_rows
from fastml.tags.matrices import check_label_matrix

# Models travel in the graph on purpose: scattered data would be lost with its worker.
_LARGE_GRAPHS = {"distributed.admin.large-graph-warning-threshold": "1TB"}
# What Dask calls the steps that move a frame's rows between partitions.
_SHUFFLES = (
    "diskshuffle-",
    "simpleshuffle-",
    "taskshuffle-",
    "p2pshuffle-",
    "hashjoinp2p-",
    "broadcastjoin-",
)
# Without a Client, a shuffle collects rows in this store, in whichever order they arrive.
_DISK_STORE = ("zpartd-",)
_PERSIST = "Call .persist() on the frame, or save it and read it back, before taking its columns."


class _Opaque:
    """Hides a value from Dask, which would search tuples and dataclasses for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _dask() -> Any:
    return require("dask", "dask", "Running on a cluster")


def _run(function: _Opaque, *arguments: Any) -> Any:
    with threads.limit(1):  # a task has one of its worker's threads
        return function.value(*(a.value if isinstance(a, _Opaque) else a for a in arguments))


def shared(value: Any) -> Any:
    """A node that holds `value`, so that it travels to each worker once."""
    return _dask().delayed(_Opaque(value), name=f"fastml-{uuid4().hex}", traverse=False)


def task(function: Any, *arguments: Any) -> Any:
    """``function(*arguments)``, later. Any of them may be `shared`, or the result of a task."""
    parts = (one if is_dask(one) else _Opaque(one) for one in (function, *arguments))
    return _dask().delayed(_run, name="fastml", pure=False)(*parts)


def compute(tasks: Iterable[Any]) -> list[Any]:
    with _dask().config.set(_LARGE_GRAPHS):
        return list(_dask().compute(*tasks))


def total(tasks: list[Any], add: Callable[[Any, Any], Any]) -> Any:
    """Add the results up in a fixed tree on the workers, and fetch only the sum."""
    while len(tasks) > 1:
        pairs = (tasks[start : start + 2] for start in range(0, len(tasks), 2))
        tasks = [task(add, *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return compute(tasks)[0]


def blocks_of(collection: Any, optimize: bool = True) -> list[Any]:
    """A task for each block of whole rows of a Dask array, DataFrame or Series."""
    if hasattr(collection, "chunks"):
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return whole_rows.to_delayed(optimize_graph=optimize).ravel().tolist()
    if hasattr(collection, "to_delayed"):
        return list(collection.to_delayed(optimize_graph=optimize))
    return [collection]  # it is a task itself


def paired_blocks(*values: Any) -> list[list[Any]]:
    """`blocks_of` each value, or none if it is in memory. Computed at once, their rows agree.

    Dask would optimise each on its own, and so merge or shuffle their common frame once for each.
    """
    given = [value for value in values if value is not None]
    _check_pairable(given)
    is_alone = sum(map(is_dask, given)) == 1
    return [blocks_of(value, optimize=is_alone) if is_dask(value) else [] for value in values]


def check_fixed_order(X: Any) -> None:
    """Results come by position, which says nothing if the rows have no order."""
    if _has_no_order(X):
        raise ValueError(
            "X comes from a Dask merge or shuffle that orders its rows anew each time, so results "
            f"could not be matched to rows. {_PERSIST}"
        )


def _check_pairable(values: list[Any]) -> None:
    """Rows that were shuffled must have been shuffled together, or in one repeatable way."""
    shuffles = [_steps(value, _SHUFFLES) for value in values]
    if all(own == shuffles[0] for own in shuffles):
        return
    counts = {value.npartitions for value, own in zip(values, shuffles, strict=True) if own}
    if len(counts) > 1 or any(map(_has_no_order, values)):
        raise ValueError(
            "X, y and any weights, groups or verdicts cannot be paired: their rows do not come "
            "from one Dask merge or shuffle, as happens after .values, .to_dask_array() or "
            f".compute(). {_PERSIST}"
        )


def _steps(value: Any, kinds: tuple[str, ...]) -> set[str]:
    """The names of such steps in the graph of `value`."""
    if not (is_dask(value) and hasattr(value, "npartitions")):
        return set()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in value.__dask_graph__()}
    return {name for name in names if name.startswith(kinds)}


def _has_no_order(value: Any) -> bool:
    """Whether its rows come from a shuffle on disk, and no index has put them in order since."""
    if not _steps(value, _DISK_STORE):
        return False
    if not getattr(value, "known_divisions", False):
        return True
    return not all(compute(task(_rises, index) for index in blocks_of(value.index)))


def _rises(index: Any) -> bool:
    return bool(index.is_monotonic_increasing and index.is_unique)


def _whole(value: Any, blocks: list[Any]) -> Any:
    """A task that gives all of `value`, from its `paired_blocks`."""
    if not hasattr(value, "to_delayed"):
        return blocks[0]
    join = stack if hasattr(value, "chunks") else value.__dask_postcompute__()[0]
    return task(lambda *parts: join(list(parts)), *blocks)


def _fetch(values: Sequence[Any], blocks: Sequence[list[Any]], *others: Any) -> list[Any]:
    """In one pass: the whole of each value, from its blocks, and then the results of `others`."""
    wholes = {i: _whole(values[i], own) for i, own in enumerate(blocks) if own}
    results = iter(compute([*wholes.values(), *others]))
    fetched = [next(results) if i in wholes else value for i, value in enumerate(values)]
    return [*fetched, *results]


def loaded_together(X: Any, *others: Any) -> list[Any]:
    """`X` and what goes with its rows, in memory. It warns if `X` is a Dask collection."""
    values = [X, *others]
    if not any(map(is_dask, values)):
        return values
    blocks = paired_blocks(*values)
    if is_dask(X):
        warn_loaded_whole()
    return _fetch(values, blocks)


def map_beside(function: Any, X: Any, *others: Any) -> list[Any]:
    """`function` of each partition of `X`, stacked; and then the `others` in that order of rows."""
    blocks, *other_blocks = paired_blocks(X, *others)
    results = [task(function, block) for block in sized_blocks(X, blocks)[0]]
    fetched = _fetch(others, other_blocks, *results)
    return [stack(fetched[len(others) :]), *fetched[: len(others)]]


def sized_blocks(collection: Any, blocks: list[Any]) -> tuple[list[Any], list[int]]:
    """Its `blocks` without the empty ones, and their numbers of rows."""
    sizes = getattr(collection, "chunks", [[np.nan]])[0]
    if np.isnan(sizes).any():
        sizes = compute(task(count_rows, block) for block in blocks)
    kept = np.flatnonzero(sizes)
    if not len(kept):
        raise ValueError("The Dask collection has no rows. Give at least one.")
    return [blocks[i] for i in kept], [int(sizes[i]) for i in kept]


def as_array(tasks: Sequence[Any], sizes: Sequence[int], shape: tuple[int, ...], dtype: Any) -> Any:
    """A lazy Dask array, of which the tasks give consecutive rows of this `shape`."""
    array = require("dask.array", "dask", "Running on a cluster")
    pairs = zip(tasks, sizes, strict=True)
    return array.concatenate([array.from_delayed(one, (n, *shape), dtype) for one, n in pairs])


def stack(blocks: Sequence[Matrix]) -> Matrix:
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], "csr")
    return np.concatenate(blocks)


@contextmanager
def sharing_labels() -> Iterator[None]:
    """Let linear models share their blocks of labels out, if a distributed client is running."""
    client = getattr(_dask().base.get_scheduler(), "__self__", None)
    n_threads = sum(client.nthreads().values()) if hasattr(client, "nthreads") else 0  # type: ignore[union-attr]

    def map_jobs(work: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
        node = shared(work)
        return compute(task(node, job) for job in jobs)

    token = workers.set(Workers(map_jobs, n_threads) if n_threads else None)
    try:
        yield
    finally:
        workers.reset(token)


class Survey(NamedTuple):
    """What one pass finds out."""

    fingerprints: NDArray[np.uint64]
    n_nonzeros: int
    label_counts: Indices
    n_untagged: int


class Partitions:
    """Tasks that give each partition's checked features and labels."""

    def __init__(
        self, features: list[Any], labels: list[Any], sizes: list[int], header: Any, target: Target
    ) -> None:
        """`header` has the columns of the features, and `target` says how to give predictions."""
        self.features = features
        self.labels = labels
        self.sizes = sizes
        self.header = header
        self.target = target
        self.starts = np.cumsum([0, *sizes])
        self.shape = (sum(sizes), header.shape[1])

    @classmethod
    def of(cls, X: Any, y: Any, takes_probabilities: bool) -> Self:
        if X.ndim != 2:
            raise ValueError(f"X must be 2-D (rows x columns), but it has {X.ndim} dimensions.")
        blocks, y_blocks = paired_blocks(X, y)
        if _has_no_order(X):  # every pass must find the same rows in the same places
            blocks, y_blocks = _dask().persist(blocks, y_blocks)
        blocks, sizes = sized_blocks(X, blocks)
        header = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
        features = [task(check_features, block) for block in blocks]
        if is_dask(y) and y.ndim == 2 and y.shape[1] > 1 and not takes_probabilities:
            labels, own_sizes = sized_blocks(y, y_blocks)
            if own_sizes == sizes:
                target = compute([task(_first_target, labels[0])])[0]
                labels = [task(check_label_matrix, block, "y") for block in labels]
                return cls(features, labels, sizes, header, target)
        if is_dask(y):
            y, *orders = _fetch([y], [y_blocks], *(task(_order, block) for block in features))
            features = _held_to(features, orders)
        target = check_target(y, takes_probabilities)
        if target.labels.shape[0] != sum(sizes):
            raise ValueError(
                f"X has {sum(sizes)} rows but y has {target.labels.shape[0]}. "
                "y needs a row for each row of X."
            )
        ends = pairwise(np.cumsum([0, *sizes]))
        return cls(features, [shared(target.labels[a:b]) for a, b in ends], sizes, header, target)

    def map(self, function: Callable[..., Any], *others: Sequence[Any]) -> list[Any]:
        """Tasks that call `function` with each partition's features, labels and `others`."""
        node = shared(function)
        return [task(node, *one) for one in zip(self.features, self.labels, *others, strict=True)]

    def split(self, values: Matrix) -> list[Matrix]:
        return [values[start:stop] for start, stop in pairwise(self.starts)]

    @cached_property
    def survey(self) -> Survey:
        prints, n_nonzeros, counts, n_untagged = zip(*compute(self.map(_survey)), strict=True)
        return Survey(
            np.concatenate(prints), sum(n_nonzeros), reduce(np.add, counts), sum(n_untagged)
        )

    @cached_property
    def holdout(self) -> Holdout:
        return group_copies(self.survey.fingerprints)

    def gather(self) -> tuple[Matrix, Target]:
        features, labels = zip(*compute(self.map(_pair)), strict=True)
        return check_features(stack(features)), self.target._replace(labels=stack(labels))

    def sample(self) -> tuple["SampledRows", Target]:
        """`sample_rows`, whose features stay on the workers."""
        rows = sample_rows(self.shape[0])
        # Folds and samples are positions, which later passes rely on.
        orders = [zlib.crc32(prints.data) for prints in self.split(self.survey.fingerprints)]
        self.features = _held_to(self.features, orders)
        with _dask().config.set(_LARGE_GRAPHS):
            kept = _dask().persist(*self.map(_pick, _by_partition(rows, self.starts)))
        labels = stack(compute(task(getitem, one, 1) for one in kept))
        features = [task(getitem, one, 0) for one in kept]
        return SampledRows(self, rows, features), self.target._replace(labels=labels)


class SampledRows:
    """Stands for the features of a sample. Indexing it fetches just those rows, in rising order."""

    def __init__(self, parts: Partitions, rows: Indices, features: list[Any]) -> None:
        self.parts = parts
        self.rows = rows
        self.features = features
        self.shape = (len(rows), parts.shape[1])
        self.starts = np.searchsorted(rows, parts.starts)

    def __getitem__(self, rows: Indices) -> Matrix:
        pairs = zip(self.features, _by_partition(rows, self.starts), strict=True)
        return stack(compute(task(getitem, block, own) for block, own in pairs if len(own)))

    def map(self, function: Callable[..., Any], values: NDArray[Any]) -> NDArray[Any]:
        """`function` of each partition's sampled features and `values`, stacked."""
        node = shared(function)
        pairs = zip(self.features, np.split(values, self.starts[1:-1]), strict=True)
        return stack(compute(task(node, block, own) for block, own in pairs if len(own)))


def _by_partition(rows: Indices, starts: Indices) -> list[Indices]:
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return [own - start for own, start in zip(parts, starts, strict=False)]


def _order(X: Matrix) -> int:
    return zlib.crc32(fingerprints(X).data)


def _held_to(features: list[Any], orders: list[int]) -> list[Any]:
    """Tasks that give the `features`, if their rows are as they were in an earlier pass."""
    return [task(_in_order, *pair) for pair in zip(features, orders, strict=True)]


def _in_order(X: Matrix, order: int) -> Matrix:
    if _order(X) != order:
        raise ValueError(
            "A partition of X gave other rows, or another order, when it was computed again, so "
            f"rows would be paired wrongly. {_PERSIST}"
        )
    return X


def _first_target(y: Any) -> Target:
    target = check_target(y)
    return target._replace(labels=target.labels[:1])


def _survey(X: Matrix, labels: Matrix) -> Survey:
    n_nonzeros = int(nonzeros_by_column(X).sum())
    n_untagged = int(np.count_nonzero(labels.sum(axis=1) == 0))
    return Survey(fingerprints(X), n_nonzeros, nonzeros_by_column(labels), n_untagged)


def _pick(X: Matrix, labels: Matrix, rows: Indices) -> tuple[Matrix, Bools]:
    return X[rows], to_dense(labels[rows])


def _pair(X: Matrix, labels: Matrix) -> tuple[Matrix, Matrix]:
    return X, labels
