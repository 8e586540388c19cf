"""Other libraries' estimators, which go through skops."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from fastml._extras import require
from fastml.persistence._registry import RECORDS, estimators

# Plain data that skops does not know. Rebuilding them runs only NumPy's and SciPy's own code.
_ARRAY_TYPES = ("numpy.dtype", "scipy.sparse._csr.csr_array", "scipy.sparse._csc.csc_array")


class ModelFileError(ValueError):
    """A model file cannot be opened as it is."""


def dump_foreign(value: Any) -> tuple[bytes, dict[str, str]]:
    """The bytes, and the versions of the libraries that they depend on."""
    name = type(value).__name__
    skops = require("skops.io", "files", f"Saving {name}, which is not fastml's own,")
    try:
        content = skops.dumps(value)
        types = skops.get_untrusted_types(data=content)
    except Exception as error:
        raise ValueError(
            f"{name} cannot be saved safely ({error}). Replace it in the model."
        ) from error
    if local := [kind for kind in types if "<" in kind]:
        raise ValueError(
            f"{local[0]} has no name by which to load it again. Define it in a module."
        )
    packages = {kind.partition(".")[0] for kind in ("sklearn", type(value).__module__, *types)}
    versions = {package: _version(package) for package in packages - {"fastml", "numpy", "scipy"}}
    return content, {package: version for package, version in versions.items() if version}


def load_foreign(
    content: bytes, versions: dict[str, str], trusted: Sequence[str], check_versions: bool
) -> Any:
    skops = require("skops.io", "files", "Loading another library's estimator")
    ours = [
        f"{cls.__module__}.{cls.__name__}" for cls in (*estimators().values(), *RECORDS.values())
    ]
    types = skops.get_untrusted_types(data=content)
    if unknown := sorted(set(types) - {*ours, *_ARRAY_TYPES, *trusted}):
        raise ModelFileError(
            f"it names types that could run code: {unknown}. If you trust them and the file, "
            "pass that list as trusted=."
        )
    for package in {"sklearn", *(kind.partition(".")[0] for kind in types)} & set(versions):
        import_module(package)
        saved, installed = versions[package], _version(package)
        if check_versions and saved.split(".")[:2] != installed.split(".")[:2]:
            raise ModelFileError(
                f"it holds an estimator from {package} {saved}, but {installed} is installed, and "
                "may predict differently. Install that version or fit again, or accept the risk "
                "with check_versions=False."
            )
    return skops.loads(content, trusted=types)


def _version(package: str) -> str:
    return str(getattr(sys.modules.get(package), "__version__", ""))
