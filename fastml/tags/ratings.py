"""The tags that each of several raters gave."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastml._core.arrays import Bools, Indices, Matrix


@dataclass(eq=False, repr=False)
class Ratings:
    """A rating is all the tags that one rater gave one row, which may be none.

    A rater who did not see a row has no rating of it. `datasets.load` makes these, and
    `NoiseAwareClassifier.fit` takes them as `y`. To anything else they are their majority `vote`,
    so they can be indexed by rows, split and scored against as a label matrix can.

    Attributes
    ----------
    starts : ndarray of shape (n_samples + 1,)
        Row i has the ratings from ``starts[i]`` up to ``starts[i + 1]``.
    raters : ndarray of shape (n_ratings,)
        Positions in `rater_names`.
    tags : boolean csr_array of shape (n_ratings, n_labels)
    rater_names, label_names : list of str
    """

    starts: Indices
    raters: Indices
    tags: Matrix
    rater_names: list[str]
    label_names: list[str]

    @classmethod
    def of(
        cls,
        rows: Indices,
        raters: Indices,
        tags: Matrix,
        n_rows: int,
        rater_names: list[str],
        label_names: list[str],
    ) -> Self:
        """From ratings in any order, of which no two have the same row and rater."""
        order = np.lexsort((raters, rows))
        starts = np.searchsorted(rows[order], np.arange(n_rows + 1))
        tags = sparse.csr_array(tags, dtype=bool)[order]
        return cls(starts, raters[order].astype(np.intp), tags, rater_names, label_names)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.label_names)

    @property
    def rows(self) -> Indices:
        """The row of each rating."""
        return np.repeat(np.arange(len(self)), self.n_raters)

    @property
    def n_raters(self) -> Indices:
        """How many rated each row."""
        return np.diff(self.starts)

    @property
    def is_unrated(self) -> Bools:
        return self.n_raters == 0

    def counts(self) -> Matrix:
        """How many raters gave each tag, as a csr_array of shape (n_samples, n_labels)."""
        n_ratings = len(self.raters)
        members = np.ones(n_ratings, np.int32), np.arange(n_ratings), self.starts
        counts = sparse.csr_array(members, (len(self), n_ratings)) @ self.tags.astype(np.int32)
        return counts.sorted_indices()

    def vote(self) -> Matrix:
        """The tags that more than half of a row's raters gave, as a boolean csr_array."""
        counts = self.counts()
        counts.data = 2 * counts.data > np.repeat(self.n_raters, np.diff(counts.indptr))
        counts.eliminate_zeros()
        return counts

    def of_row(self, row: int) -> dict[str, list[str]]:
        """For each rater of a row, the tags that they gave it."""
        given = {}
        for rating in range(self.starts[row], self.starts[row + 1]):
            labels = self.tags.indices[self.tags.indptr[rating] : self.tags.indptr[rating + 1]]
            given[self.rater_names[self.raters[rating]]] = [self.label_names[j] for j in labels]
        return given

    def with_tags(self, tags: Matrix, label_names: list[str]) -> Self:
        """The same ratings, in other labels."""
        tags = sparse.csr_array(tags, dtype=bool).sorted_indices()
        return replace(self, tags=tags, label_names=label_names)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, key: Any) -> Self:
        """The ratings of some rows."""
        rows = np.arange(len(self))[key]
        sizes = self.n_raters[rows]
        starts = np.append(0, np.cumsum(sizes))
        kept = np.repeat(self.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        return replace(self, starts=starts, raters=self.raters[kept], tags=self.tags[kept])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.vote().toarray().astype(dtype or np.int32)

    def __repr__(self) -> str:
        return (
            f"Ratings({len(self.raters)} ratings of {len(self)} rows, "
            f"{len(self.rater_names)} raters, {len(self.label_names)} labels)"
        )
