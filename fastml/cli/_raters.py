"""What ``fastml audit`` says of the raters."""

import json
from typing import Any

from fastml._runtime.text_table import format_table, printable
from fastml.auditing import Report
from fastml.auditing.fitting import some_of
from fastml.cli._output import show

# Of more raters, the best and the worst are shown.
_RATERS_FOR_PEOPLE = 16
_LABELS_FOR_PEOPLE = 3
_ROWS_FOR_PEOPLE = 8
_LEAST_INDEPENDENCE = 0.75


def raters_summary(report: Report) -> dict[str, Any]:
    return {
        "by_rater": json.loads(report.by_rater().to_json(orient="records")),
        "rows_to_rate": report.rows_to_rate()["id"].tolist(),
    }


def show_raters(report: Report) -> None:
    table = report.by_rater()
    rows = [_line(one) for one in table.to_dict("records")]
    if len(rows) > _RATERS_FOR_PEOPLE:
        half = _RATERS_FOR_PEOPLE // 2
        rows[half:-half] = [[f"({len(rows) - 2 * half:,} more)", *[""] * 5]]
    header = ["rater", "over-uses", "under-uses", "rows", "precision", "recall"]
    show("\nThe raters, best first, with 95% intervals:\n" + format_table(header, rows, 3))
    alike = list(table["rater"][table["independence"] < _LEAST_INDEPENDENCE])
    if alike:
        show(printable(f"These agree too closely to count as one opinion each: {some_of(alike)}."))
    ids = ", ".join(report.rows_to_rate(_ROWS_FOR_PEOPLE)["id"])
    if ids:
        show(printable(f"These ids most need one more rater: {ids}."))


def _line(rater: dict[str, Any]) -> list[str]:
    def estimate(name: str) -> str:
        value = rater[name]
        if value != value:
            return "cannot tell"
        return f"{value:.0%} ({rater[f'{name}_low']:.0%} to {rater[f'{name}_high']:.0%})"

    return [
        rater["rater"],
        ", ".join(rater["overused"][:_LABELS_FOR_PEOPLE]),
        ", ".join(rater["underused"][:_LABELS_FOR_PEOPLE]),
        f"{rater['n_rows']:,}",
        estimate("precision"),
        estimate("recall"),
    ]
