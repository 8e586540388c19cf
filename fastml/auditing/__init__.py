"""Audit a table's tags, with a person's verdicts. The command line and the page both use this."""

from fastml.auditing._report import Finding, Report, audit
from fastml.auditing._review import Review
from fastml.auditing._server import make_app
from fastml.auditing._verdict_file import Verdict, read_verdicts

__all__ = ["Finding", "Report", "Review", "Verdict", "audit", "make_app", "read_verdicts"]
