"""LIBSVM's multi-label text, and the extreme-classification form, which adds a header of sizes.

scikit-learn parses the rows. It knows nothing of the header, and skips a row that is empty.
"""

import io
import re
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastml._checks.validation import canonical_csr
from fastml._io.dataset import Dataset
from fastml._io.errors import file_error, quote
from fastml._io.limits import check_columns
from fastml._io.options import Reading, ReadOptions

# Enough to recognise the format, and to say what is wrong with a row that scikit-learn refuses.
_INDEX = r"[0-9]{1,18}"
_VALUE = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[nN]a[nN]|\?"
_PAIR = re.compile(rf"{_INDEX}:(?>{_VALUE})")
_LABELS = re.compile(rf"{_INDEX}(?:\s*,\s*{_INDEX})*+(?=\s|$)")
_ROW_START = re.compile(rf"(?:{_LABELS.pattern}\s+)?{_PAIR.pattern}(\s|$)")
_SIZES = re.compile(r"([0-9]{1,30})\s+([0-9]{1,30})\s+([0-9]{1,30})")
# A row with features is expected among the first lines, and a table's semicolon among more.
_LINES_WITH_A_ROW = 10
_LINES_WITHOUT_SEMICOLONS = 50


class _Line(NamedTuple):
    number: int
    # Without its comment.
    text: str


class _Entries(NamedTuple):
    """Labels or features, by their indices in the file."""

    values: Any
    indices: Any
    # How many each row has.
    counts: Any


def looks_like_libsvm(text: str) -> bool:
    head = text.split("\n", _LINES_WITHOUT_SEMICOLONS)[:_LINES_WITHOUT_SEMICOLONS]
    lines = [_content(line) for line in head]
    has_row = any(_ROW_START.match(line) for line in lines[:_LINES_WITH_A_ROW])
    return has_row and not any(";" in line for line in lines)


def read_libsvm(path: Path, text: str, options: ReadOptions) -> Reading:
    options.allow_only(path, "encoding")
    rows, n_features, n_labels = _find_rows(path, text)
    if not rows:
        raise file_error(path, "there are no rows. Check that the file is complete.")
    features, labels = _parse(path, rows)
    X, feature_names = _as_matrix(path, rows, features, "feature", n_features)
    Y, label_names = _as_matrix(path, rows, labels, "label", n_labels)
    data = Dataset(X, Y if Y.nnz else None, feature_names=feature_names, label_names=label_names)
    return Reading(data, open_features=True, open_labels=True, has_names=False)


def _content(line: str) -> str:
    return line.partition("#")[0].strip()


def _find_rows(path: Path, text: str) -> tuple[list[_Line], int | None, int | None]:
    """The rows, and the numbers of features and of labels if a header gives them."""
    lines = []
    rows = []
    for number, written in enumerate(text.split("\n"), start=1):
        if written.lstrip().startswith("#"):
            continue
        line = _Line(number, _content(written))
        lines.append(line)
        # A row with no labels and no features is written as one space.
        if line.text or written == " ":
            rows.append(line)
    sizes = _SIZES.fullmatch(rows[0].text) if rows else None
    if sizes is None:
        return rows, None, None
    header = rows[0]
    n_rows, n_features, n_labels = map(int, sizes.groups())
    check_columns(path, n_features, "features", header.number)
    check_columns(path, n_labels, "labels", header.number)
    return _counted_rows(path, lines[lines.index(header) + 1 :], n_rows), n_features, n_labels


def _counted_rows(path: Path, lines: list[_Line], n_rows: int) -> list[_Line]:
    """A blank line is a row with no labels and no features, if the header's count needs it."""
    filled = [line for line in lines if line.text]
    if len(filled) == n_rows:
        return filled
    if lines and not lines[-1].text:
        lines = lines[:-1]  # what follows the last line end
    if len(lines) != n_rows:
        problem = (
            f"the header announces {n_rows:,} rows, but there are {len(filled):,}. "
            "Check that the file is complete, or correct the header."
        )
        raise file_error(path, problem, line=1)
    return lines


