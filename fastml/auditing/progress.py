"""How far a review has come. It follows one entry at a time, and so is never behind."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from fastml.auditing.entries import UNTAGGED_CHOSEN, UNTAGGED_RANDOM, Entry, TagChange, Verdict
from fastml.auditing.matching import Matcher
from fastml.auditing.team import Opinions, add_opinion
from fastml.auditing.vocabulary import Vocabulary


class Progress:
    """The state of each row that has a verdict.

    Attributes
    ----------
    checked : dict
        The rows that are checked whole, and whether each was drawn at random.
    opinions : dict
        For each of those, the verdicts that stand.
    disputes : dict
        Its keys are the rows on which those differ, the oldest first.
    labelled : dict
        Those that were handed out for having no tags, and whether each was drawn at random.
    """

    def __init__(self, matcher: Matcher) -> None:
        self._find = matcher.identities.find
        self._entries: dict[int, Entry] = {}
        # Numbers that rise from one entry to the next, and those of the tags' additions.
        self._counter = count()
        self._places: dict[int, int] = {}
        self._added_at: dict[str, int] = {}
        self._by_row: dict[int, list[Verdict]] = defaultdict(list)
        self.vocabulary = Vocabulary()
        self.checked: dict[int, bool] = {}
        self.opinions: dict[int, Opinions] = {}
        self.disputes: dict[int, None] = {}
        self.labelled: dict[int, bool] = {}

    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def verdicts_on(self, row: int) -> list[Verdict]:
        return self._by_row.get(row, [])

    def rows_of(self, reviewer: str) -> list[int]:
        by_row = list(self._by_row.items())  # another thread may add to it
        return [row for row, own in by_row if any(one.reviewer == reviewer for one in own)]

    def update(self, removed: Iterable[Entry], added: Iterable[Entry]) -> list[int]:
        """Return the rows that this concerns."""
        rows: dict[int, None] = {}
        has_tag_changes = False
        for entries, is_added in (removed, False), (added, True):
            for entry in entries:
                if is_added:
                    self._entries[id(entry)] = entry
                    self._places[id(entry)] = next(self._counter)
                else:
                    del self._entries[id(entry)]
                has_tag_changes |= isinstance(entry, TagChange)
                if not (isinstance(entry, Verdict) and entry.checked):
                    continue
                row = self._find(entry)
                if row is None:
                    continue
                rows[row] = None
                others = [one for one in self._by_row[row] if one is not entry]
                self._by_row[row] = [*others, entry] if is_added else others
        if has_tag_changes:
            every = self.entries()
            self.vocabulary = Vocabulary(every)
            additions = self.vocabulary.added_at.items()
            self._added_at = {name: self._places[id(every[place])] for name, place in additions}
        for row in self._by_row if has_tag_changes else rows:
            self._review(row)
        return list(rows)

    def tags_by_cell_verdicts(
        self, row: int, tags: list[str], since_whole: bool = False
    ) -> list[str]:
        """`tags`, as the verdicts on the row's single cells have left them."""
        names_now = self.vocabulary.names_now
        verdicts = self.verdicts_on(row)
        if since_whole:
            verdicts = verdicts[max(k for k, one in enumerate(verdicts) if one.checked == "all") :]
        for verdict in verdicts:
            if verdict.checked == "some":
                false_tags = names_now(verdict.false_tags)
                tags = names_now(
                    [*(tag for tag in tags if tag not in false_tags), *verdict.true_tags]
                )
        return tags

    def said_of(self, row: int) -> dict[str, list[str]]:
        """By reviewer, the row's true tags in the verdicts that stand."""
        opinions = self.opinions.get(row, {})
        return {name: self.vocabulary.names_now(one.true_tags) for name, one in opinions.items()}

    def tags_now(self, row: int, tags: list[str]) -> list[str]:
        """Those that all its reviewers gave, or else the table's; with its cells' verdicts."""
        said = list(self.said_of(row).values())
        if not said:
            return self.tags_by_cell_verdicts(row, tags)
        agreed = [tag for tag in said[0] if all(tag in own for own in said)]
        return self.tags_by_cell_verdicts(row, agreed, since_whole=True)

    def has_judged(self, row: int, tag: str) -> bool:
        if row in self.checked and tag not in self.vocabulary.added_at:
            return True
        said = (name for one in self.verdicts_on(row) for name in (*one.true_tags, *one.false_tags))
        return tag in self.vocabulary.names_now(said)

    def _review(self, row: int) -> None:
        wholes = [verdict for verdict in self._by_row[row] if verdict.checked == "all"]
        for known in self.checked, self.opinions, self.labelled:
            known.pop(row, None)
        opinions: Opinions = {}
        for verdict in wholes:
            add_opinion(opinions, verdict)
        if len(opinions) > 1 and self._differ(list(opinions.values())):
            self.disputes[row] = None
        else:
            self.disputes.pop(row, None)
        if not wholes:
            return
        self.opinions[row] = opinions
        self.checked[row] = any(verdict.is_random for verdict in wholes)
        if wholes[0].purpose in (UNTAGGED_RANDOM, UNTAGGED_CHOSEN):
            self.labelled[row] = wholes[0].purpose == UNTAGGED_RANDOM

    def _differ(self, verdicts: list[Verdict]) -> bool:
        """On a tag that existed for all of them."""
        first = min(self._places[id(verdict)] for verdict in verdicts)
        later = {name for name, place in self._added_at.items() if place > first}
        names_now = self.vocabulary.names_now
        return len({frozenset(names_now(one.true_tags)) - later for one in verdicts}) > 1
