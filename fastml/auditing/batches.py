"""The batches in which a table grew: each one's false share, what has moved, and a gate on it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri

from fastml._core.arrays import Bools, Indices, Matrix
from fastml.noise import NoiseModel
from fastml.noise.cuts import MIN_SAMPLE

_SIGNIFICANCE = 0.05
# A label's frequency must also move by this factor, since many rows make any change significant.
_LEAST_FACTOR = 1.25


@dataclass
class Batch:
    """A population of rows. Each is compared with all those before it.

    Attributes
    ----------
    number : int
        From 1, in the order in which they were first sampled. Those with no sample come last.
    population : int
        Its place in the noise model's `populations`.
    first_checked : str
        The date of its first random verdict, if that is known.
    n_rows, n_tags, n_random_rows : int
    false_share : float or None
    false_share_interval : (float, float) or None
    trend : {"up", "down", None}
        Whether its false share differs from the earlier ones', at the 5% level for each side.
    moved_labels : list of (str, str, float, float)
        A label, "frequency" or "false share", and its value before and in this batch. The 5% level
        holds for all labels together.
    """

    number: int
    population: int
    first_checked: str
    n_rows: int
    n_tags: int
    n_random_rows: int
    false_share: float | None
    false_share_interval: tuple[float, float] | None
    trend: Literal["up", "down"] | None
    moved_labels: list[tuple[str, str, float, float]]

    def __str__(self) -> str:
        date = f", sampled from {self.first_checked}" if self.first_checked else ""
        text = f"Batch {self.number} ({self.n_rows:,} rows{date}): "
        if self.false_share_interval is None:
            text += "too few random rows are checked to tell its false share."
        else:
            low, high = self.false_share_interval
            text += f"{self.false_share:.1%} of its tags are false ({low:.1%} to {high:.1%})."
        if self.trend:
            text += f" That is {self.trend} on the earlier batches."
        moves = [f"{name}'s {kind} {a:.1%} to {b:.1%}" for name, kind, a, b in self.moved_labels]
        return f"{text} Moved: {'; '.join(moves)}." if moves else text


def _order_of_batches(noise: NoiseModel, sampled: list[int]) -> list[tuple[int, int | None]]:
    """Each population's place, and its first row among the `sampled`, which are in order."""
    firsts = []
    for place in range(len(noise.populations)):
        own = np.flatnonzero(noise.members(place)[sampled])
        firsts.append(int(own[0]) if len(own) else len(sampled))
    order = np.argsort(firsts, kind="stable").tolist()
    return [(k, sampled[firsts[k]] if firsts[k] < len(sampled) else None) for k in order]


def describe_batches(
    noise: NoiseModel, tags: Matrix, names: list[str], dates: dict[int, str]
) -> list[Batch]:
    """`dates` has the rows of the random samples, in the order in which they were checked."""
    batches: list[Batch] = []
    is_earlier = np.zeros(tags.shape[0], bool)
    sampled = np.array(list(dates), np.intp)
    for place, first in _order_of_batches(noise, list(dates)):
        population = noise.populations[place]
        is_member = noise.members(place)
        batch = Batch(
            len(batches) + 1,
            place,
            "" if first is None else dates[first],
            population.n_rows,
            int(tags[is_member].sum()),
            population.n_random_rows,
            population.false_share,
            population.false_share_interval,
            trend=None,
            moved_labels=[],
        )
        if batches:
            moves = _moved_frequencies(tags, is_earlier, is_member)
            samples = sampled[is_earlier[sampled]], sampled[is_member[sampled]]
            batch.trend = _trend(batches, batch, tags, noise.proba, samples)
            moves += _moved_false_shares(tags, noise.proba, *samples)
            batch.moved_labels = [(names[j], *rest) for j, *rest in moves]  # type: ignore[misc]
        batches.append(batch)
        is_earlier |= is_member
    return batches


def _pooled(batches: list[Batch]) -> tuple[float, float]:
    """The false share of the tags of batches that have an interval, and its margin of error."""
    weights = np.array([batch.n_tags for batch in batches]) + 1e-9
    weights /= weights.sum()
    shares = np.array([batch.false_share for batch in batches])
    intervals = np.array([batch.false_share_interval for batch in batches])
    margins = np.abs(intervals - shares[:, None]).max(axis=1)  # the other end may be cut off
    return float(weights @ shares), float(np.linalg.norm(weights * margins))


