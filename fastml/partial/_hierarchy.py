"""A hierarchy, as a classifier learns from it."""

from dataclasses import replace
from typing import Any

from fastml._estimator.training import TrainingData
from fastml._io.errors import quote_some
from fastml._io.hierarchy import names_of_columns
from fastml.datasets import read_hierarchy
from fastml.tags import Hierarchy
from fastml.tags.ancestry import Ancestry
from fastml.tags.implied import with_implied_entries

# A parent's log odds exceed its children's by this much, so that no tie can rank a child first.
# It is some dozens of rounding steps at the largest log odds.
PARENT_MARGIN = 1e-13


def find_links(source: Any, data: TrainingData, label_names: Any) -> tuple[Hierarchy, Ancestry]:
    """The hierarchy for these labels, of which it must join at least two."""
    try:
        hierarchy = read_hierarchy(source)
    except FileNotFoundError:
        raise ValueError(
            f"The 'hierarchy' parameter is {source!r}, but there is no such file. Give the path "
            "of a table of parent,child."
        ) from None
    names = names_of_columns(data.labels, label_names, hierarchy)
    hierarchy = hierarchy.for_labels(names)
    ancestry = hierarchy.ancestry()
    if not len(ancestry.children):
        raise ValueError(
            "The hierarchy makes no label a parent of another: it has "
            f"{quote_some(hierarchy.names)}, and the labels are {quote_some(names)}. Give y a "
            "named column for each parent too, or use the Y and the hierarchy that datasets.load "
            "gives for a column of tags."
        )
    return hierarchy, ancestry


def with_ancestors(data: TrainingData, ancestry: Ancestry) -> TrainingData:
    """Whoever gave a tag gave its ancestors too. The annotations keep the tags as they came."""
    annotations = replace(with_implied_entries(data.annotations, ancestry), ancestry=ancestry)
    ratings = annotations.ratings
    if ratings is None:
        return replace(data, labels=ancestry.raised(data.labels), said=annotations)
    ratings = ratings.with_tags(ancestry.raised(ratings.tags), ratings.label_names)
    return replace(data, labels=ratings.vote(), said=replace(annotations, ratings=ratings))
