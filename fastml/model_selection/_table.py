"""A table of results, in the forms that terminals, papers and programs take."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from unicodedata import lookup

from fastml._io.table.escaping import escape
from fastml._io.table.save import write_table
from fastml._runtime.atomic import PathLike
from fastml._runtime.text_table import format_table

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa mu nu xi pi rho sigma tau upsilon "
    "phi chi psi omega"
)
_CAPITALS = "Gamma Delta Theta Xi Pi Sigma Upsilon Phi Psi Omega"
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    # At the start of a row, a bracket or a star would be read as part of the line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≠": r"$\ne$",
    "•": r"$\bullet$",
    "◦": r"$\circ$",
    # Unicode spells it lamda.
    "λ": r"$\lambda$",
    "Λ": r"$\Lambda$",
}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}
_LATEX |= {lookup(f"greek small letter {name}"): rf"$\{name}$" for name in _GREEK.split()}
_LATEX |= {lookup(f"greek capital letter {name}"): rf"$\{name}$" for name in _CAPITALS.split()}


@dataclass
class ResultTable:
    """Cells of text, and in `best` the (row, column) places to stress. Print it to read it.

    In LaTeX, a line goes above each row in `rules`.
    """

    header: list[str]
    rows: list[list[str]]
    best: set[tuple[int, int]] = field(default_factory=set)
    rules: set[int] = field(default_factory=set)

    def __str__(self) -> str:
        return format_table(self.header, self._cells(str, "*{}"))

    def to_markdown(self) -> str:
        """A Markdown table, with the best in bold."""

        def plain(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))

        lines = [
            list(map(plain, self.header)),
            ["---"] * len(self.header),
            *self._cells(plain, "**{}**"),
        ]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

    def to_latex(self) -> str:
        """A `tabular` that needs no package, with the best in bold.

        Names in scripts other than Latin and Greek need an engine and a font that have them.
        """

        def plain(text: str) -> str:
            return " ".join(text.split()).translate(str.maketrans(_LATEX))

        def line(cells: list[str]) -> str:
            return " & ".join(cells) + r" \\"

        alignment = "l" + "r" * (len(self.header) - 1)
        header = line([plain(name) for name in self.header])
        lines = [r"\begin{tabular}{" + alignment + "}", r"\hline", header, r"\hline"]
        for i, cells in enumerate(self._cells(plain, r"\textbf{{{}}}")):
            if i in self.rules:
                lines.append(r"\hline")
            lines.append(line(cells))
        lines += [r"\hline", r"\end{tabular}"]
        return "\n".join(lines)

    def to_csv(self, path: PathLike) -> None:
        """Write the cells to a ``.csv`` or ``.tsv`` file."""
        write_table(path, [list(map(escape, cells)) for cells in (self.header, *self.rows)])

    def to_frame(self) -> Any:
        """The cells as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.rows, columns=self.header)

    def _cells(self, plain: Callable[[str], str], stressed: str) -> list[list[str]]:
        def text(i: int, j: int, cell: str) -> str:
            return stressed.format(plain(cell)) if (i, j) in self.best else plain(cell)

        return [[text(i, j, cell) for j, cell in enumerate(row)] for i, row in enumerate(self.rows)]
