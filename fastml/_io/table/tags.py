"""The tags in a cell that holds a list or an object."""

import ast
import csv
import json
import re
import unicodedata
from contextlib import suppress
from typing import Any

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = rf"{_STRING}|[-+\d.e]+|True|False"
_NUMPY_SCALAR = re.compile(rf"({_STRING})|np\.\w+\(({_ITEM})\)")
_NUMPY_ARRAY = re.compile(r"array\((.*?)(?:,\s+dtype=[^,()]*)?\)", re.DOTALL)
_SPACED = re.compile(rf"\s*(?:(?:{_ITEM})(?:\s+|$))++")
_SQL_ITEMS = re.compile(r"""(?:\s*"(?:[^"\\]|\\.)*+"\s*(?:,|$)|[^][{}"',]++(?:,|$))*+""")
_STRUCTURED = re.compile(r"""[\[({]\s*(?:["'{\[]|np\.)|array\(""")
# Where an object keeps its tag, or its list of them; in order of preference.
_NAME_KEYS = ("choices", "labels", "tags", "name", "label", "tag", "title", "value", "text")


def is_structured(cell: str) -> bool:
    """Whether a cell is a list or an object, whatever the rest of its column is."""
    return bool(_STRUCTURED.match(cell))


def is_bracketed(cell: str) -> bool:
    return cell[:1] + cell[-1:] in ("[]", "()", "{}", "<>")


def normalise(tag: Any) -> str:
    text = tag if isinstance(tag, str) else str(tag).removesuffix(".0")
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def parse(cell: str) -> Any:
    """A list or an object as JSON, Python, NumPy or SQL writes it. Else a ValueError."""
    # Python's lists are mostly JSON in other quotes, and JSON is quick.
    can_swap_quotes = '"' not in cell and "\\" not in cell
    with suppress(ValueError):
        return json.loads(cell.replace("'", '"') if can_swap_quotes else cell)
    if cell[:1] + cell[-1:] == "<>":  # as Stack Exchange writes them
        return cell[1:-1].split("><")
    if wrapped := _NUMPY_ARRAY.fullmatch(cell):
        cell = wrapped[1]
    cell = _NUMPY_SCALAR.sub(r"\1\2", cell)
    inside = cell[1:-1]
    if not is_bracketed(cell) or "..." in inside.split():
        raise ValueError(cell)
    if _SPACED.fullmatch(inside):  # Python would join such strings into one
        inside = ",".join(re.findall(_ITEM, inside))
    for source in f"[{inside}]", cell:
        with suppress(ValueError, SyntaxError, TypeError):
            return ast.literal_eval(source)
    if _SQL_ITEMS.fullmatch(inside):
        return next(csv.reader([inside], escapechar="\\", skipinitialspace=True))
    raise ValueError(cell)


def is_flags(value: Any) -> bool:
    return isinstance(value, dict) and all(flag in (0, 1) for flag in value.values())


def tags_of(value: Any) -> list[str]:
    if value is None or value != value:
        return []
    if isinstance(value, str | int | float):
        return [normalise(value)]
    if isinstance(value, list | tuple) and not any(isinstance(v, list | tuple) for v in value):
        return [tag for item in value for tag in tags_of(item)]
    if isinstance(value, dict) and is_flags(value) and "id" not in value:
        return [normalise(name) for name, flag in value.items() if flag]
    return tags_of(value[name_key(value)])


def name_key(value: Any) -> Any:
    keys = {str(key).lower(): key for key in value} if isinstance(value, dict) else {}
    for name in _NAME_KEYS:
        if name in keys:
            return keys[name]
    raise ValueError(value)
