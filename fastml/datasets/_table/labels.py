"""Turns a table's label columns into Y: a 0/1 column for each label, or one column of tags."""

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastml._labels import encode_tags
from fastml.datasets._align import union
from fastml.datasets._binary_values import SPELLINGS, decode_binary
from fastml.datasets._dataset import Labels
from fastml.datasets._errors import quote, quote_some
from fastml.datasets._table.cells import Table
from fastml.datasets._table.escaping import unescape

_SEPARATORS = (";", "|", ",", "\n")
_UNKNOWN = ("", "?")
_NO_TAGS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "set()")
_BRACKETS = ("[]", "()", "{}")
_ITEM = re.compile(r"""\s*('(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|[^,'"]++)\s*,?""")


class TableLabels(NamedTuple):
    Y: Labels | None
    names: list[str]
    # What joins the tags, if the labels are one column of them; empty if they are written as lists.
    separator: str | None = None


def decode_labels(table: Table, columns: list[int], separator: str | None) -> TableLabels:
    names = [table.names[j] for j in columns]
    if all(cell in _UNKNOWN for j in columns for cell in table.columns[j]):
        return TableLabels(None, names if len(names) > 1 else [])
    if len(columns) == 1:
        given = [cell for cell in dict.fromkeys(table.columns[columns[0]]) if cell not in _UNKNOWN]
        if separator is not None or decode_binary(given) is None:
            return _decode_tags(table, columns[0], separator)
    return TableLabels(np.column_stack([_decode_flags(table, j) for j in columns]), names)


def _decode_flags(table: Table, j: int) -> Labels:
    cells = table.columns[j]
    distinct = list(dict.fromkeys(cells))
    if (states := decode_binary(distinct)) is None:
        bad = next(
            cell for i, cell in enumerate(distinct) if decode_binary(distinct[: i + 1]) is None
        )
        problem = (
            "this label is empty. Write 0 if it is off, or move unlabelled rows to their own file."
            if bad in _UNKNOWN
            else f"a label must be binary ({SPELLINGS}), but up to here the column holds "
            f"{quote_some(distinct[: distinct.index(bad) + 1])}. Correct the value, or choose "
            "other columns with labels=."
        )
        raise table.error(cells.index(bad), j, problem)
    state_of = dict(zip(distinct, states, strict=True))
    return np.array([state_of[cell] for cell in cells], np.int32)


def _decode_tags(table: Table, j: int, separator: str | None) -> TableLabels:
    cells = [unescape(cell) for cell in table.columns[j]]
    # A mark for nothing is a real tag if it also occurs beside others.
    listed = {
        tag.strip() for cell in cells if len(parts := re.split("[;|,]", cell)) > 1 for tag in parts
    }
    cells = ["" if cell.lower() in _NO_TAGS and cell not in listed else cell for cell in cells]
    if separator is None and all(not cell or cell[0] + cell[-1] in _BRACKETS for cell in cells):
        tags, separator = [_parse_list(table, row, j, cell) for row, cell in enumerate(cells)], ""
        if set().union(*tags) <= {"0", "1"} and any(len(set(row)) < len(row) for row in tags):
            problem = "these are 0/1 flags, not the names of tags. Give each label its own column."
            raise table.error(0, j, problem)
    else:
        separator = separator or _find_separator(table, j, cells)
        tags = [cell.split(separator) for cell in cells]
    tags = [
        [tag.strip().replace("\xa0", " ") for tag in row if tag.strip() not in _UNKNOWN]
        for row in tags
    ]
    names = union(tags)
    Y = encode_tags(tags, names)[0]
    return TableLabels(Y if names else None, names, separator)


def free_separator(tags: Sequence[str]) -> str:
    """A separator that no tag holds. It is empty if some tag holds one, so lists must be used."""
    return "" if any(mark in tag for tag in tags for mark in _SEPARATORS) else _SEPARATORS[0]


def _find_separator(table: Table, j: int, cells: list[str]) -> str:
    firsts = {}
    for mark in _SEPARATORS:
        if (row := next((row for row, cell in enumerate(cells) if mark in cell), None)) is not None:
            firsts[mark] = row
    if len(firsts) > 1:
        problem = (
            f"the tags hold {' and '.join(map(repr, firsts))}, and either could separate them. "
            "Pass the right one as tag_separator=."
        )
        raise table.error(max(firsts.values()), j, problem)
    return next(iter(firsts), _SEPARATORS[0])


def _parse_list(table: Table, row: int, j: int, cell: str) -> list[str]:
    """Tags as Python, JSON and SQL write them: ['rock', 'pop'], [1, 2] or {rock,pop}."""
    try:
        if _ITEM.sub("", cell[1:-1]).strip():
            raise ValueError(cell)
        items = _ITEM.findall(cell[1:-1])
        return [ast.literal_eval(item) if item[0] in "'\"" else item for item in items]
    except (SyntaxError, ValueError):
        problem = f"{quote(cell)} is not a list of tags. Correct it, or pass tag_separator=."
        raise table.error(row, j, problem) from None
