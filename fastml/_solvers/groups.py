"""Rows that must be held out together, because each would give the others away."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fastml._core.arrays import Floats, Indices, Matrix, entries_per_row
from fastml._memory import row_blocks


def group_rows(X: Matrix, given: Indices | None = None) -> Indices:
    """Number the groups from 0. Equal rows share a group, as do rows with one `given` number."""
    n_rows = X.shape[0]
    groups = np.unique(_fingerprints(X), return_inverse=True)[1]
    if given is not None:
        # A row links its given group to its set of duplicates.
        links = sparse.coo_array((np.ones(n_rows), (groups, n_rows + given)), (2 * n_rows,) * 2)
        joined = connected_components(links, directed=False)[1][groups]
        groups = np.unique(joined, return_inverse=True)[1]
    # With a single group nothing could be held out, and there is nothing to learn either.
    return groups if groups.any() else np.arange(n_rows)


def members_by_size(groups: Indices, max_rows: int) -> Iterator[Indices]:
    """Yield matrices of row numbers, a line for each group, until every group has appeared."""
    sizes = np.bincount(groups)[groups]
    order = np.lexsort((np.where(sizes > 1, groups, 0), sizes))
    distinct, starts = np.unique(sizes[order], return_index=True)
    for size, rows in zip(distinct, np.split(order, starts[1:]), strict=True):
        members, step = rows.reshape(-1, size), max(1, max_rows // size)
        for start in range(0, len(members), step):
            yield members[start : start + step]


def group_sums(values: NDArray[Any], groups: Indices, weights: Floats) -> Floats:
    """The weighted sum of the rows of `values` in each group."""
    return sparse.csc_array((weights, groups, np.arange(len(groups) + 1))) @ values


def _fingerprints(X: Matrix) -> NDArray[np.uint64]:
    """64 bits for each row, the same in any layout. A rare clash only merges two groups."""
    keys = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1
    prints = np.empty(X.shape[0], np.uint64)
    for rows in row_blocks(X.shape[0], 256 * entries_per_row(X)):
        block = X[rows]
        if sparse.issparse(block):
            running = np.zeros(block.nnz + 1, np.uint64)
            np.cumsum(_scramble(block.data, keys[block.indices]), out=running[1:])
            prints[rows] = np.diff(running[block.indptr])
        else:
            prints[rows] = _scramble(block, keys).sum(axis=1)
    return prints


def _scramble(values: Floats, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # adding zero turns -0.0 into 0.0
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= keys
    return bits
