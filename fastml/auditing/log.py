"""The review log: one SQLite file, whose entries are only ever added to."""

import hashlib
import json
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from fastml._runtime.atomic import PathLike
from fastml._runtime.collection import collection_paused
from fastml.auditing.entries import PURPOSES, Census, Entry, Snapshot, TagChange, Verdict, now

SUFFIXES = (".db", ".sqlite", ".sqlite3")
SCHEMA_VERSION = 1
# "fmlr", by which a log is told from other programs' databases.
_APPLICATION_ID = 0x666D6C72
# How long to wait for another program to finish writing.
_LOCK_SECONDS = 5
_SCHEMA = (
    """CREATE TABLE entries (
        number INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        reviewer TEXT NOT NULL,
        kind TEXT NOT NULL,  -- verdict, add, rename, merge, retire, table or undo
        row_id TEXT,
        true_tags TEXT,  -- lists of tags are JSON
        false_tags TEXT,
        checked TEXT,
        drawn TEXT,
        was_tagged TEXT,
        fingerprint TEXT,
        census INTEGER REFERENCES censuses,
        detail TEXT  -- JSON: a verdict's notes, a change's tags, or the number that an undo undoes
    )""",
    "CREATE TABLE censuses (number INTEGER PRIMARY KEY, name TEXT, key TEXT, members TEXT)",
    "CREATE TABLE links (hash TEXT PRIMARY KEY, reviewer TEXT, made TEXT, revoked TEXT)",
    "CREATE TABLE leases (row_key TEXT PRIMARY KEY, reviewer TEXT, until REAL)",
    *(
        f"CREATE TRIGGER no_{change} BEFORE {change} ON entries "
        "BEGIN SELECT RAISE(ABORT, 'entries are only ever added'); END"
        for change in ("update", "delete")
    ),
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
_INSERT = f"INSERT INTO entries VALUES (NULL{', ?' * 12})"
# The columns that only a verdict fills.
_NO_VERDICT = (None,) * 8


def is_log(path: PathLike) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


class Log:
    """Reviewers' entries and their links. Threads may share it, and processes its file.

    Parameters
    ----------
    path : path
        It ends in ``.db``.
    create : bool, default=False
        Make the file if there is none.
    """

    def __init__(self, path: PathLike, *, create: bool = False) -> None:
        self.path = Path(path).expanduser()
        if not is_log(self.path):
            raise ValueError(f"{path} is no review log. The name of one ends in .db.")
        if not create:
            self.path.stat()  # SQLite would not say what is wrong
        self._lock = threading.RLock()
        self._entries: dict[int, Entry] = {}
        self._numbers: dict[int, int] = {}
        self._censuses: dict[int, Census] = {}
        self._last_read = 0
        with self._explained():
            self._connection = sqlite3.connect(
                self.path, _LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            with self._explained():
                self._check_or_create(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @collection_paused()
    def all_entries(self) -> list[Entry]:
        """In order, with those that were undone."""
        self.take_changes()
        return list(self._entries.values())

    def take_changes(self) -> tuple[list[Entry], list[Entry]]:
        """Since the last call: the entries that were undone, and the new ones that were not."""
        with self._explained():
            query = "SELECT * FROM entries WHERE number > ? ORDER BY number"
            lines = self._connection.execute(query, [self._last_read]).fetchall()
            first_new = self._last_read + 1
            undone = []
            added = []
            for number, when, reviewer, kind, *cells in lines:
                if kind == "undo":
                    entry = self._entries[int(cells[-1])]
                    if int(cells[-1]) < first_new and not entry.undone_at:
                        undone.append(entry)
                    entry.undone_at = when
                    entry.undone_by = reviewer
                else:
                    entry = self._decode(kind, cells)
                    entry.time = when
                    entry.reviewer = reviewer
                    self._entries[number] = entry
                    self._numbers[id(entry)] = number
                    added.append(entry)
                self._last_read = number
            return undone, [entry for entry in added if not entry.undone_at]

    def append(self, entries: Sequence[Entry]) -> None:
        """All of them are on the disk when this returns, or none is and it raises."""
        with self._transaction():
            census_numbers: dict[Census, int] = {}
            for entry in entries:
                line = entry.time, entry.reviewer, *self._encode(entry, census_numbers)
                number = self._connection.execute(_INSERT, line).lastrowid
                if entry.undone_at:
                    self._write_undo(number, entry.undone_by, entry.undone_at)

    def undo(self, entries: Sequence[Entry], reviewer: str) -> None:
        """Take back entries that this object has read."""
        with self._transaction():
            for entry in entries:
                if id(entry) not in self._numbers:
                    raise ValueError("That is kept in another file. Take it back there.")
                self._write_undo(self._numbers[id(entry)], reviewer, now())

    def lease(self, key: str, reviewer: str, until: float) -> bool:
        """Hold a row for a reviewer until that time, unless another holds it."""
        take = (
            "INSERT INTO leases VALUES (?, ?, ?) ON CONFLICT (row_key) "
            "DO UPDATE SET until = excluded.until WHERE reviewer = excluded.reviewer"
        )
        with self._explained():
            self._connection.execute("PRAGMA synchronous = NORMAL")  # it need not outlive the power
            try:
                with self._transaction():
                    self._connection.execute("DELETE FROM leases WHERE until < ?", [time.time()])
                    return self._connection.execute(take, (key, reviewer, until)).rowcount > 0
            except OSError:  # the next verdict will say so, and this server has its own leases
                return True
            finally:
                self._connection.execute("PRAGMA synchronous = FULL")

    def invite(self, reviewer: str) -> str:
        """The secret of a new link, in place of any that they had. Only its hash is kept."""
        if not reviewer.strip() or not reviewer.isprintable():
            raise ValueError(f"{reviewer!r} is no name for a reviewer. Give another.")
        token = secrets.token_urlsafe(16)
        with self._transaction():
            self._revoke(reviewer)
            line = _hash(token), reviewer, now()
            self._connection.execute("INSERT INTO links VALUES (?, ?, ?, NULL)", line)
        return token

    def revoke(self, reviewer: str) -> None:
        """Their link stops working at once. Their entries stay."""
        with self._transaction():
            if not self._revoke(reviewer):
                names = ", ".join(self.reviewers()) or "nobody"
                raise ValueError(f"{reviewer!r} has no link to revoke. These have one: {names}.")

    def reviewers(self) -> list[str]:
        """Those who have a link."""
        with self._explained():
            query = "SELECT reviewer FROM links WHERE revoked IS NULL ORDER BY rowid"
            return [name for (name,) in self._connection.execute(query)]

    def holder(self, token: str) -> tuple[str, bool] | None:
        """Whose link this is, and whether it is revoked."""
        with self._explained():
            query = "SELECT reviewer, revoked FROM links WHERE hash = ?"
            found = self._connection.execute(query, [_hash(token)]).fetchone()
        return None if found is None else (found[0], found[1] is not None)

    def _revoke(self, reviewer: str) -> int:
        query = "UPDATE links SET revoked = ? WHERE reviewer = ? AND revoked IS NULL"
        return self._connection.execute(query, [now(), reviewer]).rowcount

    def _write_undo(self, number: int | None, reviewer: str, when: str) -> None:
        self._connection.execute(_INSERT, (when, reviewer, "undo", *_NO_VERDICT, str(number)))

    def _check_or_create(self, create: bool) -> None:
        def setting(name: str) -> Any:
            return self._connection.execute(f"PRAGMA {name}").fetchone()[0]

        if create and setting("schema_version") == 0:
            setting("journal_mode = WAL")
            with self._transaction():
                if setting("schema_version") == 0:  # or another process came first
                    for statement in _SCHEMA:
                        self._connection.execute(statement)
        if setting("application_id") != _APPLICATION_ID:
            raise ValueError(f"{self.path} is no review log, but empty or another program's file.")
        if setting("user_version") > SCHEMA_VERSION:
            raise ValueError(
                f"{self.path} is a log of version {setting('user_version')}, and this fastml "
                f"reads version {SCHEMA_VERSION}. Upgrade fastml. The log was not changed."
            )
        fault = setting("quick_check(1)")
        if fault != "ok":
            raise sqlite3.DatabaseError(fault)
        self._connection.execute("PRAGMA synchronous = FULL")

    def _encode(self, entry: Entry, census_numbers: dict[Census, int]) -> tuple[Any, ...]:
        if isinstance(entry, TagChange):
            return entry.action, *_NO_VERDICT, _json([entry.tag, entry.to])
        if isinstance(entry, Snapshot):
            return "table", *_NO_VERDICT, entry.rows
        assert isinstance(entry, Verdict)
        census = entry.population
        if census is not None and census not in census_numbers:
            census_numbers[census] = self._census_number(census)
        return (
            "verdict",
            entry.id,
            _json(entry.true_tags),
            _json(entry.false_tags),
            entry.checked,
            entry.drawn,
            None if entry.was_tagged is None else _json(entry.was_tagged),
            entry.fingerprint,
            census_numbers[census] if census else None,
            _json(entry.notes) if entry.notes else None,
        )

    def _census_number(self, census: Census) -> int:
        for number, known in self._censuses.items():
            if known == census:
                return number
        query = "INSERT INTO censuses VALUES (NULL, ?, ?, ?)"
        line = census.name, census.key, census.members
        return self._connection.execute(query, line).lastrowid or 0

    def _decode(self, kind: str, cells: list[Any]) -> Entry:
        name, true, false, checked, drawn, was_tagged, fingerprint, census, detail = cells
        if kind == "table":
            return Snapshot(detail)
        if kind != "verdict":
            return TagChange(kind, *json.loads(detail))
        if census is not None and census not in self._censuses:
            query = "SELECT name, key, members FROM censuses WHERE number = ?"
            self._censuses[census] = Census(*self._connection.execute(query, [census]).fetchone())
        return Verdict(
            name,
            list(_tags(true)),
            list(_tags(false)),
            checked,
            drawn == "random",
            fingerprint,
            json.loads(detail) if detail else {},
            None if was_tagged is None else list(_tags(was_tagged)),
            self._censuses.get(census),
            drawn if drawn in PURPOSES else "",
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Hold the connection, and turn SQLite's errors into a cause and a cure."""
        try:
            with self._lock:
                yield
        except (sqlite3.DatabaseError, json.JSONDecodeError, KeyError) as error:
            raise _explanation(self.path, error) from None


def _explanation(path: Path, error: Exception) -> Exception:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return TimeoutError(f"Another program has locked {path}. Close that, and try again.")
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return OSError(
            f"The disk of {path} is full or has failed ({error}). What was saved before is kept. "
            "Free some space, and try again."
        )
    if code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
        return OSError(f"Cannot use {path} ({error}). It and its folder must be writable.")
    return ValueError(
        f"{path} is damaged or is no review log ({error}). It was left as it is. Restore a copy, "
        "or rescue its entries with the .recover command of sqlite3."
    )


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@lru_cache(2**16)  # most rows have the same few sets of tags
def _tags(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))
