"""One form for every complaint about a file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_LONGEST_QUOTE = 60
_LONGEST_LIST = 6


class FileError(ValueError):
    """A file is broken or ambiguous."""


@contextmanager
def damage_reported(path: Path, expected: str) -> Iterator[None]:
    """Around another library's reader, in which damage surfaces as many unrelated types."""
    try:
        yield
    except (FileError, ImportError, MemoryError):
        raise
    except Exception as error:
        problem = f"this is damaged or is not {expected} ({error}). Copy or save it again."
        raise file_error(path, problem) from error


def file_error(
    path: Path, problem: str, *, line: int | None = None, column: str | None = None
) -> ValueError:
    """Return an error that gives the place, then `problem`: the cause and its cure."""
    place = str(path)
    if line is not None:
        place += f", line {line}"
    if column is not None:
        place += f", column {quote(column)}"
    return FileError(f"{place}: {problem}")


def quote(text: str) -> str:
    """Quote text from a file, cut short if it is long."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def quote_some(texts: Sequence[str]) -> str:
    """Quote the first few of `texts`, and count the rest."""
    shown = ", ".join(map(quote, texts[:_LONGEST_LIST]))
    n_hidden = len(texts) - _LONGEST_LIST
    return f"{shown} and {n_hidden} more" if n_hidden > 0 else shown
