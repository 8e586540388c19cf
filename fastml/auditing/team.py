"""Several reviewers' opinions of one row: where they differ, and whom to believe until then."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fastml._core.arrays import Floats, Matrix
from fastml._solvers.noise.copying import Independence
from fastml._solvers.noise.strength import StrengthModel
from fastml.audit.raters import Judgement, rater_table
from fastml.auditing.entries import DISPUTE, Verdict
from fastml.tags import Ratings

# By reviewer, the verdicts on a whole row that still stand.
Opinions = dict[str, Verdict]
# The table's tags are what is in doubt, so they count for less than a reviewer's.
_TABLE_WEIGHT = 0.5


def add_opinion(opinions: Opinions, verdict: Verdict) -> None:
    """A verdict replaces its reviewer's last. One that settles a dispute, or has no name, all."""
    if _is_final(verdict) or any(map(_is_final, opinions.values())):
        opinions.clear()
    opinions[verdict.reviewer] = verdict


def _is_final(verdict: Verdict) -> bool:
    return verdict.purpose == DISPUTE or not verdict.reviewer


class Team:
    """The reviewers as raters of the rows that several of them checked.

    The table's own tags are one more rater, who breaks ties as far as they have proved reliable.

    Parameters
    ----------
    said : dict
        By row and by reviewer, the labels that they called true.
    opinions : dict
        By row, the verdicts that stand.
    last : dict
        By row, the labels that the last verdict called true.
    tags : csr_array
    label_names : list of str
    """

    def __init__(
        self,
        said: Mapping[int, Mapping[str, list[int]]],
        opinions: Mapping[int, Opinions],
        last: Mapping[int, list[int]],
        tags: Matrix,
        label_names: list[str],
    ) -> None:
        self._said = said
        self._opinions = opinions
        self._last = last
        self._tags = tags
        self._label_names = label_names
        self.shared_rows = [row for row, own in said.items() if len(own) > 1]
        self._places = {row: place for place, row in enumerate(self.shared_rows)}

    def true_labels(self, row: int) -> list[int]:
        """Those that all its reviewers gave, and of the rest, those that the model believes."""
        if len(self._opinions[row]) == 1:
            return self._last[row]
        return [j for j, chance in self._chances(row).items() if chance > 0.5]

    def _chances(self, row: int) -> dict[int, float]:
        """For each label that a verdict which stands calls true, the chance that it is."""
        if len(self._opinions[row]) == 1:
            return dict.fromkeys(self._last[row], 1.0)
        sets = [set(self._said[row][name]) for name in self._opinions[row]]
        agreed = set.intersection(*sets)
        place = self._places[row]
        return {j: 1.0 if j in agreed else self._proba[place, j] for j in sorted(set.union(*sets))}

    def by_reviewer(self) -> Any:
        """The table of `Audit.by_rater`, with `n_shared` and `n_agreed` rows."""
        import pandas as pd

        lines = [
            (
                name,
                len(labels),
                len(own) > 1,
                len(own) > 1 and len(set(map(tuple, own.values()))) == 1,
            )
            for own in self._said.values()
            for name, labels in own.items()
        ]
        counts = pd.DataFrame(lines, columns=["rater", "n_tags", "n_shared", "n_agreed"])
        by_name = counts.groupby("rater", as_index=False)
        table = by_name.size().rename(columns={"size": "n_rows"}).merge(by_name.sum())
        if not self.shared_rows:
            return table
        proba = np.zeros(self._ratings.shape)
        for place, row in enumerate(self.shared_rows):
            chances = self._chances(row)
            proba[place, list(chances)] = list(chances.values())
        judgement = Judgement(proba, np.ones(len(proba)))
        estimates = rater_table(self._ratings, judgement).drop(columns=["n_rows", "n_tags"])
        table = table.merge(estimates, how="left")
        return table.sort_values("skill", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def _ratings(self) -> Ratings:
        """The table is the first rater, and has no name."""
        rated = [
            (place, name, labels)
            for place, row in enumerate(self.shared_rows)
            for name, labels in self._said[row].items()
        ]
        names = ["", *sorted({name for _, name, _ in rated})]
        starts = np.cumsum([0, *(len(labels) for _, _, labels in rated)])
        columns = np.array([j for _, _, labels in rated for j in labels], np.intp)
        shape = len(rated), len(self._label_names)
        ticks = sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape)
        n_rows = len(self.shared_rows)
        rows = np.append(np.arange(n_rows), [place for place, _, _ in rated])
        raters = np.append(np.zeros(n_rows, int), [names.index(name) for _, name, _ in rated])
        tags = sparse.vstack([self._tags[self.shared_rows], ticks])
        return Ratings.of(rows, raters, tags, n_rows, names, self._label_names)

    @cached_property
    def _proba(self) -> Floats:
        ratings = self._ratings
        used = np.unique(ratings.tags.indices)  # of many labels, few are in so few rows
        said = ratings.starts, ratings.raters, ratings.tags[:, used], np.ones(len(ratings))
        independence = Independence(np.where(ratings.raters == 0, _TABLE_WEIGHT, 1.0), 1.0)
        proba = np.zeros(ratings.shape)
        if len(used):
            proba[:, used] = StrengthModel(*said, independence).fit()
        return proba
