"""The probability that each label of each row is true, before and after a person's verdicts.

Tags and absent tags are two sides, with a model each. Before any verdict, a side has as many wrong
cells as uniform noise shows, or a few, ranked with the clues' usual weights. Verdicts fit a
hierarchical regression around that, and the two are averaged by their marginal likelihoods.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from fastml._core import threads
from fastml._core.arrays import Bools, Floats, Indices
from fastml._memory import row_blocks
from fastml._solvers.layout import Grid, Layout, Shortlist
from fastml._solvers.noise.evidence import (
    ABSENCE_WEIGHTS,
    TAG_WEIGHTS,
    WEIGHT_SPREADS,
    Evidence,
)
from fastml._solvers.noise.hierarchical import (
    Examples,
    Fit,
    Prior,
    fit_hierarchical,
    log_likelihood,
)
from fastml._solvers.noise.selection import find_reach
from fastml._solvers.sampling import sample_index

# Without verdicts, false and missing tags are presumed to be at least these shares of the tags.
_MIN_ERROR_SHARES = {True: 0.01, False: 0.001}
# However firmly the features rule a label out, it is true at this fraction of its frequency. Such
# exceptions look like light noise, so the allowance fades where the noise is far heavier.
_EXCEPTIONS = 0.05
# Uniform noise that explains this share of the tags is taken to be the only kind.
_CONCLUSIVE_SHARE = 0.35
# The sharpness of the soft clipping of log odds.
_SHARPNESS = 3.0
# Prior standard deviations: of the shared intercept, then of a label's intercept, its slope on its
# score, and its weights on the row's other tags and on the row's features.
_INTERCEPT_SPREAD = 2.5
_FAMILY_SPREADS = np.array([1.0, 0.2, 0.5, 0.7])
# Statistics come from a sample of this many cells, and a side learns from this many verdicts.
_MAX_SAMPLE_CELLS = 500_000
_MAX_EXAMPLES = 100_000
# One row's cells are not independent, so verdicts on fewer rows than this count only in part.
_CONVINCING_ROWS = 20
_LEAST_PROBABILITY = 1e-12
_MAX_SHIFT = 50.0


class Cells(NamedTuple):
    """Some cells of the label matrix, and whether each label is true."""

    rows: Indices
    labels: Indices
    is_true: Bools

    def take(self, wanted: Indices | Bools) -> "Cells":
        return Cells(self.rows[wanted], self.labels[wanted], self.is_true[wanted])


class _Block(NamedTuple):
    """For some rows: the tags, the clues, the rows' own features, and uniform noise's odds."""

    layout: Layout
    tags: Bools
    clues: Floats
    features: Floats
    uniform_odds: Floats


@dataclass
class Table:
    """The tags, and what a scorer makes of each row when it is held out."""

    tags: Bools
    logits: Floats
    weights: Floats
    rates: Floats
    # A few coordinates for each row, which are near for rows with similar features.
    embedding: Floats
    # If there is one, it has every tag, and `tags` and `logits` are its values.
    shortlist: Shortlist | None = None

    @property
    def layout(self) -> Layout:
        return self.shortlist or Grid((len(self.weights), len(self.rates)))

    def uniform_odds(self, layout: Layout, index: Any, frequencies: Floats) -> Floats:
        """The odds that a tag is false, if uniform noise is the only kind."""
        p = expit(self.logits[index])
        exceptions = _EXCEPTIONS * frequencies
        exceptions /= 1 + (self.rates / (4 * exceptions)) ** 2
        return layout.of_labels(self.rates) * (1 - p) / (p + layout.of_labels(exceptions))

    def frequencies(self) -> Floats:
        rows = np.s_[:] if self.shortlist else sample_index(len(self.weights))
        return self.layout.frequencies(expit(self.logits[rows]), self.weights[rows])

    def uniform_posterior(self, frequencies: Floats | None = None) -> Floats:
        """The labels' `frequencies` are needed if this is only a part of the rows."""
        if not self.rates.any():
            return self.tags.astype(float)
        proba = np.empty(self.tags.shape)
        frequencies = self.frequencies() if frequencies is None else frequencies
        for rows in row_blocks(len(self.weights), 32 * self.layout.width):
            layout, index = self.layout.take(rows)
            proba[index] = self.tags[index] / (1 + self.uniform_odds(layout, index, frequencies))
        return proba


