"""Decides what each column of a table is, and builds the data set."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fastml.datasets._align import take_columns, union
from fastml.datasets._dataset import Dataset
from fastml.datasets._errors import file_error, quote_some
from fastml.datasets._label_columns import find_label_columns, require_columns
from fastml.datasets._options import Reading, ReadOptions
from fastml.datasets._schema import Schema
from fastml.datasets._table import typed
from fastml.datasets._table.delimited import read_delimited
from fastml.datasets._table.features import decode_features
from fastml.datasets._table.labels import TableLabels, decode_labels
from fastml.datasets._table.layout import refuse_stray_rows
from fastml.datasets._table.table import Table, as_texts, distinct
from fastml.datasets._table.workbook import read_workbook
from fastml.datasets._text import Text, plain_lines

_COLUMN_OPTIONS = (
    *("labels", "true_labels", "id_column", "text_columns"),
    *("tag_separator", "one_tag_per_row", "decimal", "date_order"),
)
_OWN_OPTIONS = {
    "csv": ("header", "delimiter", "encoding"),
    "xlsx": ("header", "sheet"),
    **dict.fromkeys(("jsonl", "fasttext"), ("encoding",)),
}


class Roles(NamedTuple):
    """The positions of the columns that are no features. The first of `ids` names the rows."""

    ids: list[int]
    labels: list[int]
    truth: list[int]


def read_table(
    source: Any, kind: str, text: Text, options: ReadOptions, as_written: bool = False
) -> Table:
    options.allow_only(
        typed.FRAME if kind == "frame" else source, *_COLUMN_OPTIONS, *_OWN_OPTIONS.get(kind, ())
    )
    table = {
        "csv": lambda: read_delimited(source, text, options, as_written),
        "xlsx": lambda: read_workbook(source, options),
        "parquet": lambda: typed.read_parquet(source),
        "jsonl": lambda: typed.read_json_lines(source, text.text),
        "fasttext": lambda: typed.read_fasttext(source, text.text),
        "frame": lambda: typed.read_frame(source, options.id_column is not False),
    }[kind]()
    table.respell(options)
    if kind in ("csv", "xlsx"):
        refuse_stray_rows(table)
    return table


def find_roles(table: Table, kind: str, options: ReadOptions) -> Roles:
    """A count of labels does not include the ids, nor the true labels."""
    ids, schema = _find_ids(table, options), options.schema or Schema([])

    def find(given: Any, remembered: list[str], taken: list[int]) -> list[int]:
        others = [j for j in range(len(table.names)) if j not in taken]
        names = [table.names[j] for j in others]
        if given is None:
            given = remembered if options.labels != 0 and set(remembered) <= set(names) else []
        return [
            others[k] for k in find_label_columns(table.path, names, given or 0, has_ids=bool(ids))
        ]

    truth = find(options.true_labels, schema.true_labels, ids)
    labels = find(options.labels, ["tags"] if kind == "fasttext" else schema.labels, ids + truth)
    return Roles(ids, labels, truth)


def items_of_rows(table: Table, roles: Roles, options: ReadOptions) -> Any:
    """Each row's example, numbered in order. In a long table, those are the ids."""
    if not options.one_tag_per_row or not (roles.ids or roles.labels):
        return np.arange(len(table.columns[0]))
    if not roles.ids:
        raise file_error(
            table.path, "one_tag_per_row needs each row's item. Name it with id_column=."
        )
    if (blank := pd.isna(table.columns[roles.ids[0]])).any():
        raise table.error(int(blank.argmax()), roles.ids[0], "this id is empty. Fill it in.")
    return distinct(table.columns[roles.ids[0]])[1]


def decode_table(table: Table, kind: str, options: ReadOptions) -> Reading:
    roles = find_roles(table, kind, options)
    columns = _find_features(table, roles, options)
    labels = decode_labels(table, roles.labels, options)
    names, (Y, Y_true) = labels.names, (labels.Y, None)
    if roles.truth:
        names, Y, Y_true = _beside(table, labels, decode_labels(table, roles.truth, options))
    ids = None
    if roles.ids:
        ids = as_texts(table.columns[roles.ids[0]])
        if "\r" in "".join(ids):  # spelt as they will come back from a verdicts file
            ids = list(map(plain_lines, ids))
    items = items_of_rows(table, roles, options)
    firsts: Any = np.s_[:]
    if options.one_tag_per_row and ids:
        firsts = np.unique(items, return_index=True)[1]
        columns, ids = _constant_within(table, columns, firsts[items]), [ids[i] for i in firsts]
        members = sparse.csc_array((np.ones(len(items), bool), items, np.arange(len(items) + 1)))
        Y, Y_true = (None if part is None else members @ part > 0 for part in (Y, Y_true))
    elif ids and sparse.issparse(Y) and Y.sum(axis=1).max() == 1 and len(set(ids)) < len(ids):  # type: ignore[union-attr]
        warnings.warn(
            f"{table.path}: ids repeat, and each row has one tag. If an item's tags are spread "
            "over its rows, pass one_tag_per_row=True.",
            stacklevel=5,
        )
    schema = Schema([])
    schema.labels, schema.true_labels = ([table.names[j] for j in part] for part in roles[1:])
    schema.id_column = table.names[roles.ids[0]] if roles.ids else options.id_column
    schema.tag_separator, schema.one_tag_per_row = options.tag_separator, options.one_tag_per_row
    data = Dataset(
        decode_features(table, columns, options, schema)[firsts],
        Y,
        Y_true=Y_true,
        feature_names=schema.features,
        label_names=names,
        ids=ids,
        id_name=table.names[roles.ids[0]] if roles.ids else None,
        tag_column=schema.labels[0] if len(labels.columns) == 1 else None,
        schema=schema,
    )
    has_names = table.has_header or set(options.feature_names or ()) <= set(table.names)
    return Reading(data, False, labels.form == "tags", has_names, labels.form == "vectors")


