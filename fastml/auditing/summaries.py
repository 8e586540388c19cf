"""A report as the review page shows it, in values that JSON can hold."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from fastml.auditing._report import Report

_MAX_LISTED = 200


def of_report(report: Report) -> dict[str, Any]:
    """What goes beside every row. Working it out also readies the report for handing out rows."""
    report._prepare()
    noise = report.noise_model
    labels = report.by_label()
    remaining = [(one["label"], one["remaining"]) for one in labels if one["is_judged"]]
    return {
        "n_rows": len(report._rows),
        "n_untagged": int(np.count_nonzero(report.is_untagged)),
        "shares": str(noise),
        "cleaning": str(report.audit.full_cleaning),
        "problems": report.problems[:_MAX_LISTED],
        "remaining": remaining if noise.basis == "random sample" else None,
        # It changes whenever the tags' names do.
        "vocabulary": str(hash(tuple(report.data.label_names))),
    }


def of_tags(report: Report) -> dict[str, Any]:
    labels = sorted(report.by_label(), key=lambda label: -label["n_tags"])
    changes = report._matcher.vocabulary.changes
    hierarchy = report.data.hierarchy
    return {
        "labels": [label["label"] for label in labels],
        "counts": [label["n_tags"] for label in labels],
        "parents": {} if hierarchy is None else hierarchy.parents,
        "changes": [[str(change), change.reviewer, change.time] for change in changes],
    }


def overview(report: Report) -> dict[str, Any]:
    changes = report.changes
    listed = {} if changes is None else asdict(changes)
    return {
        "changes": None if changes is None else str(changes),
        "changed_ids": {
            kind: listed.get(kind, [])[:_MAX_LISTED] for kind in ("new", "changed", "gone")
        },
        "batches": [str(batch) for batch in report.by_batch()],
        "reviewers": json.loads(report.by_reviewer().to_json(orient="records")),
    }
