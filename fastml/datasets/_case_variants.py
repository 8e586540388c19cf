"""Tags that differ only in case, such as Rock and rock."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import sparse

from fastml._core.arrays import like
from fastml._io.dataset import Dataset, Labels


def find_case_variants(data: Dataset) -> list[list[str]]:
    """Return each set of label names that differ only in case, the commonest spelling first."""
    return [[data.label_names[j] for j in group] for group in _groups(data) if len(group) > 1]


def merge_case_variants(data: Dataset) -> Dataset:
    """Return a copy in which such labels are one label, under the commonest spelling."""
    groups = _groups(data)
    columns = list(chain(*groups))
    starts = np.cumsum([0, *map(len, groups)])
    shape = len(columns), len(groups)
    members = sparse.csc_array((np.ones(len(columns), np.int32), columns, starts), shape)

    def merge(Y: Labels | None) -> Labels | None:
        return None if Y is None else (Y @ members > 0).astype(Y.dtype)

    names = [data.label_names[group[0]] for group in groups]
    # The hierarchy takes the labels' new spellings by itself.
    merged = replace(data, Y=merge(data.Y), Y_true=merge(data.Y_true), label_names=names)
    if data.ratings is not None and data.Y is not None and len(groups) < len(columns):
        # Votes for the spellings add up.
        merged.ratings = data.ratings.with_tags(merge(data.ratings.tags), names)
        merged.Y = like(merged.ratings.vote(), data.Y).astype(data.Y.dtype)
    if data.Y_proba is not None:
        merged.Y_proba = np.maximum.reduceat(data.Y_proba[:, columns], starts[:-1], axis=1)
    return merged


def _groups(data: Dataset) -> list[list[int]]:
    counts = np.zeros(len(data.label_names)) if data.Y is None else data.Y.sum(axis=0)
    groups = defaultdict(list)
    for j, name in enumerate(data.label_names):
        groups[name.casefold()].append(j)
    return [sorted(group, key=lambda j: -counts[j]) for group in groups.values()]
