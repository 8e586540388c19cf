"""Several reviewers' opinions of one row: where they differ, and whom to believe until then."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fastml._core.arrays import Floats, Matrix
from fastml._solvers.noise.copying import measure_independence
from fastml._solvers.noise.strength import StrengthModel
from fastml.audit.raters import Judgement, rater_table
from fastml.auditing.entries import DISPUTE, Verdict
from fastml.tags import Ratings

# By reviewer, the verdicts on a whole row that still stand.
Opinions = dict[str, Verdict]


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
    tags : csr_array
    label_names : list of str
    """

    def __init__(
        self, said: Mapping[int, Mapping[str, list[int]]], tags: Matrix, label_names: list[str]
    ) -> None:
        self._said = said
        self._tags = tags
        self._label_names = label_names
        self.shared_rows = [row for row, own in said.items() if len(own) > 1]
        self._places = {row: place for place, row in enumerate(self.shared_rows)}

    def true_labels(self, row: int, reviewers: list[str]) -> list[int]:
        """Those that these reviewers all gave, and of the rest, those that the model believes."""
        sets = [set(self._said[row][name]) for name in reviewers]
        agreed = set.intersection(*sets)
        disputed = set.union(*sets) - agreed
        return sorted(agreed | {j for j in disputed if self._proba[self._places[row], j] > 0.5})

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
        judgement = Judgement(self._proba, np.ones(len(self.shared_rows)))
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
        proba = np.zeros(ratings.shape)
        if len(used):
            proba[:, used] = StrengthModel(*said, measure_independence(*said)).fit()
        return proba
