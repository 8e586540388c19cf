"""A person's verdicts on some cells of the label matrix."""

import sys
import traceback
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastml._core.arrays import Bools, Indices
from fastml._labels import read_tag_lists
from fastml._validation import as_numbers, in_label_order, is_missing, number_groups


class Verdicts(NamedTuple):
    """Cells that were checked, and whether each label is true of its row."""

    rows: Indices
    labels: Indices
    is_true: Bools
    # The rows that were checked whole. Their cells that are not listed above are false.
    whole_rows: Indices
    # The rows that were drawn at random and checked whole. None if the caller has not said.
    random_rows: Indices | None = None
    # For each row, the number of its population. A random row speaks only for its own.
    populations: Indices | None = None
    # For rows that were retagged after they were checked whole: the labels that they had then.
    earlier_tags: Mapping[int, Sequence[int]] | None = None


class _Axis:
    """Finds rows or labels by position or by name."""

    def __init__(self, size: int, names: Sequence[str] | None, kind: str) -> None:
        self.size = size
        self.kind = kind
        self.positions = {name: position for position, name in enumerate(names or ())}
        self.repeated = {name for name, count in Counter(names or ()).items() if count > 1}
        self.is_fold = kind == "row" and _in_cross_validation()

    def find(self, key: Any) -> int | None:
        """None for a row that cross-validation has put in another fold."""
        is_position = isinstance(key, Integral)
        if self.is_fold and (is_position or not self.positions):
            raise ValueError(
                "In cross-validation, a row's position in verified or random_rows would mean "
                "another row in each fold. Give arrays with a row for each row of y, or give y a "
                "pandas index and name the rows as strings."
            )
        if is_position and 0 <= key < self.size:
            return int(key)
        if isinstance(key, str) and key in self.repeated:
            raise ValueError(f"Several {self.kind}s are called {key!r}. Give positions instead.")
        if isinstance(key, str) and (key in self.positions or self.is_fold):
            return self.positions.get(key)
        source = "its name in the index" if self.kind == "row" else "its column name"
        raise ValueError(
            f"There is no {self.kind} {key!r}. Give a {self.kind}'s position below "
            f"{self.size}, or {source} of y, as a string."
        )


def find_labels(keys: Any, n_labels: int, names: Any) -> list[Any]:
    """The position of each label that is given by position or by name."""
    return list(map(_Axis(n_labels, None if names is None else list(names), "label").find, keys))


def check_verdicts(
    verified: Any,
    random_rows: Any,
    shape: tuple[int, ...],
    row_names: list[str] | None,
    label_names: list[str] | None,
    populations: Any = None,
) -> Verdicts | None:
    if isinstance(verified, Verdicts):
        return verified
    if populations is not None and random_rows is None:
        raise ValueError("populations says which rows random_rows were drawn from. Give both.")
    if verified is None:
        if random_rows is not None:
            raise ValueError("random_rows says how the rows of verified were chosen. Give both.")
        return None
    rows = _Axis(shape[0], row_names, "row")
    labels = _Axis(shape[1], label_names, "label")
    if isinstance(verified, Mapping):
        verdicts = _from_keys(verified, rows, labels)
    else:
        verdicts = _from_table(verified, rows, labels, row_names, label_names)
    is_whole = np.bincount(verdicts.rows, minlength=shape[0]) == shape[1]
    is_whole[verdicts.whole_rows] = True
    verdicts = verdicts._replace(whole_rows=np.flatnonzero(is_whole))
    if random_rows is None:
        return verdicts
    if np.asarray(random_rows).dtype == bool and np.shape(random_rows) == shape[:1]:
        sample = np.flatnonzero(random_rows)
    else:
        sample = np.array(sorted({*map(rows.find, random_rows)} - {None}), np.intp)  # type: ignore[type-var]
    if not is_whole[sample].all():
        raise ValueError(
            f"Row {sample[~is_whole[sample]][0]} is in random_rows, but verified lacks some of its "
            "labels. Give a verdict on every label of a sampled row."
        )
    numbers = None if populations is None else number_groups(populations, shape[0], "populations")
    return verdicts._replace(random_rows=sample, populations=numbers)


