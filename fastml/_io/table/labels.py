"""Turns a table's label columns into Y: a flag for each label, or columns of tags."""

import re
import warnings
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from fastml._io.align import union
from fastml._io.binary_values import SPELLINGS, decode_binary
from fastml._io.dataset import Labels
from fastml._io.errors import quote, quote_some
from fastml._io.options import ReadOptions
from fastml._io.table import tags as syntax
from fastml._io.table.numbers import is_value
from fastml._io.table.table import Table, as_text, distinct, first_row
from fastml.tags.matrices import encode_tags

_SEPARATORS = (";", "|", ",", "\n")
_WIDE_SEPARATORS = "\u3001\uff0c\uff1b\u060c"
# These also occur within names, so they only earn a warning.
_DOUBTFUL_SEPARATORS = " /+&#:"
# With fewer of the labels holding one, it is more likely a part of their names.
_LEAST_COMBINED_SHARE = 1 / 3
_UNKNOWN = ("", "?")
_NO_TAGS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "set()", "(no genres listed)")
_TICKS = ("x", "1", "yes", "y", "true", "\u2713", "\u2714", "\u221a", "\u00d7")
# A column of flags has fewer spellings than this, so these tell flags from tags.
_SAMPLE_CELLS = 50


class TagCells(NamedTuple):
    """A column of tags."""

    # The distinct cells; each as a list or an object, and whether it was written as one; and each
    # row's number among them.
    cells: list[Any]
    values: list[Any]
    are_lists: list[bool]
    codes: Any
    # What joins the tags in a plain cell. It is empty if such a cell is one tag.
    separator: str


class TableLabels(NamedTuple):
    Y: Labels | None
    names: list[str]
    form: Literal["flags", "vectors", "tags"] = "flags"
    columns: Sequence[TagCells] = ()


def decode_labels(table: Table, columns: list[int], options: ReadOptions) -> TableLabels:
    names = [table.names[j] for j in columns]
    found = [distinct(table.columns[j]) for j in columns]
    words = [list(map(as_text, cells[:_SAMPLE_CELLS])) for cells, _ in found]
    given = [[word for word in own if word not in _UNKNOWN] for own in words]
    if not any(given):
        return TableLabels(None, names if len(names) > 1 else [])
    if _are_tags(names, given, options):
        tag_columns = [
            _read_cells(table, j, cells, codes, options)
            for j, (cells, codes) in zip(columns, found, strict=True)
        ]
        return _decode_tags(table, columns, tag_columns)
    if len(columns) > 1 and all(_are_ticks(own) and "?" not in own for own in words):
        words = [["1" if word else "0" for word in own] for own in words]
    flags = [
        _flags(table, j, own, codes)
        for j, own, (_, codes) in zip(columns, words, found, strict=True)
    ]
    return TableLabels(np.column_stack(flags), names)


def _are_tags(names: list[str], words: list[list[str]], options: ReadOptions) -> bool:
    """Whether the columns with these names and distinct `words` hold tags, and not flags."""
    if len(names) == 1:
        is_told = bool(options.tag_separator) or options.one_tag_per_row
        return is_told or not decode_binary(words[0])
    if any(own and (is_value(own[0]) or _are_ticks(own)) for own in words):
        return False
    # Tags spread over several columns, unless a count has merely taken in the wrong ones.
    stems = {re.sub(r"[\W\d_]+$", "", name) for name in names}
    return len(stems) == 1 or not isinstance(options.labels, int)


def _are_ticks(words: list[str]) -> bool:
    return all(word.lower() in ("", *_TICKS) for word in words)


def _flags(table: Table, j: int, words: list[str], codes: Any) -> Labels:
    if (states := decode_binary(words)) is not None:
        return np.array(states, np.int32)[codes]
    bad = next(i for i in range(len(words)) if decode_binary(words[: i + 1]) is None)
    if words[bad] in _UNKNOWN:
        problem = (
            "this label is empty. Write 0 if it is off, or move unlabelled rows to their own file."
        )
    else:
        problem = (
            f"a label must be binary ({SPELLINGS}), but up to here the column holds "
            f"{quote_some(words[: bad + 1])}. Correct the value, or choose other columns with "
            "labels=."
        )
    raise table.error(first_row(codes, bad), j, problem)


