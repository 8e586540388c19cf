"""A table's rows as a person sees them."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from hashlib import blake2b
from typing import Self

import numpy as np
from scipy import sparse

from fastml._core.arrays import Matrix, to_dense
from fastml.datasets import Dataset, Ratings
from fastml.preprocessing.columns import as_text
from fastml.tags.label_space import folded
from fastml.tags.matrices import check_label_matrix, sparse_labels

MAX_COLUMNS_SHOWN = 12


class Rows:
    """The ids, the content and the tags of each row."""

    def __init__(self, data: Dataset, hidden: Sequence[str] = ()) -> None:
        if data.Y is None:
            data = replace(data, Y=np.zeros((data.X.shape[0], 0), np.int32), label_names=[])
        self._take_labels(data)
        if data.ratings is not None and not _is_vote(self.tags, data.ratings):
            raise ValueError(
                "The data set's Y is not the vote of its ratings. If you changed Y, set ratings to "
                "None; if you took some rows, take the same from the ratings."
            )
        self.has_ids = data.ids is not None and len(set(data.ids) - {""}) == len(self)
        self.ids = data.ids or [str(row) for row in range(1, len(self) + 1)]
        self.contents = self._hash_features()
        names = data.feature_names
        texts = set(data.text_columns)
        self.text_first = sorted(range(len(names)), key=lambda j: names[j] not in texts)
        self._shown = [j for j in self.text_first if names[j] not in hidden][:MAX_COLUMNS_SHOWN]

    def _take_labels(self, data: Dataset) -> None:
        self.data = data
        if data.label_names:
            self.tags = sparse_labels(check_label_matrix(data.Y))
        else:
            self.tags = sparse.csr_array((data.X.shape[0], 0), dtype=bool)

    def with_labels(self, data: Dataset) -> Self:
        """The same rows, with the labels of `data`."""
        other = copy(self)
        other._take_labels(data)
        return other

    def __len__(self) -> int:
        return self.tags.shape[0]

    def digest(self) -> str:
        """The same only for the same rows in the same order."""
        ids = repr(self.ids).encode(errors="replace")
        return blake2b(b"".join([ids, *self.contents]), digest_size=8).hexdigest()

    def content(self, row: int) -> dict[str, str]:
        """Its first columns, text before numbers; or the largest features of a sparse row."""
        values = to_dense(self.data.X[row : row + 1])[0]
        columns = self._shown
        if sparse.issparse(self.data.X):
            columns = [j for j in np.argsort(-np.abs(values))[:MAX_COLUMNS_SHOWN] if values[j]]
        cells = ((self.data.feature_names[j], values[j]) for j in columns)
        return {
            name: f"{v:.10g}" if isinstance(v, float) and v == v else as_text(v)
            for name, v in cells
        }

    def tags_of(self, row: int) -> list[int]:
        return self.tags.indices[self.tags.indptr[row] : self.tags.indptr[row + 1]].tolist()

    def tag_names(self, row: int) -> list[str]:
        return [self.data.label_names[j] for j in self.tags_of(row)]

    def _hash_features(self) -> list[bytes]:
        """The same in any order of the columns."""
        X = self.data.X
        names = np.array(self.data.feature_names, object)
        hashes = []
        X = sparse.csr_array(X) if sparse.issparse(X) else X
        order = np.argsort(names)
        for row in range(len(self)):
            if sparse.issparse(X):
                own = slice(X.indptr[row], X.indptr[row + 1])
                pairs = zip(names[X.indices[own]], X.data[own].tolist(), strict=True)
                content = repr(sorted(pairs)).encode()
            elif X.dtype == object:
                content = repr([as_text(cell) for cell in X[row, order]]).encode()
            else:
                content = np.nan_to_num(X[row, order] + 0.0).astype("<f8").tobytes()
            hashes.append(blake2b(content, digest_size=8).digest())
        return hashes


def _is_vote(tags: Matrix, ratings: Ratings) -> bool:
    return tags.shape == ratings.shape and (tags != ratings.vote()).nnz == 0


def tag_key(names: Iterable[str]) -> str:
    """The same for the same tags, in any order or case."""
    return repr(sorted(set(map(folded, names))))
