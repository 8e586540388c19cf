"""LIBSVM's multi-label text, and the extreme-classification form, which adds a header of sizes."""

import re
from array import array
from pathlib import Path

import numpy as np
from scipy import sparse

from fastml._validation import canonical_csr
from fastml.datasets._dataset import Dataset
from fastml.datasets._errors import file_error, quote
from fastml.datasets._limits import check_columns
from fastml.datasets._options import Reading, ReadOptions

_INDEX = r"[0-9]{1,18}"
_VALUE = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[nN]a[nN]|\?"
_SIZES = re.compile(r"([0-9]{1,30})\s+([0-9]{1,30})\s+([0-9]{1,30})")
_PAIR = re.compile(rf"{_INDEX}:(?>{_VALUE})")
_LABELS = re.compile(rf"{_INDEX}(?:\s*,\s*{_INDEX})*+(?=\s|$)")
_PAIRS = re.compile(rf"(?:\s*+{_PAIR.pattern}(?=\s|$))*+")


def looks_like_libsvm(text: str) -> bool:
    lines = [_content(line) for line in text[:1_000_000].split("\n", 50)[:50]]
    starts = re.compile(rf"(?:{_LABELS.pattern}\s+)?{_PAIR.pattern}(\s|$)")
    return any(starts.match(line) for line in lines[:10]) and not any(";" in line for line in lines)


def read_libsvm(path: Path, text: str, options: ReadOptions) -> Reading:
    options.allow_only(path, "encoding")
    lines = [
        (n, _content(line))
        for n, line in enumerate(text.split("\n"), 1)
        if line.lstrip()[:1] != "#"
    ]
    # A row with no labels and no features is written as one space.
    spaces = {n for n, line in enumerate(text.split("\n"), 1) if line == " "}
    rows = [(number, line) for number, line in lines if line or number in spaces]
    sizes = _SIZES.fullmatch(rows[0][1]) if rows else None
    if sizes:
        n_rows, n_features, n_labels = map(int, sizes.groups())
        check_columns(path, n_features, "features", rows[0][0])
        check_columns(path, n_labels, "labels", rows[0][0])
        rows = _counted_rows(path, lines[lines.index(rows[0]) + 1 :], n_rows)
    if not rows:
        raise file_error(path, "there are no rows. Check that the file is complete.")
    numbers = [number for number, _ in rows]
    labels, features = _parse(path, rows)
    X, feature_names = features.matrix(path, numbers, "feature", n_features if sizes else None)
    Y, label_names = labels.matrix(path, numbers, "label", n_labels if sizes else None)
    data = Dataset(X, Y if Y.nnz else None, feature_names=feature_names, label_names=label_names)
    return Reading(data, open_features=True, open_labels=True, has_names=False)


def _content(line: str) -> str:
    return line.partition("#")[0].strip()


def _counted_rows(path: Path, lines: list[tuple[int, str]], n_rows: int) -> list[tuple[int, str]]:
    """A blank line is a row with no labels and no features, if the header's count needs it."""
    filled = [(number, line) for number, line in lines if line]
    if len(filled) == n_rows:
        return filled
    if lines and not lines[-1][1]:
        lines = lines[:-1]  # what follows the last line end
    if len(lines) != n_rows:
        problem = (
            f"the header announces {n_rows:,} rows, but there are {len(filled):,}. "
            "Check that the file is complete, or correct the header."
        )
        raise file_error(path, problem, line=1)
    return lines


class _Entries:
    """The rows of a sparse matrix, as they are read."""

    def __init__(self) -> None:
        self.indices, self.values, self.starts = array("q"), array("d"), array("q", [0])

    def add_row(self, indices: list[str], values: list[str]) -> None:
        self.indices.extend(map(int, indices))
        self.values.extend(map(float, values))
        self.starts.append(len(self.indices))

    def matrix(
        self, path: Path, lines: list[int], kind: str, width: int | None
    ) -> tuple[sparse.csr_array, list[str]]:
        """Columns are named by their index in the file, so files agree wherever they start."""
        indices, starts = np.asarray(self.indices), np.asarray(self.starts)
        rows = np.repeat(np.arange(len(lines)), np.diff(starts))
        highest = int(indices.max(initial=0))
        line_of_highest = lines[rows[indices.argmax()]] if len(indices) else None
        first = int(indices.min(initial=1))
        if width is None:
            width = highest + 1 - first
            check_columns(path, width, f"{kind}s", line_of_highest)
        elif highest < width or not len(indices):
            first = 0
        elif highest - first >= width:
            problem = (
                f"{kind} {highest} is beyond the header's {width} {kind}s. Correct one of them."
            )
            raise file_error(path, problem, line=line_of_highest)
        keys = np.sort(rows * max(width, 1) + indices - first)
        if len(repeated := keys[1:][keys[1:] == keys[:-1]]):
            row, index = divmod(int(repeated[0]), width)
            problem = f"{kind} {index + first} appears twice. Keep one."
            raise file_error(path, problem, line=lines[row])
        matrix = sparse.csr_array(
            (np.asarray(self.values), indices - first, starts), (len(lines), width)
        )
        return canonical_csr(matrix, "X"), [f"{kind}_{first + j}" for j in range(width)]


def _parse(path: Path, rows: list[tuple[int, str]]) -> tuple[_Entries, _Entries]:
    labels, features = _Entries(), _Entries()
    for number, line in rows:
        head = _LABELS.match(line)
        rest = line[head.end() :] if head else line
        if not _PAIRS.fullmatch(rest):
            broken = next(token for token in rest.split() if not _PAIR.fullmatch(token))
            problem = (
                f"cannot read {quote(broken)}, at character {line.rfind(broken) + 1}. A row is "
                "label numbers joined by commas, then INDEX:VALUE pairs with decimal points."
            )
            raise file_error(path, problem, line=number)
        listed = head[0].split(",") if head else []
        labels.add_row(listed, ["1"] * len(listed))
        tokens = rest.replace("?", "nan").replace(":", " ").split()
        features.add_row(tokens[::2], tokens[1::2])
    return labels, features
