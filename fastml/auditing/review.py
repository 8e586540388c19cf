"""A review in progress: it hands out rows, keeps the entries, and relearns behind them."""

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastml._checks.validation import check_real
from fastml._core.arrays import to_dense
from fastml._runtime.atomic import PathLike
from fastml._runtime.collection import collection_paused
from fastml.auditing import listing, summaries
from fastml.auditing._report import Report
from fastml.auditing.background import Background
from fastml.auditing.entries import (
    DISPUTE,
    LIST,
    PURPOSES,
    SECOND,
    UNTAGGED_CHOSEN,
    UNTAGGED_RANDOM,
    Entry,
    Snapshot,
    TagChange,
    Verdict,
    now,
)
from fastml.auditing.handout import Handout
from fastml.auditing.leases import Turn
from fastml.auditing.log import Log
from fastml.auditing.progress import Progress
from fastml.auditing.stores import open_store
from fastml.auditing.teaching import Lesson
from fastml.auditing.vocabulary import Vocabulary, last_tag_change

E = TypeVar("E", bound=Entry)

# The page suggests so many absent labels at most, whose chance is over this.
_MAX_SUGGESTIONS = 4
_LEAST_SUGGESTED = 0.1
# The model that proposes tags learns again after this share of new rows, and at least so many.
_LESSON_GROWTH = 0.1
_LEAST_NEW_ROWS = 10


class _Taught(NamedTuple):
    lesson: Lesson
    label_names: list[str]
    n_labelled: int


