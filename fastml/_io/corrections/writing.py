"""A cell with other tags, in the syntax that it had."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, product
from typing import Any

from fastml._io.table.labels import TagCells
from fastml._io.table.tags import is_flags, name_key, normalise, parse, tags_of


class TagWriter:
    """Where a cell does not show the syntax, the rest of its column does."""

    def __init__(self, column: TagCells) -> None:
        self.column = column
        self._tags = [[tag for tag in tags_of(v) if tag not in ("", "?")] for v in column.values]
        # A tag that is added is written as it is elsewhere: as a number, or an object with its id.
        items = (item for value in column.values for item in _items_of(value))
        self._models = {tag: item for item in items for tag in tags_of(item)}
        lists = (code for code, is_list in enumerate(column.are_lists) if is_list)
        self._example = max(lists, key=lambda code: len(self._tags[code]), default=None)
        self.takes_several = bool(column.separator) or self._example is not None

    def tags(self, row: int) -> list[str]:
        return self._tags[self.column.codes[row]]

    def rewrite(self, row: int, kept: Mapping[str, str], added: list[str]) -> Any:
        """The row's cell with only the `kept` tags, respelt as given there, and the `added`."""
        code = self.column.codes[row]
        value = self.column.values[code]
        is_filled_list = value and self.column.are_lists[code]
        if added and self._example is not None and not is_filled_list:
            # The cell shows no syntax, so all its tags are added to the emptied example.
            code = self._example
            value = self.column.values[code]
            added = [*kept.values(), *added]
            kept = {}
        value = _with_tags(value, kept, [self._models.get(tag, tag) for tag in added])
        return self.write(code, value)

    def write(self, code: int, value: Any) -> Any:
        cells = self.column.cells
        old = cells[code]
        if isinstance(old, list | dict):
            return value
        if self._example is not None and self.column.are_lists[code]:
            return _writer_like(old, cells[self._example])(value)
        if not isinstance(value, list):
            return value
        return self._joiner_like(old).join(str(tag).strip() for tag in value)

    def _joiner_like(self, old: Any) -> str:
        """The separator, with the spaces that this cell or else another has around it."""
        separator = self.column.separator or ";"
        for cell in chain([old], self.column.cells):
            if found := re.search(rf" *{re.escape(separator)} *", str(cell)):
                return found[0]
        return separator


def _with_tags(value: Any, kept: Mapping[str, str], added: list[Any]) -> Any:
    """`value` with only the `kept` tags, under the names given there, and the `added` items."""
    if is_flags(value):
        return _with_flags(value, {*kept, *(tag for item in added for tag in tags_of(item))})
    if isinstance(value, dict):
        key = name_key(value)
        return value | {key: _with_tags(value[key], kept, added)}
    if isinstance(value, list | tuple):
        items = [_with_tags(item, kept, []) for item in value if kept.keys() & tags_of(item)]
        distinct_items = {tuple(tags_of(item)): item for item in items}
        return [*distinct_items.values(), *added]
    (tag,) = tags_of(value) or [""]
    if tag not in kept:
        return list(added)
    item = value if kept[tag] == tag else kept[tag]
    return [item, *added] if added else item


def _with_flags(flags: dict[Any, Any], on: set[str]) -> dict[Any, Any]:
    """Each flag keeps its type, bool or number, and a new one takes that of the first."""
    changed = {name: type(flag)(normalise(name) in on) for name, flag in flags.items()}
    first = next(iter(flags.values()), True)
    for name in sorted(on - set(map(normalise, flags))):
        changed[name] = type(first)(True)
    return changed


def _items_of(value: Any) -> list[Any]:
    """The parts of `value` that stand for one tag each, such as ``{"id": 3, "name": "rock"}``."""
    if isinstance(value, dict) and not is_flags(value):
        return _items_of(value[name_key(value)])
    return list(value) if isinstance(value, list | tuple) else []


def _writer_like(*examples: str) -> Callable[[Any], str]:
    """A function that writes values in the syntax of the `examples`, above all the first."""
    parsed = [(parse(example), example) for example in examples]

    def matches(write: Callable[[Any], str]) -> list[bool]:
        return [write(value) == text for value, text in parsed]

    return max(_writers(examples[0]), key=matches)


def _writers(example: str) -> Iterator[Callable[[Any], str]]:
    """Every way to write items and to join them, within the brackets of `example`."""
    brackets = example[0] + example[-1] if example[0] in "[({<" else "[]"
    numpy_type = re.search(r"np\.\w+", example)

    def as_python(item: Any) -> str:
        return f"{numpy_type[0]}({item!r})" if numpy_type else repr(item)

    def as_sql(needs_quotes: str, item: Any) -> str:
        return json.dumps(item) if re.search(needs_quotes, str(item)) else str(item)

    def write(form: Callable[[Any], str], joiner: str, value: Any) -> str:
        if not isinstance(value, list):
            return form(value)
        return brackets[0] + joiner.join(map(form, value)) + brackets[1]

    forms: list[Callable[[Any], str]] = [
        partial(json.dumps, ensure_ascii=False),
        json.dumps,
        partial(json.dumps, ensure_ascii=False, separators=(",", ":")),
        partial(json.dumps, separators=(",", ":")),
        as_python,
        partial(as_sql, r"""[][{}"',]"""),
        partial(as_sql, r"\W"),
    ]
    for form, joiner in product(forms, (", ", ",", " ", "><")):
        yield partial(write, form, joiner)
