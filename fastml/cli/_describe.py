"""``fastml describe``."""

from argparse import Namespace

from fastml import datasets
from fastml.cli._data import read_options
from fastml.cli._output import format_values, note, show, show_json


def run(arguments: Namespace) -> None:
    data = datasets.load(arguments.files, **read_options(arguments))
    summary = datasets.describe(data)
    if data.Y is None:
        note(arguments, "No labels were found. If there are some, name them with --labels.")
    if arguments.json:
        return show_json(summary)
    counts = summary.pop("label_counts", None)
    show(format_values(summary, ["measure", "value"]))
    if counts:
        show("\n" + format_values(counts, ["label", "rows"]))
