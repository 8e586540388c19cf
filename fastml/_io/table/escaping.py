"""Keeps text from running as a formula when a spreadsheet opens a CSV file."""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?")


def escape(text: str) -> str:
    """Put an apostrophe before text that starts like a formula, or like escaped text."""
    is_risky = _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text)
    return "'" + text if is_risky else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
