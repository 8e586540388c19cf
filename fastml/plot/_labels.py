"""Figures of labels and their probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.calibration import calibration_curve

from fastml._checks.validation import check_integer
from fastml._core.arrays import to_dense
from fastml.metrics.inputs import check_scores
from fastml.plot._style import axes, finish, literal
from fastml.tags.matrices import check_label_matrix, check_labels

# More names than this on an axis are set in smaller type.
_MAX_FULL_SIZE_NAMES = 24


def label_distribution(
    degrees: ArrayLike,
    *,
    label_names: Sequence[str] | None = None,
    candidates: ArrayLike | None = None,
    threshold: float | None = None,
    ax: Any = None,
) -> Any:
    """One row's degree for each label, with its `candidates` marked, and a line at `threshold`."""
    heights = np.asarray(degrees, np.float64)
    marked = np.ones(heights.shape, bool) if candidates is None else np.asarray(candidates) > 0
    if heights.ndim != 1 or marked.shape != heights.shape:
        raise ValueError("degrees and candidates are one row each, with a value for each label.")
    ax = axes(ax)
    places = np.arange(len(heights))
    for chosen, colour, name in ((marked, "C0", "candidate"), (~marked, "0.75", "not a candidate")):
        if chosen.any():
            ax.bar(
                places[chosen],
                heights[chosen],
                color=colour,
                label=None if candidates is None else name,
            )
    if threshold is not None:
        ax.axhline(threshold, color="C3", linestyle="--", label="threshold")
    _name_ticks(ax.xaxis, label_names, len(heights), rotation=30, ha="right")
    return finish(ax, "", "degree", legend=candidates is not None or threshold is not None)


def label_cooccurrence(
    Y: Any, *, label_names: Sequence[str] | None = None, max_labels: int = 40, ax: Any = None
) -> Any:
    """Of the examples that have the row's label, the share that have the column's.

    Of more than `max_labels` labels, only so many of the commonest are shown.
    """
    labels = check_label_matrix(Y)
    n_labels = labels.shape[1]
    limit = check_integer(max_labels, "max_labels", low=1)
    names = list(map(str, range(n_labels))) if label_names is None else label_names
    _check_names(names, n_labels)
    shown = np.sort(np.argsort(-labels.sum(axis=0), kind="stable")[:limit])
    labels = to_dense(labels[:, shown]).astype(np.float32)
    label_names = [names[j] for j in shown]
    shares = labels.T @ labels / np.maximum(labels.sum(axis=0), 1)[:, None]
    ax = axes(ax, 6.5, 5.5)
    off_diagonal = np.ma.array(shares, mask=np.eye(len(shares), dtype=bool))
    image = ax.imshow(off_diagonal, vmin=0, cmap="Blues")
    ax.figure.colorbar(image, ax=ax, label="share", shrink=0.8)
    _name_ticks(ax.xaxis, label_names, len(shares), rotation=45, ha="right")
    _name_ticks(ax.yaxis, label_names, len(shares))
    ax.set(xlabel="that also have", ylabel="examples with")
    if n_labels > limit:
        ax.set_title(f"the {limit} commonest of {n_labels:,} labels", fontsize="medium")
    return ax


def calibration(
    Y: Any, probabilities: Any, *, n_bins: int = 10, name: str | None = None, ax: Any = None
) -> Any:
    """How often labels are true, against their probability. Draw again on `ax` to add a model."""
    truth = check_labels(Y)
    observed, expected = calibration_curve(
        truth.ravel(),
        check_scores(probabilities, truth).ravel(),
        n_bins=check_integer(n_bins, "n_bins", low=2),
        strategy="uniform",
    )
    ax = axes(ax, 6, 4.5)
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color="0.6", linestyle="--", label="calibrated")
    ax.plot(expected, observed, marker="o", markersize=4, label=literal(name or "model"))
    return finish(ax, "predicted probability", "share that are true")


def _check_names(names: Sequence[str] | None, count: int) -> None:
    if names is not None and len(names) != count:
        raise ValueError(f"label_names needs {count} names, but has {len(names)}.")


def _name_ticks(axis: Any, names: Sequence[str] | None, count: int, **style: Any) -> None:
    _check_names(names, count)
    if count > _MAX_FULL_SIZE_NAMES:
        if names is None:
            return
        if "rotation" in style:
            style |= {"rotation": 90, "ha": "center"}
        style["fontsize"] = 300 / max(count, 30)
    shown = range(count) if names is None else names
    axis.set_ticks(range(count), [literal(name) for name in shown], **style)
