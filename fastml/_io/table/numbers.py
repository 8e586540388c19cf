"""Numbers as people write them."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fastml._io.binary_values import decode_binary
from fastml._io.label_columns import find_rater_columns
from fastml._io.options import ReadOptions

MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "\\n"])

# The rows of each column that vote on the file's usual decimal mark.
VOTING_ROWS = 50
# A float holds every whole number of up to this many digits.
_EXACT_DIGITS = 15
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
_PLAIN = {
    mark: re.compile(rf"[-+]?(?!0[0-9])[0-9]*[{mark}]?[0-9]+([eE][-+]?[0-9]+)?") for mark in ".,"
}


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
    digits = match["digits"]
    if match["mark"]:  # between the thousands
        digits = digits.replace(match["mark"], "")
    digits = digits.replace(",", ".")
    value = float(digits + (match["exponent"] or ""))
    if match["percent"]:
        value /= 100
    sign = match["sign"] or match["late_sign"]
    return -value if sign in ("-", "\u2212") else value


def is_number(cell: str) -> bool:
    return any(parse_number(cell, decimal) is not None for decimal in ".,")


def is_ambiguous(cell: str) -> bool:
    """Whether a cell, such as 1,234, has one value with each decimal mark."""
    point = parse_number(cell, ".")
    comma = parse_number(cell, ",")
    return point is not None and comma is not None and abs(point - comma) > 0


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a yes or no, or missing: anything but a name."""
    return is_number(cell) or (len(cell) > 1 and decode_binary([cell]) is not None)


def decimal_shown(cells: Iterable[Any]) -> str | None:
    """The decimal mark of the first cell that can be read in only one way."""
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            marks = [decimal for decimal in ".," if parse_number(cell, decimal) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def commonest_decimal(samples: Iterable[Iterable[Any]]) -> str | None:
    votes = Counter(filter(None, map(decimal_shown, samples)))
    return max(votes, key=votes.__getitem__, default=None)


def choose_decimal(
    name: str, cells: list[Any], delimiter: str | None, usual: str | None, options: ReadOptions
) -> str | None:
    """A column's mark, or None if nothing tells. `usual` is that of the file's other columns."""
    if own := options.decimal or decimal_shown(cells):
        return own
    remembered = options.schema.formats.get(name) if options.schema else None
    texts = [cell for cell in cells if isinstance(cell, str)]
    has_comma = any("," in text for text in texts)
    if delimiter in (",", None):  # a point is the decimal mark, unless something speaks against it
        # Among a workbook's real numbers, text such as 1.500 did not pass for one.
        has_numbers = any(not isinstance(cell, str) and cell == cell for cell in cells)
        is_open = has_comma or (delimiter is None and has_numbers)
        return remembered or (usual if is_open else ".")
    is_open = has_comma or delimiter == ";"
    return usual or remembered or (None if is_open else ".")


def plain_columns(
    path: Path, names: list[str], samples: list[list[str]], delimiter: str, options: ReadOptions
) -> tuple[str, list[int]]:
    """The decimal mark for pandas, and the columns whose first rows show that it can parse them."""
    usual = commonest_decimal(cells[:VOTING_ROWS] for cells in samples)
    if delimiter == ",":
        decimal = "."
    else:
        decimal = options.decimal or usual or ("," if delimiter == ";" else ".")
    # Names and tags may look like numbers, and must keep their spelling.
    verbatim_names = {name.casefold() for name in options.verbatim_columns}
    verbatim_places = _places_of_tags(samples, options)
    if options.rater_columns is not None:
        verbatim_places += find_rater_columns(path, names, options.rater_columns)
    if names[0] in ("", "Unnamed: 0") and _has_long_integers(samples[0]):
        # They may be ids, which an empty row would turn into floats, and so round.
        verbatim_places.append(0)
    plain = []
    for j, cells in enumerate(samples):
        name = names[j] or f"column_{j + 1}"
        if name.casefold() in verbatim_names or j in verbatim_places:
            continue
        given = [cell for cell in cells if cell.lower() not in MISSING]
        if not given or not all(map(_PLAIN[decimal].fullmatch, given)):
            continue
        mark = choose_decimal(name, given, delimiter, usual, options)
        if mark == decimal or (mark is None and not any(decimal in cell for cell in given)):
            plain.append(j)
    return decimal, plain


def _has_long_integers(cells: list[str]) -> bool:
    return any(cell.isdecimal() and len(cell) > _EXACT_DIGITS for cell in cells)


def _places_of_tags(samples: list[list[str]], options: ReadOptions) -> list[int]:
    """Where the one column may be that labels=1 or labels=-1 means."""
    if options.labels == 1:
        return [0, 1, 2]  # an index and an id may come before it
    if options.labels == -1:
        return [max((j for j, cells in enumerate(samples) if any(cells)), default=0)]
    return []
