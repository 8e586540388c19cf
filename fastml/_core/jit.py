"""The one way in which Numba is used."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])


class _OptionalCache(FunctionCache):
    """A cache that cannot be read or written only costs a compilation."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # a damaged pickle surfaces as many unrelated types
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and cache the result if anywhere is writable.

    Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
    A cached kernel misses edits to callees in other files, so keep them in its own.
    """
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    compiled = numba.njit(function, **options)
    with suppress(RuntimeError, OSError):  # nowhere is writable
        compiled._cache = _OptionalCache(function)
    return compiled