class _Reader:
    """Gives the `_Block` of any rows of a table, by statistics from a sample of it."""

    def __init__(self, table: Table) -> None:
        rows = np.flatnonzero(table.weights)
        self.table = table
        self.row_bytes = 256 * table.layout.width + 512
        sample = rows[sample_index(len(rows))]
        self.sample = sample[:: 1 + len(sample) * table.layout.width // _MAX_SAMPLE_CELLS]
        # A sample would miss most of a shortlist's labels.
        rows = rows if table.shortlist else self.sample
        layout, index = table.layout.take(rows)
        self.evidence = Evidence(
            layout, table.tags[index], table.logits[index], table.weights[rows], table.rates
        )
        # So many labels get too few verdicts each to weigh features of their own.
        self.own_tags = self.evidence.predictors[: 0 if table.shortlist else None]

    def on(self, table: Table) -> Self:
        """A reader of other rows, with the same statistics."""
        other = copy(self)
        other.table = table
        return other

    def block(self, rows: Indices) -> _Block:
        table = self.table
        evidence = self.evidence
        layout, index = self.table.layout.take(rows)
        tags = table.tags[index]
        features = np.hstack([layout.columns(tags, self.own_tags), table.embedding[rows]])
        odds = table.uniform_odds(layout, index, evidence.frequencies)
        return _Block(layout, tags, evidence(layout, tags, table.logits[index]), features, odds)

    def blocks(self, rows: Indices) -> Iterator[tuple[slice, _Block]]:
        for part in row_blocks(len(rows), self.row_bytes):
            yield part, self.block(rows[part])


@dataclass
class Side:
    """The model of the cells that are tagged, or of those that are not."""

    is_tagged: bool
    fit: Fit | None = None
    # The posterior probability of `fit`, against that of the model without verdicts.
    credence: float = 0.0
    # How far uniform noise, and not the clues, ranks its cells before any verdict.
    uniformity: float = 0.0
    prior_centre: float = 0.0
    centre: float = 0.0
    # Cells less suspect than this are unlike any that was checked, and keep their prior.
    reach: float = -np.inf
    suspicions: Floats = field(init=False)
    clue_means: Floats = field(init=False)
    own_means: Floats = field(init=False)

    def measure(self, sample: _Block, weights: Floats) -> None:
        """Fit the model without verdicts, and centre the regression's inputs."""
        layout = sample.layout
        is_own = sample.tags == self.is_tagged
        counts = is_own * layout.of_rows(weights)
        n_cells = counts.sum() + 1e-9
        n_tags = np.sum(weights * layout.row_sums(sample.tags))
        shown = self.is_tagged * np.sum(counts * (1 - 1 / (1 + sample.uniform_odds))) / n_cells
        self.uniformity = min(shown / _CONCLUSIVE_SHARE, 1) ** 2
        offsets = self._offsets(sample)
        flat_clues = sample.clues.reshape(len(sample.clues), -1)
        self.clue_means = np.einsum("kc,c->k", flat_clues, counts.ravel()) / n_cells
        self.suspicions = self._suspicion(offsets[counts > 0])
        wrong = max(shown, _MIN_ERROR_SHARES[self.is_tagged] * min(n_tags / n_cells, 1))
        true_cells = counts.sum() * (1 - wrong if self.is_tagged else wrong)
        self.prior_centre = -shift_to_total(offsets[counts > 0], counts[counts > 0], true_cells)
        # Verdicts start from even odds for a tag, and for an absent one from fewer than the tags.
        start = 0.5 if self.is_tagged else np.log(n_tags / n_cells + 1e-9) - 2
        self.centre = np.sum(counts * offsets) / n_cells - start
        inputs = np.column_stack([np.ones(len(weights)), sample.features]) * weights[:, None]
        sizes, *sums = layout.moments(inputs, is_own)
        sums.insert(0, layout.label_sums(is_own * sample.clues[0], weights))
        self.own_means = np.transpose(sums / (sizes + 1e-9))

    def prior(self, block: _Block) -> Floats:
        """The probability that each label is true, if its cell is on this side."""
        logits = self._offsets(block) - self.prior_centre
        # The clues alone never make a cell likelier wrong than right: only uniform noise can.
        if self.is_tagged:
            limited = _at_least(logits, -2 * np.log(np.maximum(block.uniform_odds, 1)))
            return expit(limited + self.uniformity**4 * (logits - limited))
        return expit(-_at_least(-logits, 0.0))

    def __call__(self, block: _Block) -> Floats:
        if self.fit is None:
            return self.prior(block)
        a = self.fit.shared
        b = self.fit.own
        layout = block.layout
        offsets = self._offsets(block)
        logits = offsets - self.centre + np.einsum("k,k...->...", a[1:], block.clues)
        logits += layout.of_labels(b[:, 1]) * block.clues[0]
        logits += layout.products(block.features, b[:, 2:].T) if b.shape[1] > 2 else 0
        own = b[:, 0] - np.sum(b[:, 1:] * self.own_means, axis=1)
        logits += layout.of_labels(a[0] - a[1:] @ self.clue_means + own)
        credence = self.credence * (self._suspicion(offsets) >= self.reach)
        return credence * expit(logits) + (1 - credence) * self.prior(block)

    def learn(self, reader: _Reader, cells: Cells, counts: Floats, max_credence: float) -> Floats:
        """Fit to verdicts that are sorted by label. Return each one's held-out probability."""
        rows, places = np.unique(cells.rows, return_inverse=True)
        offsets, prior = np.empty((2, len(places)))
        shared = np.ones((len(places), 1 + len(self.clue_means)))
        own = np.ones((len(places), 1 + self.own_means.shape[1]))
        for part, block in reader.blocks(rows):
            here = np.flatnonzero((places >= part.start) & (places < part.stop))
            i = places[here] - part.start
            found = block.layout.find(i, cells.labels[here])
            offsets[here], prior[here] = self._offsets(block)[found], self.prior(block)[found]
            shared[here, 1:] = np.moveaxis(block.clues, 0, -1)[found] - self.clue_means
            own[here, 1:] = np.column_stack([block.clues[0][found], block.features[i]])
        own[:, 1:] -= self.own_means[cells.labels]
        sizes = 1, 1, len(reader.own_tags), reader.table.embedding.shape[1]
        self.fit = fit_hierarchical(
            Examples(offsets - self.centre, shared, own, cells.labels, cells.is_true, counts),
            Prior(
                np.append(_INTERCEPT_SPREAD, WEIGHT_SPREADS),
                np.repeat(np.arange(len(sizes)), sizes),
                _FAMILY_SPREADS,
            ),
            len(reader.table.rates),
        )
        self.reach = find_reach(self._suspicion(offsets), self.suspicions)
        unlearnt = log_likelihood(logit(_open(prior)), cells.is_true, counts)
        self.credence = min(float(expit(self.fit.log_evidence - unlearnt)), max_credence)
        return self.credence * expit(self.fit.held_out_logits) + (1 - self.credence) * prior

    def _suspicion(self, offsets: Floats) -> Floats:
        return -offsets if self.is_tagged else offsets

    def _offsets(self, block: _Block) -> Floats:
        """Log odds that each label is true, up to a constant, before any verdict."""
        usual = np.einsum(
            "k,k...->...", TAG_WEIGHTS if self.is_tagged else ABSENCE_WEIGHTS, block.clues
        )
        if self.uniformity == 0:
            return usual
        return usual - self.uniformity * (usual + np.log(block.uniform_odds + 1e-4))


class Posterior:
    """Both sides' models, measured on one table. They also apply to other rows of its data."""

    def __init__(self, table: Table) -> None:
        self.sides = [Side(True), Side(False)]
        self.reader = _Reader(table)
        sample = self.reader.block(self.reader.sample)
        for side in self.sides:
            side.measure(sample, table.weights[self.reader.sample])

    def __call__(self, table: Table) -> Floats:
        proba = np.empty(table.tags.shape)
        reader = self.reader.on(table)

        def fill(part: slice) -> None:
            block = reader.block(np.arange(part.start, part.stop))
            tagged, absent = (side(block) for side in self.sides)
            proba[table.layout.take(part)[1]] = _open(np.where(block.tags, tagged, absent))

        threads.map_beside_blas(fill, row_blocks(len(table.weights), reader.row_bytes))
        return proba

    def detached(self) -> Self:
        """A small copy, without the rows on which it was measured."""
        other = copy(self)
        none = np.empty((0, 0))
        other.reader = self.reader.on(Table(none > 0, none, none, none, none))
        other.sides = [copy(side) for side in self.sides]
        for side in other.sides:
            side.suspicions = none
        return other


def posterior(table: Table, verdicts: Cells | None = None) -> tuple[Floats, bool]:
    """Each label's probability of being true, and whether `verdicts` overturned the prior.

    A cell that has a verdict gets what the other verdicts predict for it.
    """
    model = Posterior(table)
    if verdicts is None:
        return model(table), False
    held_out = []
    max_credence = len(np.unique(verdicts.rows)) / _CONVINCING_ROWS
    for side in model.sides:
        cells, counts = _examples_for(side, table, verdicts)
        if len(counts) and (side.is_tagged or cells.is_true.any()):  # otherwise the prior is kept
            held_out.append((cells, side.learn(model.reader, cells, counts, max_credence)))
    proba = model(table)
    for cells, values in held_out:
        proba[table.layout.find(*cells[:2])] = _open(values)
    return proba, any(side.credence > 0.5 and side.reach == -np.inf for side in model.sides)


def _examples_for(side: Side, table: Table, verdicts: Cells) -> tuple[Cells, Floats]:
    """Its verdicts, sorted by label. Of too many, a sample of each outcome stands for the rest."""
    is_own = table.tags[table.layout.find(*verdicts[:2])] == side.is_tagged
    random = np.random.default_rng(0)
    counts = np.zeros(len(is_own))
    for outcome in True, False:
        cells = np.flatnonzero(is_own & (verdicts.is_true == outcome))
        kept = random.permutation(cells)[: _MAX_EXAMPLES // 2]
        counts[kept] = len(cells) / max(len(kept), 1)
    order = np.flatnonzero(counts)[np.argsort(verdicts.labels[counts > 0], kind="stable")]
    return verdicts.take(order), counts[order]


def _open(proba: Floats) -> Floats:
    """Exactly 0 and 1 are kept for cells that are not in doubt."""
    return np.clip(proba, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)


def shift_to_total(logits: Floats, weights: Floats, total: float) -> float:
    """What to add to `logits` for their weighted probabilities to sum to `total`, if they can."""

    def excess(shift: float) -> float:
        return float(np.sum(weights * expit(logits + shift))) - total

    if excess(-_MAX_SHIFT) >= 0 or excess(_MAX_SHIFT) <= 0:
        return -_MAX_SHIFT if total <= weights.sum() / 2 else _MAX_SHIFT
    return brentq(excess, -_MAX_SHIFT, _MAX_SHIFT, xtol=1e-10)


def _at_least(values: Floats, limit: Floats | float) -> Floats:
    """A smooth maximum, which keeps the values' order."""
    return np.logaddexp(_SHARPNESS * values, _SHARPNESS * limit) / _SHARPNESS
