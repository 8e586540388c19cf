"""The one place where text files are opened and decoded."""

import bz2
import gzip
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from fastml._memory import require_memory
from fastml.datasets._errors import damage_reported, file_error
from fastml.datasets._limits import check_unpacked_size

# In the wrong byte order, UTF-16 has none of these.
_PUNCTUATION = re.compile("[\r\n<,]")


class EncodingNote(UserWarning):
    """A file was not UTF-8, so its encoding was assumed."""


class Text(NamedTuple):
    text: str
    # A codec that writes `text` back as it was, with the byte-order mark if there was one.
    encoding: str
    has_mark: bool = False
    # Whether the file holds just this, as UTF-8 and not packed.
    is_plain_file: bool = False


def unpacked_name(path: Path) -> Path:
    """The path without a final .gz or .bz2."""
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2") else path


def decode(path: Path, given: str | None = None, legacy: str | None = None) -> Text:
    """Decode as `given`; or else as Unicode, or in the `legacy` encoding or Windows-1252."""
    content = _read_unpacked(path)
    names = [given] if given else ["utf_8", "utf_32", "utf_16", legacy or "cp1252"]
    names = [iana_name(name.lower().removesuffix("-sig"), strict=False) for name in names]
    names += ["utf_16_le", "utf_16_be"] * (not given or names == ["utf_16"])
    # Its own ranking is for prose, and takes short tables for Chinese in UTF-16.
    matches = from_bytes(content, cp_isolation=names, threshold=9, enable_fallback=False)
    found = {name: match for match in matches for name in match.could_be_from_charset}
    readable = [name for name in names if name in found and "\0" not in str(found[name])]
    name = min(readable, key=lambda name: not _PUNCTUATION.search(str(found[name])), default=None)
    if name is None or (name == "cp1252" and not given and found[name].chaos > 1):
        tried = given or "UTF-8, UTF-16 or Windows-1252"
        raise file_error(path, f"this is not text in {tried}. Save it as UTF-8, or pass encoding=.")
    if name != "utf_8" and not (given or name == legacy):
        note = f"{path} is not UTF-8, and is read as {name}. If that is wrong, pass encoding=."
        warnings.warn(note, EncodingNote, stacklevel=4)
    if name in ("utf_16", "utf_32"):
        return Text(str(found[name]), name + ("_le" if content[0] == 0xFF else "_be"), True)
    is_plain = (
        name == "utf_8" and len(content) == path.stat().st_size and unpacked_name(path) == path
    )
    return Text(str(found[name]).lstrip("\ufeff"), name, found[name].bom, is_plain)


def plain_lines(text: str) -> str:
    """With "\\n" for every line end, and without the Ctrl-Z with which DOS programs end a file."""
    return text.removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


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
