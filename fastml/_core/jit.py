"""The one way in which Numba is used.

Code is compiled on first use and runs without the GIL. Sums may be reordered so that they
vectorise; NaN and infinity keep their meaning.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it if anywhere is writable.

    A cache that cannot be read or written only costs a compilation.
    """
    try:
        compiled = _jit(function, cache=True)
    except RuntimeError:  # nowhere is writable
        return _jit(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*arguments)
        except MemoryError:
            # The only error of a running kernel, which may by then have written to its arguments.
            raise
        except Exception:  # a damaged cache surfaces as many unrelated types
            _empty_cache(function)
            compiled = _jit(function)
            return compiled(*arguments)

    return cast(F, call)


def subroutine(function: F) -> F:
    """Compile a function that only kernels call. It is cached as a part of each of them.

    A cached kernel misses edits to other files, so keep its subroutines in its own.
    """
    return _jit(function)


def _empty_cache(function: Callable[..., Any]) -> None:
    """So that the next process can fill it again. With nothing compiled, that is all this does."""
    with suppress(RuntimeError, OSError):
        _jit(function, cache=True).recompile()
