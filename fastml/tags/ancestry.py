"""A hierarchy by the labels' positions, and what it does to a matrix of rows x labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fastml._checks import fields as f
from fastml._core.arrays import Indices, Matrix


@dataclass(eq=False)
class Ancestry:
    """Links from children to their parents, in the order of `heights`.

    A link's height is the length of the longest path from its parent down to a leaf. Matrices may
    be dense or CSR, and are never changed. Sparse ones must hold no negative value.
    """

    children: Indices
    parents: Indices
    heights: Indices

    def raised(self, values: Matrix, margin: float = 0) -> Matrix:
        """Each parent at least as high as its children, plus `margin`. Flags gain ancestors."""
        values = values.copy()
        for links in self._levels():
            values = _spread(values, self.children[links], self.parents[links], margin)
        return values

    def with_descendants(self, flags: Matrix) -> Matrix:
        flags = flags.copy()
        for links in reversed(self._levels()):
            flags = _spread(flags, self.parents[links], self.children[links], 0)
        return flags

    def breaches(self, tags: Matrix) -> tuple[Indices, Indices, Indices]:
        """The row, the child and the parent of each tag that lacks a parent, in that order."""
        rows, links = (tags[:, self.children] > tags[:, self.parents]).nonzero()
        children = self.children[links]
        parents = self.parents[links]
        order = np.lexsort((parents, children, rows))
        return rows[order], children[order], parents[order]

    def _levels(self) -> list[Indices]:
        """No link of a level depends on another of it."""
        starts = np.flatnonzero(np.diff(self.heights)) + 1
        return np.split(np.arange(len(self.heights)), starts) if len(self.heights) else []


def _spread(values: Matrix, sources: Indices, targets: Indices, margin: float) -> Matrix:
    """Raise each target column to its sources. A dense matrix is changed in place."""
    if sparse.issparse(values):
        return values.maximum(_highest_by_target(values, sources, targets, margin)).sorted_indices()
    order = np.argsort(targets, kind="stable")
    distinct, starts = np.unique(targets[order], return_index=True)
    highest = np.maximum.reduceat(values[:, sources[order]], starts, axis=1)
    values[:, distinct] = np.maximum(values[:, distinct], _plus(highest, margin))
    return values


def _highest_by_target(values: Matrix, sources: Indices, targets: Indices, margin: float) -> Matrix:
    moved = values[:, sources].tocoo()
    columns = targets[moved.col]
    places = moved.row.astype(np.int64) * values.shape[1] + columns
    highest_first = np.argsort(moved.data)[::-1]
    best = highest_first[np.unique(places[highest_first], return_index=True)[1]]
    cells = moved.row[best], columns[best].astype(moved.col.dtype)
    return sparse.csr_array((_plus(moved.data[best], margin), cells), values.shape)


def _plus(values: Any, margin: float) -> Any:
    """Without a margin, flags stay flags."""
    return values + margin if margin else values


ANCESTRY_FIELD = f.record(
    Ancestry,
    children=f.integers("links", below="labels"),
    parents=f.integers("links", below="labels"),
    heights=f.integers("links", low=1),
)
