"""A review in progress: it hands out rows, keeps the verdicts, and relearns behind them."""

import threading
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fastml._atomic import PathLike, check_writable
from fastml._core import threads
from fastml._core.arrays import to_dense
from fastml.auditing import _queue
from fastml.auditing._report import Report
from fastml.auditing._verdict_file import Verdict, read_verdicts, write_verdicts

_MAX_SUGGESTIONS, _LEAST_SUGGESTED = 4, 0.1


class Review:
    """Takes a person's verdicts on whole rows. Several threads may share it.

    Parameters
    ----------
    report : Report
    path : path
        The verdicts file, as CSV. It is made if need be, and what it holds is kept.

    Attributes
    ----------
    report : Report
        The latest, which may lag behind the verdicts until `wait` returns.
    """

    def __init__(self, report: Report, path: PathLike) -> None:
        self.report, self.path, self._rows = report, check_review_path(path), report._rows
        self._lock, self._learner = threading.RLock(), threading.Thread()
        self._verdicts: list[Verdict] = []
        self._checked: dict[int, Verdict] = {}
        self._stamp: Any = None
        self._is_stale = self._is_learning = False
        self._failure: str | None = None
        with self._lock:
            self._reload()

    def next_row(self, skipped: Collection[int] = ()) -> dict[str, Any] | None:
        """The next row to check, as `show` gives it, or None if there is none."""
        with self._lock:
            self._reload()
            report, checked = self.report, dict(self._checked)
        n_random, done = sum(one.is_random for one in checked.values()), {*checked, *skipped}
        turns = _queue.queue(self._rows.shuffled, report._suspects, done, len(checked), n_random)
        return None if (turn := next(turns, None)) is None else self.show(*turn)

    def show(self, row: int, is_random: bool) -> dict[str, Any]:
        """A row's content and tags. Only if it is not random, the model's `opinion` of them."""
        rows, proba = self._rows, to_dense(self.report.noise_model.proba[row : row + 1])[0]
        absent = np.where(np.isin(np.arange(len(proba)), rows.tags_of(row)), 0, proba)
        likely = [j for j in np.argsort(-absent)[:_MAX_SUGGESTIONS] if absent[j] > _LEAST_SUGGESTED]
        judged = () if is_random else (*rows.tags_of(row), *likely)
        return {
            **{"row": row, "id": rows.ids[row], "is_random": is_random},
            **{"content": list(rows.content(row).items()), "tags": rows.tag_names(row)},
            "opinion": [(rows.data.label_names[j], float(proba[j])) for j in judged],
        }

    def record(self, row: int, true_tags: Iterable[str], is_random: bool) -> None:
        """Keep all of a row's true tags. They are on the disk when this returns, or it raises."""
        rows, true = self._rows, list(dict.fromkeys(true_tags))
        if row not in range(len(rows)) or not set(true) <= set(rows.data.label_names):
            raise ValueError("There is no such row or label. Reload the page.")
        false = [tag for tag in rows.tag_names(row) if tag not in true]
        verdict = Verdict(rows.ids[row], true, false, "all", is_random, rows.fingerprints[row])
        with self._lock:
            self._reload()
            if old := self._checked.get(row):
                verdict.notes, verdict.is_random = old.notes, is_random or old.is_random
            self._save([*(one for one in self._verdicts if one is not old), verdict])

    def undo(self, row: int) -> dict[str, Any]:
        """Take back the verdict on a row, and `show` it again."""
        with self._lock:
            self._reload()
            if (old := self._checked.get(row)) is None:
                raise ValueError("That row has no verdict to take back.")
            self._save([one for one in self._verdicts if one is not old])
        return self.show(row, old.is_random)

    def status(self) -> dict[str, Any]:
        """How far the review has come, and how many wrong tags are estimated to remain."""
        with self._lock:
            report, checked, is_learning = (
                self.report,
                list(self._checked.values()),
                self._is_learning,
            )
        noise, labels = report.noise_model, report.by_label()
        return {
            **{"n_rows": len(self._rows), "n_checked": len(checked), "is_learning": is_learning},
            **{
                "n_random": sum(one.is_random for one in checked),
                "first_sample": _queue.FIRST_SAMPLE,
            },
            **{
                "shares": str(noise),
                "problems": [*report.problems, *filter(None, [self._failure])],
            },
            "remaining": [(one["label"], one["remaining"]) for one in labels if one["is_judged"]]
            if noise.n_random_rows
            else None,
        }

    def wait(self) -> Report:
        """The report, once it has learnt from every verdict so far."""
        while (learner := self._learner).is_alive():
            learner.join()
        if self._failure:
            raise RuntimeError(self._failure)
        return self.report

    def _save(self, verdicts: list[Verdict]) -> None:
        write_verdicts(verdicts, self.path)
        self._adopt(verdicts, self._read_stamp())

    def _reload(self) -> None:
        """A person or another process may have changed the file."""
        if (stamp := self._read_stamp()) not in (self._stamp, None):
            self._adopt(read_verdicts(self.path), stamp)

    def _read_stamp(self) -> Any:
        if not self.path.exists():
            return None
        return (stat := self.path.stat()).st_ino, stat.st_mtime_ns, stat.st_size

    def _adopt(self, verdicts: list[Verdict], stamp: Any) -> None:
        self._verdicts, self._stamp, self._is_stale = verdicts, stamp, True
        found = ((self._rows.find(one), one) for one in verdicts if one.checked == "all")
        self._checked = {row: one for row, one in found if row is not None}
        if not self._is_learning:
            self._is_learning, self._learner = (
                True,
                threading.Thread(target=self._learn, daemon=True),
            )
            self._learner.start()

    def _learn(self) -> None:
        while True:
            with self._lock:
                if not self._is_stale:
                    self._is_learning = False
                    return
                verdicts, self._is_stale = self._verdicts, False
            try:
                with threads.limit_blas(1):  # a core stays free for the page
                    report = self.report.with_verdicts(verdicts)
                _ = report._suspects  # now, and not when the next row is asked for
                self.report, self._failure = report, None
            except Exception as error:  # the verdicts are safe, so the review goes on
                self._failure = f"Relearning failed: {error}"


def check_review_path(path: PathLike) -> Path:
    if Path(path).suffix.lower() != ".csv":
        raise ValueError(f"A review keeps its verdicts in a .csv file, not in {path}.")
    return check_writable(path)
