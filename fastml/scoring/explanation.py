"""Why a model scores a label as it does."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastml._core.arrays import (
    Bools,
    Floats,
    Indices,
    Matrix,
    like,
    pick,
    scale_rows,
    squared_row_norms,
    to_dense,
)
from fastml._solvers.calibration import Calibration
from fastml._solvers.kernels import Kernel
from fastml._solvers.layout import Shortlist
from fastml._solvers.many_labels.label_tree import Forest
from fastml._solvers.many_labels.one_vs_rest import OneVsRest, UnitRows
from fastml._solvers.scaling import Scaler
from fastml.scoring.predictor import KernelModel, LinearModel, Predictor, TreeModel

# Only a row's largest features are tried.
_MAX_FEATURES = 300


class Explanation(NamedTuple):
    """For one label of one row. Each list is of (position, value), the strongest first.

    `similar_with` and `similar_without` are training rows that have and lack the tag, and their
    similarity from 0 to 1. `features` are columns, and how much each adds to the log odds.
    """

    similar_with: list[tuple[int, float]]
    similar_without: list[tuple[int, float]]
    features: list[tuple[int, float]]


@dataclass
class KernelExplainer:
    kernel: Kernel
    weights: Floats
    calibration: Calibration
    # The training rows that are the kernel's points.
    point_rows: Indices

    def similarities(self, X: Matrix, known: Matrix | None) -> tuple[Indices, Floats]:
        """Training rows, and how similar each row of `X` is to them."""
        if known is None:
            return self.point_rows, self.kernel(X)
        points = self.kernel.scaler(like(X, self.kernel.points)).astype(np.float64)
        norms = squared_row_norms(points)
        points = points.tocsc() if sparse.issparse(points) else points
        around_X = replace(self.kernel, points=points, squared_norms=norms)
        near = np.vstack([around_X(known[rows]) for rows in around_X.blocks(known.shape[0])])
        return np.arange(len(near)), near.T

    def effects(self, row: Matrix, label: int) -> tuple[Indices, Floats]:
        """Columns, and how much the log odds fall when each is blanked."""
        mixing = self.calibration.mixing
        slope = self.calibration.link.slopes[label]
        weights = self.weights[:, label] if mixing is None else self.weights @ mixing[:, label]
        columns, copies = _blanked(row, self.kernel.scaler)
        near = self.kernel(copies)
        # A training row must not explain itself.
        scores = near @ np.where(near[0] < 1 - 1e-9, slope * weights, 0)
        return columns, scores[0] - scores[1:]


@dataclass
class LinearExplainer:
    """Similarity is the cosine of the scaled rows."""

    scaling: UnitRows
    model: OneVsRest | Forest
    calibration: Calibration

    def similarities(self, X: Matrix, known: Matrix | None) -> tuple[Indices, Floats]:
        if known is None:
            return np.arange(0), np.empty((X.shape[0], 0))
        rows = self._unit_rows(X)
        others = self._unit_rows(known)
        return np.arange(known.shape[0]), np.clip((others @ rows.T).T.toarray(), 0, 1)

    def effects(self, row: Matrix, label: int) -> tuple[Indices, Floats]:
        columns, copies = _blanked(row, self.scaling.scaler)
        cells = Shortlist(
            np.arange(len(columns) + 2),
            np.full(len(columns) + 1, label),
            len(self.calibration.centre),
        )
        if isinstance(self.model, Forest):
            scores = np.log(self.model.proba(self.scaling(copies), *cells.cells()))
        else:
            scores = self.model(self.scaling(copies))[:, label]
        logits = replace(self.calibration, competition=0.0)(scores, cells)
        return columns, logits[0] - logits[1:]

    def _unit_rows(self, X: Matrix) -> Matrix:
        scaled = self.scaling(X)
        return scale_rows(scaled, 1 / np.sqrt(squared_row_norms(scaled) + 1e-30))


def explainer_for(predictor: Predictor, point_rows: Any) -> KernelExplainer | LinearExplainer:
    """`point_rows` are the training rows that are a kernel's points, if it has a kernel."""
    model = predictor.model
    if isinstance(model, KernelModel):
        return KernelExplainer(model.kernel, model.weights, predictor.calibration, point_rows)
    if isinstance(model, LinearModel):
        return LinearExplainer(model.scaling, model.linear, predictor.calibration)
    assert isinstance(model, TreeModel)
    return LinearExplainer(model.scaling, model.forest, predictor.calibration)


def explain_rows(
    explainer: KernelExplainer | LinearExplainer,
    X: Matrix,
    labels: list[int],
    known: Matrix | None,
    tags: Matrix,
    n: int,
) -> list[Explanation]:
    rows, near = explainer.similarities(X, known)
    explanations = []
    for i, j in enumerate(labels):
        has_tag = pick(tags, rows, np.full(len(rows), j))
        columns, effects = explainer.effects(X[i : i + 1], j)
        with_tag = strongest(rows, near[i], has_tag, n)
        without = strongest(rows, near[i], ~has_tag, n)
        features = strongest(columns, effects, effects != 0, n)
        explanations.append(Explanation(with_tag, without, features))
    return explanations


def _blanked(row: Matrix, scaler: Scaler) -> tuple[Indices, Matrix]:
    """The row's largest columns; and the row, then copies with each at 0 or at its mean."""
    values = to_dense(row)[0].astype(float)
    sizes = np.abs(to_dense(scaler(row))[0])
    columns = np.argsort(-sizes)[: min(_MAX_FEATURES, np.count_nonzero(sizes))]
    shape = len(columns) + 1, len(values)
    cells = np.arange(1, len(columns) + 1), columns
    changes = sparse.csr_array(((scaler.centre - values)[columns], cells), shape)
    copies = sparse.csr_array(np.ones((shape[0], 1))) @ sparse.csr_array(values[None])
    return columns, sparse.csr_array(copies + changes).sorted_indices()


def strongest(positions: Indices, values: Floats, wanted: Bools, n: int) -> list[tuple[int, float]]:
    order = np.flatnonzero(wanted)[np.argsort(-np.abs(values[wanted]), kind="stable")[:n]]
    return list(zip(positions[order].tolist(), values[order].tolist(), strict=True))
