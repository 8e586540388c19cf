"""Copies a table with other labels."""

import warnings
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastml._atomic import PathLike, atomic_write, check_writable
from fastml._labels import check_label_matrix, sparse_labels
from fastml.datasets._align import take_columns
from fastml.datasets._dataset import Dataset
from fastml.datasets._load import BENCHMARK_FORMATS, detect_format, load
from fastml.datasets._options import ReadOptions
from fastml.datasets._table.save import check_table_path, save, write_table
from fastml.datasets._text import unpacked_name


def check_corrected_path(source: PathLike, path: PathLike) -> bool:
    """Whether `path` is of the source's own format. Otherwise it must be CSV or TSV."""
    suffix = unpacked_name(Path(source)).suffix.lower()
    is_same = Path(path).suffix.lower() == suffix and suffix not in (".arff", ".mat", ".svm")
    (check_writable if is_same else check_table_path)(path)
    return is_same


def save_corrected(
    source: PathLike, path: PathLike, corrected: Dataset, *, verbatim: bool = False, **options: Any
) -> int:
    """Copy the table `source` with the labels of `corrected`. Return how many cells were escaped.

    If `path` ends as `source` does, only the tag cells that changed differ, and they keep their
    syntax. Otherwise it must end in ``.csv`` or ``.tsv``, and gets the table's cells as text. A
    source that is not a table is written as by `save`.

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
    from fastml.datasets._corrections import edits, patches  # they import pandas
    from fastml.datasets._table import labels, reader, table

    source, settings = Path(source).expanduser(), ReadOptions(**options)
    with warnings.catch_warnings(action="ignore"):  # `load` has given them
        kind, text = detect_format(source, settings)
        if kind in BENCHMARK_FORMATS:
            save(corrected, path)
            return 0
        cells = reader.read_table(source, kind, text, settings, as_written=True)
        roles = reader.find_roles(cells, kind, settings)
        old = labels.decode_labels(cells, roles.labels, settings)
    Y, items = (
        sparse_labels(check_label_matrix(corrected.Y)),
        reader.items_of_rows(cells, roles, settings),
    )
    found = list(edits.find_edits(cells, roles.labels, old, items, Y, corrected.label_names))
    if not check_corrected_path(source, path):
        rows = [list(map(table.as_text, column.tolist())) for column in cells.columns]
        for row, j, value in found:
            rows[j][row] = table.as_text(value)
        plain = [*[cells.header] * cells.has_header, *map(list, zip(*rows, strict=True))]
        safe = plain if verbatim else [list(map(patches.as_safe, row)) for row in plain]
        write_table(
            path, safe, ";" if cells.delimiter == ";" else ",", kind == "xlsx" or text.has_mark
        )
        return sum(
            a != b for pair in zip(plain, safe, strict=True) for a, b in zip(*pair, strict=True)
        )
    changes: patches.Changes = defaultdict(dict)
    lines, n_escaped = cells.lines(), 0
    for row, j, value in found:
        changes[lines[row]][cells.places[j]] = value
    if kind == "xlsx":
        content = patches.patch_workbook(source, settings.sheet, changes)
    elif kind == "parquet":
        content = patches.patch_parquet(cells, changes)
    else:
        if kind == "csv":
            patched, n_escaped = patches.patch_delimited(cells, text.text, changes, not verbatim)
        else:
            patched = patches.patch_lines(cells, text.text, changes, kind == "jsonl")
        content = ("\ufeff" * text.has_mark + patched).encode(text.encoding)
    _check_reads_back(content, Path(path), Y, corrected.label_names, options)
    with atomic_write(path) as file:
        file.write(content)
    return n_escaped


def _check_reads_back(content: bytes, path: Path, Y: Any, names: list[str], options: Any) -> None:
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        (copy := Path(folder, path.name)).write_bytes(content)
        back = load(
            copy, **options | {"sparse_labels": True, "feature_names": [], "label_names": None}
        )
    from fastml.datasets._corrections.edits import respell

    spelling = respell(back.label_names, names)
    own = [spelling.get(name, name) for name in back.label_names]
    if (Y.nnz > 0) if back.Y is None else (take_columns(back.Y, own, names).astype(bool) != Y).nnz:
        raise ValueError(
            f"{path} was not written: the source's layout has no room for these labels, as when a "
            "tag needs a row or a column of its own, or a cell is merged. Use datasets.save."
        )
