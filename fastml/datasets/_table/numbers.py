"""Numbers as people write them."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from fastml._core.arrays import Floats
from fastml.datasets._binary_values import decode_binary

MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "\\n"])

_SPACES = " \u00a0\u202f\u2009'\u2019"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # The Indian style groups by twos before the last three digits.
    grouped = (
        rf"[1-9][0-9]{{0,2}}(?P<mark>[{thousands}{_SPACES}])(?:[0-9]{{2,3}}(?P=mark))*[0-9]{{3}}"
    )
    digits = rf"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    currency = r"(?:[$\u20ac\u00a3\u00a5\u20b9]\s?)?"
    sign = r"[-+\u2212]?"
    return re.compile(
        rf"(?P<sign>{sign}){currency}(?P<late_sign>{sign})(?P<digits>{digits})"
        rf"(?P<exponent>[eE][-+]?[0-9]+)?\s?(?:(?P<percent>%)|{currency})"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = re.compile(r"[-+0-9.eE\n]*")


def parse_number(cell: str, decimal: str) -> float | None:
    """The value of `cell` with this decimal mark: NaN if it is missing, None if not a number."""
    word = cell.lower()
    if word in MISSING:
        return np.nan
    if word.lstrip("+-") in ("inf", "infinity") and word[1] not in "+-":
        return float(word)
    match = _PATTERNS[decimal].fullmatch(cell)
    if match is None or (match["sign"] and match["late_sign"]):
        return None
    digits = match["digits"].replace(match["mark"] or "_", "").replace(",", ".")
    value = float(digits + (match["exponent"] or "")) / (100 if match["percent"] else 1)
    return -value if match["sign"] + match["late_sign"] in ("-", "\u2212") else value


def parse_plain(cells: Sequence[str], decimal: str) -> Floats | None:
    """A column of bare numbers in one sweep, or None if it needs more care."""
    if decimal == ",":
        if any("." in cell for cell in cells):
            return None
        cells = [cell.replace(",", ".") for cell in cells]
    if _PLAIN.fullmatch("\n".join(cells)):
        with suppress(ValueError):
            return np.array([float(cell or "nan") for cell in cells])
    return None


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a yes or no, or missing: anything but a name."""
    is_number = any(parse_number(cell, decimal) is not None for decimal in ".,")
    return is_number or (len(cell) > 1 and decode_binary([cell]) is not None)


def decimal_shown(cells: Sequence[str]) -> str | None:
    """The decimal mark of the first cell that can be read in only one way."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [decimal for decimal in ".," if parse_number(cell, decimal) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def is_ambiguous(cell: str) -> bool:
    """Whether a cell, such as 1,234, has one value with each decimal mark."""
    point, comma = parse_number(cell, "."), parse_number(cell, ",")
    return point is not None and comma is not None and abs(point - comma) > 0
