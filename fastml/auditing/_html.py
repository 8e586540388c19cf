"""The report as one page. Every piece of users' text passes through `_cell`."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from fastml._core.arrays import pick
from fastml.partial._cleaning import Request

_MAX_LABELS_PLOTTED, _MAX_LABELS_LISTED, _MAX_LISTED, _MAX_TEXT = 30, 2000, 50, 300
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2433 }
body { max-width: 80rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem }
table { border-collapse: collapse; font-size: .85rem }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem; max-width: 24rem }
th, td { border-bottom: 1px solid #dde1e8; white-space: pre-line; overflow-wrap: break-word }
svg { width: 100%; max-width: 44rem; font-size: 12px }
.shares { white-space: pre-line; font-size: 1.1rem }
"""


def render(report: Any) -> str:
    labels = sorted(report.by_label(), key=lambda label: -label["n_tags"])
    at_least = "at least " * (report.noise_model.basis == "lower bound")

    def share(label: dict[str, Any], kind: str) -> str:
        interval = label[f"{kind}_interval"]
        bounds = f" ({interval[0]:.0%} to {interval[1]:.0%})" if interval else ""
        return f"{at_least}{label[f'{kind}_share']:.0%}{bounds}"

    def row_text(row: int) -> str:
        return " | ".join(filter(None, report.content(row).values()))[:_MAX_TEXT]

    def findings(found: list[Any]) -> str:
        return _table(
            [
                "id",
                "row",
                "tag",
                "chance it is true" + ", on the tags alone" * bool(at_least),
                "what counts",
                "similar, with the tag",
                "similar, without",
            ],
            (
                [
                    *(one.id, row_text(one.row), one.label, f"{one.probability:.0%}"),
                    "\n".join(f"{effect:+.2f} {name}" for name, effect in one.features),
                    *(
                        "\n".join(f"\u2022 {row_text(row)[:120]}" for row in rows)
                        for rows in (one.similar_with, one.similar_without)
                    ),
                ]
                for one in found
            ),
        )

    ids, tags_of = report._rows.ids, report._rows.tag_names
    copies = (
        [row_text(rows[0]), "\n".join(f"{ids[row]}: {', '.join(tags_of(row))}" for row in rows[:6])]
        for rows in report.conflicting_copies()[:_MAX_LISTED]
    )
    by_label = (
        [
            one["label"],
            one["n_tags"],
            share(one, "false") if one["is_judged"] else "too few to judge",
            share(one, "missing"),
        ]
        for one in labels[:_MAX_LABELS_LISTED]
    )
    confused = ([a, b, f"{count:.0f}"] for a, b, count in report.confused_tags())
    batch = report.next_batch(20)
    sections = {
        "Verdicts that were not applied": _table(["why"], zip(report.problems[:_MAX_LISTED])),
        f"Share of each label's tags that are false{', at least' * bool(at_least)}": _bars(
            labels[:_MAX_LABELS_PLOTTED]
        ),
        "Tags by their chance of being true": _histogram(
            pick(report.noise_model.proba, *report._rows.tags.nonzero())
        ),
        "Tags likeliest to be false": findings(report.false_tags(_MAX_LISTED)),
        "Tags likeliest to be missing": findings(report.missing_tags(_MAX_LISTED)),
        "Tags that are often confused": _table(
            ["false tag", "true label", "rows, about"], confused
        ),
        "Tags spelt alike": _table(
            ["one", "the other"],
            [*([v[0], ", ".join(v[1:])] for v in report.case_variants), *report.tags_spelt_alike()],
        ),
        "Copies that are tagged differently": _table(["row", "ids and tags"], copies),
        "What to check next": _table(
            ["id", "why"],
            ([one.id, "drawn at random" if one.is_random else "suspect"] for one in batch),
        ),
        "By label": _table(["label", "tags", "false", "missing"], by_label),
    }
    body = "".join(f"<h2>{title}</h2>{part}" for title, part in sections.items() if part)
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Tag audit</title>'
        '<meta name="viewport" content="width=device-width"><meta http-equiv='
        f"\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<style>{_STYLE}</style><h1>Tag audit</h1>"
        f"<p>{len(ids):,} rows, {len(labels):,} labels.</p>"
        f'<p class="shares">{_cell(report.noise_model)}</p>'
        f'<p class="shares">{_cell(report._clean(Request()))}</p>{body}</html>'
    )


def _cell(value: Any) -> str:
    return escape(str(value))


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    body = "".join(f"<tr>{''.join(f'<td>{_cell(c)}</td>' for c in row)}</tr>" for row in rows)
    return body and f"<table><tr>{''.join(f'<th>{h}</th>' for h in header)}</tr>{body}</table>"


def _bars(labels: list[dict[str, Any]]) -> str:
    parts = []
    for k, label in enumerate(labels):
        y, share = 22 * k, label["false_share"]
        parts.append(
            f'<text x="194" y="{y + 14}" text-anchor="end">{_cell(label["label"][:24])}</text>'
            f'<rect x="200" y="{y + 2}" width="400" height="16" fill="#eef0f4"/>'
            f'<rect x="200" y="{y + 2}" width="{400 * share:.1f}" height="16" fill="#e08a7e"/>'
            f'<text x="606" y="{y + 14}">{share:.0%}</text>'
        )
        if interval := label["false_interval"]:
            low, high = (200 + 400 * bound for bound in interval)
            parts.append(f'<path d="M{low:.1f} {y + 10}H{high:.1f}" stroke="#1d2433"/>')
    return f'<svg role="img" viewBox="0 0 650 {22 * len(labels)}">{"".join(parts)}</svg>'


def _histogram(proba: Any) -> str:
    counts = np.histogram(proba, 10, (0, 1))[0]
    heights = 120 * counts / max(counts.max(), 1)
    bars = (
        f'<rect x="{65 * k}" y="{140 - height:.1f}" width="60" height="{height:.1f}"'
        ' fill="#7d9bd8"/>'
        f'<text x="{65 * k + 30}" y="{135 - height:.1f}" text-anchor="middle">{count:,}</text>'
        f'<text x="{65 * k + 30}" y="155" text-anchor="middle">{10 * k}-{10 * k + 10}%</text>'
        for k, (count, height) in enumerate(zip(counts, heights, strict=True))
    )
    return f'<svg role="img" viewBox="0 0 650 160">{"".join(bars)}</svg>'
