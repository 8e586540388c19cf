"""The one place where text files are opened and decoded."""

import bz2
import codecs
import gzip
from pathlib import Path

from fastml._memory import require_memory
from fastml.datasets._errors import damage_reported, file_error
from fastml.datasets._limits import check_unpacked_size

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def unpacked_name(path: Path) -> Path:
    """The path without a final .gz or .bz2."""
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2") else path


def read_text(path: Path, given_encoding: str | None = None) -> str:
    """Return the text of a file, with "\\n" for every kind of line end."""
    content = _read_unpacked(path)
    for encoding in [given_encoding] if given_encoding else _likely_encodings(content):
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            # DOS programs end a file with Ctrl-Z.
            text = text.lstrip("\ufeff").removesuffix("\x1a")
            return text.replace("\r\n", "\n").replace("\r", "\n")
    tried = given_encoding or "UTF-8, UTF-16 or Windows-1252"
    raise file_error(path, f"this is not text in {tried}. Save it as UTF-8, or pass encoding=.")


def _read_unpacked(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(10)
    is_bzip2 = start[:3] == b"BZh" and start[4:] == b"1AY&SY"
    unpack = gzip.open if start[:2] == b"\x1f\x8b" else bz2.open if is_bzip2 else None
    if unpack is None:
        require_memory(3 * path.stat().st_size, f"Reading {path}", "Split the file.")
        return path.read_bytes()
    with damage_reported(path, "a complete gzip or bzip2 file"), unpack(path, "rb") as stream:
        # Measured first and without keeping it, so that refusing a bomb takes no memory.
        size = 0
        while chunk := stream.read(2**20):
            check_unpacked_size(path, size := size + len(chunk))
        require_memory(3 * size, f"Reading {path}", "Split the file.")
        stream.seek(0)
        return bytes(stream.read())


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
