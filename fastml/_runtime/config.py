"""Settings that hold for a block of code."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

BACKENDS = ("compiled", "reference")

_backend: ContextVar[str] = ContextVar("fastml_backend", default="compiled")


def get_config() -> dict[str, str]:
    """Return the settings in force, as keyword arguments for `config_context`."""
    return {"backend": _backend.get()}


@contextmanager
def config_context(*, backend: str | None = None) -> Iterator[None]:
    """Change settings inside a ``with`` block, for the current thread only.

    Parameters
    ----------
    backend : {"compiled", "reference"}, optional
        "compiled" runs the Cython and Numba kernels; "reference" runs their pure-NumPy twins.
        None keeps the current backend.
    """
    if backend is not None and backend not in BACKENDS:
        raise ValueError(f"backend must be 'compiled' or 'reference', not {backend!r}.")
    token = _backend.set(backend or _backend.get())
    try:
        yield
    finally:
        _backend.reset(token)
