"""Which cells of a rows x labels matrix have values: all of them, or a few in each row.

Code that is written against `Layout` works on both. Its values are a matrix for a `Grid`, and a
vector for a `Shortlist`.
"""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastml._core.arrays import Floats, Indices, Matrix, column_means, column_sums, pick, to_dense
from fastml._runtime.memory import row_blocks
from fastml._solvers.linalg import matmul

Values: TypeAlias = NDArray[Any]


@dataclass
class Grid:
    """Every cell."""

    shape: tuple[int, int]

    @property
    def width(self) -> int:
        """Cells in an average row."""
        return self.shape[1]

    def take(self, rows: Indices | slice) -> tuple[Self, Any]:
        """The layout of some rows, and the index of their values."""
        n_rows = len(range(self.shape[0])[rows] if isinstance(rows, slice) else rows)
        return type(self)((n_rows, self.shape[1])), rows

    def cells(self) -> tuple[Indices, Indices]:
        return np.divmod(np.arange(self.shape[0] * self.shape[1]), self.shape[1])

    def has(self, rows: Indices, labels: Indices) -> Values:
        return np.ones(len(rows), bool)

    def find(self, rows: Indices, labels: Indices) -> tuple[Indices, ...]:
        """The index of the values of cells that it has."""
        return rows, labels

    def of_rows(self, vector: Values) -> Values:
        """A value for each row, broadcast to its cells."""
        return vector[:, None]

    def of_labels(self, vector: Values) -> Values:
        return vector

    def row_sums(self, values: Values) -> Values:
        return values.sum(axis=1)

    def row_max(self, values: Values) -> Values:
        return values.max(axis=1)

    def label_sums(self, values: Values, weights: Floats) -> Floats:
        return column_sums(values, weights)

    def frequencies(self, proba: Floats, weights: Floats) -> Floats:
        return column_means(proba, weights)

    def columns(self, values: Values, labels: Indices) -> Floats:
        return values[:, labels].astype(float)

    def moments(self, left: Floats, values: Values) -> Floats:
        """``left.T @ values``."""
        return matmul(left.T, np.asarray(values, float))

    def products(self, left: Floats, right: Floats) -> Floats:
        """The values of ``left @ right``."""
        return matmul(left, right)

    def matrix(self, values: Values) -> Matrix:
        return values

    def values(self, matrix: Matrix) -> Values:
        return to_dense(matrix)


@dataclass
class Shortlist:
    """The cells that a canonical CSR matrix stores, at least one in each row. Others are 0."""

    starts: Indices
    labels: Indices
    n_labels: int

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        return cls(matrix.indptr, matrix.indices, matrix.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.n_labels

    @property
    def width(self) -> int:
        return 1 + len(self.labels) // max(self.shape[0], 1)

    def take(self, rows: Indices | slice) -> tuple[Self, Any]:
        firsts = self.starts[:-1][rows]
        sizes = self.starts[1:][rows] - firsts
        starts = np.append(0, np.cumsum(sizes))
        index = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes)
        return type(self)(starts, self.labels[index], self.n_labels), index

    def cells(self) -> tuple[Indices, Indices]:
        return self.of_rows(np.arange(self.shape[0])), self.labels

    def has(self, rows: Indices, labels: Indices) -> Values:
        return self.find(rows, labels)[0] >= 0

    def find(self, rows: Indices, labels: Indices) -> tuple[Indices, ...]:
        # Numbered from 1, so that a cell that is not listed comes out as -1.
        numbers = self.matrix(np.arange(1, len(self.labels) + 1))
        return (pick(numbers, rows, labels) - 1,)

    def of_rows(self, vector: Values) -> Values:
        return np.repeat(vector, np.diff(self.starts))

    def of_labels(self, vector: Values) -> Values:
        return vector[self.labels]

    def row_sums(self, values: Values) -> Values:
        return np.add.reduceat(values, self.starts[:-1], dtype=float)

    def row_max(self, values: Values) -> Values:
        return np.maximum.reduceat(values, self.starts[:-1])

    def label_sums(self, values: Values, weights: Floats) -> Floats:
        return np.bincount(self.labels, values * self.of_rows(weights), self.n_labels).astype(float)

    def frequencies(self, proba: Floats, weights: Floats) -> Floats:
        """Half a row stands for the cells that are not listed."""
        unit = weights.mean()
        return (self.label_sums(proba, weights) + unit / 2) / (weights.sum() + unit)

    def columns(self, values: Values, labels: Indices) -> Floats:
        return self.matrix(values)[:, labels].toarray().astype(float)

    def moments(self, left: Floats, values: Values) -> Floats:
        return (self.matrix(np.asarray(values, float)).T @ left).T

    def products(self, left: Floats, right: Floats) -> Floats:
        rows = self.cells()[0]
        out = np.empty(len(self.labels))
        by_label = np.ascontiguousarray(right.T)
        for part in row_blocks(len(out), 128 * len(right)):
            out[part] = np.einsum("ij,ij->i", left[rows[part]], by_label[self.labels[part]])
        return out

    def matrix(self, values: Values) -> Matrix:
        return sparse.csr_array((values, self.labels, self.starts), self.shape)

    def values(self, matrix: Matrix) -> Values:
        rows, labels = self.cells()
        return pick(matrix, rows, labels)


Layout: TypeAlias = Grid | Shortlist
