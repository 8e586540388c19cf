"""Turns what callers pass into the few array layouts that the kernels accept."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from fastml._core.arrays import Floats, Indices, Matrix
from fastml._memory import require_memory

# Squares of features are summed in float64, which must not overflow.
_LARGEST_FEATURE = 1e100


def check_features(X: Any, name: str = "X") -> Matrix:
    """Return finite float32 or float64 features, C-ordered or canonical CSR.

    The result may share memory with `X`, so it must never be written to.
    """
    if sparse.issparse(X):
        X = canonical_csr(X, name)
    if not _is_ready(X):
        X = check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            order="C",
            ensure_all_finite=False,
            input_name=name,
        )
    _check_magnitude(X, name)
    return X


def canonical_csr(X: Any, name: str) -> sparse.csr_array:
    """Return a well-formed CSR array with sorted, distinct indices of the narrowest type."""
    if X.ndim != 2:
        raise ValueError(f"{name} must be 2-D (rows x columns), but its shape is {X.shape}.")
    try:
        X = sparse.csr_array(_rebuilt(X))
    except ValueError as error:
        raise ValueError(
            f"{name} is a malformed sparse matrix ({error}). Rebuild it from its entries."
        ) from error
    index = np.int32 if max(X.nnz, *X.shape) < 2**31 else np.int64
    X.indices = np.ascontiguousarray(X.indices, dtype=index)
    X.indptr = np.ascontiguousarray(X.indptr, dtype=index)
    X.data = np.ascontiguousarray(X.data)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def dense_copy(matrix: Any, name: str) -> NDArray[Any]:
    """A sparse matrix of labels or scores as an array, if that fits in memory."""
    matrix = canonical_csr(matrix, name)
    n_rows, n_labels = matrix.shape
    require_memory(
        (matrix.dtype.itemsize + 2) * n_rows * n_labels,
        f"{name}, as a dense matrix of {n_rows:,} rows and {n_labels:,} labels,",
        "Drop the rarest labels, or use fewer rows.",
    )
    return matrix.toarray()


def check_labels(Y: Any, name: str = "Y") -> NDArray[np.bool_]:
    """Return a rows x labels matrix coded 0/1, -1/+1 or as booleans, as dense booleans."""
    values = dense_copy(Y, name) if sparse.issparse(Y) else as_numbers(Y, name)
    if values.ndim != 2 or 0 in values.shape:
        raise ValueError(
            f"{name} must be a matrix with a row per example and a column per label, but its "
            f"shape is {values.shape}. Convert lists of tags with "
            "sklearn.preprocessing.MultiLabelBinarizer."
        )
    positive = np.ascontiguousarray(values == 1)
    n_negative = values.size - np.count_nonzero(positive)
    if n_negative not in (np.count_nonzero(values == 0), 0) and n_negative != np.count_nonzero(
        values == -1
    ):
        raise ValueError(_describe_bad_labels(values, name))
    return positive


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """Return a boolean, integer or float array, without a copy where possible."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a rectangular array of numbers without missing values ({error}). "
            "Convert lists of tags with sklearn.preprocessing.MultiLabelBinarizer."
        ) from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}. Convert it first.")
    return array


def check_integer(value: Any, name: str, *, low: int) -> int:
    """Return `value` if it is an integer of at least `low`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{name} must be an integer of at least {low}, not {value!r}.")
    return int(value)


def check_real(value: Any, name: str, *, low: float, high: float = np.inf) -> float:
    """Return `value` if it is a finite number from `low` to `high`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and np.isfinite(float(value)) and low <= float(value) <= high):
        bounds = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number {bounds}, not {value!r}.")
    return float(value)


def check_rates(rate: Any, n_labels: int) -> Floats:
    """Return the false-candidate rate as an array of one value, or of one for each label."""
    name = "false_candidate_rate"
    rates = np.asarray(rate) if np.isscalar(rate) else as_numbers(rate, name)
    if rates.shape not in ((), (n_labels,)):
        raise ValueError(
            f"{name} must be one number, or one for each of the {n_labels} labels, but its "
            f"shape is {rates.shape}."
        )
    return np.array([check_real(one, name, low=0, high=1) for one in rates.ravel().tolist()])


def check_groups(groups: Any, n_rows: int) -> Indices | None:
    """Number the caller's groups from 0."""
    if groups is None:
        return None
    if np.shape(groups) != (n_rows,):
        raise ValueError(
            f"groups needs one value for each of the {n_rows} rows, "
            f"but its shape is {np.shape(groups)}."
        )
    numbers: dict[Any, int] = {}
    # A row whose group is missing (None, NaN or pandas' NA) stands alone.
    given = np.asarray(groups, dtype=object).tolist()
    names = [
        name if name is not None and str(name == name) == "True" else object() for name in given
    ]
    codes = np.array([numbers.setdefault(name, len(numbers)) for name in names])
    if len(numbers) < 2:
        raise ValueError("groups puts every row in one group, so none can be held out. Omit it.")
    return codes


def check_n_jobs(n_jobs: Any) -> int | None:
    """Return `n_jobs` if it is None or an integer other than zero."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    return None if n_jobs is None else int(n_jobs)


def _is_ready(X: Any) -> bool:
    """Whether `check_array`, which costs more than predicting one row, has nothing to do."""
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.size > 0
        and X.dtype in (np.float64, np.float32)
        and X.flags.c_contiguous
        and X.flags.aligned
    )


def _rebuilt(X: Any) -> Any:
    """A new object on the same arrays, checked in full: SciPy's conversions trust the indices."""
    if X.format in ("csr", "csc", "bsr"):
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
        if np.any(X.indptr[1:] < X.indptr[:-1]):
            raise ValueError("index pointers must not decrease")
    elif X.format == "coo":
        X = sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)
    return X


def _check_magnitude(X: Matrix, name: str) -> None:
    values = X.data if sparse.issparse(X) else X
    if values.size == 0:
        return
    low, high = float(values.min()), float(values.max())
    if np.isnan(low):
        raise ValueError(
            f"{name} contains NaN. Fill in missing values first, for example with "
            "sklearn.impute.SimpleImputer."
        )
    if max(-low, high) > _LARGEST_FEATURE:
        raise ValueError(
            f"{name} contains infinity or a value beyond {_LARGEST_FEATURE:g}. "
            "Replace or rescale those values first."
        )


def _describe_bad_labels(values: NDArray[Any], name: str) -> str:
    strange = np.argwhere((values != 0) & (values != 1) & (values != -1))
    if len(strange) == 0:
        return (
            f"{name} mixes -1, 0 and 1, but labels must be binary. Code them 0/1 or -1/+1; "
            "if one code means unknown, decide those entries first."
        )
    row, column = strange[0]
    value = values[row, column]
    return (
        f"{name} must be binary (0/1, -1/+1 or boolean), but row {row}, column {column} holds "
        f"{'NaN' if np.isnan(value) else value}. Give each label its own 0/1 column."
    )
