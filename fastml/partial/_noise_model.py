"""What is known of how the tags differ from the true labels."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from fastml import _fields as f
from fastml._core.arrays import (
    Bools,
    Floats,
    Indices,
    Matrix,
    column_means,
    column_sums,
    scale_rows,
)
from fastml._labels import check_labels
from fastml._sharing import is_dask
from fastml._solvers.calibration import Signals
from fastml._solvers.groups import MIN_EXAMPLES
from fastml._solvers.layout import Layout, Shortlist
from fastml._solvers.noise.posterior import Cells, Table, posterior, shift_to_total
from fastml._solvers.noise.selection import looks_random, without_one_sided
from fastml._solvers.noise.shares import Total, estimate_share, share
from fastml._verdicts import Verdicts, check_verdicts
from fastml.metrics._inputs import check_scores

# Fewer checked rows than this give no interval worth having.
_MIN_SAMPLE = 5


@dataclass(repr=False, eq=False, init=False)
class NoiseModel:
    """Which tags are false, which are missing, and how many; given held-out scores and verdicts.

    `NoiseAwareClassifier` has one as `noise_model_`. `from_scores` makes one from any model's
    out-of-fold scores, and `update` gives it verdicts. Printing it says what it knows.

    Attributes
    ----------
    proba : ndarray of shape (n_samples, n_labels)
        The probability that each label is true, tagged or not. For a large label set it is a
        csr_array of each row's tags and likeliest other labels.
    false_share, missing_share : float
        The share of the tags that are false, and of the true labels that have no tag.
    false_share_by_label, missing_share_by_label : ndarray of shape (n_labels,)
    basis : {"lower bound", "random sample", "true labels per row"}
        What the shares are. Tags alone cannot show errors that follow the features, so without
        a random sample of checked rows, or a known number of true labels, they are lower bounds.
    false_share_interval, missing_share_interval : (float, float) or None
        95% intervals, if there is a random sample.
    false_share_intervals, missing_share_intervals : ndarray of shape (n_labels, 2), or None
    n_verdicts, n_random_rows : int
    has_learnt : bool
        Whether the verdicts showed noise that the tags alone did not.
    """

    _table: Table
    # Labels whose tags stay as they are, unless a person says otherwise.
    _trusted: Bools
    _true_labels_per_row: float | None
    proba: Matrix
    basis: Literal["lower bound", "random sample", "true labels per row"]
    false_share: float
    missing_share: float
    false_share_by_label: Floats
    missing_share_by_label: Floats
    false_share_interval: tuple[float, float] | None
    missing_share_interval: tuple[float, float] | None
    false_share_intervals: Floats | None
    missing_share_intervals: Floats | None
    n_verdicts: int
    n_random_rows: int
    has_learnt: bool

    @classmethod
    def from_scores(cls, Y: Any, scores: Any) -> Self:
        """Audit the tags `Y`, given each row's scores from a model that was fitted without it."""
        tags = check_labels(Y)
        scores, weights = check_scores(scores, tags).astype(float), np.ones(len(tags))
        centre, judged = column_means(scores), tags.sum(axis=0) >= MIN_EXAMPLES
        signals = Signals(scores - centre, centre, tags, weights)
        rates = signals.estimate_rates(judged)[0]
        table = Table(tags, signals.calibrate(rates)[1], weights, rates, np.empty((len(tags), 0)))
        return cls._fitted(table, ~judged, None, None)

    def update(self, verified: Any, *, random_rows: Any = None) -> Self:
        """A new model, with these verdicts in place of any earlier ones. No scorer is refitted.

        The arguments are those of `NoiseAwareClassifier.fit`, with positions and not names.
        """
        self._require_rows("update")
        verdicts = check_verdicts(verified, random_rows, self.proba.shape, None, None)
        return self._fitted(self._table, self._trusted, self._true_labels_per_row, verdicts)

    def __str__(self) -> str:
        def stated(value: float, interval: tuple[float, float] | None) -> str:
            if interval is not None:
                return f"{value:.1%} (95% interval {interval[0]:.1%} to {interval[1]:.1%})"
            return f"{'at least' if self.basis == 'lower bound' else 'about'} {value:.1%}"

        reason = {
            "lower bound": "These are lower bounds: the shares cannot be known without checking "
            "some rows drawn at random.",
            "random sample": f"That takes {self.n_random_rows:,} checked rows as a random sample.",
            "true labels per row": "That follows from the given number of true labels in a row.",
        }[self.basis]
        return (
            f"False tags: {stated(self.false_share, self.false_share_interval)} of the tags.\n"
            f"Missing tags: {stated(self.missing_share, self.missing_share_interval)} of the true "
            f"labels.\n{reason}"
        )

    def __repr__(self) -> str:
        shares = f"false_share={self.false_share:.3f}, missing_share={self.missing_share:.3f}"
        return f"NoiseModel({shares}, basis={self.basis!r})"

    @classmethod
    def _fitted(
        cls, table: Table, trusted: Bools, per_row: float | None, verdicts: Verdicts | None
    ) -> Self:
        self = cls()
        self._table, self._trusted, self._true_labels_per_row = table, trusted, per_row
        layout, none = table.layout, np.arange(0)
        verdicts = verdicts or Verdicts(none, none, np.zeros(0, bool), none, none)
        (cells, unlisted), sample = (
            _checked_cells(verdicts, layout),
            _random_sample(table, verdicts),
        )
        checked = layout.find(*cells[:2])
        usable = without_one_sided(cells.is_true, table.tags[checked], np.isin(cells.rows, sample))
        proba, self.has_learnt = posterior(
            table, cells.take(usable & (table.weights[cells.rows] > 0))
        )
        n_single = np.count_nonzero(~np.isin(verdicts.rows, verdicts.whole_rows))
        self.n_verdicts = int(len(verdicts.whole_rows) * layout.shape[1] + n_single)
        self.n_random_rows = len(sample) if len(sample) >= _MIN_SAMPLE else 0

        def with_verdicts(values: Floats) -> Matrix:
            values[checked] = cells.is_true
            return layout.matrix(values) + unlisted if unlisted.nnz else layout.matrix(values)

        predicted = layout.matrix(proba)[sample]
        if per_row is not None:
            proba[checked] = cells.is_true
            proba = _with_true_labels_per_row(proba, table, per_row)
        self._choose_basis()
        # A lower bound is only what uniform noise and the verdicts show.
        known = with_verdicts(table.uniform_posterior() if self.basis == "lower bound" else proba)
        self._measure_shares(known, sample, known[sample] - predicted)
        if per_row != 1:
            proba[table.tags & layout.of_labels(trusted)] = 1
        self.proba = with_verdicts(proba)
        return self

    def _require_rows(self, purpose: str) -> None:
        if is_dask(self.proba):
            raise ValueError(
                f"This was fitted on a cluster, but {purpose} needs the rows in one process. "
                "Fit to a part of the data that fits in memory."
            )

    def _choose_basis(self) -> None:
        self.basis = "lower bound" if self._true_labels_per_row is None else "true labels per row"
        if self.n_random_rows:
            self.basis = "random sample"

    def _measure_shares(self, proba: Matrix, sample: Indices, errors: Matrix) -> None:
        tags, weights = self._table.layout.matrix(self._table.tags), self._table.weights
        errors = scale_rows(errors, weights[sample])
        if sparse.issparse(proba):
            true = column_sums(proba * tags, weights)
        else:  # without another matrix of rows x labels
            true = np.einsum("i,ij,ij->j", weights, proba, tags)
        kept = Total(true, errors * tags[sample])
        false = Total(np.maximum(column_sums(tags, weights) - kept.predicted, 0), -kept.errors)
        absent = np.maximum(column_sums(proba, weights) - kept.predicted, 0)
        for kind, wrong in ("false", false), ("missing", Total(absent, errors - kept.errors)):
            by_label = share(wrong.predicted, kept.predicted)
            value = share(wrong.pooled().predicted, kept.pooled().predicted)
            interval = intervals = None
            if self.n_random_rows:
                sizes = int(np.count_nonzero(weights)) - len(sample), weights[weights > 0].mean()
                value, bounds = estimate_share(wrong.pooled(), kept.pooled(), *sizes)
                interval, intervals = (
                    tuple(bounds[0].tolist()),
                    estimate_share(wrong, kept, *sizes)[1],
                )
                by_label = np.clip(by_label, *intervals.T)
            results = {"": float(value[0]), "_by_label": by_label}
            for suffix, result in (
                results | {"_interval": interval, "_intervals": intervals}
            ).items():
                setattr(self, f"{kind}_share{suffix}", result)


