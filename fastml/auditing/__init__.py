"""Audit a table's tags, with a person's verdicts. The command line and the page both use this."""

from fastml.auditing._report import Finding, Report, audit
from fastml.auditing._verdict_file import Verdict, read_verdicts
from fastml.auditing.review import Review
from fastml.auditing.server import make_app

__all__ = ["Finding", "Report", "Review", "Verdict", "audit", "make_app", "read_verdicts"]
