"""A table's rows as a person sees them, and as verdicts find them again."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from scipy import sparse

from fastml._core.arrays import to_dense
from fastml._labels import check_label_matrix, sparse_labels
from fastml.auditing._queue import random_order, random_sample
from fastml.auditing._verdict_file import Verdict
from fastml.datasets import Dataset
from fastml.preprocessing._columns import as_text

_MAX_COLUMNS_SHOWN = 12


class Matched(NamedTuple):
    """Verdicts as `NoiseAwareClassifier.fit` takes them, and those that could not be applied."""

    verified: dict[Any, Any]
    random_rows: list[int]
    whole_rows: set[int]
    problems: list[str]


class Rows:
    """With distinct ids, a row is its id and its features. Without, it is its features and tags."""

    def __init__(self, data: Dataset, hidden: Sequence[str] = ()) -> None:
        if data.Y is None:
            raise ValueError("The data set has no labels to audit. Load it with labels=.")
        self.data, self.tags = data, sparse_labels(check_label_matrix(data.Y))
        self.has_ids = data.ids is not None and len(set(data.ids) - {""}) == len(self)
        self.ids = data.ids or [str(row) for row in range(1, len(self) + 1)]
        self.contents = self._hash_features()
        self.fingerprints = self._fingerprints()
        self._by_key = {
            self._key(*pair): i
            for i, pair in enumerate(zip(self.ids, self.fingerprints, strict=True))
        }
        self.shuffled = random_order(["".join(key) for key in self._by_key])
        self._by_id = {name: row for row, name in enumerate(self.ids)} if self.has_ids else {}
        texts, names = set(data.text_columns), data.feature_names
        shown = [j for j, name in enumerate(names) if name not in hidden]
        self._shown = sorted(shown, key=lambda j: names[j] not in texts)[:_MAX_COLUMNS_SHOWN]

    def __len__(self) -> int:
        return self.tags.shape[0]

    def content(self, row: int) -> dict[str, str]:
        """Its first columns, text before numbers; or the largest features of a sparse row."""
        values, columns = to_dense(self.data.X[row : row + 1])[0], self._shown
        if sparse.issparse(self.data.X):
            columns = [j for j in np.argsort(-np.abs(values))[:_MAX_COLUMNS_SHOWN] if values[j]]
        cells = ((self.data.feature_names[j], values[j]) for j in columns)
        return {
            name: f"{v:.10g}" if isinstance(v, float) and v == v else as_text(v)
            for name, v in cells
        }

    def tags_of(self, row: int) -> list[int]:
        return self.tags.indices[self.tags.indptr[row] : self.tags.indptr[row + 1]].tolist()

    def tag_names(self, row: int) -> list[str]:
        return [self.data.label_names[j] for j in self.tags_of(row)]

    def find(self, verdict: Verdict) -> int | None:
        if not verdict.fingerprint:
            return self._by_id.get(verdict.id)
        return self._by_key.get(self._key(verdict.id, verdict.fingerprint))

    def match(self, verdicts: Sequence[Verdict]) -> Matched:
        """Of two verdicts on one row, the later counts."""
        labels = defaultdict(list)
        for j, name in enumerate(self.data.label_names):
            labels[_folded(name)].append(j)
        cells: dict[int, dict[int, bool]] = {}
        wholes, random, problems = {}, set(), []
        for verdict in (verdict for verdict in verdicts if verdict.checked):
            names = [*verdict.true_tags, *verdict.false_tags]
            if (row := self.find(verdict)) is None:
                problems.append(f"Row {verdict.id}: {self._why_lost(verdict)}")
            elif unknown := [name for name in names if _folded(name) not in labels]:
                problems.append(f"Row {verdict.id}: no label is called {unknown[0]!r}.")
            else:
                true, false = (
                    [j for name in own for j in self._spelling(row, name, labels[_folded(name)])]
                    for own in (verdict.true_tags, verdict.false_tags)
                )
                if verdict.checked == "all":
                    wholes[row], cells[row] = sorted(set(true)), {}
                    random |= {row} if verdict.is_random else set()
                else:
                    own = dict.fromkeys(true, True) | dict.fromkeys(false, False)
                    cells[row] = cells.get(row, {}) | own
        flat = {(row, j): is_true for row, own in cells.items() for j, is_true in own.items()}
        sample = random_sample(self.shuffled, random, wholes.keys())
        return Matched({**wholes, **flat}, sample, set(wholes), problems)

    def _spelling(self, row: int, name: str, variants: list[int]) -> list[int]:
        """Of labels that differ only in case: those that the row has, or else the one named."""
        exact = [j for j in variants if self.data.label_names[j] == name]
        return [j for j in variants if j in self.tags_of(row)] or exact or variants[:1]

    def _why_lost(self, verdict: Verdict) -> str:
        if verdict.id in self._by_id:
            return "it has changed since it was checked, or other columns are being read."
        if not (self.has_ids or verdict.fingerprint):
            return "the table has no distinct ids, so a verdict needs the row's fingerprint."
        return "it is no longer in the table." if self.has_ids else "it has changed or gone."

    def _key(self, name: str, fingerprint: str) -> tuple[str, str]:
        return name * self.has_ids, fingerprint

    def _hash_features(self) -> list[bytes]:
        """The same in any order of the columns."""
        X, names, hashes = self.data.X, np.array(self.data.feature_names, object), []
        X, order = sparse.csr_array(X) if sparse.issparse(X) else X, np.argsort(names)
        for row in range(len(self)):
            if sparse.issparse(X):
                own = slice(*X.indptr[row : row + 2])
                content = repr(
                    sorted(zip(names[X.indices[own]], X.data[own].tolist(), strict=True))
                ).encode()
            elif X.dtype == object:
                content = repr([as_text(cell) for cell in X[row, order]]).encode()
            else:
                content = np.nan_to_num(X[row, order] + 0.0).astype("<f8").tobytes()
            hashes.append(blake2b(content, digest_size=8).digest())
        return hashes

    def _fingerprints(self) -> list[str]:
        """They start with a letter, so that a spreadsheet leaves them alone."""
        seen: Counter[bytes] = Counter()
        prints = []
        for row, content in enumerate(self.contents):
            if not self.has_ids:
                content += repr(sorted(set(map(_folded, self.tag_names(row))))).encode()
                seen[content] += 1
                content = blake2b(content + b"%d" % seen[content], digest_size=8).digest()
            prints.append("r" + content.hex())
        return prints


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()
