"""A table of results, in the forms that terminals, papers and programs take."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from unicodedata import lookup

from fastml._atomic import PathLike
from fastml._text_table import format_table
from fastml.datasets._table.escaping import escape
from fastml.datasets._table.save import write_table

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa mu nu xi pi rho sigma tau upsilon "
    "phi chi psi omega"
)
_CAPITALS = "Gamma Delta Theta Xi Pi Sigma Upsilon Phi Psi Omega"
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"${character}$" for character in "<>|"},
    # At the start of a row, a bracket or a star would be read as part of the line break.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    **{sign: rf"$\{name}$" for sign, name in zip("±≤≥≠", ["pm", "le", "ge", "ne"], strict=True)},
    **{lookup(f"greek small letter {name}"): rf"$\{name}$" for name in _GREEK.split()},
    **{lookup(f"greek capital letter {name}"): rf"$\{name}$" for name in _CAPITALS.split()},
    "•": r"$\bullet$",
    "◦": r"$\circ$",
    # Unicode spells it lamda.
    "λ": r"$\lambda$",
    "Λ": r"$\Lambda$",
}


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

        header, *rows = (
            " & ".join(cells) + r" \\"
            for cells in [list(map(plain, self.header)), *self._cells(plain, r"\textbf{{{}}}")]
        )
        rows = ["\\hline\n" * (i in self.rules) + row for i, row in enumerate(rows)]
        start = rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"
        return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"])

    def to_csv(self, path: PathLike) -> None:
        """Write the cells to a ``.csv`` or ``.tsv`` file."""
        write_table(path, [list(map(escape, cells)) for cells in (self.header, *self.rows)])

    def to_frame(self) -> Any:
        """The cells as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.rows, columns=self.header)

    def _cells(self, plain: Callable[[str], str], stressed: str) -> list[list[str]]:
        return [
            [
                (stressed if (i, j) in self.best else "{}").format(plain(cell))
                for j, cell in enumerate(row)
            ]
            for i, row in enumerate(self.rows)
        ]
