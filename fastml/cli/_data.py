"""Reads the files that a subcommand is given."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastml import datasets
from fastml._atomic import check_writable
from fastml.cli._output import note
from fastml.cli._parser import READ_OPTIONS
from fastml.datasets._align import without_columns
from fastml.datasets._load import load_labelled


def read_options(arguments: Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name, None) for name in (*READ_OPTIONS, "ignore")}
    return {name: value for name, value in given.items() if value not in (None, [])}


def load_for_fitting(arguments: Namespace, files: Sequence[str]) -> datasets.Dataset:
    """The labelled data, which must have a feature."""
    return without_columns(load_labelled(files, **read_options(arguments)), [])


def row_names(data: datasets.Dataset) -> list[str]:
    return data.ids or [str(row) for row in range(1, data.X.shape[0] + 1)]


def note_missing(arguments: Namespace, data: datasets.Dataset) -> None:
    if n_missing := datasets.describe(replace(data, Y=None))["n_missing"]:
        note(
            arguments,
            f"Imputed {n_missing:,} missing values: a number by its column's median in the "
            "training data, and text as empty.",
        )


def check_output(path: str, inputs: Sequence[str]) -> None:
    """Fail now, and not after the work is done."""
    if check_writable(path) in [Path(name).expanduser().resolve() for name in inputs]:
        raise ValueError(f"{path} is also an input, and would be lost. Write to another file.")
