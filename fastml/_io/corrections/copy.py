"""Copies a table with other labels."""

import os
import warnings
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from fastml._io.align import take_columns
from fastml._io.dataset import Dataset
from fastml._io.digest import digest_of, require_digest, unchanged
from fastml._io.errors import file_error, quote
from fastml._io.loading import BENCHMARK_FORMATS, detect_format, load
from fastml._io.options import ReadOptions
from fastml._io.table.save import check_table_path, save, write_table
from fastml._io.text import Text, unpacked_name
from fastml._runtime.atomic import PathLike, atomic_write, check_writable
from fastml.tags.matrices import check_label_matrix, sparse_labels

if TYPE_CHECKING:
    from fastml._io.corrections.edits import Edit
    from fastml._io.table.table import Table


def is_same_file(one: PathLike, other: PathLike) -> bool:
    """Also through a link, or where the file system ignores case. Neither need exist."""
    first = Path(one).expanduser().resolve()
    second = Path(other).expanduser().resolve()
    if first.exists() and second.exists():
        return first.samefile(second)
    return first == second


def check_corrected_path(source: PathLike, path: PathLike) -> bool:
    """Whether `path` is of the source's own format. Otherwise it must be CSV or TSV."""
    suffix = unpacked_name(Path(source)).suffix.lower()
    is_same = Path(path).suffix.lower() == suffix and suffix not in (".arff", ".mat", ".svm")
    if is_same:
        check_writable(path)
    else:
        check_table_path(path)
    return is_same


def save_corrected(
    source: PathLike, path: PathLike, corrected: Dataset, *, verbatim: bool = False, **options: Any
) -> int:
    """Copy the table `source` with the labels of `corrected`. Return how many cells were escaped.

    If `path` ends as `source` does, only the tag cells that changed differ, and they keep their
    syntax. Otherwise it must end in ``.csv`` or ``.tsv``, and gets the table's cells as text. A
    source that is not a table, or that holds several raters' tags, is written as by `save`.
    Predictions, and new names for labels that are a column each, need CSV or TSV too.

    It is refused if the table has changed since `corrected` was loaded from it, if the two have
    different ids, or if `path` is `source`.

    Parameters
    ----------
    source, path : paths
    corrected : Dataset
        What `load` gave for `source`, with a changed `Y`.
    verbatim : bool, default=False
        Do not put an apostrophe before CSV text that a spreadsheet would run as a formula.
    **options
        The options with which `source` was loaded.
    """
    source = Path(source).expanduser()
    others = [options.pop(name, None) for name in ("ratings", "hierarchy")]
    settings = ReadOptions(**options)
    sources = [source, *(one for one in others if isinstance(one, str | os.PathLike))]
    if any(is_same_file(one, path) for one in sources):
        raise ValueError(f"{path} is also the source, and would be lost. Write to another file.")
    if corrected.ratings is not None or corrected.Y_proba is not None:
        save(corrected, path, tag_column=corrected.tag_column)
        return 0
    with unchanged(source) as digest, warnings.catch_warnings(action="ignore"):  # `load` gave them
        kind, text = detect_format(source, settings)
        if kind in BENCHMARK_FORMATS:
            save(corrected, path)
            return 0
        if corrected.source_digest is not None:
            require_digest(source, digest, corrected.source_digest)
        if corrected.needs_new_columns:
            _write_rebuilt(source, path, kind, text, corrected, settings)
            return 0
        Y = sparse_labels(check_label_matrix(corrected.Y))
        cells, found = _find_edits(source, kind, text, corrected, Y, options)
        keeps_format = check_corrected_path(source, path)
        if keeps_format:
            content, n_escaped = _patch(cells, kind, text, found, settings.sheet, verbatim)
        # On Windows and some network drives, an edit need not change the file's times.
        require_digest(source, digest_of(source), digest)
    if not keeps_format:
        with_mark = kind == "xlsx" or text.has_mark  # by which Excel knows UTF-8
        return _write_as_text(path, cells, found, verbatim, with_mark)
    _check_reads_back(content, Path(path), Y, corrected.label_names, options)
    with atomic_write(path) as file:
        file.write(content)
    return n_escaped


def _write_rebuilt(
    source: Path, path: PathLike, kind: str, text: Text, corrected: Dataset, settings: ReadOptions
) -> None:
    from fastml._io.corrections.rebuilt import rebuilt_rows  # they import pandas
    from fastml._io.table.reader import read_table

    cells = read_table(source, kind, text, settings, as_written=True)
    with_mark = kind == "xlsx" or text.has_mark
    write_table(path, list(rebuilt_rows(cells, kind, corrected, settings)), with_mark=with_mark)


