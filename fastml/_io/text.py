"""The one place where text files are opened and decoded."""

import bz2
import codecs
import gzip
import json
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from fastml._io.errors import damage_reported, file_error
from fastml._io.limits import check_unpacked_size
from fastml._runtime.memory import require_memory

_MARK = "\ufeff"
# charset-normalizer's measure of mess, above which Windows-1252 is the wrong reading. Western
# tables stay below it even if they are full of symbols, and Cyrillic read as Western does not.
_MOST_CHAOS = 1
# The bytes, their text, and a copy with other line ends.
_COPIES_IN_MEMORY = 3
_CHUNK_BYTES = 2**20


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
    # Despite its module, this knows nothing of JSON: it tells UTF-8, UTF-16 and UTF-32 apart.
    named = given or json.detect_encoding(content)
    encoding = _exact_codec(named, content)
    try:
        text = content.decode(encoding)
    except UnicodeError:
        if given or named != "utf-8":
            raise _not_text(path, given) from None
        encoding = _exact_codec(legacy or "cp1252", content)
        text = _decode_legacy(path, content, encoding)
    if "\0" in text:
        raise _not_text(path, given)
    if not given and encoding not in ("utf_8", legacy):
        note = f"{path} is not UTF-8, and is read as {encoding}. If that is wrong, pass encoding=."
        warnings.warn(note, EncodingNote, stacklevel=4)
    is_packed = unpacked_name(path) != path or len(content) != path.stat().st_size
    is_plain_file = encoding == "utf_8" and not is_packed
    return Text(text.lstrip(_MARK), encoding, text.startswith(_MARK), is_plain_file)


def _exact_codec(name: str, content: bytes) -> str:
    """One that states its byte order, and neither adds nor removes a byte-order mark."""
    name = iana_name(codecs.lookup(name).name.removesuffix("-sig"), strict=False)
    if name not in ("utf_16", "utf_32"):
        return name
    is_big_endian = content.startswith((codecs.BOM_UTF16_BE, b"\0"))
    return f"{name}_be" if is_big_endian else f"{name}_le"


def _decode_legacy(path: Path, content: bytes, encoding: str) -> str:
    """UTF-8 is no candidate: from_bytes would rank it below Windows-1252 for a table with a ½."""
    match = from_bytes(content, cp_isolation=[encoding], threshold=math.inf).best()
    if match is None or (encoding == "cp1252" and match.chaos > _MOST_CHAOS):
        raise _not_text(path, None)
    return str(match)


def _not_text(path: Path, given: str | None) -> ValueError:
    tried = given or "UTF-8, UTF-16 or Windows-1252"
    return file_error(path, f"this is not text in {tried}. Save it as UTF-8, or pass encoding=.")


def plain_lines(text: str) -> str:
    """With "\\n" for every line end, and without the Ctrl-Z with which DOS programs end a file."""
    return text.removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _read_unpacked(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(10)
    unpack: Callable[..., Any]
    if start[:2] == b"\x1f\x8b":
        unpack = gzip.open
    elif start[:3] == b"BZh" and start[4:] == b"1AY&SY":
        unpack = bz2.open
    else:
        _require_room(path, path.stat().st_size)
        return path.read_bytes()
    with damage_reported(path, "a complete gzip or bzip2 file"), unpack(path, "rb") as stream:
        # Measured first and without keeping it, so that refusing a bomb takes no memory.
        size = 0
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            check_unpacked_size(path, size)
        _require_room(path, size)
        stream.seek(0)
        return bytes(stream.read())


def _require_room(path: Path, n_bytes: int) -> None:
    require_memory(_COPIES_IN_MEMORY * n_bytes, f"Reading {path}", "Split the file.")
