"""The audit as its users read it: ranked lists of wrong tags, and the cleaned labels."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastml import _fields as f
from fastml._classifier import PartialLabelClassifier
from fastml._cluster import blocks_of, compute, task
from fastml._core.arrays import Matrix, like, pick
from fastml._sharing import is_dask
from fastml._validation import check_real
from fastml.partial._cleaning import Cleaning, Request, below, clean, cleaned_labels, rank_cells
from fastml.partial._noise_model import NOISE_MODEL_FIELD, NoiseModel


class SuspectLabel(NamedTuple):
    """A tag that may be false or missing, and the probability that its label is true.

    `row` and `label` are positions.
    """

    row: int
    label: int
    confidence: float
    row_name: str
    label_name: str


def _rank_with_values(proba: Matrix, listed: Matrix, *order: Any) -> tuple[Any, ...]:
    rows, labels = rank_cells(proba, listed, *order)
    return rows, labels, pick(proba, rows, labels)


def _rank_partitions(
    proba: Any, listed: Any, likeliest_first: bool, limit: int | None
) -> tuple[Any, ...]:
    """Each partition ranks its own cells, and only those are gathered."""
    pairs = zip(blocks_of(proba), blocks_of(listed), strict=True)
    ranked = compute(task(_rank_with_values, *pair, likeliest_first, limit) for pair in pairs)
    rows, labels, values = map(np.concatenate, zip(*ranked, strict=True))
    rows += np.repeat(np.cumsum([0, *proba.chunks[0][:-1]]), [len(own[0]) for own in ranked])
    order = np.lexsort((labels, rows, -values if likeliest_first else values))[:limit]
    return rows[order], labels[order], values[order]


class AuditingClassifier(PartialLabelClassifier):
    """A classifier whose fit leaves a `noise_model_`, which these methods read."""

    _fitted: ClassVar[dict[str, f.Check]] = {
        "label_confidence_": f.diagnostic(f.probability_matrix("rows", "labels")),
        "noise_model_": f.diagnostic(NOISE_MODEL_FIELD),
        "row_names_": f.diagnostic(f.names("rows")),
        "unjudged_labels_": f.integers("unjudged", below="labels"),
    }
    noise_model_: NoiseModel
    label_confidence_: Matrix

    @property
    def label_proba_(self) -> Matrix:
        return like(self.noise_model_.proba, self.label_confidence_)

    def suspect_labels(
        self,
        *,
        max_confidence: float = 0.5,
        limit: int | None = None,
        row_names: Sequence[Any] | None = None,
        label_names: Sequence[Any] | None = None,
    ) -> list[SuspectLabel]:
        """The training candidates that are likeliest to be false, worst first.

        Verified candidates and unjudged labels are never listed. An empty list does not mean that
        the tags are clean: see `noise_model_`.

        Parameters
        ----------
        max_confidence : float, default=0.5
            List those whose `label_confidence_` is lower. 1 ranks every candidate.
        limit : int, optional
            List at most this many.
        row_names, label_names : sequences, optional
            By default the index and columns of the DataFrames given to `fit`, or else positions.

        Returns
        -------
        list of named tuples (row, label, confidence, row_name, label_name)
        """
        self._require_audit("label_confidence_")
        proba = self.label_confidence_
        listed = below(proba, check_real(max_confidence, "max_confidence", low=0, high=1))
        return self._ranked(proba, listed, False, limit, row_names, label_names)

    def missing_labels(
        self,
        *,
        min_confidence: float = 0.5,
        limit: int | None = None,
        row_names: Sequence[Any] | None = None,
        label_names: Sequence[Any] | None = None,
    ) -> list[SuspectLabel]:
        """The absent tags that are likeliest to be true, likeliest first.

        Without verdicts none passes 0.5, but ``min_confidence=0`` with a `limit` ranks them.

        Parameters
        ----------
        min_confidence : float, default=0.5
            List those whose `label_proba_` is higher.
        limit, row_names, label_names
            As for `suspect_labels`.

        Returns
        -------
        list of named tuples (row, label, confidence, row_name, label_name)
        """
        listed = self._missing(min_confidence)
        return self._ranked(self.noise_model_.proba, listed, True, limit, row_names, label_names)

    def cleaned_labels(
        self,
        *,
        max_confidence: float | None = None,
        add_missing: bool = False,
        min_confidence: float | None = None,
    ) -> Matrix:
        """The training labels with every verdict, and with the changes that the evidence supports.

        An unchecked tag goes only if a random sample shows that this leaves fewer wrong cells, or
        if it is false beyond doubt. `cleaning` gives the same labels, and says what they cost.

        Parameters
        ----------
        max_confidence : float, optional
            Remove instead the tags that `suspect_labels` lists for it, whatever the evidence.
        add_missing : bool, default=False
            Also add missing tags, by the same rule.
        min_confidence : float, optional
            Add instead those that `missing_labels` lists for it. It is 0.5 if only
            `max_confidence` is given.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), in the form of `predict`
            Or a csr_array or a Dask array, if `label_confidence_` is one.
        """
        self._require_audit("label_confidence_")
        if not (add_missing or hasattr(self, "noise_model_")):  # format 1 has only confidences
            least = 0.5 if max_confidence is None else max_confidence
            suspects = below(
                self.label_confidence_, check_real(least, "max_confidence", low=0, high=1)
            )
            return self._like_y((self.label_confidence_ > 0) > suspects)
        request = Request(max_confidence, add_missing, min_confidence)
        labels = cleaned_labels(self._audited_tags(), self.noise_model_, request)
        return self._like_y(like(labels, self.label_confidence_))

    def cleaning(
        self,
        *,
        max_confidence: float | None = None,
        add_missing: bool = False,
        min_confidence: float | None = None,
    ) -> Cleaning:
        """`cleaned_labels` as booleans, with the true tags that they are expected to lose."""
        request = Request(max_confidence, add_missing, min_confidence)
        tags = self._audited_tags()
        return clean(
            tags, self.noise_model_, request, self._names(None, self.n_labels_, "label_names")
        )

    def _audited_tags(self) -> Matrix:
        self._require_audit("noise_model_")
        if is_dask(self.label_confidence_):
            return self.label_confidence_ > 0
        table = self.noise_model_._table
        return table.layout.matrix(table.tags)

    def _missing(self, min_confidence: float) -> Matrix:
        self._require_audit("noise_model_")
        least = check_real(min_confidence, "min_confidence", low=0, high=1)
        proba = self.noise_model_.proba
        return (proba > least) > like(self.label_confidence_ > 0, proba)

    def _ranked(
        self,
        proba: Matrix,
        listed: Matrix,
        likeliest_first: bool,
        limit: int | None,
        row_names: Sequence[Any] | None,
        label_names: Sequence[Any] | None,
    ) -> list[SuspectLabel]:
        row_names = self._names(row_names, proba.shape[0], "row_names")
        label_names = self._names(label_names, self.n_labels_, "label_names")
        rank = _rank_partitions if is_dask(proba) else _rank_with_values
        found = rank(proba, listed, likeliest_first, limit)
        cells = zip(*(part.tolist() for part in found), strict=True)
        return [SuspectLabel(i, j, p, str(row_names[i]), str(label_names[j])) for i, j, p in cells]

    def _names(self, given: Sequence[Any] | None, count: int, what: str) -> Sequence[Any]:
        if given is not None and len(given) != count:
            raise ValueError(f"{what} needs {count} names, but has {len(given)}.")
        return getattr(self, f"{what}_", range(count)) if given is None else list(given)

    def _require_audit(self, attribute: str) -> None:
        check_is_fitted(self)
        if not (hasattr(self, attribute) and hasattr(self, "label_confidence_")):
            raise ValueError(
                "This model lacks its audit, because it was saved for prediction, which is the "
                "default. Fit it again, and save it with for_prediction=False or `fastml fit "
                "--keep-audit`. A fit on a cluster, or by a release before 0.2, cannot keep it."
            )
