"""Sizes beyond any real data set, which are refused before anything is allocated for them."""

from pathlib import Path

from fastml._io.errors import file_error
from fastml._runtime.memory import require_memory

MAX_COLUMNS = 10_000_000
# A file may unpack to the larger of these.
_ALWAYS_ALLOWED_BYTES = 100_000_000
_MAX_EXPANSION = 500
# A float64 as it is read, and another in X.
_BYTES_PER_CELL = 16


def check_unpacked_size(path: Path, n_bytes: int) -> None:
    limit = max(_ALWAYS_ALLOWED_BYTES, _MAX_EXPANSION * path.stat().st_size)
    if n_bytes > limit:
        problem = (
            f"it unpacks to more than {limit / 1e6:,.0f} MB, over {_MAX_EXPANSION} times its size, "
            "as a compression bomb does. If it is genuine, save it uncompressed or as sparse data."
        )
        raise file_error(path, problem)


def check_cells(path: Path, n_cells: int) -> None:
    """Refuse a packed matrix that claims too many entries. Each takes a byte or more."""
    check_unpacked_size(path, n_cells)
    require_memory(
        _BYTES_PER_CELL * n_cells, f"Reading {path}", "Split the file, or save it as sparse data."
    )


def check_columns(path: Path, n_columns: int, what: str, line: int | None = None) -> None:
    if n_columns > MAX_COLUMNS:
        problem = (
            f"it claims {n_columns:,} {what}, and the limit is {MAX_COLUMNS:,}. "
            f"Check the file, or renumber its {what} without gaps."
        )
        raise file_error(path, problem, line=line)
