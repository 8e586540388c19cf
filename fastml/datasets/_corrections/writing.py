"""A cell with other tags, in the syntax that it had."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, product
from typing import Any

from fastml.datasets._table.labels import TagCells
from fastml.datasets._table.tags import is_flags, name_key, normalise, parse, tags_of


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
        if added and self._example is not None and not (value and self.column.are_lists[code]):
            value, added = self.column.values[self._example], [*kept.values(), *added]
            kept, code = {}, self._example
        value = _with_tags(value, kept, [self._models.get(tag, tag) for tag in added])
        return self.write(code, value)

    def write(self, code: int, value: Any) -> Any:
        cells, mark = self.column.cells, self.column.separator or ";"
        old = cells[code]
        if isinstance(old, list | dict):
            return value
        if self._example is not None and self.column.are_lists[code]:
            return _writer_like(old, cells[self._example])(value)
        joiners = (re.search(rf" *{re.escape(mark)} *", str(cell)) for cell in chain([old], cells))
        joiner = next((found[0] for found in joiners if found), mark)
        return joiner.join(map(str.strip, map(str, value))) if isinstance(value, list) else value


def _with_tags(value: Any, kept: Mapping[str, str], added: list[Any]) -> Any:
    """`value` with only the `kept` tags, under the names given there, and the `added` items."""
    if isinstance(value, dict) and is_flags(value):
        on = {*kept, *(tag for item in added for tag in tags_of(item))}
        kind = type(next(iter(value.values()), True))
        flags = {name: type(flag)(normalise(name) in on) for name, flag in value.items()}
        return flags | dict.fromkeys(sorted(on - set(map(normalise, value))), kind(True))
    if isinstance(value, dict):
        return value | {(key := name_key(value)): _with_tags(value[key], kept, added)}
    if not isinstance(value, list | tuple):
        (tag,) = tags_of(value) or [""]
        new = [value if kept[tag] == tag else kept[tag]] if tag in kept else []
        return new[0] if new and not added else [*new, *added]
    items = (_with_tags(item, kept, []) for item in value if kept.keys() & tags_of(item))
    return [*{repr(tags_of(item)): item for item in items}.values(), *added]


def _items_of(value: Any) -> list[Any]:
    """The parts of `value` that stand for one tag each, such as ``{"id": 3, "name": "rock"}``."""
    if isinstance(value, dict) and not is_flags(value):
        return _items_of(value[name_key(value)])
    return list(value) if isinstance(value, list | tuple) else []


def _writer_like(*examples: str) -> Callable[[Any], str]:
    """A function that writes values in the syntax of the `examples`, above all the first."""
    parsed = [(parse(example), example) for example in examples]
    return max(_writers(examples[0]), key=lambda write: [write(v) == text for v, text in parsed])


def _writers(example: str) -> Iterator[Callable[[Any], str]]:
    scalar = found[0] if (found := re.search(r"np\.\w+", example)) else ""
    opening, closing = (example[0], example[-1]) if example[0] in "[({<" else "[]"
    forms: list[Callable[[Any], str]] = [
        *(
            partial(json.dumps, ensure_ascii=is_ascii, separators=marks)
            for marks, is_ascii in product([(", ", ": "), (",", ":")], [False, True])
        ),
        lambda item: f"{scalar}({item!r})" if scalar else repr(item),
        lambda item: json.dumps(item) if re.search(r"""[][{}"',]""", str(item)) else str(item),
        lambda item: json.dumps(item) if re.search(r"\W", str(item)) else str(item),
    ]

    def write(form: Callable[[Any], str], joiner: str, value: Any) -> str:
        is_list = isinstance(value, list)
        return opening + joiner.join(map(form, value)) + closing if is_list else form(value)

    return (partial(write, form, joiner) for form, joiner in product(forms, (", ", ",", " ", "><")))
