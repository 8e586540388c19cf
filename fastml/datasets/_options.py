"""What a reader is told, and what it returns."""

import codecs
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from fastml.datasets._dataset import Dataset
from fastml.datasets._errors import file_error
from fastml.datasets._label_columns import LabelChoice, check_label_choice


@dataclass
class ReadOptions:
    """The keyword arguments of `load`, checked."""

    labels: LabelChoice | None = None
    feature_names: list[str] | None = None
    label_names: list[str] | None = None
    id_column: str | bool | None = None
    text_columns: list[str] | None = None
    tag_separator: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        self.labels = check_label_choice(self.labels)
        self.feature_names = _check_names(self.feature_names, "feature_names")
        self.label_names = _check_names(self.label_names, "label_names")
        self.text_columns = _check_names(self.text_columns, "text_columns")
        for name, is_valid, expected in (
            (
                "id_column",
                lambda value: value is False or isinstance(value, str),
                "a name or False",
            ),
            ("tag_separator", lambda value: isinstance(value, str) and value, "a string"),
            ("header", lambda value: isinstance(value, bool), "True or False"),
            ("delimiter", _is_delimiter, "one character"),
            ("decimal", lambda value: value in (".", ","), "'.' or ','"),
            ("encoding", _is_encoding, "the name of a text encoding, such as 'cp1250'"),
            ("sheet", lambda value: isinstance(value, str), "a sheet's name"),
        ):
            if (value := getattr(self, name)) is not None and not is_valid(value):
                raise ValueError(f"{name} must be {expected}, not {value!r}.")

    def allow_only(self, path: Path, *names: str) -> None:
        """Refuse an option that this format would ignore."""
        for option in fields(self):
            applies = option.name in ("feature_names", "label_names", *names)
            if not applies and getattr(self, option.name) not in (None, []):
                problem = f"this format has no use for that option. Leave out {option.name}=."
                raise file_error(path, problem)


class Reading(NamedTuple):
    """A file's contents. An open file lists only the columns that its own rows happen to use."""

    data: Dataset
    open_features: bool = False
    open_labels: bool = False
    has_names: bool = True


def _check_names(names: Any, what: str) -> list[str] | None:
    if names is None:
        return None
    is_list = hasattr(names, "__len__") and not isinstance(names, str)
    if not (
        is_list and all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    ):
        raise ValueError(f"{what} must be a list of distinct names, not {names!r}.")
    return [str(name) for name in names]


def _is_delimiter(value: Any) -> bool:
    return isinstance(value, str) and len(value) == 1 and value not in '"\r\n'


def _is_encoding(value: Any) -> bool:
    try:
        return isinstance("".encode(codecs.lookup(value).name), bytes)
    except (LookupError, TypeError):
        return False
