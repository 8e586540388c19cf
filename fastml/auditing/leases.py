"""Hands each row to one reviewer at a time."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from fastml.auditing.log import Log
from fastml.auditing.stores import CsvStore

# A row that was handed out is not handed out again for so long.
_LEASE_SECONDS = 600


class Turn(NamedTuple):
    """A row to check, and how it was drawn."""

    row: int
    is_random: bool = False
    purpose: str = ""


class _Lease(NamedTuple):
    turn: Turn
    # None if it is held through another server, or through one that has ended.
    reviewer: str | None
    end: float


class Leases:
    """A log keeps them too, so that they hold across servers and restarts."""

    def __init__(self, store: Log | CsvStore, key_of: Callable[[int], str]) -> None:
        self._store = store
        self._key_of = key_of
        self._leases: dict[int, _Lease] = {}

    def __contains__(self, row: int) -> bool:
        return row in self._leases

    def turns(self) -> list[Turn]:
        return [lease.turn for lease in self._leases.values()]

    def held_by(self, reviewer: str) -> list[Turn]:
        return [lease.turn for lease in self._leases.values() if lease.reviewer == reviewer]

    def take(self, turn: Turn, reviewer: str) -> bool:
        """Whether it is theirs now."""
        end = time.time() + _LEASE_SECONDS
        is_free = self._store.lease(self._key(turn), reviewer, end)
        self._leases[turn.row] = _Lease(turn, reviewer if is_free else None, end)
        return is_free

    def end(self, row: int) -> None:
        self._leases.pop(row, None)

    def give_back(self, reviewer: str, rows: Collection[int]) -> list[Turn]:
        """End this reviewer's leases on `rows`, and all that have run out. Return their turns."""
        ended = []
        for turn, holder, end in list(self._leases.values()):
            is_skipped = holder == reviewer and turn.row in rows
            if is_skipped:
                self._store.lease(self._key(turn), reviewer, 0.0)
            if is_skipped or end <= time.time():
                self.end(turn.row)
                ended.append(turn)
        return ended

    def _key(self, turn: Turn) -> str:
        return f"{self._key_of(turn.row)} {turn.purpose}"


class Line:
    """Turns in order. One that a reviewer cannot take waits for the next."""

    def __init__(self, turns: Iterable[Turn] = ()) -> None:
        self._turns = iter(turns)
        self.waiting: list[Turn] = []

    def offers(self, is_open: Callable[[int], bool], skipped: Collection[int]) -> Iterator[Turn]:
        """Each turn that it yields has left the line."""
        self.waiting = [turn for turn in self.waiting if is_open(turn.row)]
        for turn in [turn for turn in self.waiting if turn.row not in skipped]:
            self.waiting.remove(turn)
            yield turn
        for turn in self._turns:
            if turn.row in skipped:
                self.waiting.append(turn)
            elif is_open(turn.row):
                yield turn
