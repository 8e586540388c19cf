"""The rows after @data, as a matrix of codes.

A code is a number itself, a nominal value's position in its declaration, or NaN for '?'.
So what a sparse row omits, 0 or the first declared value, always has the code 0.
"""

import operator
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from fastml._core.arrays import Matrix
from fastml._io.errors import file_error, quote, quote_some
from fastml._io.formats.arff.header import Attribute
from fastml._io.formats.arff.tokens import split_at_commas, split_values, unquote

_ROW_WEIGHT = re.compile(r",\s*\{[^{},]*\}$")


def read_rows(
    path: Path, lines: Iterator[tuple[int, str]], attributes: list[Attribute]
) -> tuple[Matrix, Sequence[int]]:
    """Return the codes, as CSC if any row is sparse, and each row's line number."""
    parser = _RowParser(path, attributes)
    line_numbers = array("q")
    dense_codes = array("d")
    dense_rows = array("q")
    # The sparse rows, as the three arrays of a CSR matrix.
    codes = array("d")
    columns = array("i")
    starts = array("q", [0])
    for row, (number, line) in enumerate(lines):
        line_numbers.append(number)
        if line.startswith("{"):
            row_columns, row_codes = parser.sparse_row(number, line)
            columns.fromlist(row_columns)
            codes.fromlist(row_codes)
        else:
            dense_codes.fromlist(parser.dense_row(number, line))
            dense_rows.append(row)
        starts.append(len(codes))
    if not line_numbers:
        raise file_error(path, "no rows follow @data. Check that the file is complete.")

    shape = len(line_numbers), len(attributes)
    dense = np.asarray(dense_codes).reshape(-1, shape[1])
    if dense.shape == shape:
        return dense, line_numbers
    extra = sparse.coo_array(dense)
    written = sparse.coo_array((extra.data, (np.asarray(dense_rows)[extra.row], extra.col)), shape)
    listed = sparse.csr_array((np.asarray(codes), np.asarray(columns), np.asarray(starts)), shape)
    return (listed + written).tocsc(), line_numbers


class _NominalCodes(dict[str, float]):
    """The code of each token as written, worked out the first time that it is seen."""

    def __init__(self, values: tuple[str, ...]) -> None:
        self._positions = {value: float(code) for code, value in enumerate(values)}

    def __missing__(self, token: str) -> float:
        self[token] = np.nan if token.strip() == "?" else self._positions[unquote(token)]
        return self[token]


class _RowParser:
    """Converts a row in one sweep, and goes value by value only if that fails."""

    def __init__(self, path: Path, attributes: list[Attribute]) -> None:
        self._path = path
        self._attributes = attributes
        declarations = {attribute.values for attribute in attributes}
        nominal = {values: _NominalCodes(values).__getitem__ for values in declarations}
        self._converters: list[Callable[[str], float]] = []
        for attribute in attributes:
            if attribute.values:
                self._converters.append(nominal[attribute.values])
            elif attribute.texts:
                self._converters.append(partial(_text_code, attribute.texts))
            else:
                self._converters.append(float)

    def dense_row(self, number: int, line: str) -> list[float]:
        self._refuse_weight(number, line)
        tokens = split_at_commas(line)
        if len(tokens) != len(self._attributes) and ",," not in line:
            spaced = split_values(line)
            if len(spaced) == len(self._attributes):
                tokens = spaced
        if len(tokens) != len(self._attributes):
            problem = (
                f"the row has {len(tokens)} values, but the header declares "
                f"{len(self._attributes)} columns. Separate values with commas, write decimals "
                "with a point, and write ? for a missing value."
            )
            raise file_error(self._path, problem, line=number)
        return self._convert(number, line, range(len(tokens)), self._converters, tokens)

    def sparse_row(self, number: int, line: str) -> tuple[list[int], list[float]]:
        self._refuse_weight(number, line)
        if not line.endswith("}"):
            problem = "the sparse row has no closing }. Check that the line is complete."
            raise file_error(self._path, problem, line=number)
        if not line[1:-1].strip():
            return [], []
        columns = []
        tokens = []
        for entry in split_at_commas(line[1:-1]):
            try:
                index, token = entry.split(None, 1)
                columns.append(int(index) if index.isdecimal() else -1)
            except ValueError:
                problem = f"cannot read {quote(entry)}. Write {{INDEX VALUE, INDEX VALUE, ...}}."
                raise file_error(self._path, problem, line=number) from None
            tokens.append(token)
        self._check_indices(number, columns, line)
        converters = [self._converters[column] for column in columns]
        return columns, self._convert(number, line, columns, converters, tokens)

    def _refuse_weight(self, number: int, line: str) -> None:
        if line.endswith("}") and line.rfind("{") > 0 and _ROW_WEIGHT.search(line):
            problem = "row weights are not supported. Remove the {weight} that ends the row."
            raise file_error(self._path, problem, line=number)

    def _check_indices(self, number: int, columns: list[int], line: str) -> None:
        width = len(self._attributes)
        if min(columns) >= 0 and max(columns) < width and len(set(columns)) == len(columns):
            return
        seen = set()
        for column, entry in zip(columns, split_at_commas(line[1:-1]), strict=True):
            if column in seen or not 0 <= column < width:
                problem = (
                    f"the index of {quote(entry.strip())} is repeated or is not a column's. "
                    f"Use each index from 0 to {width - 1} at most once in a row."
                )
                raise file_error(self._path, problem, line=number)
            seen.add(column)

    def _convert(
        self,
        number: int,
        line: str,
        columns: Sequence[int],
        converters: list[Callable[[str], float]],
        tokens: list[str],
    ) -> list[float]:
        if "_" not in line:  # float() would read 1_0 as 10
            with suppress(KeyError, ValueError):
                return list(map(operator.call, converters, tokens))
        return [self._convert_one(number, *cell) for cell in zip(columns, tokens, strict=True)]

    def _convert_one(self, number: int, column: int, token: str) -> float:
        attribute = self._attributes[column]
        try:
            convert = self._converters[column]
            return _parse_number(token) if convert is float else convert(token)
        except (KeyError, ValueError):
            expected = f"one of {quote_some(attribute.values)}" if attribute.values else "a number"
            problem = (
                f"{quote(token.strip())} is not {expected}, as line {attribute.line} declares. "
                "Correct the value or the declaration; a missing value is written ?."
            )
            raise file_error(self._path, problem, line=number, column=attribute.name) from None


def _parse_number(token: str) -> float:
    text = unquote(token)
    if "_" in text:
        raise ValueError(text)
    return np.nan if text == "?" else float(text)


def _text_code(texts: dict[str, float], token: str) -> float:
    text = "" if token.strip() == "?" else unquote(token)
    return texts.setdefault(text, float(len(texts)))
