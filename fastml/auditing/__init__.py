"""Audit a table's tags, with people's verdicts. The command line and the page both use this."""

from fastml.auditing._audit import audit
from fastml.auditing._report import Finding, Report
from fastml.auditing.batches import Batch
from fastml.auditing.entries import TagChange, Verdict
from fastml.auditing.history import Changes
from fastml.auditing.log import Log
from fastml.auditing.review import Review
from fastml.auditing.server import make_app
from fastml.auditing.stores import convert_verdicts, read_verdicts

__all__ = [
    "Batch",
    "Changes",
    "Finding",
    "Log",
    "Report",
    "Review",
    "TagChange",
    "Verdict",
    "audit",
    "convert_verdicts",
    "make_app",
    "read_verdicts",
]
