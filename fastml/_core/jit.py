"""The one way in which Numba is used."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and cache the result if anywhere is writable.

    Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
    A cached kernel misses edits to callees in other files, so keep them in its own.
    """
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)
