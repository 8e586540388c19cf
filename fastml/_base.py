"""What every estimator shares: validation, the scikit-learn contract, threads and progress."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import ClassifierTags
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fastml import metrics
from fastml._core import threads
from fastml._core.arrays import Bools, Floats, Matrix
from fastml._memory import require_memory
from fastml._progress import reporting
from fastml._solvers.linear import Linear
from fastml._solvers.noise import MAX_LOGIT
from fastml._validation import as_numbers, check_features, check_labels

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
N_JOBS = [None, COUNT, Interval(Integral, None, -1, closed="right")]
FOLDS = Interval(Integral, 2, None, closed="left")
ESTIMATOR = [HasMethods(["fit", "predict"]), None]
RANK = [StrOptions({"auto", "full"}), COUNT]

# The least score that a label can have and still be predicted.
_MARGIN = 1e-12


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Check the parameters and forget the last fit, but bring it back if this one fails."""
    estimator._validate_params()
    before = vars(estimator)
    estimator.__dict__ = {name: value for name, value in before.items() if not name.endswith("_")}
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


class MultilabelEstimator(BaseEstimator, ABC):
    """An estimator fitted to features and a binary label matrix.

    A subclass implements `_fit` on validated arrays, and has `n_jobs` and `verbose` parameters.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"n_jobs": N_JOBS, "verbose": ["verbose"]}
    n_jobs: int | None
    verbose: bool | int

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model. If fitting fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            Finite features.
        y : array, DataFrame or sparse matrix of shape (n_samples, n_labels)
            Labels coded 0/1, -1/+1 or as booleans. A vector of two classes is one label.
        """
        with self._fitting(X, y) as (features, labels):
            self._fit(features, labels)
        return self

    @abstractmethod
    def _fit(self, X: Matrix, Y: Bools) -> None:
        """Set the fitted attributes, without writing to `X` or `Y`."""

    @contextmanager
    def _fitting(self, X: Any, y: Any) -> Iterator[tuple[Matrix, Bools]]:
        with all_or_nothing(self):
            features = check_features(X)
            validate_data(self, features if isinstance(X, list) else X, y, skip_check_array=True)
            labels = self._learn_labels(y)
            if len(labels) != features.shape[0]:
                raise ValueError(
                    f"X has {features.shape[0]} rows but y has {len(labels)}. y needs a row for "
                    "each row of X; transpose it if it is stored as labels x rows."
                )
            require_memory(
                32 * labels.size,
                f"Fitting {labels.shape[1]:,} labels of {len(labels):,} rows",
                "Drop the rarest labels, or fit on a sample of the rows.",
            )
            with self._running():
                yield features, labels

    @contextmanager
    def _running(self) -> Iterator[None]:
        with threads.limit(self.n_jobs), reporting(type(self).__name__, self.verbose):
            yield

    def _check_queries(self, X: Any) -> Matrix:
        # scikit-learn's checks cost as much as scoring a row, so they run only if they may object.
        if not hasattr(self, "n_labels_"):
            check_is_fitted(self)
        if hasattr(X, "columns"):
            # Wrong names are the cause; NaN from reindexing would be only the symptom.
            validate_data(self, X, reset=False, skip_check_array=True)
            X = check_features(X)
        else:
            X = check_features(X)
            if X.shape[1] != self.n_features_in_ or hasattr(self, "feature_names_in_"):
                validate_data(self, X, reset=False, skip_check_array=True)
        require_memory(
            24 * X.shape[0] * self.n_labels_,
            f"Scoring {self.n_labels_:,} labels of {X.shape[0]:,} rows",
            "Predict the rows in batches.",
        )
        return X

    def _learn_labels(self, y: Any) -> Bools:
        """Return `y` as a boolean matrix, and remember how to give predictions its form."""
        names = getattr(y, "columns", None)
        if not sparse.issparse(y):
            y = _as_label_array(y)
        self._is_binary = y.ndim == 1
        if self._is_binary:
            self.classes_ = _two_classes(y)
            Y = (y == self.classes_[1])[:, None]
        else:
            Y = check_labels(y, "y")
            # With classes [0, 1], scikit-learn's scorers would take two labels for one.
            self.classes_ = np.arange(Y.shape[1]) if Y.shape[1] != 2 else np.array([[0, 1], [0, 1]])
        self._label_dtype = y.dtype.str
        self.n_labels_ = Y.shape[1]
        if names is not None:
            self.label_names_ = np.array([str(name) for name in names], dtype=object)
        self._note_constant_labels(Y)
        return Y

    def _in_label_order(self, values: Any, name: str) -> Any:
        """Order a DataFrame's columns, a Series or a dict by the labels that they name."""
        if not (hasattr(self, "label_names_") and hasattr(values, "keys")):
            return values
        keys = [str(key) for key in values.keys()]  # noqa: SIM118
        if keys == [str(j) for j in range(len(keys))] and set(keys) != set(self.label_names_):
            return values  # numbered, not named
        if sorted(keys) != sorted(self.label_names_):
            raise ValueError(f"{name} must name the labels {list(self.label_names_)}, not {keys}.")
        originals = dict(zip(keys, values.keys(), strict=True))
        return np.transpose([values[originals[label]] for label in self.label_names_])

    def _note_constant_labels(self, Y: Bools) -> None:
        self._never_on = np.flatnonzero(~Y.any(axis=0))
        self._always_on = np.flatnonzero(Y.all(axis=0))

    def _warn_unconverged(self, what: str) -> None:
        message = f"{type(self).__name__}: {what} did not converge. Raise max_iter or tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _warn_if_most_unconverged(self, converged: list[bool]) -> None:
        """A few slow components are normal: they mix directions of nearly equal strength."""
        if (n_slow := converged.count(False)) > len(converged) / 2:
            self._warn_unconverged(f"{n_slow} of {len(converged)} components")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.classifier_tags = ClassifierTags(multi_class=False, multi_label=True)
        return tags


