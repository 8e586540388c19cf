"""Metrics of label sets in which a tag implies its ancestors."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from fastml._core.arrays import Matrix
from fastml.metrics._sets import Agreement
from fastml.metrics.inputs import check_same_shape
from fastml.tags.matrices import check_label_matrix


def hierarchical_f1(
    Y: Any,
    predicted: Any,
    hierarchy: Any,
    *,
    label_names: Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: float = 0,
) -> float:
    """Micro-F1, once the true and the predicted labels have gained their ancestors. Best at 1.

    A wrong label under the right parent thus earns part of the credit. Ancestors count even if
    they have no column.

    Parameters
    ----------
    Y, predicted : array, DataFrame or sparse matrix of shape (n_samples, n_labels)
    hierarchy : Hierarchy, path, DataFrame or list of (parent, child)
    label_names : list of str, optional
        By default the columns of a DataFrame, or else the labels that `hierarchy` was loaded with.
    sample_weight : array of shape (n_samples,), optional
    zero_division : {0, 1}, default=0
        The value if no label is true or predicted.
    """
    truth, predicted = _with_ancestors(Y, predicted, hierarchy, label_names)
    return Agreement.of(truth, predicted, sample_weight, zero_division).micro_f1()


def _with_ancestors(Y: Any, predicted: Any, source: Any, label_names: Any) -> list[Matrix]:
    # Late, so that the other metrics do not wait for the file readers.
    from fastml._io.align import take_columns
    from fastml._io.hierarchy import match_labels, names_of_columns
    from fastml._io.loading import read_hierarchy

    if label_names is None:
        label_names = getattr(Y, "columns", getattr(predicted, "columns", None))
    truth = check_label_matrix(Y)
    predicted = check_label_matrix(predicted, "predicted")
    check_same_shape(predicted.shape, truth, "predicted")
    hierarchy = read_hierarchy(source)
    labels = names_of_columns(truth, label_names, hierarchy)
    hierarchy = match_labels(hierarchy, labels)
    names = labels + sorted(hierarchy.ancestors(labels) - set(labels))
    ancestry = hierarchy.for_labels(names).ancestry()
    return [ancestry.raised(take_columns(one, labels, names)) for one in (truth, predicted)]
