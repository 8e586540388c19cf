"""MATLAB v5 files, in the layouts that multi-label papers publish."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat

from fastml._core.arrays import Bools, Matrix
from fastml._memory import require_memory
from fastml._validation import canonical_csr, check_labels
from fastml.datasets._dataset import Dataset, Labels
from fastml.datasets._errors import file_error, quote_some
from fastml.datasets._label_columns import LabelChoice
from fastml.datasets._stack import stack

_FEATURE_KEYS = ("data",)
_CANDIDATE_KEYS = ("partial_labels", "candidate_labels")
_TRUTH_KEYS = ("target",)
# A file holds the whole set, or two parts whose keys have these prefixes.
_SPLIT_PREFIXES = ("train_", "test_")
_READ_IT_YOURSELF = "Read it with scipy.io.loadmat and build a Dataset from the arrays."


def read_mat(path: Path, labels: LabelChoice | None) -> Dataset:
    if labels is not None:
        raise file_error(path, "a .mat file keeps its labels apart already. Leave out labels=.")
    file = _MatFile(path)
    prefixes = [prefix for prefix in _SPLIT_PREFIXES if file.find(prefix, _FEATURE_KEYS)]
    if not prefixes or file.find("", _FEATURE_KEYS):
        prefixes = [""]
    parts = [file.read_part(prefix) for prefix in prefixes]
    return stack(parts, [f"the {prefix}* variables of {path}" for prefix in prefixes])


class _MatFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._variables = _read_variables(path)

    def find(self, prefix: str, keys: tuple[str, ...]) -> str | None:
        """The one variable that is named `prefix` and any of `keys`, if there is one."""
        found = [prefix + key for key in keys if prefix + key in self._variables]
        if len(found) > 1:
            problem = f"the variables {quote_some(found)} play the same part. Keep only one."
            raise file_error(self._path, problem)
        return found[0] if found else None

    def read_part(self, prefix: str) -> Dataset:
        feature_key = self.find(prefix, _FEATURE_KEYS)
        label_keys = self._label_keys(prefix)
        if feature_key is None or not label_keys:
            problem = (
                f"expected features in '{prefix}data' and labels in '{prefix}target' or "
                f"'{prefix}partial_labels', but found "
                f"{quote_some(list(self._variables)) or 'no variables'}. {_READ_IT_YOURSELF}"
            )
            raise file_error(self._path, problem)
        X = self._matrix(feature_key)
        if X.shape[0] not in self._matrix(label_keys[0]).shape:
            X = X.T
        Y, *truth = (self._labels(key, feature_key, X.shape[0]) for key in label_keys)
        if truth and truth[0].shape != Y.shape:
            problem = (
                f"'{label_keys[0]}' has {Y.shape[1]} labels, but '{label_keys[1]}' has "
                f"{truth[0].shape[1]}. Save candidates and truth for the same labels."
            )
            raise file_error(self._path, problem)
        return Dataset(self._as_features(X, feature_key), Y, Y_true=truth[0] if truth else None)

    def _label_keys(self, prefix: str) -> list[str]:
        """The labels to train on, then the truth if that is something else."""
        keys = self.find(prefix, _CANDIDATE_KEYS), self.find(prefix, _TRUTH_KEYS)
        return [key for key in keys if key]

    def _matrix(self, key: str) -> Matrix:
        value = self._variables[key]
        if value.ndim != 2 or 0 in value.shape or value.dtype.kind not in "biuf":
            problem = (
                f"'{key}' must be a matrix of real numbers, but it has shape {value.shape} and "
                f"type {value.dtype}. Save it as a plain 2-D matrix, not a cell or a struct."
            )
            raise file_error(self._path, problem)
        # Checked before anything else touches it: SciPy trusts a sparse matrix's indices.
        return canonical_csr(value, f"{self._path}: '{key}'") if sparse.issparse(value) else value

    def _as_features(self, X: Matrix, key: str) -> Matrix:
        if sparse.issparse(X):
            return X.tocsr().astype(np.float64, copy=False)
        require_memory(
            8 * X.size, f"Reading '{key}' of {self._path} as float64", "Save it as a sparse matrix."
        )
        return np.ascontiguousarray(X, dtype=np.float64)

    def _labels(self, key: str, feature_key: str, n_rows: int) -> Labels:
        values = self._matrix(key)
        if n_rows not in values.shape:
            problem = (
                f"'{key}' has shape {values.shape} and '{feature_key}' has shape "
                f"{self._variables[feature_key].shape}, so their examples do not match. "
                "Save features and labels of the same examples."
            )
            raise file_error(self._path, problem)
        require_memory(
            13 * values.shape[0] * values.shape[1],
            f"Reading '{key}' of {self._path} as a dense matrix",
            "Keep fewer examples or labels.",
        )
        Y = check_labels(values, f"{self._path}: '{key}'")
        is_square = Y.shape[0] == Y.shape[1]
        is_transposed = self._is_square_transposed(key, Y) if is_square else len(Y) != n_rows
        return np.ascontiguousarray(Y.T if is_transposed else Y, dtype=np.int32)

    def _is_square_transposed(self, key: str, Y: Bools) -> bool:
        """A square label matrix lies as the other half of the split does, if there is one."""
        for prefix in _SPLIT_PREFIXES:
            for other_key in self._label_keys(prefix):
                shape = self._matrix(other_key).shape
                if shape.count(len(Y)) == 1:
                    return shape[0] == len(Y)
        if np.array_equal(Y, Y.T):
            return False
        problem = (
            f"'{key}' is square, so it is ambiguous whether its rows are examples or labels. "
            + _READ_IT_YOURSELF
        )
        raise file_error(self._path, problem)


def _read_variables(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            variables = loadmat(file)
        except NotImplementedError as error:
            problem = "MATLAB v7.3 files are not supported. Save it with save(..., '-v7')."
            raise file_error(path, problem) from error
        except MemoryError:
            raise
        except Exception as error:  # damage surfaces as many unrelated types
            problem = f"this is damaged or is not a MATLAB file ({error}). Copy or save it again."
            raise file_error(path, problem) from error
    return {key: value for key, value in variables.items() if not key.startswith("__")}
