"""Builds the model that the flags ask for, and reads data for a saved one."""

import sys
import warnings
from argparse import Namespace
from typing import Any

from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

import fastml
from fastml.cli._data import load_labelled, note_missing, read_options
from fastml.cli._output import note
from fastml.datasets import Dataset
from fastml.preprocessing import TablePreprocessor


def find_method(name: str) -> Any:
    exported = (getattr(fastml, export) for export in fastml.__all__)
    methods = {cls.__name__.lower(): cls for cls in exported if hasattr(cls, "predict")}
    if name.lower() not in methods:
        names = ", ".join(cls.__name__ for cls in methods.values())
        raise ValueError(f"There is no method {name!r}. Choose from {names}.")
    return methods[name.lower()]


def fit_pipeline(arguments: Namespace, method: Any, data: Dataset, **fit_options: Any) -> Pipeline:
    classifier = method(verbose=sys.stderr.isatty() and not arguments.quiet)
    if "random_state" in classifier.get_params():
        classifier.set_params(random_state=arguments.seed)
    # NoiseAwareClassifier chooses a scaling itself, but cannot weigh numbers against text.
    scales_itself = method is fastml.NoiseAwareClassifier and not data.text_columns
    preprocessor = TablePreprocessor(
        feature_names=data.feature_names, standardize=False if scales_itself else "auto"
    )
    for name, value in arguments.param:
        owner = preprocessor if name in ("categorical", "text", "standardize") else classifier
        owner.set_params(**{name: value})
    pipeline = Pipeline([("preprocessor", preprocessor), ("classifier", classifier)])
    features = preprocessor.fit_transform(data.X)
    for kind in ("categorical", "text"):
        pairs = zip(data.feature_names, preprocessor.column_kinds_, strict=True)
        if names := [name for name, own_kind in pairs if own_kind == kind]:
            note(arguments, f"Read as {kind}: {', '.join(names)}.")
    note_missing(arguments, data)
    note(arguments, f"Fitting {method.__name__} to {data}...")
    classifier.fit(features, data.Y, **fit_options).set_params(verbose=False)
    return pipeline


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
    columns = {"feature_names": info["feature_names"], "label_names": info["label_names"]}
    if isinstance(model, Pipeline) and isinstance(model[0], TablePreprocessor):
        pairs = zip(info["feature_names"] or (), model[0].column_kinds_, strict=False)
        columns["text_columns"] = [name for name, kind in pairs if kind != "numeric"]
    remembered = info["metadata"].get("read_options", {})
    label_options = {
        key: remembered[key] for key in ("labels", "tag_separator") if key in remembered
    }

    def load(**options: Any) -> Dataset:
        if labelled:
            return load_labelled(arguments, **columns, **options)
        given = columns | options | read_options(arguments) | {"label_names": None}
        return fastml.datasets.load(arguments.files, **given)

    # How the training file was read is a first guess: this one may lack its ids, or its format.
    guesses = [label_options, {}] if labelled else [{"id_column": remembered.get("id_column")}, {}]
    errors = []
    for guess in guesses:
        try:
            data = load(**guess)
        except ValueError as error:
            errors.append(error)
        else:
            note_missing(arguments, data)
            if (
                "verbose"
                in (last := model[-1] if isinstance(model, Pipeline) else model).get_params()
            ):
                last.set_params(verbose=sys.stderr.isatty() and not arguments.quiet)
            return model, info["label_names"], data
    raise errors[0 if labelled else -1]