def _find_features(table: Table, roles: Roles, options: ReadOptions) -> list[int]:
    """Columns that nobody wants are not read, and so cannot be in error."""
    require_columns(table.path, table.names, options.ignore or [], "ignore=")
    taken = {*roles.ids, *roles.labels, *roles.truth, *map(table.names.index, options.ignore or ())}
    columns = [j for j in range(len(table.names)) if j not in taken]
    if options.feature_names is None:
        require_columns(table.path, table.names, options.text_columns or [], "text_columns=")
    elif table.has_header or set(options.feature_names) <= set(table.names):
        wanted = {*options.feature_names, *(n.removesuffix("[0]") for n in options.feature_names)}
        return [j for j in columns if table.names[j] in wanted]
    return columns


def _beside(table: Table, tags: TableLabels, truth: TableLabels) -> tuple[list[str], Any, Any]:
    """The same labels for the tags and the truth. Flags match by name, or else by position."""
    if tags.Y is None or truth.Y is None:
        raise file_error(table.path, "true_labels= needs labels= too, and both filled in.")
    own, theirs = tags.names, truth.names
    if truth.form != "tags":
        by_stem = dict(zip(own if tags.form == "tags" else _stems(own), own, strict=True))
        if by_stem.keys() <= set(stems := _stems(theirs)):
            theirs = [by_stem.get(stem, stem) for stem in stems]
        elif tags.form != "tags" and len(own) == len(theirs):
            theirs = own
        else:
            raise file_error(table.path, "true_labels= must give a column for each of the labels.")
    names = union([own, theirs]) if tags.form == "tags" else [*dict.fromkeys([*own, *theirs])]
    return names, take_columns(tags.Y, own, names), take_columns(truth.Y, theirs, names)


def _stems(names: list[str]) -> list[str]:
    """The names without a first word that they share, as in true_rock and true_pop."""
    prefixes = {re.split(r"(?<=[_:. -])", name)[0] for name in names}
    return [name.removeprefix(min(prefixes)) for name in names] if len(prefixes) == 1 else names


def _constant_within(table: Table, columns: list[int], firsts: Any) -> list[int]:
    """The columns that describe the item, and not one tagging of it."""
    codes = {j: distinct(table.columns[j])[1] for j in columns}
    if varying := [j for j in columns if (codes[j] != codes[j][firsts]).any()]:
        names = quote_some([table.names[j] for j in varying])
        warnings.warn(f"{table.path}: left out, as they vary within an id: {names}.", stacklevel=6)
    return [j for j in columns if j not in varying]


def _find_ids(table: Table, options: ReadOptions) -> list[int]:
    """The id column first, then any index beside it."""
    name = options.id_column
    if name is None and options.schema and options.schema.id_column in (False, *table.names):
        name = options.schema.id_column
    if name is False or (not table.has_header and name is None):
        return []
    labels = options.labels if isinstance(options.labels, list) else [options.labels]
    claimed = {*labels, *(options.feature_names or ())}
    free = [j for j, own in enumerate(table.names) if own not in claimed]
    if isinstance(name, str):
        require_columns(table.path, table.names, [name], "id_column=")
    named = (
        [table.names.index(name)]
        if isinstance(name, str)
        else [j for j in free if table.names[j].lower() == "id"]
    )
    return list(dict.fromkeys([*named[:1], *(j for j in free if _is_index(table, j))]))


def _is_index(table: Table, j: int) -> bool:
    """As pandas and R write one: a first column with no name, no repeats and no fractions."""
    if j > 0 or not table.has_header or table.header[0] not in ("", "Unnamed: 0"):
        return j < table.n_index_columns
    cells = as_texts(table.columns[0])
    return len(set(cells)) == len(cells) and not any("." in cell or "," in cell for cell in cells)
