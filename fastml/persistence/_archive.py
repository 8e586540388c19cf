"""The model file: an uncompressed zip archive of model.json and the arrays that it names."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

from sklearn.utils.validation import check_is_fitted

from fastml import __version__
from fastml._estimator.wrapping import final_step
from fastml._runtime.atomic import PathLike, atomic_write
from fastml._upgrades.state import FORMAT_VERSION
from fastml.persistence._codec import Decoder, Encoder
from fastml.persistence._foreign import ModelFileError
from fastml.persistence._training_rows import for_prediction_only, warn_of_training_rows
from fastml.persistence.parts import check_model, first_step, has_lazy_audit
from fastml.persistence.schemas import restore_schema

FORMAT = "fastml-model"
_MANIFEST = "model.json"
_INFO = ("format_version", "fastml_version", "feature_names", "label_names", "metadata")


def save_model(
    model: Any,
    path: PathLike,
    *,
    feature_names: Sequence[str] | None = None,
    label_names: Sequence[str] | None = None,
    metadata: Mapping[str, Any] | None = None,
    for_prediction: bool = True,
) -> None:
    """Write a fitted estimator or Pipeline to a file, which appears whole or not at all.

    fastml's own estimators are stored as arrays and JSON, and open in every later release.
    Other libraries' go through skops, and need the same version of their library to load.

    The file holds what prediction needs. For kernel and instance-based models that includes
    training rows, and saving one gives a `TrainingRowsWarning`.

    Parameters
    ----------
    model : estimator or Pipeline
    path : path
        By convention it ends in ``.fastml``.
    feature_names, label_names : list of str, optional
        Kept for `model_info`. By default, those of the DataFrames that the model was fitted to.
    metadata : dict, optional
        Anything else to keep, as JSON values.
    for_prediction : bool, default=True
        Leave out what only describes the training rows: the audit, with its tags, verdicts and
        row names, and splits that `cv` lists. False keeps those, except after a fit on a cluster.
    """
    check_is_fitted(model)
    if for_prediction or has_lazy_audit(model):
        model = for_prediction_only(model)
    check_model(model)  # a file that would be refused is not written
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "fastml_version": __version__,
        **_manifest_names(model, feature_names, label_names),
        "metadata": dict(metadata or {}),
    }
    warn_of_training_rows(model, for_prediction)
    with atomic_write(path) as file, ZipFile(file, "w") as archive:
        manifest["model"] = Encoder(archive)(model)
        archive.writestr(ZipInfo(_MANIFEST), json.dumps(manifest))


def load_model(path: PathLike, *, trusted: Sequence[str] = (), check_versions: bool = True) -> Any:
    """Read a model that `save_model` wrote. No code from the file is run.

    A file whose fields, types or shapes do not fit each other is refused with a ValueError.

    Parameters
    ----------
    path : path
    trusted : list of str
        The full names of other libraries' types that skops does not trust by itself, but you do.
        The error lists them.
    check_versions : bool, default=True
        Refuse another library's estimator if it was saved with another minor version.
    """
    with _opened(path) as (archive, manifest):
        decode = Decoder(archive, manifest["format_version"], trusted, check_versions)
        model = decode(manifest["model"])
        restore_schema(model, manifest)
        check_model(model)
        _manifest_names(model, manifest["feature_names"], manifest["label_names"])
        return model


def model_info(path: PathLike) -> dict[str, Any]:
    """Read what a model file says about itself, without loading the model.

    Returns
    -------
    dict
        `format_version`, `fastml_version`, `feature_names`, `label_names` and `metadata`.
    """
    with _opened(path) as (_, manifest):
        return {key: manifest[key] for key in _INFO}


def _manifest_names(model: Any, feature_names: Any, label_names: Any) -> dict[str, Any]:
    first = first_step(model)
    last = final_step(model)
    if feature_names is None:
        feature_names = getattr(first, "feature_names_in_", getattr(first, "feature_names", None))
    if label_names is None:
        label_names = getattr(last, "label_names_", None)
    return {
        "feature_names": _names(feature_names, getattr(first, "n_features_in_", None), "feature"),
        "label_names": _names(label_names, getattr(last, "n_labels_", None), "label"),
    }


def _names(names: Any, count: int | None, kind: str) -> list[str] | None:
    if names is not None and count not in (None, len(names)):
        raise ValueError(f"{kind}_names has {len(names)} names, but the model has {count} {kind}s.")
    return None if names is None else [str(name) for name in names]


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    foreign = "this is not a fastml model. Give a file that save_model or `fastml fit` wrote."
    with Path(path).expanduser().open("rb") as file:
        try:
            if file.read(2) != b"PK":
                raise ModelFileError(foreign)
            with ZipFile(file) as archive:
                if _MANIFEST not in archive.namelist():
                    raise ModelFileError(foreign)
                if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
                    raise ModelFileError("it was repacked with compression. Use the original file.")
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest.get("format") != FORMAT:
                    raise ModelFileError(foreign)
                _check_manifest(manifest)
                yield archive, manifest
        except ModelFileError as error:
            raise ValueError(f"{path}: {error}") from None
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # damage surfaces as many unrelated types
            raise ValueError(
                f"{path}: the model is truncated or damaged, or is from a newer fastml "
                f"({type(error).__name__}: {error}). Copy it again, or upgrade fastml."
            ) from error


def _check_manifest(manifest: dict[str, Any]) -> None:
    if manifest["format_version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"fastml {manifest['fastml_version']} wrote it in format {manifest['format_version']}, "
            f"and fastml {__version__} reads up to format {FORMAT_VERSION}. Upgrade fastml."
        )
    names = [*(manifest["feature_names"] or []), *(manifest["label_names"] or [])]
    are_lists = all(
        isinstance(manifest[key], list | None) for key in ("feature_names", "label_names")
    )
    if not (are_lists and all(isinstance(name, str) for name in names)):
        raise TypeError("its names are not lists of text")
    if not isinstance(manifest["metadata"], dict):
        raise TypeError("its metadata is not a JSON object")