class Review:
    """Takes people's verdicts and changes to the tags. Threads and processes may share its file.

    Every method takes the `reviewer`'s name, if there are several. What it records is on the disk
    when it returns, or it raises.

    Parameters
    ----------
    report : Report
        Any verdicts that it was given go on counting.
    path : path
        A log, which ends in ``.db``, or a CSV file. It is made if need be.
    overlap : float, default=0.1
        The share of rows that go to a second reviewer.

    Attributes
    ----------
    report : Report
        The latest, which may lag behind the verdicts until `wait` returns.
    log : Log or None
        It has the reviewers' links.
    """

    @collection_paused()
    def __init__(self, report: Report, path: PathLike, *, overlap: float = 0.1) -> None:
        overlap = check_real(overlap, "overlap", low=0, high=1)
        self.report = report
        self._store = open_store(path)
        self.path = self._store.path
        self.log = self._store if isinstance(self._store, Log) else None
        self._lock = threading.RLock()
        self._progress = Progress(report._matcher)
        self._handout = Handout(self._store, self._progress, report, overlap)
        self._summary = summaries.of_report(report)
        self._taught: _Taught | None = None
        self._learner = Background(self._learn)
        self._teacher = Background(self._teach)
        self._is_closed = False
        self._n_changes = 0
        self._n_learnt = 0
        own = self._store.take_changes()[1]
        # The report's entries from other files go on counting, and stay where they are.
        in_file = set(map(_essence, own))
        others = [entry for entry in report._matched.entries if _essence(entry) not in in_file]
        self._handout.note(self._progress.update([], others + own))
        self._handout.adopt(report)
        if len(others) + len(own) != len(report._matched.entries):
            self._relearn()
        self._record_table([entry for entry in own if isinstance(entry, Snapshot)])

    def next_row(
        self, skipped: Collection[int] = (), reviewer: str = "", task: str = "check"
    ) -> dict[str, Any] | None:
        """A row that nobody else has, as `show` gives it, or None if there is none.

        The `task` is to "check" tagged rows, to "label" untagged ones, or to "settle" disputes.
        """
        if task not in ("check", "label", "settle"):
            raise ValueError(f"task must be 'check', 'label' or 'settle', not {task!r}.")
        if task == "label":
            self._keep_teaching()
        with self._lock:
            self._catch_up()
            turn = self._handout.next_turn(task, reviewer, set(skipped))
        return None if turn is None else self.show(*turn)

    def show(self, row: int, is_random: bool, purpose: str = "") -> dict[str, Any]:
        """A row's content, tags and raters. Only if it is not random, the model's `opinion`."""
        report = self.report
        rows = report._rows
        names = rows.data.label_names
        ratings = {} if rows.data.ratings is None else rows.data.ratings.of_row(row)
        with self._lock:
            tags = self._progress.tags_by_cell_verdicts(row, rows.tag_names(row))
            if purpose == DISPUTE:
                ratings = self._progress.said_of(row)
                tags = self._progress.tags_now(row, tags)
        proba = to_dense(report.noise_model.proba[row : row + 1])[0]
        proposed = []
        taught = self._taught
        if purpose == UNTAGGED_CHOSEN and taught and taught.label_names == names:
            proba = taught.lesson.proba[row]
            proposed = np.flatnonzero(taught.lesson.predicted[row]).tolist()
        own = [*rows.tags_of(row), *proposed]
        absent = np.where(np.isin(np.arange(len(proba)), own), 0, proba)
        likely = [j for j in np.argsort(-absent)[:_MAX_SUGGESTIONS] if absent[j] > _LEAST_SUGGESTED]
        is_blind = is_random or purpose in (SECOND, DISPUTE, UNTAGGED_RANDOM)
        return {
            "row": row,
            "id": rows.ids[row],
            "is_random": is_random,
            "purpose": purpose,
            "content": list(rows.content(row).items()),
            "tags": list(dict.fromkeys([*tags, *(names[j] for j in proposed)])),
            "ratings": list(ratings.items()),
            "opinion": [] if is_blind else [(names[j], float(proba[j])) for j in (*own, *likely)],
        }

    def record(
        self,
        row: int,
        true_tags: Iterable[str],
        is_random: bool,
        reviewer: str = "",
        purpose: str = "",
    ) -> None:
        """Keep all of a row's true tags. `is_random` and `purpose` are as `next_row` gave them.

        An earlier verdict on the row stays in the file. Of one reviewer's, the later counts.
        """
        if purpose not in ("", *PURPOSES):
            raise ValueError(f"{purpose!r} is no purpose. Give the one that came with the row.")
        with self._lock:
            self._catch_up()
            true = self._checked_tags([row], true_tags)
            blank = self.report._blank_verdict(row, is_random and not purpose)
            false = [tag for tag in self._tags_now(blank.true_tags) if tag not in true]
            verdict = replace(
                blank, true_tags=true, false_tags=false, checked="all", purpose=purpose
            )
            self._append([verdict], reviewer)
            self._handout.leases.end(row)

    def undo(
        self, row: int, true_tags: Iterable[str] | None = None, reviewer: str = ""
    ) -> dict[str, Any]:
        """Take back their last verdict on a row, or their last with these tags. `show` the row."""
        with self._lock:
            self._catch_up()
            own = [one for one in self._own_verdicts(row, reviewer) if one.checked == "all"]
            if true_tags is not None:
                wanted = set(self._tags_now(true_tags))
                own = [one for one in own if set(self._tags_now(one.true_tags)) == wanted]
            if not own:
                raise ValueError("That row has no such verdict to take back.")
            turn = Turn(row, own[-1].is_random, own[-1].purpose)
            self._undo(own[-1:], reviewer)
            self._handout.leases.take(turn, reviewer)
        return self.show(*turn)

    def search(self, **query: Any) -> dict[str, Any]:
        """`n_found` and a page of `rows`, by `text`, `tag`, `reviewer`, `batch` or `suspicion`."""
        return listing.search(self.report, self._progress, self._texts, listing.Query(**query))

    def record_tag(self, tag: str, is_true: Mapping[int, bool], reviewer: str = "") -> None:
        """Keep whether one tag is true of each of some rows. They count in no random sample."""
        with self._lock:
            self._catch_up()
            tags = self._checked_tags(is_true, [tag])
            verdicts = []
            for row, holds in is_true.items():
                verdict = self.report._blank_verdict(row, is_random=False)
                true, false = (tags, []) if holds else ([], tags)
                verdicts.append(
                    replace(verdict, true_tags=true, false_tags=false, checked="some", purpose=LIST)
                )
            self._append(verdicts, reviewer)

    def undo_tag(self, tag: str, rows: Iterable[int], reviewer: str = "") -> None:
        """Take back their last `record_tag` of this tag on each of these rows."""
        with self._lock:
            self._catch_up()
            tags = self._tags_now([tag])
            last = []
            for row in rows:
                own = [one for one in self._own_verdicts(row, reviewer) if one.purpose == LIST]
                last += [v for v in own if self._tags_now(v.true_tags + v.false_tags) == tags][-1:]
            self._undo(last, reviewer)

    def change_tag(self, action: str, tag: str, to: str = "", reviewer: str = "") -> None:
        """Add, rename, merge or retire a tag. It returns when the model has been fitted again."""
        with self._lock:
            self._catch_up()
            change = self._progress.vocabulary.checked(TagChange(action, tag, to), self._names())
            # A merge that makes a cycle in the hierarchy must not reach the log.
            written = self.report._matcher.identities.rows.data
            Vocabulary([*self._progress.vocabulary.changes, change]).applied_to(written)
            self._append([change], reviewer)
        self.wait()

    def undo_tag_change(self, reviewer: str = "") -> None:
        """Take back the last change to the tags, unless later verdicts depend on it."""
        with self._lock:
            self._catch_up()
            self._undo([last_tag_change(self._progress.entries())], reviewer)
        self.wait()

    def status(self) -> dict[str, Any]:
        """How far the review has come, what a download would change, and what would remain."""
        with self._lock:
            self._catch_up()
            progress = self._progress
            counts = {
                "n_checked": len(progress.checked),
                "n_random": self._handout.n_random,
                "n_disputes": len(progress.disputes),
                "n_labelled": len(progress.labelled),
                "is_learning": self._learner.is_running,
                "f1": self._taught.lesson.f1 if self._taught else None,
            }
            summary: dict[str, Any] = self._summary | {"first_sample": self._handout.first_sample}
        failures = [work.failure for work in (self._learner, self._teacher) if work.failure]
        return summary | counts | {"problems": [*summary["problems"], *failures]}

    def wait(self) -> Report:
        """The report, once it has learnt from every entry that the file holds now."""
        with self._lock:
            self._catch_up()
            n_changes = self._n_changes
        self._learner.wait(until=lambda: self._n_learnt >= n_changes)
        return self.report

    def close(self) -> None:
        """Let a write finish, and take no more."""
        with self._lock:
            self._is_closed = True
            self._store.close()

    @cached_property
    def _texts(self) -> list[str]:
        return listing.searched_texts(self.report._rows)

    def _names(self) -> list[str]:
        """The tags now, which the report may not have yet."""
        written = self.report._matcher.identities.rows.data.label_names
        return self._tags_now([*written, *self._progress.vocabulary.added_at])

    def _tags_now(self, tags: Iterable[str]) -> list[str]:
        return self._progress.vocabulary.names_now(tags)

    def _checked_tags(self, rows: Iterable[int], tags: Iterable[str]) -> list[str]:
        tags = self._tags_now(tags)
        has_rows = all(row in range(len(self.report._rows)) for row in rows)
        if not (has_rows and set(tags) <= set(self._names())):
            raise ValueError("There is no such row or label. Reload the page.")
        return tags

    def _own_verdicts(self, row: int, reviewer: str) -> Iterator[Verdict]:
        return (one for one in self._progress.verdicts_on(row) if one.reviewer in (reviewer, ""))

    def _append(self, entries: list[E], reviewer: str) -> None:
        self._store.append([replace(entry, reviewer=reviewer, time=now()) for entry in entries])
        self._catch_up()

    def _undo(self, entries: list[E], reviewer: str) -> None:
        self._store.undo(entries, reviewer)
        self._catch_up()

    def _record_table(self, snapshots: list[Snapshot]) -> None:
        snapshot = self.log and self.report._matcher.history.new_snapshot(snapshots)
        if snapshot:
            self._store.append([snapshot])
            self._catch_up()

    def _catch_up(self) -> None:
        """With this object's own writes, and with those of other processes and of editors."""
        if self._is_closed:
            raise RuntimeError("The review has stopped. Start it again.")
        removed, added = self._store.take_changes()
        if removed or added:
            self._handout.note(self._progress.update(removed, added))
        if removed or any(not isinstance(entry, Snapshot) for entry in added):
            self._relearn()

    def _relearn(self) -> None:
        self._n_changes += 1
        self._learner.request()

    def _learn(self) -> None:
        with self._lock:
            entries = self._progress.entries()
            n_changes = self._n_changes
        report = self.report.with_verdicts(entries)
        summary = summaries.of_report(report)
        with self._lock:
            self.report = report
            self._summary = summary
            self._handout.adopt(report)
            self._n_learnt = n_changes

    def _keep_teaching(self) -> None:
        taught = self._taught
        if taught is None or taught.label_names != self.report.data.label_names:
            self._teacher.request()
            self._teacher.wait(until=lambda: self._taught is not taught)
            return
        n_new = abs(len(self._progress.labelled) - taught.n_labelled)
        is_due = n_new >= max(_LEAST_NEW_ROWS, _LESSON_GROWTH * taught.n_labelled)
        if is_due and not self._teacher.is_running:
            self._teacher.request()

    def _teach(self) -> None:
        n_labelled = len(self._progress.labelled)
        report = self.wait()
        lesson = report.lesson
        with self._lock:
            self._taught = _Taught(lesson, report.data.label_names, n_labelled)
            self._handout.teach(lesson.order)


def _essence(entry: Entry) -> tuple[Any, ...]:
    if isinstance(entry, Verdict):
        return entry.id, entry.fingerprint, entry.checked, *entry.true_tags
    return entry.time, repr(entry)
