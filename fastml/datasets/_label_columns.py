"""Turns the `labels` argument into the positions of a table's label columns."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

from fastml.datasets._errors import file_error, quote, quote_some
from fastml.datasets._mulan_xml import read_label_names

# A count of columns, or their names.
LabelChoice: TypeAlias = int | list[str]


def check_label_choice(labels: Any) -> LabelChoice | None:
    """Return the caller's `labels` as a count or as names, reading them from XML if need be."""
    if labels is None:
        return None
    if isinstance(labels, Integral) and not isinstance(labels, bool):
        return int(labels)
    if isinstance(labels, str | os.PathLike):
        if Path(labels).suffix.lower() == ".xml":
            return read_label_names(Path(labels).expanduser())
    elif isinstance(labels, Iterable):
        names = list(labels)
        if all(isinstance(name, str) for name in names):
            return [str(name) for name in names]
    raise ValueError(
        "labels must be the path of an .xml file, a list of column names, or a count of "
        f"columns (n for the first n, -n for the last n), not {labels!r}."
    )


def find_label_columns(path: Path, names: list[str], labels: LabelChoice) -> list[int]:
    """Return the positions among `names` of the label columns, in the file's order."""
    if isinstance(labels, int):
        positions = range(len(names))
        columns = list(positions[:labels] if labels >= 0 else positions[labels:])
    else:
        _require_columns(path, names, labels)
        wanted = set(labels)
        columns = [j for j, name in enumerate(names) if name in wanted]
    if len(columns) == len(names):
        raise file_error(
            path,
            f"the labels take all {len(names)} columns and leave no features. "
            "Pass labels= with fewer columns.",
        )
    return columns


def _require_columns(path: Path, names: list[str], labels: list[str]) -> None:
    present = set(names)
    missing = [label for label in labels if label not in present]
    if missing:
        similar = get_close_matches(missing[0], names, n=1)
        hint = f" (the closest is {quote(similar[0])})" if similar else ""
        raise file_error(
            path,
            f"no column is named {quote_some(missing)}{hint}. "
            "Correct the label names in the XML file or in labels=.",
        )
