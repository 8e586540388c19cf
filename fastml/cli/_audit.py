"""``fastml audit``."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from fastml import NoiseAwareClassifier, datasets
from fastml._core.arrays import to_dense
from fastml._text_table import format_table
from fastml._validation import check_real
from fastml.cli._data import check_output, load_for_fitting, read_options, row_names
from fastml.cli._models import fit_pipeline
from fastml.cli._output import note, show, show_json
from fastml.datasets._align import without_columns
from fastml.datasets._corrections.copy import check_corrected_path
from fastml.partial import SuspectLabel

_ROWS_FOR_PEOPLE = 30


def run(arguments: Namespace) -> None:
    check_real(arguments.max_confidence, "--max-confidence", low=0, high=1)
    if arguments.cleaned:
        if len(arguments.files) > 1:
            raise ValueError("--cleaned corrects one file. Join the files, or audit each alone.")
        check_corrected_path(arguments.files[0], arguments.cleaned)
        check_output(arguments.cleaned, arguments.files)
    observed = load_for_fitting(arguments, arguments.files)
    data = datasets.merge_case_variants(observed)
    features, groups = without_columns(data, [arguments.groups] if arguments.groups else []), None
    if arguments.groups:
        groups = to_dense(data.X[:, [data.feature_names.index(arguments.groups)]])[:, 0]
    model = fit_pipeline(arguments, NoiseAwareClassifier, features, groups=groups)[-1]
    names = {"row_names": row_names(data), "label_names": data.label_names}
    suspects = model.suspect_labels(max_confidence=arguments.max_confidence, **names)
    n_shown = _ROWS_FOR_PEOPLE if arguments.limit is None else arguments.limit
    if arguments.cleaned:
        Y = model.cleaned_labels(max_confidence=arguments.max_confidence)
        source, options = arguments.files[0], read_options(arguments)
        corrected, options["verbatim"] = replace(data, Y=Y), arguments.verbatim
        n_escaped = datasets.save_corrected(source, arguments.cleaned, corrected, **options)
        note(arguments, f"Wrote {arguments.cleaned} without the {len(suspects):,} suspect tags.")
        if n_escaped:
            note(
                arguments,
                f"{n_escaped:,} cells that a spreadsheet would run as formulas now start with an "
                "apostrophe. --verbatim leaves them as they are.",
            )
    report = {
        "false_candidate_rate": np.asarray(model.false_candidate_rate_).tolist(),
        "n_tags": int(np.count_nonzero(model.label_confidence_)),
        "n_suspects": len(suspects),
        "case_variants": datasets.find_case_variants(observed),
        "unjudged_labels": [data.label_names[j] for j in model.unjudged_labels_],
        "suspects": _records(suspects[: arguments.limit]),
        "least_confident": _records(model.suspect_labels(max_confidence=1, limit=n_shown, **names)),
        "false_share": model.noise_model_.false_share,
        "basis": model.noise_model_.basis,
    }
    if arguments.json:
        show_json(report)
    else:
        _show_report(report, str(model.noise_model_))


def _records(suspects: list[SuspectLabel]) -> list[dict[str, Any]]:
    return [
        {"row": s.row + 1, "id": s.row_name, "label": s.label_name, "confidence": s.confidence}
        for s in suspects
    ]


def _show_report(report: dict[str, Any], shares: str) -> None:
    show(f"{report['n_suspects']:,} of {report['n_tags']:,} tags are suspect.")
    show(shares)
    if rows := [list(suspect.values()) for suspect in report["least_confident"]]:
        show("\nThe tags to check first:")
        show(format_table(["row", "id", "tag", "chance it is true"], rows, n_left=3))
    if report["n_suspects"] > len(rows):
        show(f"... and {report['n_suspects'] - len(rows):,} more; raise --limit to see them.")
    if variants := report["case_variants"]:
        merges = [[kept, ", ".join(others)] for kept, *others in variants]
        show("\n" + format_table(["audited as", "tags that differ only in case"], merges, n_left=2))
    if unjudged := report["unjudged_labels"]:
        show("\n" + format_table(["too few examples to judge"], [[name] for name in unjudged]))
