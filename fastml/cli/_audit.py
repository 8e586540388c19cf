"""``fastml audit``."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fastml import datasets
from fastml._checks.validation import check_real
from fastml._io.corrections.copy import check_corrected_path
from fastml._io.table.save import check_table_path
from fastml._runtime.text_table import counted, format_table, printable
from fastml.auditing import Finding, Report
from fastml.auditing.fitting import some_of
from fastml.cli._data import check_output, input_files, load_for_fitting, read_options
from fastml.cli._folder import audit_files
from fastml.cli._models import audit_table
from fastml.cli._output import cleaning_summary, note, show, show_cleaning, show_json
from fastml.cli._raters import raters_summary, show_raters
from fastml.partial import Cleaning

_ROWS_FOR_PEOPLE = 12
_MISSING_FOR_PEOPLE = 5
_TEXT_WIDTH = 48
# By whether the false share is over the limit. 1 and 2 are for errors and wrong flags.
_GATE_STATUSES = {False: 0, True: 3, None: 4}


def run(arguments: Namespace) -> int:
    if arguments.max_false_share is not None:
        check_real(arguments.max_false_share, "--max-false-share", low=0, high=1)
    if arguments.max_confidence is not None:
        check_real(arguments.max_confidence, "--max-confidence", low=0, high=1)
    if arguments.scheduler:
        audit_files(arguments)
        return 0
    _check_arguments(arguments)
    data = load_for_fitting(arguments, arguments.files)
    if arguments.cleaned:
        _check_cleaned(arguments, data)
    report = audit_table(arguments, data)
    if arguments.cleaned or arguments.output or arguments.report:
        report._matched.require_applied()
    cleaning = _write_cleaned(arguments, report) if arguments.cleaned else None
    if arguments.output:
        report.save_batch(arguments.output, arguments.batch)
        note(
            arguments,
            f"Wrote the rows to check next to {arguments.output}. Correct each one's true_tags, "
            "put x under checked, and give the file back with --verdicts.",
        )
    if arguments.report:
        report.save_html(arguments.report)
        note(arguments, f"Wrote {arguments.report}.")
    limit_of_doubt = 0.5 if arguments.max_confidence is None else arguments.max_confidence
    suspects = report.false_tags(None, max_confidence=limit_of_doubt, evidence=False)
    is_over: bool | None = False
    why = ""
    if arguments.max_false_share is not None:
        is_over, why = report.exceeds(arguments.max_false_share)
    if arguments.json:
        summary = _summary(report, suspects, arguments.limit)
        if data.ratings is not None:
            summary |= raters_summary(report)
        summary["cleaning"] = cleaning_summary(cleaning) if cleaning else None
        summary["gate"] = {"is_over": is_over, "why": why} if why else None
        show_json(summary)
        return _GATE_STATUSES[is_over]
    _show_report(report, len(suspects), arguments.limit)
    if data.ratings is not None:
        show_raters(report)
    if cleaning:
        show_cleaning(cleaning)
    if why:
        show(printable(why))
    return _GATE_STATUSES[is_over]


def _check_arguments(arguments: Namespace) -> None:
    if not arguments.cleaned and (arguments.add_missing or arguments.worst is not None):
        raise ValueError("--add-missing and --worst change what --cleaned writes. Give that too.")
    if arguments.output and Path(arguments.output).suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"Cannot write {arguments.output}. End it in .csv or .xlsx.")
    if arguments.output and Path(arguments.output).exists():
        raise ValueError(f"{arguments.output} exists, and may hold verdicts. Give a new name.")
    taken = [*input_files(arguments), *arguments.verdicts]
    for path in filter(None, (arguments.cleaned, arguments.output, arguments.report)):
        check_output(path, taken)
        taken.append(path)


def _check_cleaned(arguments: Namespace, data: datasets.Dataset) -> None:
    """A consensus is a new table, and anything else a copy."""
    if data.ratings is not None:
        check_table_path(arguments.cleaned)
    elif len(arguments.files) > 1:
        raise ValueError("--cleaned corrects one file. Join the files, or audit each alone.")
    else:
        check_corrected_path(arguments.files[0], arguments.cleaned)


def _write_cleaned(arguments: Namespace, report: Report) -> Cleaning:
    cleaning = report.cleaning(
        max_confidence=arguments.max_confidence,
        add_missing=arguments.add_missing,
        worst=arguments.worst,
    )
    data = report._with_labels(cleaning)
    if report.is_being_labelled and arguments.add_missing:
        data = report.filled(data)
    options = read_options(arguments) | {"verbatim": arguments.verbatim}
    n_escaped = datasets.save_corrected(arguments.files[0], arguments.cleaned, data, **options)
    n_changed = np.count_nonzero(abs(data.Y - report.data.Y).sum(axis=1))  # type: ignore[operator]
    note(
        arguments,
        f"Wrote {arguments.cleaned}: {counted(cleaning.n_removed, 'tag')} removed and "
        f"{cleaning.n_added:,} added, in {counted(int(n_changed), 'row')}.",
    )
    if n_escaped:
        note(
            arguments,
            f"{n_escaped:,} cells that a spreadsheet would run as formulas now start with an "
            "apostrophe. --verbatim leaves them as they are.",
        )
    return cleaning


def _summary(report: Report, suspects: list[Finding], limit: int | None) -> dict[str, Any]:
    def records(found: list[Finding]) -> list[dict[str, Any]]:
        return [
            {
                "row": f.row + 1,
                "id": f.id,
                "label": f.label,
                "confidence": f.probability,
                "content": f.content,
            }
            for f in found
        ]

    noise = report.noise_model
    classifier = report.model[-1]
    labels = report.by_label()
    n_ranked = 30 if limit is None else limit
    return {
        "false_candidate_rate": np.asarray(
            getattr(classifier, "false_candidate_rate_", 0)
        ).tolist(),
        "n_tags": sum(label["n_tags"] for label in labels),
        "n_suspects": len(suspects),
        "basis": noise.basis,
        "false_share": noise.false_share,
        "false_share_interval": noise.false_share_interval,
        "missing_share": noise.missing_share,
        "missing_share_interval": noise.missing_share_interval,
        "populations": [
            {
                "n_rows": one.n_rows,
                "n_random_rows": one.n_random_rows,
                "false_share_interval": one.false_share_interval,
            }
            for one in noise.populations
        ],
        "untagged": getattr(classifier, "untagged_", "ignore"),
        "changes": asdict(report.changes) if report.changes else None,
        "by_batch": list(map(asdict, report.by_batch())),
        "by_reviewer": json.loads(report.by_reviewer().to_json(orient="records")),
        "hierarchy_breaches": [
            {"row": row + 1, "id": report._rows.ids[row], "label": tag, "parent": parent}
            for row, tag, parent in report.hierarchy_breaches()
        ],
        "near_duplicates": [
            {"ids": [report._rows.ids[one], report._rows.ids[other]], "similarity": cosine}
            for one, other, cosine in report.near_duplicates()
        ],
        "proposed_merges": report.proposed_merges(),
        "case_variants": report.case_variants,
        "unjudged_labels": [label["label"] for label in labels if not label["is_judged"]],
        "suspects": records(suspects[:limit]),
        "least_confident": records(report.false_tags(n_ranked, evidence=False)),
        "likeliest_missing": records(report.missing_tags(n_ranked, evidence=False)),
        "by_label": labels,
        "unapplied_verdicts": report.problems,
    }


def _show_report(report: Report, n_suspects: int, limit: int | None) -> None:
    is_blind = report.noise_model.basis == "lower bound" and not report.noise_model.has_learnt
    chance = "true, at most" if is_blind else "true"

    def show_findings(title: str, found: list[Finding]) -> None:
        texts = (" | ".join(filter(None, f.content.values()))[:_TEXT_WIDTH] for f in found)
        rows = [
            [f.row + 1, f.id, f.label, t, f"{f.probability:.0%}"]
            for f, t in zip(found, texts, strict=True)
        ]
        if rows:
            show(f"\n{title}\n" + format_table(["row", "id", "tag", "content", chance], rows, 4))

    def show_names(title: str, names: list[str]) -> None:
        if names:
            show(printable(f"{title}: {some_of(names)}."))

    labels = report.by_label()
    limit = _ROWS_FOR_PEOPLE if limit is None else limit
    show(f"{n_suspects:,} of {sum(label['n_tags'] for label in labels):,} tags are suspect so far.")
    show(str(report.noise_model))
    if len(report.by_batch()) > 1:
        for batch in report.by_batch():
            show(printable(str(batch)))
    show_findings("The tags to check first:", report.false_tags(limit, evidence=False))
    if n_suspects > limit > 0:
        show(f"... and {n_suspects - limit:,} more; raise --limit to see them.")
    missing = report.missing_tags(
        min(limit, _MISSING_FOR_PEOPLE), min_confidence=0.5, evidence=False
    )
    show_findings("Probably missing:", missing)
    show("")
    show_names(
        "Audited as one, since they differ only in case",
        [" = ".join(names) for names in report.case_variants],
    )
    show_names("Spelt alike", [" ~ ".join(pair) for pair in report.tags_spelt_alike()])
    merges = report.proposed_merges()
    show_names("Used alike", [f"{one} ~ {other}" for one, other, why in merges if "given" in why])
    show_names(
        "Too few examples to judge", [one["label"] for one in labels if not one["is_judged"]]
    )
    breaches = report.hierarchy_breaches()
    show_names(
        f"{counted(len(breaches), 'tag')} without a parent",
        [f"{tag} lacks {parent} in {report._rows.ids[row]}" for row, tag, parent in breaches],
    )
    copies = report.conflicting_copies()
    if copies:
        show(f"{len(copies):,} sets of copies are tagged differently; --report lists them.")
    pairs = report.near_duplicates()
    if pairs:
        show(f"--report shows {counted(len(pairs), 'pair')} of like pictures with different tags.")
    if report.noise_model.basis in ("lower bound", "raters"):
        show("To check a sample, run `fastml review`, or write one to fill in with -o batch.xlsx.")
