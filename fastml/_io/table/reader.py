"""Decides what each column of a table is, and builds the data set."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fastml._io.align import take_columns, union
from fastml._io.dataset import Dataset
from fastml._io.errors import file_error, quote, quote_some
from fastml._io.label_columns import find_label_columns, find_rater_columns, require_columns
from fastml._io.options import Reading, ReadOptions
from fastml._io.ratings import layouts
from fastml._io.ratings.decoding import (
    RatingLines,
    decode_ratings,
    require_distinct_ids,
    require_same_within_items,
)
from fastml._io.ratings.names import (
    BOOKKEEPING,
    PREDICTED_COLUMN,
    PROBABILITY_PREFIX,
    find_rater_column,
    is_tools_export,
)
from fastml._io.schema import Schema
from fastml._io.table import typed
from fastml._io.table.delimited import read_delimited
from fastml._io.table.features import decode_features
from fastml._io.table.labels import TableLabels, decode_labels
from fastml._io.table.layout import refuse_stray_rows
from fastml._io.table.table import Table, as_texts, distinct
from fastml._io.table.workbook import read_workbook
from fastml._io.text import Text, plain_lines

# Takes the items' ids and the name of their column.
Beside = Callable[[list[str] | None, str | None], RatingLines]

_COLUMN_OPTIONS = (
    "labels",
    "true_labels",
    "id_column",
    "text_columns",
    "tag_separator",
    "one_tag_per_row",
    "decimal",
    "date_order",
    "rater_column",
    "rater_columns",
    "blank_rating",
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
    # The column that names the raters, or else the columns that are a rater's each.
    raters: list[int]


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
    """A count of labels does not include the ids, the raters, nor the true labels."""
    ids = _find_ids(table, options)
    schema = options.schema or Schema([])

    def find(given: Any, remembered: list[str], taken: list[int]) -> list[int]:
        others = [j for j in range(len(table.names)) if j not in taken]
        names = [table.names[j] for j in others]
        if given is None and options.labels != 0 and set(remembered) <= set(names):
            given = remembered
        found = find_label_columns(table.path, names, given or 0, has_ids=bool(ids))
        return [others[k] for k in found]

    if options.rater_columns is not None:
        others = [j for j in range(len(table.names)) if j not in ids]
        found = find_rater_columns(
            table.path, [table.names[j] for j in others], options.rater_columns
        )
        raters = [others[k] for k in found]
        return Roles(ids, [], find(options.true_labels, schema.true_labels, ids + raters), raters)
    rater = options.rater_column or schema.rater_column
    raters = [table.names.index(rater)] if rater in table.names else []
    truth = find(options.true_labels, schema.true_labels, ids + raters)
    remembered = ["tags"] if kind == "fasttext" else schema.labels
    return Roles(ids, find(options.labels, remembered, ids + raters + truth), truth, raters)


def items_of_rows(table: Table, roles: Roles, options: ReadOptions) -> Any:
    """Each row's example, numbered in order. In a long table, those are the ids."""
    has_rater_column = bool(roles.raters) and options.rater_columns is None
    if not (has_rater_column or (options.one_tag_per_row and (roles.ids or roles.labels))):
        return np.arange(len(table.columns[0]))
    if not roles.ids:
        option = "rater_column" if has_rater_column else "one_tag_per_row"
        raise file_error(table.path, f"{option} needs each row's item. Name it with id_column=.")
    ids = table.columns[roles.ids[0]]
    is_blank = pd.isna(ids)
    if is_blank.any():
        raise table.error(int(is_blank.argmax()), roles.ids[0], "this id is empty. Fill it in.")
    return distinct(ids)[1]


