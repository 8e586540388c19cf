"""Which rows of a table are one example, and which raters tagged it."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fastml._core.arrays import Indices
from fastml._io.errors import file_error, quote, quote_some
from fastml._io.label_columns import require_columns
from fastml._io.options import ReadOptions
from fastml._io.ratings import layouts
from fastml._io.ratings.decoding import (
    RatingLines,
    require_distinct_ids,
)
from fastml._io.ratings.names import (
    find_rater_column,
)
from fastml._io.table.roles import Roles, find_features
from fastml._io.table.table import Table, as_texts, distinct
from fastml._io.text import plain_lines

# Takes the items' ids and the name of their column.
Beside = Callable[[list[str] | None, str | None], RatingLines]


class Items(NamedTuple):
    # Each row's item, and each item's first row.
    of_rows: Indices
    firsts: Indices
    ids: list[str] | None
    id_name: str | None
    rated: RatingLines | None


def find_items(table: Table, roles: Roles, options: ReadOptions, beside: Beside | None) -> Items:
    """`beside` finds the items' ratings, if they are in another table."""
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
    return Items(items, firsts, ids, id_name, beside(ids, id_name) if beside else rated)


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
    features = [table.names[j] for j in find_features(table, roles, options)]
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
            stacklevel=7,
        )


def by_item(Y: Any, items: Any) -> Any:
    """An item has the tags of all its rows."""
    if Y is None:
        return None
    members = sparse.csc_array((np.ones(len(items), bool), items, np.arange(len(items) + 1)))
    return members @ Y > 0


def constant_within(table: Table, columns: list[int], firsts: Any) -> list[int]:
    """The columns that describe the item, and not one tagging of it."""
    codes = {j: distinct(table.columns[j])[1] for j in columns}
    if varying := [j for j in columns if (codes[j] != codes[j][firsts]).any()]:
        names = quote_some([table.names[j] for j in varying])
        warnings.warn(f"{table.path}: left out, as they vary within an id: {names}.", stacklevel=6)
    return [j for j in columns if j not in varying]