def _parse(path: Path, rows: list[_Line]) -> tuple[_Entries, _Entries]:
    """The features and the labels."""
    from sklearn.datasets import load_svmlight_file  # slow to import

    filled = [row for row in rows if row.text]
    for row in filled:
        # scikit-learn would drop a qid:, and read 1_0 as 10.
        if "q" in row.text or "_" in row.text:
            raise _row_error(path, row)
    content = "\n".join(_standard_spelling(row.text) for row in filled).encode()
    stream = io.BytesIO(content)
    try:
        X, label_sets = load_svmlight_file(stream, multilabel=True, zero_based=True)
    except (ValueError, OverflowError) as error:
        last_read = content.count(b"\n", 0, stream.tell() - 1)
        raise _row_error(path, filled[last_read]) from error

    is_filled = np.array([bool(row.text) for row in rows])
    n_features = np.zeros(len(rows), np.int64)
    n_features[is_filled] = np.diff(X.indptr)
    n_labels = np.zeros(len(rows), np.int64)
    n_labels[is_filled] = [len(labels) for labels in label_sets]
    labels = np.fromiter(chain.from_iterable(label_sets), float)
    is_index = (labels >= 0) & (labels < 2**63) & (labels == np.floor(labels))
    if not is_index.all():
        raise _row_error(path, _row_of(rows, n_labels, is_index.argmin()))
    if np.isinf(X.data).any():
        raise _row_error(path, _row_of(rows, n_features, np.isinf(X.data).argmax()))
    return (
        _Entries(X.data, X.indices.astype(np.int64), n_features),
        _Entries(np.ones(len(labels)), labels.astype(np.int64), n_labels),
    )


def _standard_spelling(row: str) -> str:
    """With ASCII spaces, none among the labels, and nan for the ? of a missing value."""
    if not row.isascii():
        row = " ".join(row.split())
    if labels := _LABELS.match(row):
        row = "".join(labels[0].split()) + row[labels.end() :]
    return row.replace("?", "nan")


def _row_of(rows: list[_Line], counts: Any, entry: Any) -> _Line:
    return rows[np.searchsorted(np.cumsum(counts), entry, side="right")]


def _row_error(path: Path, row: _Line) -> ValueError:
    """Why a row is refused. scikit-learn's own errors name neither the place nor the cure."""
    labels = _LABELS.match(row.text)
    tokens = row.text[labels.end() if labels else 0 :].split()
    for token in tokens:
        if not _PAIR.fullmatch(token):
            problem = (
                f"cannot read {quote(token)}, at character {row.text.rfind(token) + 1}. A row is "
                "label numbers joined by commas, then INDEX:VALUE pairs with decimal points."
            )
            return file_error(path, problem, line=row.number)
    indices = [int(token.partition(":")[0]) for token in tokens]
    check_columns(path, max(indices, default=0), "features", row.number)
    for before, index in pairwise(indices):
        if index == before:
            return file_error(path, f"feature {index} appears twice. Keep one.", line=row.number)
        if index < before:
            problem = f"feature {index} comes after {before}. Sort each row's pairs by index."
            return file_error(path, problem, line=row.number)
    return file_error(path, "a value is too large for float64. Correct it.", line=row.number)


def _as_matrix(
    path: Path, rows: list[_Line], entries: _Entries, kind: str, width: int | None
) -> tuple[sparse.csr_array, list[str]]:
    """Columns are named by their index in the file, so files agree wherever they start."""
    values, indices, counts = entries
    highest = int(indices.max(initial=0))
    line_of_highest = _row_of(rows, counts, indices.argmax()).number if len(indices) else None
    first = int(indices.min(initial=1))
    if width is None:
        width = highest + 1 - first
        check_columns(path, width, f"{kind}s", line_of_highest)
    elif highest < width or not len(indices):
        first = 0
    elif highest - first >= width:
        problem = f"{kind} {highest} is beyond the header's {width} {kind}s. Correct one of them."
        raise file_error(path, problem, line=line_of_highest)
    # Each row's indices are sorted, so one that is repeated follows itself.
    row_numbers = np.repeat(np.arange(len(rows)), counts)
    repeated = np.flatnonzero((np.diff(indices) == 0) & (np.diff(row_numbers) == 0))
    if len(repeated):
        problem = f"{kind} {indices[repeated[0]]} appears twice. Keep one."
        raise file_error(path, problem, line=_row_of(rows, counts, repeated[0]).number)
    starts = np.concatenate([[0], np.cumsum(counts)])
    matrix = sparse.csr_array((values, indices - first, starts), (len(rows), width))
    return canonical_csr(matrix, "X"), [f"{kind}_{first + j}" for j in range(width)]
