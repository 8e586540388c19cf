"""ARFF's quoting, comments and commas."""

import re
from collections.abc import Iterator

QUOTED = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""

# Quotes and % count only where a value can start, so that bare it's and 5% stay values.
_AT_START = r"(?<![^\s,{])"
_COMMENT_OR_QUOTED = re.compile(
    rf"{_AT_START}(?:%|{QUOTED})|(?<=[0-9'\"}}])%(?=[ A-Za-z]*[A-Za-z][^,}}]*$)"
)
_COMMA_OR_QUOTED = re.compile(rf",|{_AT_START}(?:{QUOTED})")
_QUOTED = re.compile(QUOTED)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[nrt\\'\"%])")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line that holds more than a comment."""
    for number, line in enumerate(text.split("\n"), start=1):
        if "%" in line:
            comments = (mark for mark in _COMMENT_OR_QUOTED.finditer(line) if mark[0] == "%")
            line = line[: next((mark.start() for mark in comments), None)]
        if line := line.strip():
            yield number, line


def split_at_commas(text: str) -> list[str]:
    """Split outside quotes. The parts keep their quotes and spaces."""
    if "'" not in text and '"' not in text:
        return text.split(",")
    commas = [mark.start() for mark in _COMMA_OR_QUOTED.finditer(text) if mark[0] == ","]
    bounds = zip([-1, *commas], [*commas, len(text)], strict=True)
    return [text[comma + 1 : end] for comma, end in bounds]


def split_values(text: str) -> list[str]:
    """As Weka does: at commas and white space."""
    return re.findall(rf"{QUOTED}|[^\s,]+", text)


def unquote(token: str) -> str:
    """Return the text that a bare or quoted token stands for."""
    token = token.strip()
    return _ESCAPE.sub(_unescape, token[1:-1]) if _QUOTED.fullmatch(token) else token


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code.startswith("u"):
        return chr(int(code[1:], 16))
    return _CONTROLS.get(code, code)
