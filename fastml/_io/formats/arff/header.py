"""The @relation and @attribute lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fastml._io.errors import file_error, quote
from fastml._io.formats.arff.tokens import QUOTED, split_at_commas, unquote

_ATTRIBUTE = re.compile(rf"""({QUOTED}|[^\s{{'"][^\s{{]*(?=[\s{{]))\s*(\S.*)""")
_WEIGHT = re.compile(r"(?<=\S)\s+\{[0-9.]+\}$")
_NUMERIC = re.compile(r"(numeric|real|integer)(\s*[\[(].*[\])])?", re.IGNORECASE)


@dataclass(frozen=True)
class Attribute:
    """A declared column. A numeric one has no `values`."""

    name: str
    values: tuple[str, ...]
    line: int
    # The distinct cells of a column of text, in the order in which rows have them.
    texts: dict[str, float] | None = None


def read_header(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[str, list[Attribute]]:
    """Consume `lines` up to @data, and return the relation's name and the attributes."""
    relation = ""
    attributes: dict[str, Attribute] = {}
    for number, line in lines:
        keyword = line.split(maxsplit=1)[0].lower()
        rest = line[len(keyword) :].strip()
        if keyword == "@relation":
            relation = unquote(rest)
        elif keyword == "@attribute":
            attribute = _parse_attribute(path, number, rest)
            if attribute.name in attributes:
                first = attributes[attribute.name]
                problem = f"line {first.line} declares the same name. Rename one of the two."
                raise file_error(path, problem, line=number, column=attribute.name)
            attributes[attribute.name] = attribute
        elif keyword == "@data" and attributes and not rest:
            return relation, list(attributes.values())
        else:
            problem = (
                f"{quote(line)} does not belong here. A header is @relation, then an @attribute "
                "line per column, then @data on a line of its own; comments start with %."
            )
            raise file_error(path, problem, line=number)
    raise file_error(path, "there is no @data line. Check that this is a complete ARFF file.")


def _parse_attribute(path: Path, line: int, text: str) -> Attribute:
    match = _ATTRIBUTE.fullmatch(text)
    if match is None:
        problem = f"cannot read {quote(text)}. Write @attribute NAME TYPE, and close any quotes."
        raise file_error(path, problem, line=line)
    name = unquote(match[1])
    kind = _WEIGHT.sub("", match[2])
    if kind.lower() == "string":
        return Attribute(name, (), line, {"": 0.0})
    if _NUMERIC.fullmatch(kind):
        return Attribute(name, (), line)
    if kind.startswith("{") and kind.endswith("}"):
        tokens = split_at_commas(kind[1:-1])
        values = tuple(map(unquote, tokens))
        if all(map(str.strip, tokens)) and len(set(values)) == len(values):
            return Attribute(name, values, line)
        problem = f"{quote(kind)} has an empty or repeated value. List each value once."
    else:
        problem = (
            f"the type {quote(kind)} is not supported. Declare the column as numeric, string or "
            "{a,b,...}, or remove it. A name with spaces needs quotes."
        )
    raise file_error(path, problem, line=line, column=name)