def _checked_cells(verdicts: Verdicts, layout: Layout) -> tuple[Cells, Matrix]:
    """The checked cells that `layout` has, in order; and a matrix of true ones that it lacks."""
    n_labels, (rows, labels) = layout.shape[1], layout.take(verdicts.whole_rows)[0].cells()
    listed = layout.has(verdicts.rows, verdicts.labels)
    own = (verdicts.rows * n_labels + verdicts.labels)[listed]
    places = np.append(own, verdicts.whole_rows[rows] * n_labels + labels)
    places, first = np.unique(places, return_index=True)
    is_true = np.append(verdicts.is_true[listed], np.zeros(len(rows), bool))[first]
    lacking = Cells(*verdicts[:3]).take(verdicts.is_true & ~listed)
    unlisted = sparse.csr_array((lacking.is_true.astype(float), lacking[:2]), layout.shape)
    return Cells(places // n_labels, places % n_labels, is_true), unlisted


def _random_sample(table: Table, verdicts: Verdicts) -> Indices:
    """The rows that are said to be random; or else those checked whole, unless they look chosen."""
    counted, layout = table.weights > 0, table.layout
    if verdicts.random_rows is not None:
        return verdicts.random_rows[counted[verdicts.random_rows]]
    proba, is_whole = posterior(table)[0], np.isin(np.arange(len(counted)), verdicts.whole_rows)
    statistics = [
        layout.row_max(np.where(table.tags, -proba, -1)),
        layout.row_max(proba * ~table.tags),
        layout.row_sums(table.tags),
    ]
    sample = np.flatnonzero(is_whole[counted])
    is_random = len(sample) and looks_random([values[counted] for values in statistics], sample)
    return np.flatnonzero(is_whole & counted & is_random)


def _with_true_labels_per_row(proba: Floats, table: Table, per_row: float) -> Floats:
    """With 1, a row's labels exclude each other. Otherwise only the mean is pinned."""
    is_open, layout = (proba > 0) & (proba < 1), table.layout
    if per_row == 1:
        odds = np.divide(proba, 1 - proba, out=np.zeros(proba.shape), where=is_open)
        shares = odds / layout.of_rows(layout.row_sums(odds) + 1e-300)
        shares *= layout.of_rows(layout.row_max(proba) < 1)
        is_open &= layout.of_rows(layout.row_max(table.tags))
        return np.where(is_open, np.clip(shares, 1e-12, 1 - 1e-12), proba)
    weights = np.broadcast_to(layout.of_rows(table.weights), proba.shape)
    excess = np.sum(weights * proba) - per_row * table.weights.sum()
    # Too many labels means false tags, and too few means missing ones.
    is_open &= table.tags == (excess > 0)
    logits, weights = logit(proba[is_open]), weights[is_open]
    shift = shift_to_total(logits, weights, np.sum(weights * proba[is_open]) - excess)
    proba[is_open] = np.clip(expit(logits + shift), 1e-12, 1 - 1e-12)
    return proba


_SHARE_FIELDS = {
    f"{kind}_share{suffix}": check
    for kind in ("false", "missing")
    for suffix, check in {
        "": f.number(0, 1),
        "_by_label": f.probabilities("labels"),
        "_interval": f.nullable(f.sequence(f.number(0, 1), 2, tuple)),
        "_intervals": f.nullable(f.probabilities("labels", 2)),
    }.items()
}


def _table_field(table: Table, sizes: f.Sizes) -> None:
    shortlist = getattr(table, "shortlist", None)
    axes = ("rows", "labels") if shortlist is None else ("cells",)
    f.record(
        Table,
        tags=f.booleans(*axes),
        logits=f.floats(*axes),
        weights=f.floats("rows", low=0),
        rates=f.probabilities("labels"),
        embedding=f.floats("rows", "coordinates"),
        shortlist=f.nullable(
            f.record(
                Shortlist,
                starts=f.integers("rows+1"),
                labels=f.integers("cells", below="labels"),
                n_labels=f.count("labels"),
            )
        ),
    )(table, sizes)
    if shortlist is not None:
        ends, sizes_of_rows = shortlist.starts[[0, -1]].tolist(), np.diff(shortlist.starts)
        f.require(ends == [0, sizes["cells"]] and np.all(sizes_of_rows > 0), "lacks some rows")


NOISE_MODEL_FIELD = f.record(
    NoiseModel,
    _table=_table_field,
    _trusted=f.booleans("labels"),
    _true_labels_per_row=f.nullable(f.number(0)),
    proba=f.probability_matrix("rows", "labels"),
    basis=f.one_of("lower bound", "random sample", "true labels per row"),
    n_verdicts=f.count(low=0),
    n_random_rows=f.count(low=0),
    has_learnt=f.boolean,
    **_SHARE_FIELDS,
)
