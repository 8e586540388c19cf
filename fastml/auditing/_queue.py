"""Which rows to check next."""

from collections.abc import Iterator, Set
from hashlib import blake2b

import numpy as np

from fastml._core.arrays import Indices, Matrix, map_values

# The worst suspects teach the least, so this many random rows come first, and then one in four.
FIRST_SAMPLE, _RANDOM_EVERY = 40, 4
# A row's doubt after cleaning counts in full, and its errors as it was tagged by this much.
_WEIGHT_OF_ERRORS = 0.25


def random_order(keys: list[str]) -> Indices:
    """A shuffle that depends on the rows, and not on their order in the table."""
    return np.argsort([blake2b(key.encode(), digest_size=8).hexdigest() for key in keys])


def doubts(proba: Matrix) -> Matrix:
    """The chance that each cell is still wrong after cleaning."""
    return map_values(proba, lambda p: np.minimum(p, 1 - p))


def suspect_order(tags: Matrix, proba: Matrix) -> Indices:
    errors = doubts(proba) + _WEIGHT_OF_ERRORS * abs(tags - proba)
    return np.argsort(-errors.sum(axis=1), kind="stable")


def random_sample(shuffled: Indices, drawn: Set[int], checked: Set[int]) -> list[int]:
    """The `drawn` rows, and chosen ones whose turn in the shuffle has come since."""
    reached = next((k for k, row in enumerate(shuffled) if row not in checked), len(shuffled))
    return sorted({*drawn, *shuffled[:reached].tolist()})


def queue(
    shuffled: Indices, suspects: Indices, done: Set[int], n_checked: int, n_random: int
) -> Iterator[tuple[int, bool]]:
    """Rows that are not `done`, and whether each is drawn at random."""
    taken, sources = set(done), {True: iter(shuffled), False: iter(suspects)}
    while True:
        is_random = n_random < FIRST_SAMPLE or n_checked % _RANDOM_EVERY == 0
        row = next((int(row) for row in sources[is_random] if row not in taken), None)
        if row is None:
            return
        taken.add(row)
        n_checked, n_random = n_checked + 1, n_random + is_random
        yield row, is_random
