"""The one rule by which tags are cleaned, and the account that a cleaning gives of itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastml._core.arrays import Floats, Indices, Matrix, like, map_values, pick
from fastml._solvers.noise.cleaning import Cut
from fastml._solvers.noise.populations import Population
from fastml._text_table import counted
from fastml._validation import check_integer, check_real
from fastml.partial._noise_model import NoiseModel


class Request(NamedTuple):
    """What a caller asks of a cleaning. A confidence of None leaves that cut to the evidence."""

    max_confidence: float | None = None
    add_missing: bool = False
    min_confidence: float | None = None
    worst: int | None = None


@dataclass(frozen=True, eq=False)
class Cleaning:
    """Cleaned labels, and what they cost. Printing it says so in words.

    Attributes
    ----------
    labels : matrix of shape (n_samples, n_labels)
    n_tags, n_removed, n_added : int
        The tags that there were, and the changes, of which some follow verdicts.
    expected_true_lost : float
        How many of the removed tags are expected to be true.
    mostly_lost : list of (str, int, int)
        Each label that loses over half of its tags: its name, the tags it had, and those it keeps.
    rows_needed : int
        About how many more rows, drawn at random, would show whether more should change.
    grounds : list of str
        What the changes rest on.
    """

    labels: Matrix
    n_tags: int
    n_removed: int
    n_added: int
    expected_true_lost: float
    mostly_lost: list[tuple[str, int, int]]
    rows_needed: int
    grounds: list[str]

    def __str__(self) -> str:
        lost = counted(round(self.expected_true_lost), "true tag")
        lines = [
            f"Cleaning removes {self.n_removed:,} of {self.n_tags:,} tags and adds "
            f"{self.n_added:,}. It expects to lose about {lost}.",
            *self.grounds,
        ]
        if self.mostly_lost:
            names = [f"{name} ({had:,} to {kept:,})" for name, had, kept in self.mostly_lost]
            lines.append(f"These labels lose most of their tags: {', '.join(names)}.")
        return "\n".join(lines)


def rank_cells(
    proba: Matrix, listed: Matrix, likeliest_first: bool, limit: int | None
) -> tuple[Indices, Indices]:
    """The `listed` cells in order, but for those at exactly 0 or 1, which are not in doubt."""
    limit = None if limit is None else check_integer(limit, "limit", low=0)
    rows, labels = (listed * map_values(proba, lambda p: (p > 0) & (p < 1))).nonzero()
    values = pick(proba, rows, labels)
    if limit is not None and limit < len(values):  # sort only those that can be listed
        keys = -values if likeliest_first else values
        is_near = keys <= np.partition(keys, limit)[limit]
        rows = rows[is_near]
        labels = labels[is_near]
        values = values[is_near]
    order = np.lexsort((labels, rows, -values if likeliest_first else values))[:limit]
    return rows[order], labels[order]


def below(proba: Matrix, limit: float | Floats) -> Matrix:
    return map_values(proba, lambda p: (p > 0) & (p < limit))


def cleaned_labels(tags: Matrix, noise: NoiseModel, request: Request) -> Matrix:
    """`tags` with every verdict applied, and with the changes that the cuts allow."""
    proba = noise.proba
    max_confidence, min_confidence = _given_cuts(request)
    if max_confidence is None:
        max_confidence = _limits(noise, [one.removals for one in noise.populations])
    removed = tags * below(proba, max_confidence)
    if request.worst is not None:
        cells = rank_cells(proba, removed, False, request.worst)
        removed = like(sparse.csr_array((np.ones(len(cells[0]), bool), cells), tags.shape), tags)
    not_refuted = tags * (proba > 0)
    confirmed = proba == 1
    labels = (not_refuted > removed) + confirmed
    if not request.add_missing:
        return labels
    if min_confidence is None:
        min_confidence = 1 - _limits(noise, [one.additions for one in noise.populations])
    likely = map_values(proba, lambda p: p > min_confidence)
    return labels + (likely > tags)


def clean(tags: Matrix, noise: NoiseModel, request: Request, names: Sequence[Any]) -> Cleaning:
    labels = cleaned_labels(tags, noise, request)
    removed = tags > labels
    parts = tags, removed, labels > tags, removed * noise.proba
    # In one array, so that a cluster makes one pass.
    had, lost, added, true_lost = np.asarray(np.stack([part.sum(axis=0) for part in parts]))
    emptied = sorted(np.flatnonzero(lost > had / 2).tolist(), key=lambda j: -lost[j])
    mostly_lost = [(str(names[j]), int(had[j]), int(had[j] - lost[j])) for j in emptied]
    if request.max_confidence is None:
        needs = [_rows_needed(one, request) for one in noise.populations]
        grounds = [_grounds(noise, one, request) for one in noise.populations]
    else:
        needs = []
        grounds = [f"It takes the tags under {request.max_confidence:g}, as it was told to."]
        if noise.basis != "random sample":
            grounds.append("No random sample covers all the rows, so that loss is only a guess.")
    return Cleaning(
        labels,
        n_tags=int(had.sum()),
        n_removed=int(lost.sum()),
        n_added=int(added.sum()),
        expected_true_lost=float(true_lost.sum()),
        mostly_lost=mostly_lost,
        rows_needed=sum(needs),
        grounds=grounds,
    )


def _given_cuts(request: Request) -> tuple[Any, Any]:
    """Whoever sets the cut for removals has set the evidence aside for additions too."""
    max_confidence = request.max_confidence
    min_confidence = request.min_confidence
    if max_confidence is not None:
        max_confidence = check_real(max_confidence, "max_confidence", low=0, high=1)
        min_confidence = 0.5 if min_confidence is None else min_confidence
    if min_confidence is not None:
        min_confidence = check_real(min_confidence, "min_confidence", low=0, high=1)
    return max_confidence, min_confidence


def _limits(noise: NoiseModel, cuts: list[Cut]) -> Any:
    """The limit of each cell's population, to compare with the values of `noise.proba`."""
    if noise._population_of is None:
        return cuts[0].limit
    # Rows of no population are numbered -1, and get the last limit.
    by_row = np.array([*(cut.limit for cut in cuts), 0.0])[noise._population_of]
    if sparse.issparse(noise.proba):
        return np.repeat(by_row, np.diff(noise.proba.indptr))
    return by_row[:, None]


def _rows_needed(population: Population, request: Request) -> int:
    if request.add_missing and request.min_confidence is None:
        return max(population.removals.rows_needed, population.additions.rows_needed)
    return population.removals.rows_needed


def _grounds(noise: NoiseModel, population: Population, request: Request) -> str:
    n_needed = _rows_needed(population, request)
    sample = counted(population.n_random_rows, "random row")
    if population.n_unchecked == 0:
        text = "Every row is checked."
    elif population.removals.rows_needed:
        text = f"With {sample} there is too little evidence, so it changes only checked cells"
        text += " and what is beyond doubt." if population.removals.limit else "."
    elif population.removals.is_shown:
        text = f"The {sample} show that its removals leave fewer wrong cells."
    elif population.removals.limit == 0.5:
        text = "It takes the tags under 0.5, as the release that fitted this model did."
    else:
        text = f"The {sample} show no gain from removing more."
    if n_needed and not population.removals.rows_needed:
        text += " They cannot yet show whether adding tags would help."
    if n_needed:
        text += f" About {counted(n_needed, 'more random row')} would settle it."
    if len(noise.populations) == 1:
        return text
    return f"{population}: {text}"
