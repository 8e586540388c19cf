"""MATLAB files, in the layouts that multi-label papers publish."""

from pathlib import Path

import numpy as np
from scipy import sparse

from fastml._checks.validation import canonical_csr
from fastml._core.arrays import Matrix
from fastml._io.dataset import Dataset, Labels
from fastml._io.errors import file_error, quote_some
from fastml._io.formats.mat_variables import read_variables
from fastml._io.limits import check_columns
from fastml._io.options import Reading, ReadOptions
from fastml._io.stack import stack
from fastml._runtime.memory import require_memory
from fastml.tags.matrices import check_label_matrix

# Keys are compared in lower case and without underscores.
_FEATURE_KEYS = ("data", "features", "feature", "fea", "x")
_CANDIDATE_KEYS = ("partiallabels", "candidatelabels", "partialtarget", "plabels", "candidates")
_TRUTH_KEYS = ("target", "targets", "labels", "label", "truelabels", "gnd", "y")
# A file holds the whole set, or two parts whose keys start or end with one of these.
_PARTS = {"": ("",), "train": ("train", "tr", "app"), "test": ("test", "te", "ts", "gen")}
_SPLIT = ("train", "test")
_READ_IT_YOURSELF = "Read it with scipy.io.loadmat and build a Dataset from the arrays."


def read_mat(path: Path, options: ReadOptions) -> Reading:
    options.allow_only(path)
    file = _MatFile(path)
    parts = [part for part in _SPLIT if file.find(part, _FEATURE_KEYS)]
    if not parts or file.find("", _FEATURE_KEYS):
        parts = [""]
    sources = [f"the {part} variables of {path}" for part in parts]
    return Reading(stack([file.read_part(part) for part in parts], sources), has_names=False)


class _MatFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._variables = read_variables(path)

    def find(self, part: str, keys: tuple[str, ...]) -> str | None:
        """The one variable that is named after `part` and any of `keys`, if there is one."""
        names = {name for key in keys for mark in _PARTS[part] for name in (mark + key, key + mark)}
        found = [name for name in self._variables if name.lower().replace("_", "") in names]
        if len(found) > 1:
            problem = f"the variables {quote_some(found)} play the same part. Keep only one."
            raise file_error(self._path, problem)
        return found[0] if found else None

    def read_part(self, part: str) -> Dataset:
        feature_key = self.find(part, _FEATURE_KEYS)
        label_keys = self._label_keys(part)
        # Beside other variables, features without labels more likely mean an unknown key.
        if feature_key is None or (not label_keys and len(self._variables) > 1):
            problem = (
                f"expected features in a variable such as 'data' or 'X', and labels in one such "
                f"as 'target', 'Y' or 'partial_labels', but found "
                f"{quote_some(list(self._variables)) or 'no variables'}. {_READ_IT_YOURSELF}"
            )
            raise file_error(self._path, problem)
        X = self._matrix(feature_key)
        if not label_keys:
            return Dataset(self._as_features(X, feature_key))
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

    def _label_keys(self, part: str) -> list[str]:
        """The labels to train on, then the truth if that is something else."""
        keys = self.find(part, _CANDIDATE_KEYS), self.find(part, _TRUTH_KEYS)
        return [key for key in keys if key]

    def _matrix(self, key: str) -> Matrix:
        value = self._variables[key]
        if value.ndim != 2 or 0 in value.shape or value.dtype.kind not in "biuf":
            problem = (
                f"'{key}' must be a matrix of real numbers, but it has shape {value.shape} and "
                f"type {value.dtype}. Save it as a plain 2-D matrix, not a cell or a struct."
            )
            raise file_error(self._path, problem)
        if not sparse.issparse(value):
            return value
        check_columns(self._path, max(value.shape), "rows or columns")
        # Checked before anything else touches it: SciPy trusts a sparse matrix's indices.
        return canonical_csr(value, f"{self._path}: '{key}'")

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
        Y = check_label_matrix(values, f"{self._path}: '{key}'")
        is_square = Y.shape[0] == Y.shape[1]
        is_transposed = self._is_square_transposed(key, Y) if is_square else Y.shape[0] != n_rows
        return Y.T if is_transposed else Y

    def _is_square_transposed(self, key: str, Y: Labels) -> bool:
        """A square label matrix lies as the other half of the split does, if there is one."""
        for part in _SPLIT:
            for other_key in self._label_keys(part):
                shape = self._matrix(other_key).shape
                if shape.count(Y.shape[0]) == 1:
                    return shape[0] == Y.shape[0]
        if (Y != Y.T).sum() == 0:  # symmetric
            return False
        problem = (
            f"'{key}' is square, so it is ambiguous whether its rows are examples or labels. "
            + _READ_IT_YOURSELF
        )
        raise file_error(self._path, problem)
