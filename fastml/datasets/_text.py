"""The one place where text files are opened and decoded."""

import codecs
from pathlib import Path

from fastml.datasets._errors import file_error

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def read_text(path: Path) -> str:
    """Return the text of a file, with "\\n" for every kind of line end."""
    content = path.read_bytes()
    for encoding in _likely_encodings(content):
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            # DOS programs end a file with Ctrl-Z.
            return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    raise file_error(
        path, "this is not text in UTF-8, UTF-16 or Windows-1252. Save it as plain UTF-8 text."
    )


def _likely_encodings(content: bytes) -> list[str]:
    for marks, encoding in _BYTE_ORDER_MARKS:
        if content.startswith(marks):
            return [encoding]
    # Without a mark, UTF-16 shows in the zero byte of its first, ASCII, character.
    if content[:1] == b"\0":
        return ["utf-16-be"]
    if content[1:2] == b"\0":
        return ["utf-16-le"]
    return ["utf-8", "cp1252"]
