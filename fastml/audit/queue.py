"""Which rows to check next."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fastml._core.arrays import Bools, Indices, Matrix, map_values
from fastml.noise import NoiseModel, Population
from fastml.noise.cuts import FIRST_SAMPLE

# The worst suspects teach the least, so a random sample comes first, and then one row in four.
_RANDOM_EVERY = 4
# The first sample goes on while it cannot tell whether cleaning helps, if this many rows would.
_MAX_FIRST_SAMPLE = 200
# A row's doubt after cleaning counts in full, and its errors as it was tagged by this much.
_WEIGHT_OF_ERRORS = 0.25


def suspect_order(tags: Matrix, noise: NoiseModel) -> Indices:
    """Rows that nobody has tagged yet have no tags to doubt, and come last."""
    doubts = map_values(noise.proba, lambda p: np.minimum(p, 1 - p))
    errors = (doubts + _WEIGHT_OF_ERRORS * abs(tags - noise.proba)).sum(axis=1)
    return np.argsort(np.where(noise.table.weights > 0, -errors, 1), kind="stable")


def first_sample_size(population: Population) -> int:
    wanted = population.n_random_rows + population.removals.rows_needed
    if population.removals.rows_needed and wanted <= _MAX_FIRST_SAMPLE:
        return max(wanted, FIRST_SAMPLE)
    return FIRST_SAMPLE


def queue(
    noise: NoiseModel,
    shuffled: Indices,
    suspects: Indices,
    checked: Mapping[int, bool],
    spent: Sequence[Bools],
) -> Iterator[tuple[int, bool]]:
    """Open rows, and whether each is drawn at random, as `checked` says of those that are done.

    A random row comes from the population that has had the fewest. Rows whose sample is `spent`
    have been looked at once, so their first sample waits for the others'.
    """
    taken = set(checked)
    sampled = [row for row, is_random in checked.items() if is_random]
    members = [noise.members(place) for place in range(len(noise.populations))]
    n_random = [np.count_nonzero(is_member[sampled]) for is_member in members]
    wanted = [first_sample_size(population) for population in noise.populations]
    pools = {place: iter(shuffled[own[shuffled]]) for place, own in enumerate(members)}
    can_wait = [any(mask[own].all() for mask in spent) for own in members]
    next_suspects = iter(suspects)
    n_turns = len(checked)
    while True:
        short = [place for place in pools if n_random[place] < wanted[place]]
        is_random = bool(pools) and (bool(short) or n_turns % _RANDOM_EVERY == 0)
        urgent = [place for place in short if not can_wait[place]]
        place = min(urgent or short or pools, key=lambda one: n_random[one], default=0)
        source = pools[place] if is_random else next_suspects
        row = next((int(one) for one in source if one not in taken), None)
        if row is None and is_random:
            del pools[place]
            continue
        if row is None:
            return
        taken.add(row)
        n_turns += 1
        if is_random:
            n_random[place] += 1
        yield row, is_random
