"""Builds the model that the flags ask for, and reads data for a saved one."""

import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import all_estimators

import fastml
from fastml._wrapping import final_step, with_seed
from fastml.cli._data import note_missing, read_options
from fastml.cli._output import note, shows_progress
from fastml.datasets import Dataset, Schema, load
from fastml.datasets._load import load_labelled
from fastml.partial._giveaways import describe_giveaways
from fastml.preprocessing import TablePreprocessor

_NAMES_SHOWN = 12


def find_method(name: str) -> Any:
    exported = (getattr(fastml, export) for export in fastml.__all__)
    methods = {cls.__name__.lower(): cls for cls in exported if hasattr(cls, "predict")}
    if name.lower() not in methods:
        names = ", ".join(cls.__name__ for cls in methods.values())
        raise ValueError(f"There is no method {name!r}. Choose from {names}.")
    return methods[name.lower()]


def _base_model(name: str) -> Any:
    """One of ours by name, or else a scikit-learn classifier."""
    theirs = dict(all_estimators("classifier"))
    return (theirs[name] if name in theirs and name not in fastml.__all__ else find_method(name))()


def build_pipeline(method: Any, parameters: Sequence[tuple[str, Any]], has_text: bool) -> Pipeline:
    # NoiseAwareClassifier chooses a scaling itself, but cannot weigh numbers against text.
    scales_itself = method is fastml.NoiseAwareClassifier and not has_text
    preprocessor, classifier = (
        TablePreprocessor(standardize=False if scales_itself else "auto"),
        method(),
    )
    for name, value in parameters:
        owner = preprocessor if name in ("categorical", "text", "standardize") else classifier
        if "__" in name and name not in owner.get_params():
            raise ValueError(f"There is no parameter {name!r}. Give -p estimator=NAME before it.")
        is_model = name == "estimator" and isinstance(value, str)
        owner.set_params(**{name: _base_model(value) if is_model else value})
    return Pipeline([("preprocessor", preprocessor), ("classifier", classifier)])


def fit_pipeline(arguments: Namespace, method: Any, data: Dataset, **fit_options: Any) -> Pipeline:
    pipeline = with_seed(
        build_pipeline(method, arguments.param, bool(data.text_columns)), arguments.random_state
    )
    preprocessor = pipeline[0].set_params(feature_names=data.feature_names)
    classifier = pipeline[1].set_params(verbose=shows_progress(arguments))
    features = preprocessor.fit_transform(data.X)
    schema = data.schema or Schema([])
    kinds: dict[str, list[Any]] = {
        "the id": [data.id_name] * bool(data.id_name),
        "labels": schema.labels,
        "true labels": schema.true_labels,
    }
    for kind in "numeric", "date", "categorical", "text":
        pairs = zip(data.feature_names, preprocessor.column_kinds_, strict=True)
        kinds[kind] = [name for name, own_kind in pairs if own_kind == kind]
    for kind, names in kinds.items():
        if names:
            more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
            note(arguments, f"Read as {kind}: {', '.join(map(str, names[:_NAMES_SHOWN]))}{more}.")
    note_missing(arguments, data)
    note(arguments, f"Fitting {method.__name__} to {data}...")
    show = warnings.showwarning

    def show_with_names(warning: Any, *place: Any) -> None:
        if isinstance(warning, fastml.GiveawayWarning):
            names = preprocessor.get_feature_names_out()
            warning = describe_giveaways(warning.columns, names, data.label_names)
        show(warning, *place)

    with warnings.catch_warnings():
        warnings.showwarning = show_with_names  # type: ignore[assignment]
        classifier.fit(features, data.Y, **fit_options).set_params(verbose=False)
    return pipeline


def schema_metadata(arguments: Namespace, data: Dataset) -> dict[str, Any]:
    """The schema, whose features the file lists in any case; and the flags that were given."""
    schema, options = asdict(data.schema or Schema([])), read_options(arguments)
    del schema["features"]
    labels = {"labels": data.tag_column or data.label_names} if "labels" in options else {}
    return {
        "schema": schema,
        "read_options": options | labels | {"text_columns": data.text_columns},
    }


def _stored_schema(info: dict[str, Any]) -> Schema | None:
    """Format 1 has only the flags. A model that was saved from Python may have neither."""
    features, metadata = info["feature_names"], info["metadata"]
    try:
        if "schema" in metadata:
            return Schema(features, **metadata["schema"])
        old = metadata["read_options"]
        labels = old.get("labels", [])
        return Schema(
            features,
            old["text_columns"],
            labels=[labels] if isinstance(labels, str) else labels,
            formats=dict.fromkeys(features, old["decimal"]) if "decimal" in old else {},
            **{name: old.get(name) for name in ("id_column", "tag_separator", "encoding")},
        )
    except (KeyError, TypeError):
        return None


def load_model_and_data(
    arguments: Namespace, labelled: bool
) -> tuple[Any, list[str] | None, Dataset]:
    """The saved model, its labels' names, and the files with their columns matched to its own."""
    info = fastml.model_info(arguments.model)
    model = fastml.load_model(arguments.model, trusted=arguments.trusted)
    if not is_classifier(model):
        raise ValueError(f"{arguments.model} holds no classifier. Make one with `fastml fit`.")
    # Columns are matched by name here, so the model may be given a plain array.
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    given: dict[str, Any] = read_options(arguments) | {
        "schema": _stored_schema(info),
        "feature_names": info["feature_names"],
    }
    if labelled:
        data = load_labelled(arguments.files, label_names=info["label_names"], **given)
    else:
        given.setdefault("labels", 0)
        data = load(arguments.files, **given)
    note_missing(arguments, data)
    last = final_step(model)
    if "verbose" in last.get_params():
        last.set_params(verbose=shows_progress(arguments))
    return model, info["label_names"], data
