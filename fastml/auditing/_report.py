"""The audit of a table."""

import os
import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fastml._atomic import PathLike, atomic_write
from fastml._core.arrays import Indices, Matrix, like, pick, to_dense
from fastml._validation import check_integer, check_real
from fastml.auditing import _patterns, _queue
from fastml.auditing._fitting import fit_table, table_pipeline
from fastml.auditing._html import render
from fastml.auditing._rows import Matched, Rows
from fastml.auditing._verdict_file import COLUMNS, Verdict, read_verdicts, write_verdicts
from fastml.datasets import Dataset, find_case_variants, merge_case_variants
from fastml.datasets._align import without_columns
from fastml.partial import FewTagsWarning, NoiseAwareClassifier, NoiseModel
from fastml.partial._audit import below, rank_cells

_N_SIMILAR, _N_FEATURES, _LEAST_EFFECT = 2, 5, 0.05


@dataclass
class Finding:
    """A tag that may be false or missing, with its evidence.

    Attributes
    ----------
    row : int
        Its position in the data set.
    id, label : str
    probability : float
        That the label is true of the row.
    content : dict
        The row's first columns, as text.
    similar_with, similar_without : list of int
        The most similar rows that have the tag, and that lack it.
    features : list of (str, float)
        The words or columns that count most, and how much each adds to the log odds.
    """

    row: int
    id: str
    label: str
    probability: float
    content: dict[str, str]
    similar_with: list[int] = field(default_factory=list)
    similar_without: list[int] = field(default_factory=list)
    features: list[tuple[str, float]] = field(default_factory=list)


def audit(
    dataset: Dataset,
    verdicts: Any = None,
    *,
    model: Pipeline | None = None,
    groups: str | None = None,
    hidden: Sequence[str] = (),
    log: Callable[[str], Any] | None = None,
) -> "Report":
    """Find a table's false and missing tags. Tags that differ only in case count as one.

    Parameters
    ----------
    dataset : Dataset
    verdicts : path, or list of paths or of Verdict, optional
        A verdict whose row has changed or gone earns a warning, and is not applied.
    model : Pipeline, optional
        A `TablePreprocessor` and a `NoiseAwareClassifier`, if the defaults will not do.
    groups : str, optional
        A column whose value near copies share. It is no feature.
    hidden : list of str
        Other columns that are no features, such as the names of images.
    log : callable, optional
        Is given each line of progress.
    """
    hidden = [*hidden, *([groups] if groups else [])]
    rows = Rows(merge_case_variants(dataset), hidden)
    matched, features = match_verdicts(rows, verdicts), without_columns(rows.data, hidden)
    if model is None:
        model = table_pipeline(NoiseAwareClassifier(random_state=0), bool(features.text_columns))
    extras = {"verified": matched.verified, "random_rows": matched.random_rows}
    if groups:
        extras["groups"] = to_dense(dataset.X[:, [dataset.feature_names.index(groups)]])[:, 0]
    with warnings.catch_warnings(action="ignore", category=FewTagsWarning):  # nothing is predicted
        X = fit_table(model := clone(model), features, log or (lambda _: None), **extras)
    return Report(rows, model, X, matched, find_case_variants(dataset))


def match_verdicts(rows: Rows, verdicts: Any) -> Matched:
    sources = [verdicts] if isinstance(verdicts, str | os.PathLike) else verdicts or []
    found = [v for s in sources for v in ([s] if isinstance(s, Verdict) else read_verdicts(s))]
    if problems := (matched := rows.match(found)).problems:
        first = " ".join(problems[:3])
        warnings.warn(f"{len(problems):,} verdicts are not applied. {first}", stacklevel=3)
    return matched