def decode_table(
    table: Table, kind: str, options: ReadOptions, beside: Beside | None = None
) -> Reading:
    """`beside` finds the ratings of this table's items, if they are in another."""
    roles = find_roles(table, kind, options)
    items = items_of_rows(table, roles, options)
    firsts = np.unique(items, return_index=True)[1]
    ids = _read_ids(table, roles)
    id_name = table.names[roles.ids[0]] if roles.ids else None
    rated = None if beside else _find_ratings(table, roles, items, options)
    if ids and (beside or rated or roles.raters):
        require_distinct_ids(table, roles.ids[0], firsts)
    elif ids and roles.labels:
        _check_repeated_ids(table, roles, ids, options)
    if ids and len(firsts) < len(items):
        ids = [ids[row] for row in firsts]
    if beside:
        rated = beside(ids, id_name)
    label_table = rated.table if rated else table
    label_columns = rated.label_columns if rated else roles.labels
    label_headings = [label_table.names[j] for j in label_columns]
    labels = decode_labels(label_table, label_columns, options)
    if roles.truth:
        names, Y, Y_true = _beside(table, labels, decode_labels(table, roles.truth, options))
    else:
        names = labels.names
        Y = labels.Y
        Y_true = None
    columns = _find_features(table, roles, options)
    if rated is not None:  # merged tags would give the ratings away
        columns = [j for j in columns if table.names[j] not in label_headings]
    ratings = None
    if rated is not None and Y is not None:
        ratings = decode_ratings(rated, Y, names, ids or [str(row + 1) for row in firsts])
        Y = ratings.vote()
    kept_rows: Any = slice(None)
    if len(firsts) < len(items):
        kept_rows = firsts
        if roles.raters:
            require_same_within_items(table, columns + roles.truth, firsts[items], roles.ids[0])
        else:
            columns = _constant_within(table, columns, firsts[items])
            Y = _by_item(Y, items)
        Y_true = _by_item(Y_true, items)
    has_rater_column = roles.raters and options.rater_columns is None
    schema = Schema(
        features=[],
        labels=label_headings,
        true_labels=[table.names[j] for j in roles.truth],
        id_column=id_name or options.id_column,
        tag_separator=options.tag_separator,
        one_tag_per_row=options.one_tag_per_row,
        rater_column=table.names[roles.raters[0]] if has_rater_column else None,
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
        ratings=ratings,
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


def _find_ratings(
    table: Table, roles: Roles, items: Any, options: ReadOptions
) -> RatingLines | None:
    if options.rater_columns is not None:
        return layouts.from_own_columns(table, roles.raters, items, options)
    if roles.raters and roles.labels:
        return layouts.from_rater_column(table, roles.labels, roles.raters[0], items, options)
    rated = None
    if len(roles.labels) == 1:
        rated = layouts.from_objects(table, roles.labels[0], items, options)
    if roles.raters and options.labels is None and options.schema is None:
        raise file_error(table.path, "rater_column= needs the tags too. Name them with labels=.")
    if rated is None and options.rater_column:
        require_columns(table.path, table.names, [options.rater_column], "rater_column=")
    return rated


def _check_repeated_ids(table: Table, roles: Roles, ids: list[str], options: ReadOptions) -> None:
    repeated = [name for name, count in Counter(ids).most_common(2) if name and count > 1]
    if not repeated:
        return
    features = [table.names[j] for j in _find_features(table, roles, options)]
    rater = find_rater_column(name for name in features if name not in options.named_columns)
    raters = as_texts(table.columns[table.names.index(rater)]) if rater else ids
    if rater and len(set(zip(ids, raters, strict=True))) > len(set(ids)):
        problem = (
            f"ids repeat, and {quote(rater)} seems to say who tagged each row. To combine the "
            "raters, name it with rater_column=. If it does not, leave it out with ignore=, or "
            "pass id_column=False."
        )
        raise file_error(table.path, problem)
    if not options.one_tag_per_row:
        warnings.warn(
            f"{table.path}: ids repeat, such as {quote(repeated[0])}, and each row is read as an "
            "example of its own. If they are several raters' tags, name those with rater_column=. "
            "If an item's tags are spread over its rows, pass one_tag_per_row=True.",
            stacklevel=6,
        )


def _by_item(Y: Any, items: Any) -> Any:
    """An item has the tags of all its rows."""
    if Y is None:
        return None
    members = sparse.csc_array((np.ones(len(items), bool), items, np.arange(len(items) + 1)))
    return members @ Y > 0


def _find_features(table: Table, roles: Roles, options: ReadOptions) -> list[int]:
    """Columns that nobody wants are not read, and so cannot be in error."""
    require_columns(table.path, table.names, options.ignore or [], "ignore=")
    taken = {*chain(*roles), *map(table.names.index, options.ignore or ())}
    taken.update(j for j, name in enumerate(table.names) if name.startswith(PROBABILITY_PREFIX))
    taken.update(j for j, name in enumerate(table.names) if name == PREDICTED_COLUMN)
    if roles.raters and is_tools_export(table.names):
        taken.update(j for j, name in enumerate(table.names) if name in BOOKKEEPING)
        answers = layouts.find_answers(table)
        if answers is not None:
            taken.add(answers)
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
