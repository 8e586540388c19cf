"""Reads the (parent, child) pairs of a hierarchy from a table, or as a program gives them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

from fastml._io.errors import FileError, file_error, quote_some
from fastml._io.options import ReadOptions
from fastml._io.table.reader import read_table
from fastml._io.table.table import Table, as_texts
from fastml._io.table.tags import normalise
from fastml._io.text import Text

_HEADER = ["parent", "child"]
# A first row with such a cell is a header of other names, whose order cannot be trusted.
_HEADING = re.compile(r"(parent|child)(s|ren|[ _-]?(id|tag|name|label))?", re.IGNORECASE)
_CURE = "Give it two columns, under the header parent,child."


def links_of_table(source: Any, kind: str, text: Text) -> list[tuple[str, str]]:
    """A row that has only one name, as a root may, is no link."""
    table = _read(source, kind, text)
    if set(_HEADER) <= set(table.names):
        columns = [table.columns[table.names.index(name)] for name in _HEADER]
    else:
        _require_bare_pairs(table)
        columns = table.columns
    parents, children = ([normalise(cell) for cell in as_texts(cells)] for cells in columns)
    return [pair for pair in zip(parents, children, strict=True) if all(pair)]


def links_of_pairs(pairs: Any) -> list[tuple[str, str]]:
    """A whole number stands for the label of that name, or at that position."""
    is_listed = isinstance(pairs, Iterable) and not isinstance(pairs, Mapping)
    links = []
    for pair in pairs if is_listed else [pairs]:
        if not (is_listed and _is_pair(pair)):
            raise ValueError(
                "A hierarchy must be a Hierarchy, a table's path, a DataFrame or a list of "
                f"(parent, child) pairs of names, but it holds {pair!r}."
            )
        parent, child = map(normalise, pair)
        links.append((parent, child))
    return links


def _is_pair(pair: Any) -> bool:
    is_ordered = hasattr(pair, "__getitem__") and not isinstance(pair, str | Mapping)
    if not (is_ordered and isinstance(pair, Iterable)):
        return False
    names = list(pair)
    return len(names) == 2 and all(isinstance(name, str | Integral) for name in names)


def _read(source: Any, kind: str, text: Text) -> Table:
    options = ReadOptions(labels=_HEADER, id_column=False)
    if kind not in ("csv", "xlsx"):
        return read_table(source, kind, text, options)
    with suppress(FileError):  # a file of one link looks like a header without rows
        table = read_table(source, kind, text, options, as_written=True)
        if set(_HEADER) <= set(table.names):
            return table
    return read_table(source, kind, text, ReadOptions(header=False), as_written=True)


def _require_bare_pairs(table: Table) -> None:
    first_row = [as_texts(cells[:1])[0] for cells in table.columns]
    if sorted(cell.casefold() for cell in first_row) == sorted(_HEADER):
        problem = "below its header there must be a parent and a child in each row. Correct that."
        raise file_error(table.path, problem)
    is_named = table.has_header and not all(re.fullmatch(r"(column_)?\d", n) for n in table.names)
    if is_named or len(first_row) != 2 or any(map(_HEADING.fullmatch, first_row)):
        top = table.names if is_named else first_row
        raise file_error(table.path, f"this hierarchy starts with {quote_some(top)}. {_CURE}")
