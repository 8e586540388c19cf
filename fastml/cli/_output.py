"""Results on standard output, and notes on standard error."""

import json
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from fastml._runtime.text_table import format_table, printable


def note(arguments: Namespace, text: str) -> None:
    if not arguments.quiet:
        print(printable(text), file=sys.stderr)


def shows_progress(arguments: Namespace) -> bool:
    return sys.stderr.isatty() and not arguments.quiet


def show(text: str) -> None:
    """Print, even where the terminal's encoding lacks some of the characters."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def show_json(result: Any) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def format_values(values: Mapping[str, Any], header: Sequence[str]) -> str:
    return format_table(header, list(values.items()))


def show_cleaning(cleaning: Any) -> None:
    for line in str(cleaning).split("\n"):
        show(printable(line))


def cleaning_summary(cleaning: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(cleaning).items() if name != "labels"}
