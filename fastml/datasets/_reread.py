"""Reads new files in the way that a model's training file was read."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from fastml.datasets._dataset import Dataset
from fastml.datasets._load import load


def load_labelled(paths: Sequence[str], **options: Any) -> Dataset:
    data = load(paths, **options)
    if data.Y is None:
        raise ValueError(
            f"{paths[0]}: no labels were found. Name their columns with labels=, "
            "and check that those are filled in."
        )
    return data


def options_to_remember(options: dict[str, Any], data: Dataset) -> dict[str, Any]:
    """The `options` that gave `data`, with label columns by name and not by position."""
    options = options | {"text_columns": data.text_columns}
    if "labels" in options:
        options["labels"] = data.tag_column or data.label_names
    return options


def load_again(
    paths: Sequence[str], remembered: dict[str, Any], given: dict[str, Any], labelled: bool
) -> Dataset:
    """Read with the `given` options, and with as many `remembered` ones as fit these files."""
    names = ["id_column", "decimal", *(["labels", "tag_separator"] if labelled else [])]
    choices = {name: [remembered[name], None] for name in names if name in remembered}
    choices["text_columns"] = [remembered.get("text_columns")]
    if "encoding" in remembered:
        # A wrong single-byte encoding reads anything without complaint, so it comes second.
        choices["encoding"] = ["utf-8", remembered["encoding"], None]
    errors = []
    for values in product(*choices.values()):
        options: dict[str, Any] = dict(zip(choices, values, strict=True))
        try:
            return (load_labelled if labelled else load)(paths, **(options | given))
        except ValueError as error:
            errors.append((options.get("labels") is not None, error))
    # The least assuming attempt that still looked for the labels says best what is wrong.
    raise max(reversed(errors), key=lambda attempt: attempt[0])[1]
