"""The audit: what the held-out scores and the noise model say of the tags, and what to do next."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from fastml._checks.validation import check_integer, check_real
from fastml._core.arrays import Bools, Floats, Indices, Matrix, map_values, to_dense
from fastml.audit import queue, raters
from fastml.audit.blocks import Ranked, absences_above, in_blocks, tags_below
from fastml.audit.cleaning import Cleaning, Request, clean, cleaned_labels
from fastml.noise import NoiseModel
from fastml.tags import Annotations, Ratings


class Audit:
    """Ranks the doubtful cells of some rows, cleans them, and chooses the rows to check next.

    Parameters
    ----------
    noise : NoiseModel
        It has the held-out scores, and each label's probability.
    tags : boolean matrix of shape (n_samples, n_labels)
    label_names : sequence
    """

    def __init__(self, noise: NoiseModel, tags: Matrix, label_names: Sequence[Any]) -> None:
        self.noise = noise
        self.blocks = in_blocks(tags, noise.proba)
        self.label_names = label_names

    def update(self, annotations: Annotations) -> Self:
        """A new audit, with these verdicts in place of any others. The scores stay."""
        return type(self)(self.noise.update(annotations), self.blocks.tags, self.label_names)

    def false_tags(self, max_confidence: float, limit: int | None) -> Ranked:
        """The unchecked tags whose chance is under `max_confidence`, the lowest first."""
        cut = check_real(max_confidence, "max_confidence", low=0, high=1)
        return self.blocks.rank(partial(tags_below, cut), likeliest_first=False, limit=limit)

    def missing_tags(self, min_confidence: float, limit: int | None) -> Ranked:
        """The unchecked absences whose chance is over `min_confidence`, the highest first."""
        cut = check_real(min_confidence, "min_confidence", low=0, high=1)
        return self.blocks.rank(partial(absences_above, cut), likeliest_first=True, limit=limit)

    def hierarchy_breaches(self) -> list[tuple[int, str, str]]:
        """(A row, its tag, a parent of that tag which the row lacks), in the order of the rows."""
        if self.noise.ancestry is None:
            return []
        names = [str(name) for name in self.label_names]
        found = (part.tolist() for part in self.noise.ancestry.breaches(self.blocks.tags))
        return [(row, names[i], names[j]) for row, i, j in zip(*found, strict=True)]

    def cleaned_labels(self, request: Request) -> Matrix:
        """The tags with every verdict applied, and with the changes that the cuts allow."""
        return cleaned_labels(self.blocks, self.noise, request)

    def cleaning(self, request: Request) -> Cleaning:
        """`cleaned_labels`, with what they cost."""
        return clean(self.blocks, self.noise, request, self.label_names)

    @cached_property
    def full_cleaning(self) -> Cleaning:
        """All that the evidence supports, additions too."""
        return self.cleaning(Request(add_missing=True))

    @cached_property
    def remaining(self) -> Floats:
        """For each label, the wrong cells that `full_cleaning` is expected to leave."""
        return abs(self.full_cleaning.labels - self.noise.proba).sum(axis=0)

    @cached_property
    def suspect_rows(self) -> Indices:
        """Every row, in the order in which checking it is likeliest to help."""
        return queue.suspect_order(self.blocks.tags, self.noise)

    @cached_property
    def rows_by_worst_cell(self) -> dict[str, Indices]:
        """The rows with an unchecked cell that may be "false", or "missing", the worst first."""
        tags = self.blocks.tags
        in_doubt = map_values(self.noise.proba, lambda p: np.where(p < 1, p, 0))
        errors = {
            "false": tags * (in_doubt > 0) - tags * in_doubt,
            "missing": in_doubt - tags * in_doubt,
        }
        worst = {kind: np.ravel(to_dense(own.max(axis=1))) for kind, own in errors.items()}
        return {kind: np.argsort(-own)[: np.count_nonzero(own)] for kind, own in worst.items()}

    @property
    def ratings(self) -> Ratings:
        ratings = self.noise.table.ratings
        if ratings is None:
            raise ValueError("These tags do not say who gave them. Load them with rater_column=.")
        return ratings

    def by_rater(self) -> Any:
        """A pandas DataFrame with a row for each rater, the most skilful first.

        Its columns are `rater`, `n_rows` and `n_tags`; `precision` and `recall`, each with a 95%
        interval in `_low` and `_high`; `skill`, by how much likelier they are to tick a label
        where it is true, which is 0 for guessing; `independence`, which is 1 / k for each of k
        raters who copy each other; and the lists of labels that are `overused` and `underused`.
        The estimates are NaN if there is neither a second opinion nor a random sample to judge by.
        """
        return raters.rater_table(self.ratings, raters.Judgement.of(self.noise))

    def agreement(self, labels: Sequence[int] | None = None) -> Any:
        """Krippendorff's alpha for all labels or those at these positions, as a pandas Series.

        It is 1 if raters always agree, and 0 if they agree by chance. It needs the `raters` extra.
        """
        import pandas as pd

        wanted = list(range(len(self.label_names)) if labels is None else labels)
        names = [self.label_names[j] for j in wanted]
        return pd.Series(raters.agreement(self.ratings, wanted), names, float, "alpha")

    def rows_to_rate(self, limit: int) -> Indices:
        """The rows that most need one more rater. Those that nobody has rated come first."""
        ratings = self.ratings
        gains = raters.gain_from_a_rater(ratings, self.noise.proba)
        order = np.lexsort((-gains, ~ratings.is_unrated))
        return order[gains[order] > 0][: check_integer(limit, "limit", low=0)]

    def next_rows(
        self,
        shuffled: Indices,
        checked: Mapping[int, bool],
        spent: Sequence[Bools] = (),
    ) -> Iterator[tuple[int, bool]]:
        """Open rows, and whether each is drawn at random, as `checked` says of those done."""
        return queue.queue(self.noise, shuffled, self.suspect_rows, checked, spent)

    def n_left_in_first_samples(self, checked: Mapping[int, bool]) -> int:
        """How many more random rows come before the suspects."""
        sampled = [row for row, is_random in checked.items() if is_random]
        n_left = 0
        for place, population in enumerate(self.noise.populations):
            is_member = self.noise.members(place)
            n_open = population.n_rows - np.count_nonzero(is_member[list(checked)])
            n_short = queue.first_sample_size(population) - np.count_nonzero(is_member[sampled])
            n_left += int(np.clip(n_short, 0, n_open))
        return n_left
