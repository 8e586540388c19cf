"""Other libraries' estimators, which go through skops."""

import io
import json
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import filterfalse
from typing import Any
from zipfile import ZipFile

from fastml._runtime.extras import require
from fastml._upgrades.names import RENAMED_CLASSES
from fastml.persistence._members import Members
from fastml.persistence._registry import own_types
from fastml.persistence._trees import TREE_TYPE, has_only_sound_trees

# Plain data that skops does not know. Rebuilding them runs only their own library's code, and a
# function that a scorer holds is vetted by itself.
_PLAIN_TYPES = re.compile(
    r"numpy\.dtype|scipy\.sparse\._cs[rc]\.cs[rc]_array"
    r"|sklearn\.metrics\._scorer\._(Scorer|PassthroughScorer|MultimetricScorer)"
    r"|sklearn\.model_selection\._split\.(Group|Stratified|Repeated)?(KFold|ShuffleSplit)"
    r"|sklearn\.utils\._metadata_requests\.(Method)?MetadataRequest"
)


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
    local = [kind for kind in types if "<" in kind]
    if local:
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
    content = _with_current_paths(content)
    ours = {f"{part.__module__}.{part.__name__}" for part in own_types().values()}
    types = skops.get_untrusted_types(data=content)
    unknown = sorted(filterfalse(_PLAIN_TYPES.fullmatch, set(types) - {*ours, *trusted}))
    if set(unknown) - {TREE_TYPE}:
        raise _untrusted(unknown)
    for package in {"sklearn", *(kind.partition(".")[0] for kind in types)} & set(versions):
        import_module(package)
        saved = versions[package]
        installed = _version(package)
        if check_versions and saved.split(".")[:2] != installed.split(".")[:2]:
            raise ModelFileError(
                f"it holds an estimator from {package} {saved}, but {installed} is installed, and "
                "may predict differently. Install that version or fit again, or accept the risk "
                "with check_versions=False."
            )
    value = skops.loads(content, trusted=types)
    if unknown and not has_only_sound_trees(value):
        raise _untrusted(unknown)
    return value


def _untrusted(types: list[str]) -> ModelFileError:
    return ModelFileError(
        f"it names types that could run code or crash: {types}. If you trust them and the file, "
        "pass that list as trusted=."
    )


def _with_current_paths(content: bytes) -> bytes:
    """skops names a class by its module. Ours are found by name alone, so modules may move."""
    copy = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(copy, "w") as target:
        members = Members(source)
        ids: dict[str, Any] = {}

        def update(node: dict[str, Any]) -> dict[str, Any]:
            module = node.get("__module__")
            name = node.get("__class__")
            if isinstance(module, str) and module.startswith("fastml.") and isinstance(name, str):
                name = RENAMED_CLASSES.get(name, name)
                if name in own_types():
                    node["__module__"] = own_types()[name].__module__
                    node["__class__"] = name
            # skops reads a member again for each id under which it is named.
            file = node.get("file")
            if isinstance(file, str):
                node["__id__"] = ids.setdefault(file, node.get("__id__") or file)
            return node

        for name in source.namelist():
            member = members.read(name)
            if name == "schema.json":
                member = json.dumps(json.loads(member, object_hook=update)).encode()
            target.writestr(name, member)
    return copy.getvalue()


def _version(package: str) -> str:
    return str(getattr(sys.modules.get(package), "__version__", ""))