def _read_cells(
    table: Table, j: int, cells: list[Any], codes: Any, options: ReadOptions
) -> TagCells:
    texts = [cell for cell in cells if isinstance(cell, str)]
    # A mark for nothing is a real tag if it also occurs beside others.
    blanks = {cell for cell in texts if cell.lower() in _NO_TAGS or cell in _UNKNOWN}
    if blanks:
        split = (re.split("[;|,]", cell) for cell in texts)
        blanks -= {tag.strip() for parts in split if len(parts) > 1 for tag in parts}
    texts = [cell for cell in texts if cell not in blanks]
    is_bracketed = not options.tag_separator and all(map(syntax.is_bracketed, texts))
    lists = {cell for cell in texts if is_bracketed or syntax.is_structured(cell)}
    separator = options.tag_separator or ""
    if not (separator or lists or options.one_tag_per_row):
        separator = _find_separator(table, j, cells, codes)

    def value_of(cell: Any) -> Any:
        if isinstance(cell, str) and cell not in lists:
            if cell in blanks:
                return []
            return cell.split(separator) if separator else [cell]
        value = syntax.parse(cell) if isinstance(cell, str) else cell
        syntax.tags_of(value)  # it refuses what holds no tags
        return value

    values = []
    for code, cell in enumerate(cells):
        try:
            values.append(value_of(cell))
        except (ValueError, RecursionError):
            problem = (
                f"{quote(str(cell))} is not a list of tags. Write a list of names, a list of "
                'objects with a "name", or an object of true and false flags.'
            )
            raise table.error(first_row(codes, code), j, problem) from None
    are_lists = [isinstance(cell, list | dict) or cell in lists for cell in cells]
    return TagCells(cells, values, are_lists, codes, separator)


def _find_separator(table: Table, j: int, cells: list[Any], codes: Any) -> str:
    text = "".join(cell for cell in cells if isinstance(cell, str))
    marks = [mark for mark in _SEPARATORS if mark in text]
    if not marks:
        marks = [mark for mark in _WIDE_SEPARATORS if mark in text]
    if len(marks) > 1:
        # The cell by which all of them have occurred.
        last = max(next(i for i, c in enumerate(cells) if mark in as_text(c)) for mark in marks)
        problem = (
            f"the tags hold {' and '.join(map(repr, marks))}, and either could separate them. "
            "Pass the right one as tag_separator=."
        )
        raise table.error(first_row(codes, last), j, problem)
    return marks[0] if marks else _SEPARATORS[0]


def _decode_tags(table: Table, columns: list[int], cells: list[TagCells]) -> TableLabels:
    tags = [[syntax.tags_of(value) for value in column.values] for column in cells]
    flags = _as_vectors(table, columns[0], tags[0]) if len(columns) == 1 else None
    if flags is not None:
        names = [f"label_{j}" for j in range(flags.shape[1])]
        return TableLabels(flags[cells[0].codes], names, "vectors", cells)
    tags = [[[tag for tag in row if tag not in _UNKNOWN] for row in own] for own in tags]
    names = union([row for own in tags for row in own])
    parts = (encode_tags(own, names)[0][c.codes] for own, c in zip(tags, cells, strict=True))
    Y = sparse.csr_array(reduce(add, parts))
    if all(len(row) < 2 for own in tags for row in own):
        _warn_of_combinations(table, names)
    return TableLabels(Y if names else None, names, "tags", cells)


def _as_vectors(table: Table, j: int, rows: list[list[str]]) -> Labels | None:
    """Lists of 0 and 1 are a flag for each label, unless they could be two labels' numbers."""
    words = {tag for row in rows for tag in row}
    states = dict(zip(words, decode_binary(list(words)) or (), strict=False))
    has_repeats = any(len(set(row)) < len(row) for row in rows)
    lengths = set(map(len, rows))
    if not states or not (has_repeats or lengths == {2}) or not all(map(is_value, words)):
        return None
    if len(lengths) > 1:
        problem = (
            "these are 0/1 flags, but the rows differ in length. Give each a flag for every label."
        )
        raise table.error(0, j, problem)
    return np.array([[states[tag] for tag in row] for row in rows], np.int32)


def _warn_of_combinations(table: Table, names: list[str]) -> None:
    for mark in _DOUBTFUL_SEPARATORS:
        joined = [name for name in names if mark in name.strip(mark)]
        parts = {part.strip() for name in names for part in name.split(mark)} - {""}
        if len(joined) >= _LEAST_COMBINED_SHARE * len(names) and len(parts) < len(names):
            warnings.warn(
                f"{table.path}: labels such as {quote(joined[0])} look like combinations of only "
                f"{len(parts):,} tags. If they are, pass tag_separator={mark!r}.",
                stacklevel=7,
            )
            return
