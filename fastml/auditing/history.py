"""Which of a table's rows are new, changed or gone since a review last saw it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastml._core.arrays import Bools
from fastml.auditing._identity import VALUE_LENGTH, Identities, short_hash
from fastml.auditing.entries import Snapshot, now


@dataclass
class Changes:
    """How the table differs from the last other version of it that a review opened.

    Attributes
    ----------
    since : str
        When that was.
    new, changed, gone : list of str
        The rows' ids. A row has changed if its tags or its features have. Without ids these are
        row numbers, and a row whose features changed is one that is gone and one that is new.
    """

    since: str
    new: list[str]
    changed: list[str]
    gone: list[str]

    def __str__(self) -> str:
        return (
            f"Since {self.since[:10]}, {len(self.new):,} rows are new, {len(self.changed):,} have "
            f"changed and {len(self.gone):,} are gone."
        )


class _Record(NamedTuple):
    """A hash of the columns' names; and each row's id, with hashes of its features and tags."""

    columns: str
    has_ids: bool
    ids: list[str]
    contents: list[str]
    tags: list[str]
    label_names: list[str]


def label_names_in(snapshot: Snapshot) -> list[str]:
    return _Record(*json.loads(snapshot.rows)).label_names


class History:
    def __init__(self, identities: Identities) -> None:
        self._identities = identities
        # By the snapshot's text, since every relearning asks again.
        self._edited: dict[str, Bools] = {}

    @cached_property
    def _now(self) -> _Record:
        rows = self._identities.rows
        hashes = {key: short_hash(key, VALUE_LENGTH) for key in set(self._identities.tag_keys)}
        tags = [hashes[key] for key in self._identities.tag_keys]
        contents = [content.hex() for content in rows.contents]
        return _Record(
            self._identities.all_columns,
            rows.has_ids,
            list(rows.ids),
            contents,
            tags,
            rows.data.label_names,
        )

    @cached_property
    def _text(self) -> str:
        return json.dumps(self._now, separators=(",", ":"))

    def new_snapshot(self, snapshots: Sequence[Snapshot]) -> Snapshot | None:
        """Of the table as it is, unless the last of `snapshots` is that already."""
        if snapshots and self._changes_since(snapshots[-1]) is None:
            return None
        return Snapshot(self._text, time=now())

    def changes(self, snapshots: Sequence[Snapshot]) -> Changes | None:
        return next(filter(None, map(self._changes_since, reversed(snapshots))), None)

    def edited_since(self, snapshot: Snapshot) -> Bools:
        """The rows that have the same id, and other features."""
        if snapshot.rows not in self._edited:
            then = _Record(*json.loads(snapshot.rows))
            contents = {}
            if then.has_ids and self._now.has_ids and then.columns == self._now.columns:
                contents = dict(zip(then.ids, then.contents, strict=True))
            pairs = zip(self._now.ids, self._now.contents, strict=True)
            is_edited = [contents.get(name, content) != content for name, content in pairs]
            self._edited[snapshot.rows] = np.array(is_edited)
        return self._edited[snapshot.rows]

    def _changes_since(self, snapshot: Snapshot) -> Changes | None:
        if snapshot.rows == self._text:
            return None
        then = _Record(*json.loads(snapshot.rows))
        by_id = then.has_ids and self._now.has_ids
        before, after = (_by_key(record, by_id) for record in (then, self._now))
        is_edited = self.edited_since(snapshot)
        changed = [
            self._now.ids[row]
            for key, row in after.items()
            if key in before and (is_edited[row] or then.tags[before[key]] != self._now.tags[row])
        ]
        new = [self._now.ids[row] for key, row in after.items() if key not in before]
        gone = [then.ids[row] for key, row in before.items() if key not in after]
        return Changes(snapshot.time, new, changed, gone) if new or changed or gone else None


def _by_key(record: _Record, by_id: bool) -> dict[tuple[str, int], int]:
    """Each row, by its id; or else by its features, and its number among its copies."""
    keys = record.ids if by_id else record.contents
    rows = {}
    copy = 0
    last = None
    for key, _, row in sorted(zip(keys, record.tags, range(len(keys)), strict=True)):
        copy = copy + 1 if key == last else 0
        last = key
        rows[key, copy] = row
    return dict(sorted(rows.items(), key=lambda pair: pair[1]))
