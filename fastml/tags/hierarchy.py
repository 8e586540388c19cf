"""Which tags are kinds of which others, by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np

from fastml._checks import fields as f
from fastml.tags.ancestry import Ancestry
from fastml.tags.label_space import LabelSpace


@dataclass(repr=False)
class Hierarchy:
    """A tag implies its parents, of which it may have several. A cycle is refused.

    `datasets.load` and `datasets.read_hierarchy` make these from a file, a DataFrame or pairs.

    Attributes
    ----------
    parents : dict
        For each name that has parents, a list of their names. Not every name need be a label.
    label_names : list of str, or None
        The labels of the data set that it belongs to. They name the columns of a label matrix that
        has no names of its own.
    """

    parents: dict[str, list[str]]
    label_names: list[str] | None = None

    def __post_init__(self) -> None:
        if not _maps_names_to_lists(self.parents):
            raise ValueError(
                "Hierarchy takes a dict from each child's name to a list of its parents' names. "
                "For a file or pairs, use datasets.read_hierarchy."
            )
        self._top_down()

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """From (parent, child) pairs of names."""
        parents: dict[str, list[str]] = {}
        for parent, child in dict.fromkeys(pairs):
            parents.setdefault(child, []).append(parent)
        return cls(parents)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each (parent, child)."""
        return [(parent, child) for child, own in self.parents.items() for parent in own]

    @property
    def names(self) -> list[str]:
        """Every parent and child, once."""
        return list(dict.fromkeys(name for pair in self.pairs for name in pair))

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """All that is above any of these."""
        found: set[str] = set()
        level = set(names)
        while level:
            level = {parent for name in level for parent in self.parents.get(name, ())} - found
            found |= level
        return found

    def renamed(self, mapping: Mapping[str, str | None]) -> Self:
        """A copy with new names for old ones. Tags that get one name are merged.

        None retires a tag, whose children then hang from its parents.
        """
        # For each name, what its children hang from.
        hooks: dict[str, list[str]] = {}
        pairs = []
        for name in self._top_down():
            above = [hook for parent in self.parents.get(name, ()) for hook in hooks[parent]]
            new_name = mapping.get(name, name)
            if new_name is None:
                hooks[name] = list(dict.fromkeys(above))
            else:
                hooks[name] = [new_name]
                pairs += [(parent, new_name) for parent in above if parent != new_name]
        hierarchy = self.from_pairs(pairs)
        if self.label_names is not None:
            labels = dict.fromkeys(mapping.get(name, name) for name in self.label_names)
            hierarchy.label_names = [name for name in labels if name is not None]
        return hierarchy

    def for_labels(self, label_names: Sequence[str]) -> Self:
        """A copy with these `label_names`. Names that differ only in case are spelt alike."""
        space = LabelSpace(len(label_names), label_names)
        spellings = {}
        for name in self.names:
            found = [label_names[j] for j in space.spellings(name)]
            if len(found) > 1 and name not in found:
                raise ValueError(
                    f"The hierarchy's {name!r} could be the label {found[0]!r} or {found[1]!r}. "
                    "Spell it as one of them."
                )
            if found and found[0] != name:
                spellings[name] = found[0]
        respelt = self.renamed(spellings) if spellings else self
        return replace(respelt, label_names=list(label_names))

    def ancestry(self) -> Ancestry:
        """The links among `label_names`, by position. They pass over names that are no labels."""
        positions = {name: j for j, name in enumerate(self.label_names or ())}
        among = self.renamed({name: None for name in self.names if name not in positions})
        heights = dict.fromkeys(among.names, 0)
        for child in reversed(among._top_down()):
            for parent in among.parents.get(child, ()):
                heights[parent] = max(heights[parent], heights[child] + 1)
        links = [(heights[up], positions[up], positions[down]) for up, down in among.pairs]
        columns = np.array(sorted(links), np.intp).reshape(-1, 3).T.copy()
        return Ancestry(heights=columns[0], parents=columns[1], children=columns[2])

    def _top_down(self) -> list[str]:
        try:
            return list(TopologicalSorter(self.parents).static_order())
        except CycleError as error:
            cycle = " > ".join(map(repr, error.args[1]))
            raise ValueError(
                f"The hierarchy has a cycle, in which each is a parent of the next: {cycle}. "
                "Remove one of those links."
            ) from None

    def __repr__(self) -> str:
        return f"Hierarchy({len(self.pairs)} links among {len(self.names)} tags)"


def _is_list_of_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _maps_names_to_lists(value: Any) -> bool:
    is_dict = isinstance(value, dict)
    return is_dict and _is_list_of_names([*value]) and all(map(_is_list_of_names, value.values()))


def _parents_field(parents: Any, _: f.Sizes) -> None:
    f.require(_maps_names_to_lists(parents), "does not map names to lists of names")
    try:
        Hierarchy(parents)
    except ValueError:
        raise f.FieldError("has a cycle") from None


HIERARCHY_FIELD = f.record(
    Hierarchy, parents=_parents_field, label_names=f.sequence(f.text, "labels")
)
