"""A review in progress: it hands out rows, keeps the verdicts, and relearns behind them."""

import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastml._core import threads
from fastml._core.arrays import to_dense
from fastml._runtime.atomic import PathLike, check_writable, remove_partial_files
from fastml.auditing._report import Report
from fastml.auditing._verdict_file import Verdict, read_verdicts, write_verdicts

# The page suggests so many absent labels at most, whose chance is over this.
_MAX_SUGGESTIONS = 4
_LEAST_SUGGESTED = 0.1
# A row that was handed out is not handed out again for so long, while there are others.
_LEASE_SECONDS = 600
# How long to wait for another review to finish with the file.
_LOCK_SECONDS = 10


class Review:
    """Takes a person's verdicts on whole rows. Several threads or processes may share its file.

    Parameters
    ----------
    report : Report
        Any verdicts that it was given go on counting.
    path : path
        The verdicts file, as CSV. It is made if need be, and what it holds is kept.

    Attributes
    ----------
    report : Report
        The latest, which may lag behind the verdicts until `wait` returns.
    """

    def __init__(self, report: Report, path: PathLike) -> None:
        from filelock import FileLock

        self.report = report
        self.path = check_review_path(path)
        self._rows = report._rows
        self._lock = threading.RLock()
        self._file_lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), _LOCK_SECONDS)
        self._learner = threading.Thread()
        self._verdicts: list[Verdict] = []
        self._verdict_rows: list[int | None] = []
        self._leases: dict[int, float] = {}
        self._content = b""
        self._is_stale = False
        self._is_learning = False
        self._failure: str | None = None
        with self._lock, self._file_lock:
            remove_partial_files(self.path)
            in_file = set(map(_essence, read_verdicts(self.path))) if self.path.exists() else set()
            # The report's verdicts from other files go on counting, and stay where they are.
            self._others = [one for one in report._matched.given if _essence(one) not in in_file]
            self._other_rows = self._rows_of(self._others)
            self._reload()

    def next_row(self, skipped: Collection[int] = ()) -> dict[str, Any] | None:
        """A row that nobody else is checking, as `show` gives it, or None if there is none."""
        with self._lock:
            self._reload()
            now = time.monotonic()
            self._leases = {row: end for row, end in self._leases.items() if end > now}
            checked = self._checked()
            turn = next(self.report._turns(checked, {*skipped, *self._leases}), None)
            if turn is None:  # only leased rows are left
                turn = next(self.report._turns(checked, set(skipped)), None)
            if turn is None:
                return None
            row, is_random = turn
            self._leases[row] = now + _LEASE_SECONDS
        return self.show(row, is_random)

    def show(self, row: int, is_random: bool) -> dict[str, Any]:
        """A row's content, tags and raters. Only if it is not random, the model's `opinion`."""
        rows = self._rows
        ratings = rows.data.ratings
        proba = to_dense(self.report.noise_model.proba[row : row + 1])[0]
        absent = np.where(np.isin(np.arange(len(proba)), rows.tags_of(row)), 0, proba)
        likely = [j for j in np.argsort(-absent)[:_MAX_SUGGESTIONS] if absent[j] > _LEAST_SUGGESTED]
        judged = () if is_random else (*rows.tags_of(row), *likely)
        return {
            "row": row,
            "id": rows.ids[row],
            "is_random": is_random,
            "content": list(rows.content(row).items()),
            "tags": rows.tag_names(row),
            "ratings": [] if ratings is None else list(ratings.of_row(row).items()),
            "opinion": [(rows.data.label_names[j], float(proba[j])) for j in judged],
        }

    def record(self, row: int, true_tags: Iterable[str], is_random: bool) -> None:
        """Keep all of a row's true tags. They are on the disk when this returns, or it raises.

        An earlier verdict on the row stays in the file, where the later one counts.
        """
        rows = self._rows
        true = list(dict.fromkeys(true_tags))
        if row not in range(len(rows)) or not set(true) <= set(rows.data.label_names):
            raise ValueError("There is no such row or label. Reload the page.")
        false = [tag for tag in rows.tag_names(row) if tag not in true]
        blank = self.report._blank_verdict(row, is_random)
        verdict = replace(blank, true_tags=true, false_tags=false, checked="all")
        with self._changing_file():
            self._save([*self._verdicts, verdict], [*self._verdict_rows, row])
            self._leases.pop(row, None)

    def undo(self, row: int, true_tags: Iterable[str] | None = None) -> dict[str, Any]:
        """Take back the last verdict on a row, or the last with these tags, and `show` the row."""
        with self._changing_file():
            places = [k for k, own in enumerate(self._verdict_rows) if own == row]
            if true_tags is not None:
                wanted = set(true_tags)
                places = [k for k in places if set(self._verdicts[k].true_tags) == wanted]
            if not places:
                raise ValueError("That row has no such verdict to take back.")
            verdicts = list(self._verdicts)
            verdict_rows = list(self._verdict_rows)
            undone = verdicts.pop(places[-1])
            del verdict_rows[places[-1]]
            self._save(verdicts, verdict_rows)
            self._leases[row] = time.monotonic() + _LEASE_SECONDS
        return self.show(row, undone.is_random)

    def status(self) -> dict[str, Any]:
        """How far the review has come, what a download would change, and what would remain."""
        with self._lock:
            self._reload()
            report = self.report
            checked = self._checked()
            is_learning = self._is_learning
        noise = report.noise_model
        n_random = sum(checked.values())
        remaining = [
            (one["label"], one["remaining"]) for one in report.by_label() if one["is_judged"]
        ]
        problems = list(report.problems)
        failure = self._failure
        if failure:
            problems.append(failure)
        return {
            "n_rows": len(self._rows),
            "n_checked": len(checked),
            "is_learning": is_learning,
            "n_random": n_random,
            "first_sample": n_random + report.audit.n_left_in_first_samples(checked),
            "shares": str(noise),
            "cleaning": str(report.audit.full_cleaning),
            "problems": problems,
            "remaining": remaining if noise.basis == "random sample" else None,
        }

    def wait(self) -> Report:
        """The report, once it has learnt from every verdict that the file holds."""
        with self._lock:
            self._reload()
        learner = self._learner
        while learner.is_alive():
            learner.join()
            learner = self._learner  # a later verdict may have started another
        if self._failure:
            raise RuntimeError(self._failure)
        return self.report

    def close(self) -> None:
        """Let a write finish, and allow other threads no more. Call it as the process ends."""
        self._lock.acquire()

    def _checked(self) -> dict[int, bool]:
        """The rows that are checked whole, and whether each counts in a random sample."""
        learnt = self.report._matched.checked
        checked: dict[int, bool] = {}
        rows = self._other_rows + self._verdict_rows
        for row, verdict in zip(rows, self._others + self._verdicts, strict=True):
            if row is not None:
                counts = learnt.get(row, verdict.is_random)
                checked[row] = checked.get(row, False) or counts
        return checked

    @contextmanager
    def _changing_file(self) -> Iterator[None]:
        """No other review writes between this one's reading of the file and its writing."""
        with self._lock, self._file_lock:
            self._reload()
            yield

    def _save(self, verdicts: list[Verdict], verdict_rows: list[int | None]) -> None:
        write_verdicts(verdicts, self.path)
        self._adopt(verdicts, verdict_rows, self.path.read_bytes())

    def _reload(self) -> None:
        """A person or another process may have changed the file, even within one clock tick."""
        if not self.path.exists():
            return
        content = self.path.read_bytes()
        if content == self._content:
            return
        verdicts = read_verdicts(self.path)
        self._adopt(verdicts, self._rows_of(verdicts), content)

    def _rows_of(self, verdicts: list[Verdict]) -> list[int | None]:
        """The row of each verdict that is on a whole one."""
        find = self.report._matcher.identities.find
        return [find(one) if one.checked == "all" else None for one in verdicts]

    def _adopt(
        self, verdicts: list[Verdict], verdict_rows: list[int | None], content: bytes
    ) -> None:
        self._verdicts = verdicts
        self._verdict_rows = verdict_rows
        self._content = content
        self._is_stale = True
        if not self._is_learning:
            self._is_learning = True
            self._learner = threading.Thread(target=self._learn, daemon=True)
            self._learner.start()

    def _learn(self) -> None:
        while True:
            with self._lock:
                if not self._is_stale:
                    self._is_learning = False
                    return
                verdicts = self._others + self._verdicts
                self._is_stale = False
            try:
                with threads.limit_blas(1):  # a core stays free for the page
                    report = self.report.with_verdicts(verdicts)
                report._prepare()
                self.report = report
                self._failure = None
            except Exception as error:  # the verdicts are safe, so the review goes on
                self._failure = f"Relearning failed: {error}"


def _essence(verdict: Verdict) -> tuple[Any, ...]:
    return verdict.id, verdict.fingerprint, verdict.checked, *verdict.true_tags


def check_review_path(path: PathLike) -> Path:
    if Path(path).suffix.lower() != ".csv":
        raise ValueError(f"A review keeps its verdicts in a .csv file, not in {path}.")
    return check_writable(path)
