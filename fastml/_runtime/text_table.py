"""Plain-text tables."""

from collections.abc import Sequence
from typing import Any

from tabulate import tabulate


def format_table(header: Sequence[str], rows: Sequence[Sequence[Any]], n_left: int = 1) -> str:
    """Align the first `n_left` columns to the left, and the rest, the numbers, to the right."""
    names, *body = ([_cell(value) for value in row] for row in (header, *rows))
    sides = ["left" if column < n_left else "right" for column in range(len(names))]
    return tabulate(body, names, disable_numparse=True, colalign=sides if body else None)


def _cell(value: Any) -> str:
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def printable(text: str) -> str:
    """Text from a file must not send control codes to the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def counted(n: int, noun: str) -> str:
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"
