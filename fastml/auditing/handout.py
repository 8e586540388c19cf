"""Which row each reviewer gets next."""

from collections.abc import Collection, Iterable, Iterator
from zlib import crc32

from fastml._core.arrays import Indices
from fastml.auditing._report import Report
from fastml.auditing.entries import DISPUTE, SECOND, UNTAGGED_CHOSEN, UNTAGGED_RANDOM
from fastml.auditing.leases import Leases, Line, Turn
from fastml.auditing.log import Log
from fastml.auditing.progress import Progress
from fastml.auditing.stores import CsvStore
from fastml.auditing.teaching import FIRST_RANDOM, RANDOM_EVERY

_UNTAGGED = (UNTAGGED_RANDOM, UNTAGGED_CHOSEN)


class Handout:
    """Its caller holds a lock.

    Attributes
    ----------
    first_sample : int
        How many random rows come before the suspects.
    """

    def __init__(
        self, store: Log | CsvStore, progress: Progress, report: Report, overlap: float
    ) -> None:
        self._store = store
        self._progress = progress
        self._report = report
        self._identities = report._matcher.identities
        self._overlap = overlap
        self.leases = Leases(store, self._key_of)
        self._to_check = Line()
        self._to_label = Line()
        # The rows that wait for a second reviewer, and those that count in a random sample.
        self._seconds: dict[int, None] = {}
        self._sampled: set[int] = set()
        self.first_sample = 0

    @property
    def n_random(self) -> int:
        return len(self._sampled)

    def note(self, rows: Iterable[int]) -> None:
        """These rows' verdicts have changed."""
        for row in rows:
            if self._progress.checked.get(row):
                self._sampled.add(row)
            else:
                self._sampled.discard(row)
            if self._wants_second(row):
                self._seconds[row] = None
            else:
                self._seconds.pop(row, None)

    def adopt(self, report: Report) -> None:
        """Follow this report's order. It knows which random rows count no more."""
        self._report = report
        learnt = report._matched.checked
        checked = {row: learnt.get(row, drawn) for row, drawn in self._progress.checked.items()}
        self._sampled = {row for row, is_random in checked.items() if is_random}
        self.first_sample = self.n_random + report.audit.n_left_in_first_samples(checked)
        taken = {turn.row: turn.is_random for turn in self.leases.turns()} | checked
        self._to_check = Line(Turn(*turn) for turn in report._turns(taken))

    def teach(self, order: Indices) -> None:
        """Hand out untagged rows in this order, with random ones between them."""
        self._to_label = Line(self._labelling_turns(order))

    def next_turn(self, task: str, reviewer: str, skipped: Collection[int]) -> Turn | None:
        for turn in self.leases.give_back(reviewer, skipped):
            if turn.purpose in _UNTAGGED:
                self._to_label.waiting.append(turn)
            elif not turn.purpose:
                self._to_check.waiting.append(turn)
        for turn in self._offers(task, reviewer, skipped):
            if self.leases.take(turn, reviewer):
                return turn
        # Only rows that are handed out are left. Theirs may be in a tab that they have closed.
        purposes = {"check": ("", SECOND), "label": _UNTAGGED, "settle": (DISPUTE,)}[task]
        return next((one for one in self.leases.held_by(reviewer) if one.purpose in purposes), None)

    def _offers(self, task: str, reviewer: str, skipped: Collection[int]) -> Iterator[Turn]:
        def free(rows: Iterable[int]) -> Iterator[int]:
            return (row for row in rows if row not in self.leases and row not in skipped)

        if task == "settle":
            yield from (Turn(row, purpose=DISPUTE) for row in free(self._progress.disputes))
            return
        for row in free(self._seconds if reviewer else ()):
            is_own_task = (row in self._progress.labelled) == (task == "label")
            if is_own_task and reviewer not in self._progress.opinions[row]:
                yield Turn(row, purpose=SECOND)
        line = self._to_label if task == "label" else self._to_check
        yield from line.offers(self._is_open, skipped)

    def _is_open(self, row: int) -> bool:
        return row not in self._progress.checked and row not in self.leases

    def _wants_second(self, row: int) -> bool:
        """A fixed share of the rows do, whoever checks them and whatever they say."""
        opinions = self._progress.opinions.get(row, {})
        if len(opinions) != 1:
            return False
        (verdict,) = opinions.values()
        is_drawn = crc32(self._key_of(row).encode(errors="replace")) < self._overlap * 2**32
        return is_drawn and bool(verdict.reviewer) and verdict.purpose != DISPUTE

    def _key_of(self, row: int) -> str:
        rows = self._identities.rows
        return rows.ids[row] + rows.contents[row].hex()

    def _labelling_turns(self, order: Indices) -> Iterator[Turn]:
        shuffled = self._identities.shuffled
        random = filter(self._is_open, map(int, shuffled[self._report.is_untagged[shuffled]]))
        chosen = filter(self._is_open, map(int, order))
        leased = [turn.purpose for turn in self.leases.turns() if turn.purpose in _UNTAGGED]
        n_turns = len(self._progress.labelled) + len(leased)
        while True:
            is_random = n_turns < FIRST_RANDOM or n_turns % RANDOM_EVERY == 0
            row = next(random if is_random else chosen, None)
            if row is None:
                return
            n_turns += 1
            yield Turn(row, purpose=UNTAGGED_RANDOM if is_random else UNTAGGED_CHOSEN)