class MultilabelClassifier(ClassifierMixin, MultilabelEstimator):
    """A `MultilabelEstimator` that predicts. A subclass also implements `_decision_function`."""

    #: Checks of scikit-learn that the method itself rules out, for `check_estimator`.
    expected_failed_checks: ClassVar[dict[str, str]] = {}

    def decision_function(self, X: Any) -> Floats:
        """Score each label of each row. A positive score means that the label is predicted.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), or (n_samples,) if `y` was a vector
        """
        X = self._check_queries(X)
        with self._running():
            scores = self._decision_function(X)
        if len(self._never_on):
            scores[:, self._never_on] = np.minimum(scores[:, self._never_on], -_MARGIN)
        if len(self._always_on):
            scores[:, self._always_on] = np.maximum(scores[:, self._always_on], _MARGIN)
        return scores[:, 0] if self._is_binary else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the label set of each row.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), 0/1 in the dtype of `y`; classes if it was a vector
        """
        return self._like_y(self.decision_function(X) > 0)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose label set is predicted exactly, as in scikit-learn."""
        check_is_fitted(self)
        if self._is_binary:
            return super().score(X, y, sample_weight)
        return metrics.subset_accuracy(
            self._in_label_order(y, "y"), self.predict(X), sample_weight=sample_weight
        )

    def _like_y(self, chosen: Bools) -> NDArray[Any]:
        if self._is_binary:
            return self.classes_[chosen.ravel().astype(np.intp)]
        return chosen.astype(self._label_dtype)

    @abstractmethod
    def _decision_function(self, X: Matrix) -> Floats:
        """Return a new (n_samples, n_labels) array, without changing the estimator."""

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
    def predict_proba(self, X: Any) -> Floats:
        """The probability that each label is true.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), or (n_samples, 2) if `y` was a vector
        """
        logits = self.decision_function(X)
        return expit(np.column_stack([-logits, logits]) if self._is_binary else logits)

    def decision_function(self, X: Any) -> Floats:
        """Score each label of each row, as log odds. Positive means that it is predicted."""
        return np.clip(super().decision_function(X), -MAX_LOGIT, MAX_LOGIT)


class LinearClassifier(MultilabelClassifier):
    """A classifier whose scores are ``X @ coef_.T + intercept_``."""

    def _adopt(self, model: Linear, cut: float) -> None:
        self.coef_, self.intercept_ = model.weights.T, model.intercept - cut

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
        y = self._in_label_order(y, "y")
        return metrics.candidate_score(y, self.decision_function(X), sample_weight=sample_weight)


def _as_label_array(y: Any) -> NDArray[Any]:
    try:
        array = np.asarray(y)
    except ValueError:  # ragged rows, which as_numbers explains
        return as_numbers(y, "y")
    if array.ndim == 2 and array.shape[1] == 1 and not set(array.flat) <= {-1, 0, 1}:
        return array[:, 0]
    return array if array.ndim == 1 else as_numbers(array, "y")


def _two_classes(y: NDArray[Any]) -> NDArray[Any]:
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("y contains NaN or infinity. Drop those rows or fill in their labels.")
    check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. y is a vector of {len(classes)} classes; "
            "give each class its own 0/1 column with sklearn.preprocessing.label_binarize."
        )
    if len(classes) < 2:
        raise ValueError(
            "y is a vector with only one class. Give both classes, or a rows x labels 0/1 matrix."
        )
    return classes
