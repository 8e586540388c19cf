"""What a review leaves behind: verdicts, changes to the tags' names, and records of the table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

# Why a row that is in no random sample was checked, if not as a suspect.
SECOND = "second opinion"
DISPUTE = "dispute"
LIST = "list"
UNTAGGED_RANDOM = "untagged, random"
UNTAGGED_CHOSEN = "untagged, chosen"
PURPOSES = (SECOND, DISPUTE, LIST, UNTAGGED_RANDOM, UNTAGGED_CHOSEN)
ACTIONS = ("add", "rename", "merge", "retire")


@dataclass(frozen=True)
class Census:
    """The rows that a sample was drawn from: a hash of each one's `key` and tags, in a string.

    Its `name` is a hash of all of them. A file spreads them over the sample's first lines.
    """

    name: str
    key: str
    members: str = field(repr=False)


@dataclass(kw_only=True)
class Entry:
    """Who made it and when, as in 2026-03-01T09:30:00Z; and if it was taken back, who did that."""

    reviewer: str = ""
    time: str = ""
    undone_by: str = ""
    undone_at: str = ""


@dataclass
class Verdict(Entry):
    """What a person said of one row.

    Attributes
    ----------
    id : str
    true_tags, false_tags : list of str
    checked : {"all", "some", None}
        "all" means that every tag outside `true_tags` is false, and None that the row still waits.
    is_random : bool
        Whether the row is in a random sample of the tagged rows.
    fingerprint : str
        Of the row's content, so that a verdict is never applied to another. It may be empty.
    notes : dict
        The file's other columns, which are kept.
    was_tagged : list of str, or None
        The row's tags when it was handed out, if they are known.
    population : object or None
        A record of the rows that a random one was drawn from.
    purpose : {"", "second opinion", "dispute", "list", "untagged, random", "untagged, chosen"}
        How the row was picked, if it is neither in such a sample nor a suspect.
    reviewer, time : str
    """

    id: str
    true_tags: list[str] = field(default_factory=list)
    false_tags: list[str] = field(default_factory=list)
    checked: str | None = "all"
    is_random: bool = False
    fingerprint: str = ""
    notes: dict[str, str] = field(default_factory=dict)
    was_tagged: list[str] | None = None
    population: Census | None = None
    purpose: str = ""

    @property
    def drawn(self) -> str:
        return self.purpose or ("random" if self.is_random else "chosen")


@dataclass
class TagChange(Entry):
    """A change to the vocabulary, which holds for the table, its verdicts and the model.

    Attributes
    ----------
    action : {"add", "rename", "merge", "retire"}
    tag : str
    to : str
        Its new name, or the tag that it joins.
    reviewer, time : str
    """

    action: str
    tag: str
    to: str = ""

    def __post_init__(self) -> None:
        if self.action not in ACTIONS:
            raise ValueError(f"{self.action!r} is no change to a tag. Write {', '.join(ACTIONS)}.")
        needs_target = self.action in ("rename", "merge")
        if not self.tag.strip() or bool(self.to.strip()) != needs_target:
            wanted = "two tags' names" if needs_target else "one tag's name"
            raise ValueError(f"To {self.action} takes {wanted}.")

    def __str__(self) -> str:
        joint = {"rename": " to ", "merge": " into "}.get(self.action, "")
        return f"{self.action} {self.tag}{joint}{self.to}"


@dataclass
class Snapshot(Entry):
    """The table as a review found it. `history` writes and reads the `rows`."""

    rows: str = field(repr=False)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def fullest_censuses(verdicts: Sequence[Verdict]) -> dict[str, Census]:
    """For each name, the one that lists the most members."""
    censuses = [verdict.population for verdict in verdicts if verdict.population]
    return {census.name: census for census in sorted(censuses, key=lambda one: len(one.members))}
