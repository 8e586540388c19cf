"""What tags and verdicts imply under a hierarchy."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastml._core.arrays import Matrix
from fastml.tags.ancestry import Ancestry
from fastml.tags.annotations import EARLIER, OTHER_LABELS, REVIEWER, Annotations


def with_implied_entries(annotations: Annotations, ancestry: Ancestry | None) -> Annotations:
    """A true label makes its ancestors true, and a false one its descendants false.

    Where the two clash, the true label wins, as it does in a row that lists only its leaves.
    """
    if ancestry is None:
        return annotations
    shape = annotations.given.shape
    for source in (one for one in (REVIEWER, EARLIER) if one in annotations.sources):
        entries = annotations.entries
        is_own = entries["source"] == annotations.sources.index(source)
        is_cell = is_own & (entries["label"] != OTHER_LABELS)
        true = ancestry.raised(_cells(entries[is_cell], 1, shape))
        false = ancestry.with_descendants(_cells(entries[is_cell], 0, shape)) > true
        annotations = replace(annotations, entries=entries[~is_cell])
        for value, cells in (1, true), (0, false):
            rows, labels = cells.nonzero()
            annotations = annotations.add(source, rows, labels, value)
    return annotations


def _cells(entries: NDArray[Any], value: int, shape: tuple[int, int]) -> Matrix:
    own = entries[entries["value"] == value]
    return sparse.csr_array((np.ones(len(own), bool), (own["row"], own["label"])), shape)
