"""Faults that concern several tags or rows at once."""

import re
from collections import defaultdict
from collections.abc import Callable
from difflib import get_close_matches

import numpy as np

from fastml._core.arrays import Matrix, to_dense

_MIN_CONFUSIONS = 5
_MIN_LIFT = 2
_MAX_COMPARED_NAMES = 2000


def confused_labels(tags: Matrix, proba: Matrix, limit: int = 20) -> list[tuple[int, int, float]]:
    """(a tag, a label, in how many rows that tag is probably false and that label true).

    Only pairs that are at least twice as frequent as they would be by chance.
    """
    common = np.argsort(-tags.sum(axis=0))[:_MAX_COMPARED_NAMES]
    false = (tags - tags * proba)[:, common]
    true = proba[:, common]
    counts = to_dense(false.T @ true)
    np.fill_diagonal(counts, 0)
    by_chance = np.outer(false.sum(axis=0), true.mean(axis=0))
    i, j = np.nonzero((counts >= _MIN_CONFUSIONS) & (counts >= _MIN_LIFT * by_chance))
    order = np.argsort(-counts[i, j])[:limit]
    return [(int(common[i[k]]), int(common[j[k]]), float(counts[i[k], j[k]])) for k in order]


def names_spelt_alike(names: list[str]) -> list[tuple[str, str]]:
    """Pairs that differ by case, punctuation, a plural or a slip of the finger; not by a number."""
    groups = defaultdict(list)
    for name in names:
        groups[re.sub(r"[-_\s.]", "", name.casefold()).removesuffix("s")].append(name)
    pairs = [(own[0], other) for own in groups.values() for other in own[1:]]
    keys = [key for key in groups if len(key) > 4 and not re.search(r"\d", key)]
    for k, key in enumerate(keys[:_MAX_COMPARED_NAMES]):
        rivals = [
            rival for rival in keys[:k] if rival[0] == key[0] and abs(len(rival) - len(key)) < 2
        ]
        pairs += [
            (groups[near][0], groups[key][0]) for near in get_close_matches(key, rivals, 2, 0.88)
        ]
    return pairs


def conflicting_copies(
    contents: list[bytes], tags_of: Callable[[int], list[int]]
) -> list[list[int]]:
    """Sets of rows with the same features but other tags, the smallest sets first."""
    groups = defaultdict(list)
    for row, content in enumerate(contents):
        groups[content].append(row)
    copies = (rows for rows in groups.values() if len(rows) > 1)
    return sorted(
        (rows for rows in copies if len({tuple(tags_of(row)) for row in rows}) > 1), key=len
    )