def _trend(
    earlier: list[Batch],
    batch: Batch,
    tags: Matrix,
    proba: Matrix,
    samples: tuple[Indices, Indices],
) -> Literal["up", "down"] | None:
    """A score test: the spread between the sampled rows is taken as if nothing had changed."""
    measured = [one for one in earlier if one.false_share_interval]
    rows = np.concatenate(samples)
    given = tags[rows].sum(axis=1)
    if not (measured and batch.false_share_interval and all(map(len, samples)) and given.any()):
        return None
    false = given - (tags[rows] * (proba[rows] > 0)).sum(axis=1)
    spread = np.std(false - given * false.sum() / given.sum(), ddof=1) / given.mean()
    error = spread * np.sqrt(sum(1 / len(sample) for sample in samples))
    half_a_tag = 0.5 / (given.mean() * min(map(len, samples)))
    change = _pooled([batch])[0] - _pooled(measured)[0]
    if abs(change) - half_a_tag <= ndtri(1 - _SIGNIFICANCE) * error:
        return None
    return "up" if change > 0 else "down"


Move = tuple[int, str, float, float]


def _moved_frequencies(tags: Matrix, is_earlier: Bools, is_member: Bools) -> list[Move]:
    counts = np.array([tags[rows].sum(axis=0) for rows in (is_earlier, is_member)])
    sizes = np.array([[is_earlier.sum()], [is_member.sum()]])
    rates = counts / sizes
    is_large = rates.max(axis=0) > _LEAST_FACTOR * rates.min(axis=0)
    return _significant("frequency", counts, np.broadcast_to(sizes, counts.shape), is_large)


def _moved_false_shares(tags: Matrix, proba: Matrix, earlier: Indices, own: Indices) -> list[Move]:
    """By the sampled rows alone, whose probabilities are their verdicts."""
    given = np.array([tags[rows].sum(axis=0) for rows in (earlier, own)])
    false = np.array([(tags[rows] * (proba[rows] > 0)).sum(axis=0) for rows in (earlier, own)])
    return _significant("false share", given - false, given, given.min(axis=0) > 0)


def _significant(kind: str, counts: Any, sizes: Any, is_tested: Bools) -> list[Move]:
    """Fisher's exact test of two rows of counts, with Bonferroni's correction for the labels."""
    from scipy.stats import hypergeom  # it is slow to import

    labels = np.flatnonzero(is_tested)
    drawn = sizes.sum(axis=0)[labels], counts.sum(axis=0)[labels], sizes[1, labels]
    tails = hypergeom.cdf(counts[1, labels], *drawn), hypergeom.sf(counts[1, labels] - 1, *drawn)
    chances = 2 * np.minimum(*tails) * len(is_tested)
    moved = labels[np.argsort(chances, kind="stable")][: np.sum(chances < _SIGNIFICANCE)]
    return [(j, kind, *(counts[:, j] / sizes[:, j]).tolist()) for j in moved.tolist()]  # type: ignore[misc]


def gate(noise: NoiseModel, batches: list[Batch], limit: float) -> tuple[bool | None, str]:
    """Whether the false share is over `limit`, or None if the samples cannot tell; and why."""
    low, high = noise.false_share_interval or _bounds(batches)
    stated = f"The false share is between {low:.1%} and {high:.1%}"
    if low > limit:
        return True, f"{stated}, which is over the limit of {limit:.1%}."
    latest = [one for one in batches if one.false_share_interval and one.n_rows >= MIN_SAMPLE][-1:]
    for batch in latest:
        if batch.false_share_interval and batch.false_share_interval[0] > limit:
            return True, f"{batch} That is over the limit of {limit:.1%}."
    if high <= limit:
        return False, f"{stated}, which is within the limit of {limit:.1%}."
    return None, f"{stated}, so it may be over {limit:.1%}. Check more rows to tell."


def _bounds(batches: list[Batch]) -> tuple[float, float]:
    """Of the tags that no sample speaks for, none or all may be false."""
    measured = [batch for batch in batches if batch.false_share_interval]
    if not measured:
        return 0.0, 1.0
    share, margin = _pooled(measured)
    n_tags = sum(batch.n_tags for batch in batches)
    covered = sum(batch.n_tags for batch in measured) / max(n_tags, 1)
    return covered * max(share - margin, 0), covered * min(share + margin, 1) + 1 - covered
