"""Turns the `labels` argument into the positions of a table's label columns."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

from fastml._io.errors import file_error, quote, quote_some
from fastml._io.formats.mulan_xml import is_xml_path, read_label_names

# A count of columns, their names, or one name, which is a prefix if it ends in *.
LabelChoice: TypeAlias = int | list[str] | str


def check_label_choice(labels: Any) -> LabelChoice | None:
    """Return the caller's `labels` as a count or as names, reading them from XML if need be."""
    if labels is None:
        return None
    if isinstance(labels, Integral) and not isinstance(labels, bool):
        return int(labels)
    if is_xml_path(labels):
        return read_label_names(Path(labels).expanduser())
    if isinstance(labels, str):
        return labels
    if isinstance(labels, Iterable):
        names = list(labels)
        if all(isinstance(name, str) for name in names):
            return [str(name) for name in names]
    raise ValueError(
        "labels must be the path of an .xml file, a column's name, a prefix such as 'tag_*', a "
        f"list of names, or a count (n for the first n columns, -n for the last n), not {labels!r}."
    )


def find_label_columns(
    path: Path, names: list[str], labels: LabelChoice, *, has_ids: bool = False
) -> list[int]:
    """Return the positions among `names` of the label columns, in the file's order."""
    if isinstance(labels, str):
        labels = _names_meant(labels, names)
    if isinstance(labels, int):
        positions = range(len(names))
        columns = list(positions[:labels] if labels >= 0 else positions[labels:])
    else:
        require_columns(path, names, labels, "labels= or in Mulan's XML file")
        wanted = set(labels)
        columns = [j for j, name in enumerate(names) if name in wanted]
    # Ids and labels alone are a file of predictions.
    is_excessive = isinstance(labels, int) and abs(labels) > len(names)
    if len(columns) == len(names) and (is_excessive or not has_ids):
        raise file_error(
            path,
            f"the labels take all {len(names)} columns and leave no features. "
            "Pass labels= with fewer columns.",
        )
    return columns


def find_rater_columns(path: Path, names: list[str], raters: LabelChoice) -> list[int]:
    """As `find_label_columns`, for a column of tags from each rater. Names match in any case."""
    if not isinstance(raters, int):
        spellings = {name.casefold(): name for name in names} | {name: name for name in names}
        raters = _names_meant(raters, names) if isinstance(raters, str) else raters
        raters = [spellings.get(name) or spellings.get(name.casefold(), name) for name in raters]
        require_columns(path, names, raters, "rater_columns=")
    return find_label_columns(path, names, raters, has_ids=True)


def _names_meant(label: str, names: list[str]) -> list[str]:
    """Those with its prefix if it ends in *, in another case if need be. Otherwise itself."""
    if not label.endswith("*") or label in names:
        return [label]
    prefix = label.removesuffix("*")
    exact = [name for name in names if name.startswith(prefix)]
    folded = [name for name in names if name.casefold().startswith(prefix.casefold())]
    return exact or folded or [label]


def require_columns(path: Path, names: list[str], wanted: list[str], where: str) -> None:
    present = set(names)
    missing = [name for name in wanted if name not in present]
    if missing:
        similar = get_close_matches(missing[0], names, n=1)
        hint = f" (the closest is {quote(similar[0])})" if similar else ""
        raise file_error(
            path,
            f"no column is named {quote_some(missing)}{hint}. Correct the name in {where}.",
        )
