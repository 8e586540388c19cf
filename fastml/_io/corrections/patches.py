"""Writes changed cells into a copy of a file, in which all else stays as it was."""

import io
import json
import re
from collections import defaultdict
from typing import Any

from fastml._io.errors import file_error
from fastml._io.table import typed
from fastml._io.table.delimited import without_hint
from fastml._io.table.escaping import escape
from fastml._io.table.numbers import is_value
from fastml._io.table.records import split_rows
from fastml._io.table.table import Table, as_text

# By a row's line in the file, and a column's place there: the new cell.
Changes = dict[int, dict[int, Any]]
_JSON_GAP = re.compile(r"[\s:,]*")


def as_safe(cell: str) -> str:
    """A number is no formula, and a cell that starts with an apostrophe is safe already."""
    return cell if cell[:1] == "'" or is_value(cell.strip()) else escape(cell)


def patch_delimited(table: Table, text: str, changes: Changes, escapes: bool) -> tuple[str, int]:
    """The text, and how many cells were escaped."""
    delimiter = table.delimiter
    assert delimiter is not None
    parts = []
    end = 0
    n_escaped = 0
    for row in split_rows(table.path, without_hint(text)[0], delimiter):
        fields = _with_cells(row.fields, changes.get(row.line, {}), delimiter)
        if escapes:
            safe = list(map(_safe_field, fields))
            n_escaped += sum(a != b for a, b in zip(fields, safe, strict=True))
            fields = safe
        if fields != row.fields:
            parts += [text[end : row.start], delimiter.join(fields)]
            end = row.start + len(delimiter.join(row.fields))
    return "".join([*parts, text[end:]]), n_escaped


def _with_cells(fields: list[str], cells: dict[int, Any], delimiter: str) -> list[str]:
    """A new cell has the line ends of the old one, and quotes if that had them or it needs them."""
    n_lacking = max(cells, default=0) + 1 - len(fields)
    fields = fields + [""] * n_lacking
    for place, value in cells.items():
        cell = as_text(value)
        old = fields[place]
        if "\r\n" in old:
            cell = cell.replace("\n", "\r\n")
        elif "\r" in old:
            cell = cell.replace("\n", "\r")
        has_syntax = any(character in cell for character in '"\r\n' + delimiter)
        is_blank_line = len(fields) == 1 and not cell
        if old.lstrip().startswith('"') or has_syntax or is_blank_line:
            cell = '"' + cell.replace('"', '""') + '"'
        fields[place] = cell
    return fields


def _safe_field(field: str) -> str:
    if len(field) > 1 and field.startswith('"') and field.endswith('"'):
        return '"' + as_safe(field[1:-1]) + '"'
    return as_safe(field)


def patch_lines(table: Table, text: str, changes: Changes, is_json: bool) -> str:
    parts = re.split(r"(\r\n|\n|\r)", text)
    for number, own in changes.items():
        at = 2 * (number - 1)  # lines alternate with their ends
        for place, value in own.items():
            if is_json:
                parts[at] = _patch_json(parts[at], table.header[place], value)
            else:
                parts[at] = _patch_fasttext(parts[at], value)
    return "".join(parts)


def _patch_json(line: str, name: str, value: Any) -> str:
    """Replace the value of the key `name`, or else add that key at the end."""
    is_compact = not re.match(r'\s*\{"[^"]*": ', line)
    style: Any = {"separators": (",", ":") if is_compact else None, "ensure_ascii": "\\u" in line}
    decoder = json.JSONDecoder()
    end = line.index("{") + 1
    while line[_after_gap(line, end)] != "}":
        key, key_end = decoder.raw_decode(line, _after_gap(line, end))
        start = _after_gap(line, key_end)
        _, end = decoder.raw_decode(line, start)
        if key.strip() == name:
            return line[:start] + json.dumps(value, **style) + line[end:]
    entry = json.dumps({name: value}, **style)[1:-1]
    comma = "," if is_compact else ", "
    return line[:end] + comma + entry + line[end:]


def _after_gap(line: str, at: int) -> int:
    gap = _JSON_GAP.match(line, at)
    return gap.end() if gap else at


def _patch_fasttext(line: str, tags: list[str]) -> str:
    old = typed.FASTTEXT_LABEL.findall(line)
    line = typed.FASTTEXT_LABEL.sub(lambda found: found[0] if found[1] in tags else "", line)
    return "".join(f"__label__{tag} " for tag in tags if tag not in old) + line


def patch_parquet(table: Table, changes: Changes) -> bytes:
    import pyarrow as pa
    from pyarrow import parquet

    stored, is_exact = typed.read_arrow(table.path)
    columns = list(parquet.read_metadata(table.path).schema)
    has_int96 = any(column.physical_type == "INT96" for column in columns)
    # pyarrow writes all times as INT96, or none.
    has_other_times = any(column.logical_type.type == "TIMESTAMP" for column in columns)
    if not is_exact or (has_int96 and has_other_times):
        problem = (
            "pyarrow cannot write its INT96 times back as they are. Save the table again with "
            "ordinary timestamps (in Spark, set spark.sql.parquet.outputTimestampType)."
        )
        raise file_error(table.path, problem)
    by_name: dict[str, dict[int, Any]] = defaultdict(dict)
    for line, own in changes.items():
        for place, value in own.items():
            by_name[table.header[place]][line - 1] = None if value != value else value
    for j, field in enumerate(stored.schema):
        if own := by_name[field.name.strip()]:
            cells = [own.get(row, cell) for row, cell in enumerate(stored[j].to_pylist())]
            stored = stored.set_column(j, field, pa.array(cells, field.type))
    copy = io.BytesIO()
    parquet.write_table(stored, copy, use_deprecated_int96_timestamps=has_int96)
    return copy.getvalue()
