"""Plain-text tables."""

from collections.abc import Sequence
from typing import Any


def format_table(header: Sequence[str], rows: Sequence[Sequence[Any]], n_left: int = 1) -> str:
    """Align the first `n_left` columns to the left, and the rest, the numbers, to the right."""
    names, *body = ([_cell(value) for value in row] for row in (header, *rows))
    widths = [max(map(len, column)) for column in zip(names, *body, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.ljust(width) if index < n_left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(cells, widths, strict=True))
        )
        return "  ".join(padded).rstrip()

    return "\n".join(map(line, [names, ["-" * width for width in widths], *body]))


def _cell(value: Any) -> str:
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def printable(text: str) -> str:
    """Text from a file must not send control codes to the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
