"""Declarations of fitted attributes: their types, and shapes in terms of named axes.

A check raises `FieldError`. It binds each axis that it meets to a size, so that fields are checked
against each other. An axis is a name, a number, or a name plus a number, as in ``"labels+1"``.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fastml._core.arrays import LARGEST_FEATURE, checked_sparse

Sizes: TypeAlias = dict[str, int]
Axis: TypeAlias = str | int
Check: TypeAlias = Callable[[Any, Sizes], None]


class FieldError(ValueError):
    """A fitted attribute is not as declared."""


@dataclass(frozen=True)
class optional:
    """A field that only some fits have."""

    check: Check

    def __call__(self, value: Any, sizes: Sizes) -> None:
        self.check(value, sizes)


class diagnostic(optional):
    """A field that prediction does not need, and that a model saved for prediction lacks."""


def check_fields(values: Mapping[str, Any], fields: Mapping[str, Check], sizes: Sizes) -> None:
    """Check in the order of `fields`, so that a field can be bounded by an earlier one's axes."""
    for name, check in fields.items():
        if name not in values:
            require(isinstance(check, optional), f"{name} is missing")
            continue
        try:
            check(values[name], sizes)
        except FieldError as error:
            raise FieldError(f"{name}: {error}") from None


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise FieldError(problem)


def floats(
    *axes: Axis,
    low: float = -np.inf,
    high: float = np.inf,
    finite: bool = True,
    dtype: type = np.float64,
) -> Check:
    def check(value: Any, sizes: Sizes) -> None:
        _check_array(value, (dtype,), axes, sizes)
        _check_range(value, low, high, finite)

    return check


def probabilities(*axes: Axis) -> Check:
    return floats(*axes, low=0, high=1)


def probability_matrix(*axes: Axis) -> Check:
    """Dense, or CSR."""

    def check(value: Any, sizes: Sizes) -> None:
        if sparse.issparse(value):
            feature_rows(*axes)(value, sizes)
            _check_range(value.data, 0, 1)
        else:
            probabilities(*axes)(value, sizes)

    return check


def integers(*axes: Axis, low: int = 0, below: Axis | None = None) -> Check:
    def check(value: Any, sizes: Sizes) -> None:
        _check_array(value, (np.int32, np.int64), axes, sizes)
        _check_range(value, low, np.inf if below is None else _size(below, sizes) - 1)

    return check


def booleans(*axes: Axis) -> Check:
    def check(value: Any, sizes: Sizes) -> None:
        _check_array(value, (np.bool_,), axes, sizes)
        _check_range(value.view(np.uint8), 0, 1)

    return check


def names(axis: Axis) -> Check:
    def check(value: Any, sizes: Sizes) -> None:
        _check_array(value, (object,), (axis,), sizes)
        require(all(isinstance(name, str) for name in value), "holds other things than text")

    return check


def feature_rows(*axes: Axis, layout: str = "csr", high: float = LARGEST_FEATURE) -> Check:
    """A matrix as the kernels take it: C-ordered or canonical sparse, and not empty."""

    def check(value: Any, sizes: Sizes) -> None:
        entries = value
        if sparse.issparse(value):
            require(isinstance(value, getattr(sparse, f"{layout}_array")), f"is not {layout}")
            for part in value.indices, value.indptr:
                _check_array(part, (np.int32, np.int64), ("any",), {})
            try:
                is_canonical = checked_sparse(value).has_canonical_format
            except ValueError as error:
                raise FieldError(f"is a malformed sparse matrix ({error})") from None
            is_whole = value.indices.dtype == value.indptr.dtype and len(value.data) == value.nnz
            require(is_canonical and is_whole, "is a malformed sparse matrix")
            entries = value.data
        _check_array(entries, (np.float32, np.float64), axes if entries is value else ("any",), {})
        _check_shape(value.shape, axes, sizes)
        require(entries.flags.c_contiguous and min(value.shape) > 0, "is empty or not in C order")
        _check_range(entries, -high, high)

    return check


def number(low: float = -np.inf, high: float = np.inf) -> Check:
    def check(value: Any, _: Sizes) -> None:
        is_number = isinstance(value, int | float | np.integer | np.floating)
        require(is_number and not isinstance(value, bool), "is not a number")
        _check_range(np.array(value, float), low, high)

    return check


def count(axis: Axis | None = None, low: int = 1) -> Check:
    """A whole number, which is the size of `axis`."""

    def check(value: Any, sizes: Sizes) -> None:
        is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
        require(is_whole and low <= value < 2**62, f"is not a whole number of at least {low}")
        if axis is not None:
            _check_shape((int(value),), (axis,), sizes)

    return check


def one_of(*choices: Any) -> Check:
    def check(value: Any, _: Sizes) -> None:
        is_known = any(type(value) is type(choice) and value == choice for choice in choices)
        require(is_known, f"is not one of {choices}")

    return check


def text(value: Any, _: Sizes) -> None:
    require(isinstance(value, str), "is not text")


def checked_later(value: Any, _: Sizes) -> None:
    """For a field that depends on others in a way that the estimator checks itself."""


boolean = one_of(False, True)


def nullable(inner: Check) -> Check:
    return lambda value, sizes: None if value is None else inner(value, sizes)


def sequence(item: Check, axis: Axis, kind: type = list) -> Check:
    """A list or tuple. Axes that first appear in its items may differ from one to the next."""

    def check(value: Any, sizes: Sizes) -> None:
        require(type(value) is kind, f"is not a {kind.__name__}")
        _check_shape((len(value),), (axis,), sizes)
        for one in value:
            item(one, dict(sizes))

    return check


def record(cls: type, **fields: Check) -> Check:
    """A dataclass with exactly these fields."""

    def check(value: Any, sizes: Sizes) -> None:
        require(type(value) is cls, f"is not a {cls.__name__}")
        require(vars(value).keys() <= fields.keys(), "has unknown fields")
        check_fields(vars(value), fields, sizes)

    return check


def _check_array(value: Any, dtypes: tuple[Any, ...], axes: tuple[Axis, ...], sizes: Sizes) -> None:
    require(isinstance(value, np.ndarray) and not np.ma.isMaskedArray(value), "is not an array")
    require(value.dtype in dtypes, f"has the type {value.dtype}")
    _check_shape(value.shape, axes, sizes)


def _check_shape(shape: tuple[int, ...], axes: tuple[Axis, ...], sizes: Sizes) -> None:
    require(len(shape) == len(axes), f"has {len(shape)} axes, not {len(axes)}")
    for size, axis in zip(shape, axes, strict=True):
        if isinstance(axis, str):
            name, _, extra = axis.partition("+")
            sizes.setdefault(name, size - int(extra or 0))
        expected = _size(axis, sizes)
        require(size == expected, f"has {size} where the rest has {expected} ({axis})")


def _size(axis: Axis, sizes: Sizes) -> int:
    if isinstance(axis, int):
        return axis
    name, _, extra = axis.partition("+")
    return sizes[name] + int(extra or 0)


def _check_range(values: Any, low: float, high: float, finite: bool = True) -> None:
    if values.size:
        least = float(values.min())
        most = float(values.max())
        is_finite = np.isfinite([least, most]).all()
        require(low <= least and most <= high and (is_finite or not finite), "is out of range")
