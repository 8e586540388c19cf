"""Mulan's XML file, which names the label columns of an ARFF file."""

import os
import re
from pathlib import Path
from typing import Any
from xml.parsers import expat

from fastml._io.errors import file_error
from fastml._io.text import decode, unpacked_name

_SPLIT_SUFFIX = re.compile(r"([-_.](train|test|sparse))+$", re.IGNORECASE)


def is_xml_path(labels: Any) -> bool:
    """Whether a value of labels= is Mulan's file, and not a column's name."""
    return isinstance(labels, str | os.PathLike) and Path(labels).suffix.lower() == ".xml"


def find_xml_beside(path: Path) -> Path | None:
    """Return NAME.xml for NAME.arff, also with -train, -test or -sparse, if it exists."""
    name = unpacked_name(path).stem
    stems = [name]
    if _SPLIT_SUFFIX.search(name):
        without_last_suffix = re.sub(r"[-_.][a-zA-Z]+$", "", name)
        stems += [without_last_suffix, _SPLIT_SUFFIX.sub("", name)]
    for stem in stems:
        for suffix in (".xml", ".XML"):
            candidate = path.with_name(stem + suffix)
            if candidate.is_file():
                return candidate
    return None


def read_label_names(path: Path) -> list[str]:
    """Return the name of every <label>, however deeply it is nested."""
    names: list[str] = []
    parser = expat.ParserCreate()

    def collect(tag: str, attributes: dict[str, str]) -> None:
        if tag.rpartition(":")[2] != "label":
            return
        if "name" not in attributes:
            problem = 'this label has no name. Write it as <label name="...">.'
            raise file_error(path, problem, line=parser.CurrentLineNumber)
        names.append(attributes["name"])

    def refuse_entity(*_: object) -> None:
        problem = (
            "entity declarations are refused, because they can expand without limit. "
            "Remove the DOCTYPE and write the names out."
        )
        raise file_error(path, problem, line=parser.CurrentLineNumber)

    parser.StartElementHandler = collect
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(decode(path).text, True)
    except expat.ExpatError as error:
        problem = (
            f"the XML is broken at character {error.offset + 1}: {expat.ErrorString(error.code)}. "
            "Repair it (in a name, & is written &amp;), or pass the names as labels=[...]."
        )
        raise file_error(path, problem, line=error.lineno) from error
    if not names:
        raise file_error(path, 'no labels are listed. Add a <label name="..."/> for each.')
    return names
