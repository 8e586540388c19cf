"""The audit of a set of rows, which the classifier, the command line and the page all use."""

from fastml.audit.audit import Audit
from fastml.audit.cleaning import Cleaning

__all__ = ["Audit", "Cleaning"]
