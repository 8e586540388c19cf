"""Where a review's entries are kept: in a log, or in a table that a person can edit."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastml._runtime.atomic import PathLike, atomic_write, check_writable, remove_partial_files
from fastml.auditing._verdict_file import read_table_entries, write_verdicts
from fastml.auditing.entries import Entry, Snapshot, Verdict
from fastml.auditing.log import Log, is_log

# How long to wait for another review to finish with a CSV file.
_LOCK_SECONDS = 10


def read_verdicts(path: PathLike) -> list[Verdict]:
    """The verdicts of a log, a CSV file or a workbook, but for those that were undone."""
    return [entry for entry in read_entries(path) if isinstance(entry, Verdict)]


def read_entries(sources: Any) -> list[Entry]:
    """All that counts in a file, or in a list of files or of entries."""
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    entries = []
    for source in sources or []:
        entries += [source] if isinstance(source, Entry) else _all_entries(source)
    return [entry for entry in entries if not entry.undone_at]


def _all_entries(path: PathLike) -> list[Entry]:
    if not is_log(path):
        return read_table_entries(path)
    with closing(Log(path)) as log:
        return log.all_entries()


def convert_verdicts(source: PathLike, path: PathLike) -> int:
    """Copy every entry of a log, a CSV file or a workbook to a new one of those. Return how many.

    Entries that were undone stay so. Reviewers' links and the records of the table are not copied.
    """
    if check_writable(path).exists():
        raise ValueError(f"{path} exists, and may hold verdicts. Give a new name.")
    entries = [entry for entry in _all_entries(source) if not isinstance(entry, Snapshot)]
    if not is_log(path):
        write_verdicts(entries, path)
        return len(entries)
    with TemporaryDirectory() as folder:
        draft = Path(folder, "draft.db")
        with closing(Log(draft, create=True)) as log:
            log.append(entries)
        with atomic_write(path) as file:
            file.write(draft.read_bytes())
    return len(entries)


class CsvStore:
    """Has the methods of a `Log` that a review needs. It rewrites its file, and undo deletes."""

    def __init__(self, path: Path) -> None:
        from filelock import FileLock

        self.path = path
        self._lock = threading.RLock()
        self._file_lock = FileLock(path.with_name(f".{path.name}.lock"), _LOCK_SECONDS)
        self._entries: list[Entry] = []
        self._reported: list[Entry] = []
        self._content = b""
        with self._file_lock:
            remove_partial_files(path)

    def close(self) -> None:
        """It holds nothing open."""

    def lease(self, key: str, reviewer: str, until: float) -> bool:
        """It has no room for leases, so each server keeps its own."""
        return True

    def take_changes(self) -> tuple[list[Entry], list[Entry]]:
        with self._lock:
            self._reload()
            before = self._reported
            after = self._entries
            self._reported = after
            if before is after:
                return [], []
            return _not_in(before, after), _not_in(after, before)

    def append(self, entries: Sequence[Entry]) -> None:
        with self._changing():
            self._save([*self._entries, *entries])

    def undo(self, entries: Sequence[Entry], reviewer: str) -> None:
        with self._changing():
            kept = self._entries[::-1]
            for entry in entries:
                if entry in kept:
                    kept.remove(entry)
            self._save(kept[::-1])

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """No other review writes between this one's reading of the file and its writing."""
        with self._lock, self._file_lock:
            self._reload()
            yield

    def _save(self, entries: list[Entry]) -> None:
        write_verdicts(entries, self.path)
        self._entries = entries
        self._content = self.path.read_bytes()

    def _reload(self) -> None:
        """A person or another process may have changed the file, even within one clock tick."""
        content = self.path.read_bytes() if self.path.exists() else self._content
        if content != self._content:
            self._entries = read_table_entries(self.path)
            self._content = content


def _not_in(entries: list[Entry], others: list[Entry]) -> list[Entry]:
    known = set(map(id, others))
    return [entry for entry in entries if id(entry) not in known and not entry.undone_at]


def check_review_path(path: PathLike) -> Path:
    if not is_log(path) and Path(path).suffix.lower() != ".csv":
        raise ValueError(f"A review keeps its verdicts in a .db or a .csv file, not in {path}.")
    return check_writable(path)


def open_store(path: PathLike) -> Log | CsvStore:
    path = check_review_path(path)
    return Log(path, create=True) if is_log(path) else CsvStore(path)
