"""The audit of a table."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fastml._checks.validation import check_integer
from fastml._core.arrays import Bools, like, to_dense
from fastml._io.align import without_columns
from fastml._runtime.atomic import PathLike, atomic_write
from fastml.audit import Audit
from fastml.audit.blocks import Ranked
from fastml.audit.cleaning import Request
from fastml.auditing import _patterns
from fastml.auditing._html import render
from fastml.auditing._verdict_file import COLUMNS, Census, Verdict, write_verdicts
from fastml.auditing.fitting import fit_table, table_pipeline
from fastml.auditing.matching import Matched, Matcher
from fastml.auditing.rows import Rows
from fastml.datasets import Dataset, find_case_variants, merge_case_variants
from fastml.partial import Cleaning, FewTagsWarning, NoiseAwareClassifier

# A finding's evidence: so many similar rows on each side, and so many features of this effect.
_N_SIMILAR = 2
_N_FEATURES = 5
_LEAST_EFFECT = 0.05
# Many more are asked for, since a word's effect is spread over its character n-grams.
_N_EXPLAINED = 300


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
    hidden = [*hidden, groups] if groups else list(hidden)
    matcher = Matcher(Rows(merge_case_variants(dataset), hidden))
    log = log or (lambda _: None)
    matched = matcher.read(verdicts, log)
    features = without_columns(matcher.rows.data, hidden)
    if model is None:
        model = table_pipeline(NoiseAwareClassifier(random_state=0), bool(features.text_columns))
    extras: dict[str, Any] = {"verified": matched.annotations}
    if groups:
        extras["groups"] = to_dense(dataset.X[:, [dataset.feature_names.index(groups)]])[:, 0]
    model = clone(model)
    with warnings.catch_warnings(action="ignore", category=FewTagsWarning):  # nothing is predicted
        X = fit_table(model, features, log, **extras)
    found = Audit(model[-1].noise_model_, matcher.rows.tags, features.label_names)
    return Report(matcher, model, X, matched, found, find_case_variants(dataset))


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
    audit : Audit
    annotations : Annotations
        The tags and the verdicts, as one long table.
    problems : list of str
        Why any verdicts were not applied.
    """

    def __init__(
        self,
        matcher: Matcher,
        model: Pipeline,
        X: Any,
        matched: Matched,
        audit: Audit,
        case_variants: list[list[str]],
    ) -> None:
        self._matcher = matcher
        self._rows = matcher.rows
        self._X = X
        self._matched = matched
        self.audit = audit
        self.annotations = matched.annotations
        self.data = matcher.rows.data
        self.model = model
        self.noise_model = audit.noise
        self.case_variants = case_variants
        self.problems = matched.problems

    def with_verdicts(self, verdicts: Sequence[Verdict]) -> Self:
        """A report with these verdicts in place of any others. It is quick: `model` stays."""
        matched = self._matcher.match(verdicts)
        audit = self.audit.update(matched.annotations)
        return type(self)(self._matcher, self.model, self._X, matched, audit, self.case_variants)

    def false_tags(
        self, limit: int | None = 30, *, max_confidence: float = 1, evidence: bool = True
    ) -> list[Finding]:
        """The unchecked tags that are likeliest to be false, worst first."""
        return self._findings(self.audit.false_tags(max_confidence, limit), evidence)

    def missing_tags(
        self, limit: int | None = 30, *, min_confidence: float = 0, evidence: bool = True
    ) -> list[Finding]:
        """The absent tags that are likeliest to be true, likeliest first."""
        return self._findings(self.audit.missing_tags(min_confidence, limit), evidence)

    def by_label(self) -> list[dict[str, Any]]:
        """For each label: its tags, the shares with any intervals, and what remains.

        `remaining` is the number of wrong cells that `cleaned(add_missing=True)` is expected to
        hold. It is None for an unjudged label, and unless random samples cover all the rows.
        """
        noise = self.noise_model
        unjudged = set(self.model[-1].unjudged_labels_.tolist())
        n_tags = self._rows.tags.sum(axis=0)
        is_sampled = noise.basis == "random sample"

        def interval(intervals: Any, j: int) -> list[float] | None:
            return None if intervals is None else intervals[j].tolist()

        def remaining(j: int) -> float | None:
            return float(self.audit.remaining[j]) if is_sampled and j not in unjudged else None

        return [
            {
                "label": name,
                "n_tags": int(n_tags[j]),
                "is_judged": j not in unjudged,
                "remaining": remaining(j),
                "false_share": float(noise.false_share_by_label[j]),
                "false_interval": interval(noise.false_share_intervals, j),
                "missing_share": float(noise.missing_share_by_label[j]),
                "missing_interval": interval(noise.missing_share_intervals, j),
            }
            for j, name in enumerate(self.data.label_names)
        ]

    def by_rater(self) -> Any:
        """A DataFrame with a row for each rater, the best first. See `Audit.by_rater`."""
        return self.audit.by_rater()

    def agreement(self) -> Any:
        """Krippendorff's alpha for each label, as a Series. It needs the `raters` extra."""
        return self.audit.agreement()

    def rows_to_rate(self, n_rows: int = 100) -> Any:
        """The rows that most need one more rater, as a DataFrame of `row`, `id` and `raters`."""
        import pandas as pd

        rows = self.audit.rows_to_rate(n_rows).tolist()
        ids = [self._rows.ids[row] for row in rows]
        raters = [list(self.audit.ratings.of_row(row)) for row in rows]
        return pd.DataFrame({"row": rows, "id": ids, "raters": raters})

    def confused_tags(self) -> list[tuple[str, str, float]]:
        """(A tag, a label, in about how many rows that tag is false while that label is true)."""
        names = self.data.label_names
        pairs = _patterns.confused_labels(self.audit.blocks.tags, self.noise_model.proba)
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
        batch = []
        turns = self._turns(self._matched.checked)
        for row, is_random in islice(turns, check_integer(n_rows, "n_rows", low=1)):
            verdict = self._blank_verdict(row, is_random)
            for name, text in self._rows.content(row).items():
                verdict.notes[f"{name}_" if name.lower() in COLUMNS else name] = text
            batch.append(verdict)
        return batch

    def save_batch(self, path: PathLike, n_rows: int = 100) -> None:
        """Write `next_batch` as a CSV file or a workbook, to fill in and give back as verdicts."""
        write_verdicts(self.next_batch(n_rows), path)

    def cleaned(
        self,
        *,
        max_confidence: float | None = None,
        add_missing: bool = False,
        worst: int | None = None,
    ) -> Dataset:
        """The data with the labels of `cleaning`. With ratings, `Y_proba` takes their place."""
        cleaning = self.cleaning(
            max_confidence=max_confidence, add_missing=add_missing, worst=worst
        )
        return self._with_labels(cleaning)

    def cleaning(
        self,
        *,
        max_confidence: float | None = None,
        add_missing: bool = False,
        worst: int | None = None,
    ) -> Cleaning:
        """Every verdict and the changes that the evidence supports, with what they cost.

        Where several raters shared the rows it gives their consensus, additions included.
        It is refused if verdicts were given and none of them applies.

        Parameters
        ----------
        max_confidence : float, optional
            Remove instead every tag whose chance of being true is lower, whatever the evidence.
        add_missing : bool, default=False
            Also add missing tags: by the same rule, or with `max_confidence`, those over 0.5.
        worst : int, optional
            Remove only so many of the unchecked tags.
        """
        self._matched.require_applied()
        return self.audit.cleaning(Request(max_confidence, add_missing, worst=worst))

    def save_html(self, path: PathLike) -> None:
        """Write the report as one page with plots, which loads nothing from elsewhere."""
        with atomic_write(path) as file:
            file.write(render(self).encode(errors="replace"))

    def _with_labels(self, cleaning: Cleaning) -> Dataset:
        data = replace(self.data, Y=like(cleaning.labels, self.data.Y).astype(np.int32))
        if data.ratings is None:
            return data
        return replace(data, ratings=None, Y_proba=to_dense(self.noise_model.proba).copy())

    def _prepare(self) -> None:
        """Work out now what the page will ask for."""
        _ = self.audit.suspect_rows, self.audit.remaining, self._new_censuses

    def _turns(
        self, checked: Mapping[int, bool], passed_over: Set[int] = frozenset()
    ) -> Iterator[tuple[int, bool]]:
        shuffled = self._matcher.identities.shuffled
        return self.audit.next_rows(shuffled, checked, passed_over, self._matched.spent)

    def _blank_verdict(self, row: int, is_random: bool) -> Verdict:
        """It records the row as it is now, and if it is random, the rows that it is drawn from."""
        return Verdict(
            self._rows.ids[row],
            self._rows.tag_names(row),
            checked=None,
            is_random=is_random,
            fingerprint=self._matcher.identities.fingerprint(row),
            was_tagged=self._rows.tag_names(row),
            population=self._census_for(row) if is_random else None,
        )

    def _census_for(self, row: int) -> Census | None:
        """Any census that has it will do, since a population is the rows that share all theirs."""
        censuses = [*self._matched.censuses, *self._new_censuses]
        return next((census for census, is_member in censuses if is_member[row]), None)

    @cached_property
    def _new_censuses(self) -> list[tuple[Census, Bools]]:
        """Of each population that no sample speaks for."""
        found = []
        for place in range(len(self.noise_model.populations)):
            is_member = self.noise_model.members(place)
            if not any(known[is_member].all() for _, known in self._matched.censuses):
                census = self._matcher.censuses.take(is_member, self._matched.earlier_tags)
                found.append((census, is_member))
        return found

    def _findings(self, cells: Ranked, with_evidence: bool) -> list[Finding]:
        rows = self._rows
        names = self.data.label_names
        listed = zip(cells.rows.tolist(), cells.labels.tolist(), cells.proba.tolist(), strict=True)
        found = [
            Finding(i, rows.ids[i], names[j], proba, rows.content(i)) for i, j, proba in listed
        ]
        classifier = self.model[-1]
        if found and with_evidence and hasattr(classifier, "explain"):
            terms = self.model[0].get_feature_names_out()
            explanations = classifier.explain(
                self._X[cells.rows], cells.labels, X_train=self._X, n=_N_EXPLAINED
            )
            for finding, (with_tag, without, effects) in zip(found, explanations, strict=True):
                finding.similar_with = [i for i, _ in with_tag if i != finding.row][:_N_SIMILAR]
                finding.similar_without = [i for i, _ in without if i != finding.row][:_N_SIMILAR]
                finding.features = _by_word({terms[j]: effect for j, effect in effects})
        return found


def _by_word(effects: dict[str, float]) -> list[tuple[str, float]]:
    """The strongest, where a word also gets the effects of its character n-grams."""
    words = {name: effect for name, effect in effects.items() if ":~" not in name}
    for name, effect in effects.items():
        if name in words:
            continue
        column, _, gram = name.rpartition(":~")
        prefix = f"{column}:"
        in_column = [word for word in words if word.startswith(prefix)]
        owners = [word for word in in_column if gram in f" {word.removeprefix(prefix)} "]
        for word in owners:
            words[word] += effect / len(owners)
    strong = (pair for pair in words.items() if abs(pair[1]) >= _LEAST_EFFECT)
    return sorted(strong, key=lambda pair: -abs(pair[1]))[:_N_FEATURES]
