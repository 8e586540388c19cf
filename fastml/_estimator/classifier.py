"""What every classifier shares: scores, label sets and top-k lists, in the form asked for."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit, logit
from sklearn.base import ClassifierMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastml import _core, metrics
from fastml._checks import fields as f
from fastml._checks.validation import (
    check_integer,
    check_real,
    count_rows,
    in_label_order,
    take_rows,
)
from fastml._core.arrays import Bools, Floats, Indices, Matrix, to_dense
from fastml._estimator.base import MultilabelEstimator, WeightedEstimator
from fastml._estimator.cluster import (
    as_array,
    blocks_of,
    check_fixed_order,
    compute,
    loaded_together,
    map_beside,
    shared,
    sized_blocks,
    task,
)
from fastml._runtime.extras import require
from fastml._runtime.memory import require_memory, row_blocks
from fastml._runtime.sharing import is_dask
from fastml._solvers import label_sets
from fastml._solvers.linear import Linear
from fastml._solvers.noise import MAX_LOGIT
from fastml.metrics.scorers import score_response

Container: TypeAlias = Literal["array", "pandas", "polars", "dask"]

# The least score that a label can have and still be predicted.
_MARGIN = 1e-12
# Rows that a tree searches at a time.
_SEARCHED_ROWS = 20_000


class MultilabelClassifier(ClassifierMixin, MultilabelEstimator):
    """A `MultilabelEstimator` that predicts. A subclass also implements `_decision_function`."""

    def decision_function(self, X: Any, *, output: Container = "array") -> Any:
        """Score each label of each row, higher for the likelier. Use `predict` for the label sets.

        Most models predict the labels whose score is positive. `NoiseAwareClassifier` gives log
        odds, and its `threshold` may cut them elsewhere, or add a row's best label.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
        output : {"array", "pandas", "polars", "dask"}, default="array"
            A DataFrame's columns are `label_names_`, and a pandas one has the index of `X`.
            A Dask `X` is scored by partition, and "dask" leaves the result lazy.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), or (n_samples,) if `y` was a vector
        """
        if self._is_by_partition(X, output):
            return self._by_partition("decision_function", X, output)
        rows = self._check_queries(X)
        with self._running():
            scores = self._finish(self._decision_function(rows))
        return self._as_table(scores[:, 0] if self._is_binary else scores, X, output)

    def predict(
        self,
        X: Any,
        *,
        output: Container | Literal["names", "ranked", "sparse"] = "array",
        top_k: int | None = None,
        threshold: float | None = None,
    ) -> Any:
        """Predict the label set of each row. A `Pipeline` passes the options on.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
        output : {"array", "names", "ranked", "sparse", "pandas", "polars", "dask"}, default="array"
            "names" gives a list of `label_names_` for each row, or of positions if there are no
            names. "ranked" gives pairs of a name and its probability, or else its score, best
            first. Those two and "sparse" never hold a value for every row and label.
        top_k : int, optional
            Give each row its `top_k` best labels; with `threshold`, at most so many.
        threshold : float, optional
            Predict the labels whose probability is higher; without `predict_proba`, whose score is.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), 0/1 in the dtype of `y`; classes if it was a vector
        """
        if self._is_by_partition(X, output):
            return self._by_partition("predict", X, output, top_k=top_k, threshold=threshold)
        is_listed = output in ("names", "ranked", "sparse") and not getattr(self, "_is_binary", 0)
        rows = self._check_rows(X) if is_listed else self._check_queries(X)
        k = None if top_k is None else min(check_integer(top_k, "top_k", low=1), self.n_labels_)
        cut = None if threshold is None else self._as_score(threshold)
        if k is not None and cut is None and is_listed and output != "sparse":
            return self._top_lists(*self._top(rows, k), output)
        with self._running():
            parts = [self._choose(*block, k, cut) for block in self._blocks(rows, k or 1)]
        sizes, labels, scores = map(np.concatenate, zip(*parts, strict=True))
        starts = np.append(0, np.cumsum(sizes))
        if output == "sparse" and is_listed:
            ones = np.ones(len(labels), self._label_dtype)
            return sparse.csr_array((ones, labels, starts), (len(sizes), self.n_labels_))
        owners = np.repeat(np.arange(len(sizes)), sizes)
        if not is_listed:
            chosen = np.zeros((len(sizes), self.n_labels_), bool)
            chosen[owners, labels] = True
            return self._as_table(self._like_y(chosen), X, output)
        order = np.lexsort((-scores, owners)) if output == "ranked" else np.s_[:]
        items = self._items(labels[order], scores[order], output)
        return [items[start:stop] for start, stop in pairwise(starts.tolist())]

    def predict_top_k(self, X: Any, k: int) -> metrics.TopK:
        """Each row's `k` best labels, without holding a score for every row and label.

        Ties go to the earlier label. With fewer than `k` labels, all are listed.

        Returns
        -------
        indices, scores : ndarrays of shape (n_samples, k), best first
            The labels' positions, and their `decision_function`. Ranking metrics take the pair.
        """
        X = self._check_rows(X)
        k = min(check_integer(k, "k", low=1), self.n_labels_)
        require_memory(32 * k * count_rows(X), f"Listing {k:,} labels for each row", "Lower k.")
        return metrics.TopK(*self._top(X, k))

    def _top(self, X: Matrix, k: int) -> tuple[Indices, Floats]:
        with self._running():
            parts = [self._best(*block, k) for block in self._blocks(X, k)]
        if len(parts) == 1:
            return parts[0]
        labels, scores = zip(*parts, strict=True)
        return np.vstack(labels), np.vstack(scores)

    def _top_lists(self, labels: Indices, scores: Floats, output: str) -> list[list[Any]]:
        k = labels.shape[1]
        labels = labels if output == "ranked" else np.sort(labels)
        items = self._items(labels.ravel(), scores.ravel(), output)
        return [items[start : start + k] for start in range(0, len(items), k)]

    def _items(self, labels: Indices, scores: Floats, output: str) -> list[Any]:
        """The labels' names, or else their positions; if "ranked", with their values."""
        names = self.label_names_[labels] if hasattr(self, "label_names_") else labels
        if output != "ranked":
            return names.tolist()
        values = expit(scores) if self._has_probabilities() else scores
        return list(zip(names.tolist(), values.tolist(), strict=True))

    def _has_probabilities(self) -> bool:
        return hasattr(self, "predict_proba")

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose label set is predicted exactly, as in scikit-learn."""
        check_is_fitted(self)
        predicted, y, weights = self._respond("predict", X, y, sample_weight)
        if self._is_binary:
            from sklearn.metrics import accuracy_score  # it is slow to import

            return accuracy_score(y, predicted, sample_weight=weights)
        return score_response("subset_accuracy", self, predicted, self._ordered_truth(y), weights)

    def _respond(self, method: str, X: Any, *others: Any) -> list[Any]:
        """What `method` gives for `X`, and the `others` in memory and in the same order of rows."""
        if self._is_by_partition(X, "array"):
            return map_beside(shared(getattr(self._without_diagnostics(), method)), X, *others)
        X, *loaded = loaded_together(X, *others)
        return [getattr(self, method)(X), *loaded]

    @abstractmethod
    def _decision_function(self, X: Matrix) -> Floats:
        """Return a new (n_samples, n_labels) array, without changing the estimator."""

    def _score_blocks(self, X: Matrix) -> Iterator[Floats]:
        """`_decision_function` of consecutive blocks of rows, unless the batch must stay whole."""
        blocks = row_blocks(count_rows(X), 8 * self.n_labels_)
        if len(blocks) < 2 or self._needs_whole_batch():
            return iter([self._decision_function(X)])
        return (self._decision_function(take_rows(X, rows)) for rows in blocks)

    def _needs_whole_batch(self) -> bool:
        parts = self, *self.get_params().values()
        return any(getattr(part, "_is_transductive", False) for part in parts)

    def _is_by_partition(self, X: Any, output: str) -> bool:
        return is_dask(X) and output in ("array", "dask") and not self._needs_whole_batch()

    def _by_partition(self, method: str, X: Any, output: str, **options: Any) -> Any:
        check_is_fitted(self)
        check_fixed_order(X)
        blocks, sizes = sized_blocks(X, blocks_of(X))
        work = shared(partial(getattr(self._without_diagnostics(), method), **options))
        tasks = [task(work, block) for block in blocks]
        if output == "array":
            return np.concatenate(compute(tasks))
        first = compute([task(work, task(take_rows, blocks[0], slice(1)))])[0]
        return as_array(tasks, sizes, first.shape[1:], first.dtype)

    def _searches(self) -> bool:
        """Whether a row has scores only for the labels that `_search` finds."""
        return False

    def _search(self, X: Matrix) -> Matrix:
        """Canonical CSR with some scores in each row, all above `-MAX_LOGIT`."""
        raise NotImplementedError

    def _searched_scores(self, X: Matrix) -> Floats:
        """`_decision_function` of a model that searches."""
        found = self._search(X).tocoo()
        scores = np.full((X.shape[0], self.n_labels_), -MAX_LOGIT)
        scores[found.row, found.col] = found.data
        return scores

    def _blocks(self, X: Matrix, k: int) -> Iterator[tuple[Floats, Indices | None]]:
        """Scores of at least `k` labels for consecutive rows; and which labels, if not all."""
        if not self._searches():
            yield from ((scores, None) for scores in self._score_blocks(X))
            return
        for start in range(0, X.shape[0], _SEARCHED_ROWS):
            part = X[start : start + _SEARCHED_ROWS]
            found = self._search(part)
            if np.diff(found.indptr).min() >= k:
                yield label_sets.padded_rows(found)
            else:
                yield from ((scores, None) for scores in self._score_blocks(part))

    def _best(self, scores: Floats, labels: Indices | None, k: int) -> tuple[Indices, Floats]:
        places, best = _core.top_k(self._finish(scores, labels), k)
        return places if labels is None else np.take_along_axis(labels, places, axis=1), best

    def _choose(
        self, scores: Floats, labels: Indices | None, k: int | None, cut: float | None
    ) -> tuple[Indices, Indices, Floats]:
        """How many labels each row of a block gets; and those labels and their scores, in order."""
        if k is None and cut is None:
            scores, chosen = self._label_sets(scores, labels)
        else:
            scores = self._finish(scores, labels)
            chosen = scores > (-np.inf if cut is None else cut)
            if k is not None:
                chosen &= label_sets.in_top_k(scores, k)
        if labels is not None:
            chosen &= labels >= 0
        found = np.nonzero(chosen)[1] if labels is None else labels[chosen]
        return chosen.sum(axis=1), found, scores[chosen]

    def _label_sets(self, scores: Floats, labels: Indices | None) -> tuple[Floats, Bools]:
        """A block's finished scores, and the estimator's own choice among them."""
        scores = self._finish(scores, labels)
        return scores, scores > 0

    def _as_score(self, threshold: float) -> float:
        if hasattr(self, "predict_proba"):
            return float(logit(check_real(threshold, "threshold", low=0, high=1)))
        return check_real(threshold, "threshold", low=-np.inf)

    def _finish(self, scores: Floats, labels: Indices | None = None) -> Floats:
        """Keep the labels that were constant in training so."""
        for constant, limit, sign in (
            (self._never_on, np.minimum, -1),
            (self._always_on, np.maximum, 1),
        ):
            if len(constant):
                cells = np.s_[:, constant] if labels is None else np.isin(labels, constant)
                scores[cells] = limit(scores[cells], sign * _MARGIN)
        return scores

    def _like_y(self, chosen: Matrix) -> Matrix:
        if self._is_binary:
            return self.classes_[to_dense(chosen).ravel().astype(np.intp)]
        return chosen.astype(self._label_dtype)

    def _as_table(self, values: NDArray[Any], X: Any, output: str) -> Any:
        if output == "array":
            return values
        if self._is_binary:
            raise ValueError("y was a vector of classes, so output must be 'array'.")
        if output not in ("pandas", "polars"):
            raise ValueError(
                "output must be 'array', 'pandas' or 'polars', or for predict also 'names', "
                f"'ranked' or 'sparse', or 'dask' for a Dask X scored by partition, not {output!r}."
            )
        names = list(getattr(self, "label_names_", range(self.n_labels_)))
        if output == "polars":
            polars = require("polars", "polars", "A DataFrame")
            return polars.DataFrame(values, schema=list(map(str, names)), orient="row")
        import pandas as pd

        return pd.DataFrame(values, X.index if hasattr(X, "iloc") else None, names)

    def _in_label_order(self, values: Any, name: str) -> Any:
        return in_label_order(values, getattr(self, "label_names_", None), name)

    def _ordered_truth(self, y: Any) -> Any:
        return self._in_label_order(y, "y") if hasattr(y, "columns") or isinstance(y, dict) else y

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False, multi_label=True)
        return tags


class ProbabilisticClassifier(MultilabelClassifier):
    """A classifier whose scores are log odds, unless its base model has no probabilities."""

    def _has_probabilities(self) -> bool:
        estimator = getattr(self, "estimator", None)
        return estimator is None or hasattr(estimator, "predict_proba")

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any, *, output: Container = "array") -> Any:
        """The probability that each label is true. `decision_function` gives its log odds.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), or (n_samples, 2) if `y` was a vector
            Or a DataFrame, with `output` as for `decision_function`.
        """
        if self._is_by_partition(X, output):
            return self._by_partition("predict_proba", X, output)
        logits = self.decision_function(X)
        logits = np.column_stack([-logits, logits]) if self._is_binary else logits
        return self._as_table(expit(logits), X, output)

    def _finish(self, scores: Floats, labels: Indices | None = None) -> Floats:
        return super()._finish(scores, labels).clip(-MAX_LOGIT, MAX_LOGIT)


class LinearClassifier(MultilabelClassifier, WeightedEstimator):
    """A classifier whose scores are ``X @ coef_.T + intercept_``."""

    _fitted: ClassVar[dict[str, f.Check]] = {
        "coef_": f.floats("labels", "features"),
        "intercept_": f.floats("labels"),
    }

    def _adopt(self, model: Linear, cut: float) -> None:
        self.coef_ = model.weights.T
        self.intercept_ = model.intercept - cut

    def _decision_function(self, X: Matrix) -> Floats:
        return X @ self.coef_.T + self.intercept_


class PartialLabelClassifier(MultilabelClassifier):
    """A classifier whose `y` holds candidates: the true labels and some false ones."""

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The share of (candidate, non-candidate) pairs that are ranked in that order.

        It needs no true labels, and predicting every candidate earns nothing: see
        `metrics.candidate_score`. With one label there is nothing to rank, and it is the accuracy.
        """
        check_is_fitted(self)
        if self.n_labels_ == 1:
            return super().score(X, y, sample_weight)
        scores, y, weights = self._respond("decision_function", X, y, sample_weight)
        return score_response("candidate_score", self, scores, self._ordered_truth(y), weights)