def _from_keys(verified: Mapping[Any, Any], rows: _Axis, labels: _Axis) -> Verdicts:
    whole = {}
    cells = {}
    for key, value in verified.items():
        if isinstance(key, tuple) and len(key) > 1:
            row = rows.find(key[0])
            label = labels.find(key[1])
            if not (is_missing(value) or (np.ndim(value) == 0 and value in (0, 1))):
                raise ValueError(f"verified[{key!r}] is {value!r}. Give True or False.")
            if row is not None and not is_missing(value):
                cells[row * labels.size + label] = bool(value)  # type: ignore[operator]
        elif isinstance(value, list | tuple | Set | np.ndarray):
            if (row := rows.find(key)) is not None:
                whole[row] = _true_labels(value, labels)
        else:
            raise ValueError(
                f"verified has the entry {key!r}: {value!r}. Entries are (row, label): True or "
                "False, or row: a list of all its true labels."
            )
    true = {row * labels.size + label: True for row, own in whole.items() for label in own}
    cells = true | cells  # a cell's own verdict beats its row's
    places = np.array(list(cells), np.intp)
    is_true = np.array(list(cells.values()), bool)
    return Verdicts(*np.divmod(places, labels.size), is_true, np.array(list(whole), np.intp))


def _true_labels(keys: Any, labels: _Axis) -> list[Any]:
    if len(set(keys)) < len(keys) or any(isinstance(key, bool | np.bool_) for key in keys):
        raise ValueError(f"verified lists a row's true labels, each once, not flags: {keys!r}.")
    return [labels.find(key) for key in keys]


def _from_table(
    verified: Any,
    rows: _Axis,
    labels: _Axis,
    row_names: list[str] | None,
    label_names: list[str] | None,
) -> Verdicts:
    places = _places_by_name(verified, rows, row_names)
    if (lists := read_tag_lists(verified, "verified")) is not None:
        if len(lists) != len(places):
            raise ValueError(f"verified must have a list, or None, for each of {rows.size} rows.")
        cells = zip(places.tolist(), list(verified), lists, strict=True)
        whole = {row: tags for row, cell, tags in cells if row >= 0 and hasattr(cell, "__len__")}
        return _from_keys(whole, _Axis(rows.size, None, "place"), labels)
    if hasattr(verified, "columns"):
        verified = in_label_order(verified, label_names, "verified")
    values = as_numbers(verified, "verified")
    values = values[:, None] if values.ndim == 1 else values
    checked = (values == 1) | (values == 0)
    if values.shape != (len(places), labels.size) or not (checked | np.isnan(values)).all():
        raise ValueError(
            f"verified must have the shape of y, {rows.size, labels.size}, and hold 1 for true, 0 "
            "for false and NaN for unchecked; or be a dict of {(row, label): True or False}."
        )
    checked[places < 0] = False
    i, j = np.nonzero(checked)
    return Verdicts(places[i], j, values[checked] == 1, np.arange(0))


def _places_by_name(verified: Any, rows: _Axis, row_names: list[str] | None) -> Indices:
    """The row that each of a table's rows is about, or -1. A pandas index names them if it can."""
    names = [str(name) for name in verified.index] if hasattr(verified, "iloc") else None
    if names is None or row_names is None or names == row_names:
        return np.arange(rows.size)
    is_numbered = names == [str(i) for i in range(rows.size)]
    is_unrelated = len(names) == rows.size and sorted(names) != sorted(row_names)
    if (is_numbered or is_unrelated) and not rows.is_fold:
        return np.arange(rows.size)
    if len(set(names)) < len(names):
        raise ValueError("verified has several rows of one name. Keep one of each.")
    return np.array([-1 if row is None else row for row in map(rows.find, names)], np.intp)


def _in_cross_validation() -> bool:
    """scikit-learn cuts arrays to each fold, but passes anything else on without a sign."""
    frames = traceback.walk_stack(sys._getframe())
    module = "sklearn.model_selection._validation"
    return any(frame.f_globals.get("__name__") == module for frame, _ in frames)
