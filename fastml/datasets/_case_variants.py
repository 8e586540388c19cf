"""Tags that differ only in case, such as Rock and rock."""

from collections import defaultdict

import numpy as np

from fastml._io.dataset import Dataset
from fastml.datasets.relabelling import relabel


def find_case_variants(data: Dataset) -> list[list[str]]:
    """Return each set of label names that differ only in case, the commonest spelling first."""
    return [[data.label_names[j] for j in group] for group in _groups(data) if len(group) > 1]


def merge_case_variants(data: Dataset) -> Dataset:
    """Return a copy in which such labels are one label, under the commonest spelling."""
    groups = _groups(data)
    spellings = {j: data.label_names[group[0]] for group in groups for j in group}
    names = [data.label_names[group[0]] for group in groups]
    return relabel(data, [spellings[j] for j in range(len(spellings))], names)


def _groups(data: Dataset) -> list[list[int]]:
    counts = np.zeros(len(data.label_names)) if data.Y is None else data.Y.sum(axis=0)
    groups = defaultdict(list)
    for j, name in enumerate(data.label_names):
        groups[name.casefold()].append(j)
    return [sorted(group, key=lambda j: -counts[j]) for group in groups.values()]
