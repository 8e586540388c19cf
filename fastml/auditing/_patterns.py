"""Faults that concern several tags or rows at once."""

import re
from collections import defaultdict
from collections.abc import Callable
from difflib import get_close_matches

import numpy as np

from fastml._core.arrays import Matrix, column_means, squared_row_norms, to_dense

_MIN_CONFUSIONS = 5
_MIN_LIFT = 2
_MAX_COMPARED_NAMES = 2000
# Use is compared among so many labels at most, which have so many tags each.
_MAX_COMPARED_USES = 1000
_MIN_USES = 10
# Two labels go together if this share of the rows with either have both, and are kept apart if at
# most this share of the rarer one's do.
_TOGETHER = 0.9
_APART = 0.05
# The least cosine between the mean rows of labels that are alike, and how far each of those must
# be from the mean of all rows, in standard errors.
_ALIKE = 0.9
_LEAST_SIGNAL = 0.5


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


def used_alike(tags: Matrix, X: Matrix, limit: int = 20) -> list[tuple[int, int, str]]:
    """Pairs of labels that are nearly always given together; or hardly ever, but to like rows."""
    counts = tags.sum(axis=0)
    common = np.argsort(-counts, kind="stable")[:_MAX_COMPARED_USES]
    common = common[counts[common] >= _MIN_USES]
    counts = counts[common]
    members = tags[:, common].T.astype(float)
    both = to_dense(members @ members.T)
    is_together = both >= _TOGETHER * (counts[:, None] + counts - both)
    is_apart = both <= _APART * np.minimum(counts[:, None], counts)
    # The cosine between the labels' mean rows, less the mean of all, and without each row's
    # product with itself, which would hide a likeness behind the noise of few rows.
    sums = members @ X
    mean = column_means(X)
    lifts = np.ravel(sums @ mean) / counts
    own = members @ squared_row_norms(X)
    products = to_dense(sums @ sums.T) / np.outer(counts, counts)
    np.fill_diagonal(products, (products.diagonal() * counts - own / counts) / (counts - 1))
    products += mean @ mean - lifts - lifts[:, None]
    lengths = np.sqrt(np.maximum(products.diagonal(), 0))
    noise = np.sqrt(own) / counts
    is_distinct = lengths > _LEAST_SIGNAL * noise
    is_alike = (products > _ALIKE * np.outer(lengths, lengths)) & np.outer(is_distinct, is_distinct)
    reasons = {"given together": is_together, "given to rows that are alike": is_apart & is_alike}
    pairs = [
        (int(common[i]), int(common[j]), reason)
        for reason, holds in reasons.items()
        for i, j in np.argwhere(np.triu(holds, 1))
    ]
    return pairs[:limit]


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
