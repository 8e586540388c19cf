"""Writes changed cells into a copy of a file, in which all else stays as it was."""

import io
import json
import re
from collections import defaultdict
from typing import Any

from fastml.datasets._errors import file_error
from fastml.datasets._table import typed
from fastml.datasets._table.delimited import without_hint
from fastml.datasets._table.escaping import escape
from fastml.datasets._table.numbers import is_value
from fastml.datasets._table.records import split_rows
from fastml.datasets._table.table import Table, as_text

# By a row's line in the file, and a column's place there: the new cell.
Changes = dict[int, dict[int, Any]]


def as_safe(cell: str) -> str:
    """A number is no formula, and a cell that starts with an apostrophe is safe already."""
    return cell if cell[:1] == "'" or is_value(cell.strip()) else escape(cell)


def patch_delimited(table: Table, text: str, changes: Changes, escapes: bool) -> tuple[str, int]:
    """The text, and how many cells were escaped."""
    assert table.delimiter is not None
    parts, end, n_escaped = [], 0, 0
    for row in split_rows(table.path, without_hint(text)[0], table.delimiter):
        fields, own = list(row.fields), changes.get(row.line, {})
        fields += [""] * (max(own, default=0) + 1 - len(fields))
        for place, value in own.items():
            cell, old = as_text(value), fields[place]
            if "\r\n" in old:
                cell = cell.replace("\n", "\r\n")
            elif "\r" in old:
                cell = cell.replace("\n", "\r")
            is_quoted = old.lstrip()[:1] == '"' or re.search(
                f'["\r\n{re.escape(table.delimiter)}]', cell
            )
            fields[place] = (
                '"' + cell.replace('"', '""') + '"'
                if is_quoted or (len(fields) == 1 and not cell)
                else cell
            )
        for place, field in enumerate(fields) if escapes else ():
            n_quotes = int(field[:1] == '"' == field[-1:])
            if as_safe(cell := field[n_quotes : len(field) - n_quotes]) != cell:
                fields[place], n_escaped = f"{field[:n_quotes]}'{field[n_quotes:]}", n_escaped + 1
        if fields != row.fields:
            parts += [text[end : row.start], table.delimiter.join(fields)]
            end = row.start + len(table.delimiter.join(row.fields))
    return "".join([*parts, text[end:]]), n_escaped


def patch_lines(table: Table, text: str, changes: Changes, is_json: bool) -> str:
    parts = re.split(r"(\r\n|\n|\r)", text)
    for number, own in changes.items():
        line = parts[2 * number - 2]
        for place, value in own.items():
            line = (
                _patch_json(line, table.header[place], value)
                if is_json
                else _patch_fasttext(line, value)
            )
        parts[2 * number - 2] = line
    return "".join(parts)


def _patch_json(line: str, name: str, value: Any) -> str:
    decode, gap = json.JSONDecoder().raw_decode, re.compile(r"[\s:,]*")
    at, is_compact = line.index("{") + 1, not re.match(r'\s*\{"[^"]*": ', line)
    options: Any = {"separators": (",", ":") if is_compact else None, "ensure_ascii": "\\u" in line}
    while line[(start := gap.match(line, at).end()) :][0] != "}":  # type: ignore[union-attr]
        key, at = decode(line, start)
        _, at = decode(line, start := gap.match(line, at).end())  # type: ignore[union-attr]
        if key.strip() == name:
            return line[:start] + json.dumps(value, **options) + line[at:]
    entry = json.dumps({name: value}, **options)[1:-1]
    return line[:at] + ("," if is_compact else ", ") + entry + line[at:]


def _patch_fasttext(line: str, tags: list[str]) -> str:
    old = typed.FASTTEXT_LABEL.findall(line)
    line = typed.FASTTEXT_LABEL.sub(lambda found: found[0] * (found[1] in tags), line)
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
