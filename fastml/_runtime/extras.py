"""Optional dependencies."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say which of fastml's extras brings it."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ImportError(
            f'{purpose} needs {package}. Install it with `pip install ".[{extra}]"` in your '
            "clone of fastml."
        ) from None