class Report:
    """What `audit` found.

    Attributes
    ----------
    data : Dataset
        The table, with tags that differ only in case merged as `case_variants` lists them.
    model : Pipeline
        Fitted to the corrected labels.
    noise_model : NoiseModel
        The shares of false and of missing tags, their intervals, and each cell's probability.
    problems : list of str
        Why any verdicts were not applied.
    """

    def __init__(
        self, rows: Rows, model: Pipeline, X: Any, matched: Matched, case_variants: list[list[str]]
    ) -> None:
        self._rows, self._X, self._matched = rows, X, matched
        self.data, self.model, self.case_variants = rows.data, model, case_variants
        self.noise_model: NoiseModel = model[-1].noise_model_
        self.problems, self._tags = matched.problems, like(rows.tags, self.noise_model.proba)

    def with_verdicts(self, verdicts: Sequence[Verdict]) -> Self:
        """A report with these verdicts in place of any others. It is quick: `model` stays."""
        report, matched = copy(self), self._rows.match(verdicts)
        report.noise_model = self.noise_model.update(
            matched.verified, random_rows=matched.random_rows
        )
        report._matched, report.problems = matched, matched.problems
        vars(report).pop("_suspects", None)
        return report

    def false_tags(
        self, limit: int | None = 30, *, max_confidence: float = 1, evidence: bool = True
    ) -> list[Finding]:
        """The unchecked tags that are likeliest to be false, worst first."""
        limit_of_doubt = check_real(max_confidence, "max_confidence", low=0, high=1)
        listed = self._tags * below(self.noise_model.proba, limit_of_doubt)
        return self._findings(self._ranked(listed, 1, limit), evidence)

    def missing_tags(
        self, limit: int | None = 30, *, min_confidence: float = 0, evidence: bool = True
    ) -> list[Finding]:
        """The absent tags that are likeliest to be true, likeliest first."""
        least = check_real(min_confidence, "min_confidence", low=0, high=1)
        listed = (self.noise_model.proba > least) > self._tags
        return self._findings(self._ranked(listed, -1, limit), evidence)

    def by_label(self) -> list[dict[str, Any]]:
        """For each label: its tags, the shares with any intervals, and what remains.

        `remaining` is the number of wrong cells that `cleaned(add_missing=True)` is expected to
        hold. It is None for an unjudged label, and without a random sample.
        """
        noise, unjudged = self.noise_model, set(self.model[-1].unjudged_labels_.tolist())
        remaining = _queue.doubts(noise.proba).sum(axis=0)
        unknown = [None] * len(remaining)
        columns = {
            "label": self.data.label_names,
            "n_tags": self._rows.tags.sum(axis=0).tolist(),
            "is_judged": [j not in unjudged for j in range(len(remaining))],
            "remaining": [
                count if noise.n_random_rows and j not in unjudged else None
                for j, count in enumerate(remaining.tolist())
            ],
        }
        for kind in "false", "missing":
            intervals = getattr(noise, f"{kind}_share_intervals")
            columns[f"{kind}_share"] = getattr(noise, f"{kind}_share_by_label").tolist()
            columns[f"{kind}_interval"] = unknown if intervals is None else intervals.tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def confused_tags(self) -> list[tuple[str, str, float]]:
        """(A tag, a label, in about how many rows that tag is false while that label is true)."""
        names, pairs = (
            self.data.label_names,
            _patterns.confused_labels(self._tags, self.noise_model.proba),
        )
        return [(names[i], names[j], count) for i, j, count in pairs]

    def tags_spelt_alike(self) -> list[tuple[str, str]]:
        """Pairs of labels that may be one. They are not merged."""
        return _patterns.names_spelt_alike(self.data.label_names)

    def conflicting_copies(self) -> list[list[int]]:
        """Sets of rows that have the same features but other tags."""
        return _patterns.conflicting_copies(self._rows.contents, self._rows.tags_of)

    def content(self, row: int) -> dict[str, str]:
        """A row's first columns, as text."""
        return self._rows.content(row)

    def next_batch(self, n_rows: int = 100) -> list[Verdict]:
        """What to check next: a random sample first, then mostly suspects. They await verdicts."""
        rows, done = self._rows, self._matched.whole_rows
        turns = _queue.queue(
            rows.shuffled, self._suspects, done, len(done), len(self._matched.random_rows)
        )
        return [
            Verdict(
                *(rows.ids[row], rows.tag_names(row), [], None, is_random, rows.fingerprints[row]),
                {name + "_" * (name in COLUMNS): text for name, text in rows.content(row).items()},
            )
            for row, is_random in islice(turns, check_integer(n_rows, "n_rows", low=1))
        ]

    def save_batch(self, path: PathLike, n_rows: int = 100) -> None:
        """Write `next_batch` as a CSV file or a workbook, to fill in and give back as verdicts."""
        write_verdicts(self.next_batch(n_rows), path)

    def cleaned(
        self, *, max_confidence: float = 0.5, add_missing: bool = False, worst: int | None = None
    ) -> Dataset:
        """The data with every verdict applied, and without tags under `max_confidence`.

        `worst` removes only so many of those. `add_missing` adds tags that are likelier than not.
        """
        proba, tags = self.noise_model.proba, self._tags
        cells = self._ranked(tags * below(proba, max_confidence), 1, worst)
        removed = sparse.csr_array((np.ones(len(cells[0]), bool), cells), tags.shape)
        added = (proba > 0.5) > tags if add_missing else proba == 1
        Y = ((tags * (proba > 0)) > like(removed, tags)) + added + (proba == 1)
        return replace(self.data, Y=like(Y, self.data.Y).astype(np.int32))

    def save_html(self, path: PathLike) -> None:
        """Write the report as one page with plots, which loads nothing from elsewhere."""
        with atomic_write(path) as file:
            file.write(render(self).encode(errors="replace"))

    @cached_property
    def _suspects(self) -> Indices:
        return _queue.suspect_order(self._tags, self.noise_model.proba)

    def _ranked(self, listed: Matrix, sign: int, limit: int | None) -> tuple[Indices, Indices]:
        return rank_cells(self.noise_model.proba, listed, sign < 0, limit)

    def _findings(self, cells: tuple[Indices, Indices], with_evidence: bool) -> list[Finding]:
        rows, names = self._rows, self.data.label_names
        parts = *cells, pick(self.noise_model.proba, *cells)
        found = [
            Finding(i, rows.ids[i], names[j], proba, rows.content(i))
            for i, j, proba in zip(*(part.tolist() for part in parts), strict=True)
        ]
        if found and with_evidence and hasattr(classifier := self.model[-1], "explain"):
            terms = self.model[0].get_feature_names_out()
            explanations = classifier.explain(self._X[cells[0]], cells[1], X_train=self._X, n=300)
            for finding, (with_tag, without, effects) in zip(found, explanations, strict=True):
                finding.similar_with = [i for i, _ in with_tag if i != finding.row][:_N_SIMILAR]
                finding.similar_without = [i for i, _ in without if i != finding.row][:_N_SIMILAR]
                finding.features = _by_word({terms[j]: effect for j, effect in effects})
        return found


def _by_word(effects: dict[str, float]) -> list[tuple[str, float]]:
    """The strongest, where a word also gets the effects of its character n-grams."""
    parts = [(name.rpartition(":~"), effect) for name, effect in effects.items() if ":~" in name]
    words = {name: effect for name, effect in effects.items() if ":~" not in name}
    for (column, _, gram), effect in parts:
        own = (name for name in words if name.startswith(f"{column}:"))
        for name in (owners := [n for n in own if gram in f" {n[len(column) + 1 :]} "]):
            words[name] += effect / len(owners)
    strong = (pair for pair in words.items() if abs(pair[1]) >= _LEAST_EFFECT)
    return sorted(strong, key=lambda pair: -abs(pair[1]))[:_N_FEATURES]