def _find_edits(
    source: Path, kind: str, text: Text, corrected: Dataset, Y: Any, options: dict[str, Any]
) -> tuple["Table", list["Edit"]]:
    from fastml._io.corrections import edits  # they import pandas
    from fastml._io.table import labels, reader, table
    from fastml._io.table.items import items_of_rows
    from fastml._io.table.roles import find_roles

    settings = ReadOptions(**options)
    cells = reader.read_table(source, kind, text, settings, as_written=True)
    roles = find_roles(cells, kind, settings)
    old = labels.decode_labels(cells, roles.labels, settings)
    items = items_of_rows(cells, roles, settings)
    found = list(edits.find_edits(cells, roles.labels, old, items, Y, corrected.label_names))
    if roles.ids and corrected.ids is not None:
        ids = list(map(str, corrected.ids))
        firsts = np.unique(items, return_index=True)[1]
        if ids != table.as_texts(cells.columns[roles.ids[0]][firsts]):
            _check_ids_as_loaded(source, ids, options)
    return cells, found


def _check_ids_as_loaded(source: Path, ids: list[str], options: dict[str, Any]) -> None:
    """`load` may spell an id otherwise than the file does, such as 7 for 007."""
    loaded = load(source, sparse_labels=True, **options).ids or []
    for row, (own, given) in enumerate(zip_longest(loaded, ids, fillvalue=""), start=1):
        if own != given:
            problem = (
                f"row {row} has the id {quote(own)}, but {quote(given)} in corrected. Load this "
                "file with datasets.load, and keep its rows in their order."
            )
            raise file_error(source, problem)


def _write_as_text(
    path: PathLike, cells: "Table", found: list["Edit"], verbatim: bool, with_mark: bool
) -> int:
    from fastml._io.corrections.patches import as_safe
    from fastml._io.table.table import as_text

    columns = [list(map(as_text, column.tolist())) for column in cells.columns]
    for row, j, value in found:
        columns[j][row] = as_text(value)
    plain = [list(row) for row in zip(*columns, strict=True)]
    if cells.has_header:
        plain.insert(0, cells.header)
    safe = plain if verbatim else [list(map(as_safe, row)) for row in plain]
    write_table(path, safe, ";" if cells.delimiter == ";" else ",", with_mark)
    pairs = zip(chain.from_iterable(plain), chain.from_iterable(safe), strict=True)
    return sum(before != after for before, after in pairs)


def _patch(
    cells: "Table", kind: str, text: Text, found: list["Edit"], sheet: str | None, verbatim: bool
) -> tuple[bytes, int]:
    """The copy in the source's own format, and how many cells were escaped."""
    from fastml._io.corrections import patches, sheets

    changes: patches.Changes = defaultdict(dict)
    lines = cells.lines()
    for row, j, value in found:
        changes[lines[row]][cells.places[j]] = value
    if kind == "xlsx":
        return sheets.patch_workbook(cells.path, sheet, changes), 0
    if kind == "parquet":
        return patches.patch_parquet(cells, changes), 0
    n_escaped = 0
    if kind == "csv":
        patched, n_escaped = patches.patch_delimited(cells, text.text, changes, not verbatim)
    else:
        patched = patches.patch_lines(cells, text.text, changes, kind == "jsonl")
    mark = "\ufeff" if text.has_mark else ""
    return (mark + patched).encode(text.encoding), n_escaped


def _check_reads_back(content: bytes, path: Path, Y: Any, names: list[str], options: Any) -> None:
    from fastml._io.corrections.edits import respell

    only_labels = options | {"sparse_labels": True, "feature_names": [], "label_names": None}
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        copy = Path(folder, path.name)
        copy.write_bytes(content)
        back = load(copy, **only_labels)
    spelling = respell(back.label_names, names)
    own = [spelling.get(name, name) for name in back.label_names]
    if back.Y is None:
        differs = Y.nnz > 0
    elif back.Y.shape[0] != Y.shape[0]:  # a row that held nothing but its tags
        differs = True
    else:
        differs = (take_columns(back.Y, own, names).astype(bool) != Y).nnz > 0
    if differs:
        raise ValueError(
            f"{path} was not written: the source's layout has no room for these labels, as when a "
            "tag needs a row or a column of its own, or a cell is merged. Use datasets.save."
        )
