"""The tags' names, after the changes that reviewers have made to them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fastml.auditing.entries import Entry, TagChange, Verdict
from fastml.datasets import Dataset
from fastml.datasets.relabelling import relabel
from fastml.tags.label_space import folded

# These would not read back from a table as one tag.
_NOT_IN_NAMES = ";|,"


class Vocabulary:
    """It takes any name that a tag has had, in any case, to its name now.

    So it applies alike to the table as it was, and to a copy in which the changes were made.
    """

    def __init__(self, entries: Sequence[Entry] = ()) -> None:
        self.changes: list[TagChange] = []
        # None for a tag that is retired.
        self._now: dict[str, str | None] = {}
        self._first_names: dict[str, str] = {}
        # For each tag that was added: its place among the entries. Earlier ones have not seen it.
        self.added_at: dict[str, int] = {}
        for place, entry in enumerate(entries):
            if isinstance(entry, TagChange):
                self._apply(entry, place)

    def _apply(self, change: TagChange, place: int) -> None:
        self.changes.append(change)
        if change.action == "add":
            self._now[folded(change.tag)] = change.tag
            self.added_at.setdefault(change.tag, place)
            return
        old = self.name_now(change.tag) or change.tag
        new = change.to or None
        if new and change.action == "merge":
            new = self.name_now(new) or new
        for key, name in self._now.items():
            if name == old:
                self._now[key] = new
        self._now[folded(old)] = new
        added_at = self.added_at.pop(old, None)
        if new:
            self._now[folded(new)] = new
        if new and change.action == "rename":
            self._first_names[folded(new)] = self._first_names.pop(folded(old), old)
            if added_at is not None:
                self.added_at[new] = added_at
        elif new and added_at is None:  # it takes over a tag that all verdicts have seen
            self.added_at.pop(new, None)

    def name_now(self, name: str) -> str | None:
        return self._now.get(folded(name), name) if self._now else name

    def names_now(self, names: Iterable[str]) -> list[str]:
        """Each once, and without the retired ones."""
        return list(dict.fromkeys(filter(None, map(self.name_now, names))))

    def with_first_names(self, data: Dataset) -> Dataset:
        """As it was written before its tags were renamed in it, or itself if none was."""
        present = set(map(folded, data.label_names))
        firsts = [self._first_names.get(folded(name), name) for name in data.label_names]
        pairs = zip(firsts, data.label_names, strict=True)
        names = [own if folded(first) in present else first for first, own in pairs]
        if names == data.label_names:
            return data
        return relabel(data, names, names)

    def unused_changes(self, label_names: Sequence[str]) -> list[TagChange]:
        """Renames and merges in which neither name comes to any of these tags, or to one added."""
        known = {*self.names_now(label_names), *self.added_at}
        named = [change for change in self.changes if change.to and self.name_now(change.to)]
        return [change for change in named if self.name_now(change.to) not in known]

    def applied_to(self, data: Dataset) -> Dataset:
        if not self.changes:
            return data
        names = self.names_now([*data.label_names, *self.added_at])
        if data.hierarchy is not None:
            renamed = {name: self.name_now(name) for name in data.hierarchy.names}
            try:
                data = replace(data, hierarchy=data.hierarchy.renamed(renamed))
            except ValueError as error:
                merges = "; ".join(str(one) for one in self.changes if one.action == "merge")
                raise ValueError(f"{error} It comes of merging tags: {merges}.") from None
        data = relabel(data, list(map(self.name_now, data.label_names)), names)
        return replace(data, is_relabelled=True)

    def checked(self, change: TagChange, names: Sequence[str]) -> TagChange:
        """`change` as it is recorded, if it makes sense for a table with these `names` now."""
        change = replace(change, tag=change.tag.strip(), to=change.to.strip())
        known = {folded(name) for name in names}
        existing = {"add": [], "merge": [change.tag, change.to]}.get(change.action, [change.tag])
        for name in existing:
            if folded(name) not in known:
                raise ValueError(f"There is no tag {name!r}. Correct the name.")
        if change.action == "merge" and folded(change.tag) == folded(change.to):
            raise ValueError("A tag cannot be merged into itself. Choose another.")
        if change.action == "retire" and len(names) == 1:
            raise ValueError("That is the only tag. Add another first.")
        if change.action == "add":
            self._check_new_name(change.tag, known, own=None)
        if change.action == "rename":
            self._check_new_name(change.to, known, own=change.tag)
        return change

    def _check_new_name(self, name: str, known: set[str], own: str | None) -> None:
        if not name.isprintable() or set(name) & set(_NOT_IN_NAMES):
            raise ValueError(f"A new tag's name cannot hold any of {_NOT_IN_NAMES} or line breaks.")
        taken_by = self.name_now(name)
        if taken_by is None and own is not None:
            raise ValueError(f"{name!r} is a retired tag, whose rows would join. Choose another.")
        is_taken = taken_by is not None and folded(taken_by) in known
        if is_taken and folded(taken_by or "") != folded(own or ""):
            raise ValueError(
                f"{name!r} already stands for the tag {taken_by!r}. Merge or use that."
            )


def last_tag_change(entries: Sequence[Entry]) -> TagChange:
    """If it can be taken back: that is, if no later verdict depends on it."""
    places = [place for place, entry in enumerate(entries) if isinstance(entry, TagChange)]
    if not places:
        raise ValueError("No change to the tags is left to take back.")
    change = entries[places[-1]]
    assert isinstance(change, TagChange)
    later = [entry for entry in entries[places[-1] :] if isinstance(entry, Verdict)]
    used = {folded(tag) for one in later for tag in (*one.true_tags, *one.false_tags)}
    made = change.to or change.tag
    if change.action != "retire" and folded(made) in used:
        raise ValueError(f"Verdicts have used {made!r} since, so that change must stay.")
    if change.action in ("merge", "retire") and any(one.checked == "all" for one in later):
        cure = " Add it again instead." if change.action == "retire" else ""
        raise ValueError(
            f"Rows have been checked without {change.tag!r} since, and would refute it.{cure}"
        )
    return change
