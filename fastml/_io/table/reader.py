"""Decides what each column of a table is, and builds the data set."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fastml._io.align import take_columns, union
from fastml._io.dataset import Dataset
from fastml._io.errors import file_error, quote_some
from fastml._io.label_columns import find_label_columns, require_columns
from fastml._io.options import Reading, ReadOptions
from fastml._io.schema import Schema
from fastml._io.table import typed
from fastml._io.table.delimited import read_delimited
from fastml._io.table.features import decode_features
from fastml._io.table.labels import TableLabels, decode_labels
from fastml._io.table.layout import refuse_stray_rows
from fastml._io.table.table import Table, as_texts, distinct
from fastml._io.table.workbook import read_workbook
from fastml._io.text import Text, plain_lines

_COLUMN_OPTIONS = (
    "labels",
    "true_labels",
    "id_column",
    "text_columns",
    "tag_separator",
    "one_tag_per_row",
    "decimal",
    "date_order",
)
_OWN_OPTIONS = {
    "csv": ("header", "delimiter", "encoding"),
    "xlsx": ("header", "sheet"),
    "jsonl": ("encoding",),
    "fasttext": ("encoding",),
}


class Roles(NamedTuple):
    """The positions of the columns that are no features. The first of `ids` names the rows."""

    ids: list[int]
    labels: list[int]
    truth: list[int]


def read_table(
    source: Any, kind: str, text: Text, options: ReadOptions, as_written: bool = False
) -> Table:
    path = typed.FRAME if kind == "frame" else source
    options.allow_only(path, *_COLUMN_OPTIONS, *_OWN_OPTIONS.get(kind, ()))
    if kind == "csv":
        table = read_delimited(path, text, options, as_written)
    elif kind == "xlsx":
        table = read_workbook(path, options)
    elif kind == "parquet":
        table = typed.read_parquet(path)
    elif kind == "jsonl":
        table = typed.read_json_lines(path, text.text)
    elif kind == "fasttext":
        table = typed.read_fasttext(path, text.text)
    else:
        table = typed.read_frame(source, with_index=options.id_column is not False)
    table.respell(options)
    if kind in ("csv", "xlsx"):
        refuse_stray_rows(table)
    return table


def find_roles(table: Table, kind: str, options: ReadOptions) -> Roles:
    """A count of labels does not include the ids, nor the true labels."""
    ids = _find_ids(table, options)
    schema = options.schema or Schema([])

    def find(given: Any, remembered: list[str], taken: list[int]) -> list[int]:
        others = [j for j in range(len(table.names)) if j not in taken]
        names = [table.names[j] for j in others]
        if given is None and options.labels != 0 and set(remembered) <= set(names):
            given = remembered
        found = find_label_columns(table.path, names, given or 0, has_ids=bool(ids))
        return [others[k] for k in found]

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
    ids = table.columns[roles.ids[0]]
    is_blank = pd.isna(ids)
    if is_blank.any():
        raise table.error(int(is_blank.argmax()), roles.ids[0], "this id is empty. Fill it in.")
    return distinct(ids)[1]


def decode_table(table: Table, kind: str, options: ReadOptions) -> Reading:
    roles = find_roles(table, kind, options)
    columns = _find_features(table, roles, options)
    labels = decode_labels(table, roles.labels, options)
    if roles.truth:
        names, Y, Y_true = _beside(table, labels, decode_labels(table, roles.truth, options))
    else:
        names = labels.names
        Y = labels.Y
        Y_true = None
    ids = _read_ids(table, roles)
    id_name = table.names[roles.ids[0]] if roles.ids else None
    items = items_of_rows(table, roles, options)
    kept_rows: Any = slice(None)
    if options.one_tag_per_row and ids:
        kept_rows = np.unique(items, return_index=True)[1]  # each item's first
        columns = _constant_within(table, columns, kept_rows[items])
        ids = [ids[row] for row in kept_rows]
        Y = _by_item(Y, items)
        Y_true = _by_item(Y_true, items)
    elif ids and _has_one_tag_per_row(Y) and len(set(ids)) < len(ids):
        warnings.warn(
            f"{table.path}: ids repeat, and each row has one tag. If an item's tags are spread "
            "over its rows, pass one_tag_per_row=True.",
            stacklevel=5,
        )
    schema = Schema(
        features=[],
        labels=[table.names[j] for j in roles.labels],
        true_labels=[table.names[j] for j in roles.truth],
        id_column=id_name or options.id_column,
        tag_separator=options.tag_separator,
        one_tag_per_row=options.one_tag_per_row,
    )
    X = decode_features(table, columns, options, schema)
    data = Dataset(
        X[kept_rows],
        Y,
        Y_true=Y_true,
        feature_names=schema.features,
        label_names=names,
        ids=ids,
        id_name=id_name,
        tag_column=schema.labels[0] if len(labels.columns) == 1 else None,
        schema=schema,
    )
    return Reading(
        data,
        open_labels=labels.form == "tags",
        has_names=table.has_header or set(options.feature_names or ()) <= set(table.names),
        has_numbered_labels=labels.form == "vectors",
    )


def _read_ids(table: Table, roles: Roles) -> list[str] | None:
    if not roles.ids:
        return None
    ids = as_texts(table.columns[roles.ids[0]])
    if "\r" in "".join(ids):  # spelt as they will come back from a verdicts file
        return list(map(plain_lines, ids))
    return ids


def _has_one_tag_per_row(Y: Any) -> bool:
    """Flags give a dense Y, and are never spread over rows."""
    return bool(sparse.issparse(Y) and Y.sum(axis=1).max() == 1)


def _by_item(Y: Any, items: Any) -> Any:
    """An item has the tags of all its rows."""
    if Y is None:
        return None
    members = sparse.csc_array((np.ones(len(items), bool), items, np.arange(len(items) + 1)))
    return members @ Y > 0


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
    own = tags.names
    theirs = truth.names
    if truth.form != "tags":
        own_stems = own if tags.form == "tags" else _stems(own)
        by_stem = dict(zip(own_stems, own, strict=True))
        stems = _stems(theirs)
        if by_stem.keys() <= set(stems):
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
    if len(prefixes) != 1:
        return names
    prefix = prefixes.pop()
    return [name.removeprefix(prefix) for name in names]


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
        named = [table.names.index(name)]
    else:
        named = [j for j in free if table.names[j].lower() == "id"][:1]
    return named + [j for j in free if j not in named and _is_index(table, j)]


def _is_index(table: Table, j: int) -> bool:
    """As pandas and R write one: a first column with no name, no repeats and no fractions."""
    if j > 0 or not table.has_header or table.header[0] not in ("", "Unnamed: 0"):
        return j < table.n_index_columns
    cells = as_texts(table.columns[0])
    return len(set(cells)) == len(cells) and not any("." in cell or "," in cell for cell in cells)
