"""One cell of a study: a method, fitted and scored on one fold of one noisy data set."""

import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import is_classifier

from fastml import __version__, metrics
from fastml._checks.validation import take_rows
from fastml._core import threads
from fastml._core.arrays import Indices
from fastml._estimator.classifier import MultilabelClassifier
from fastml._estimator.wrapping import fit_multilabel, searches_in, signed_scores, with_seed
from fastml._runtime.config import config_context
from fastml.datasets import Dataset, add_label_noise
from fastml.model_selection.recovery import recovery
from fastml.preprocessing import TablePreprocessor

Record = dict[str, Any]


class Protocol(NamedTuple):
    """What all cells of a study share."""

    noise_kind: str
    noise_follows: str
    metrics: dict[str, Callable[[Any, Any, Any], float]]
    recovery: bool
    config: dict[str, str]
    sklearn_config: dict[str, Any]


@dataclass
class Cell:
    """All that decides a result, besides the data."""

    estimator: Any
    train: Indices
    test: Indices
    noise: float | None
    seed: int
    protocol: Protocol


# By number: a data set's name, and a cell on it.
Jobs = Mapping[int, tuple[str, Cell]]


def run_cell(cell: Cell, data: Dataset, n_threads: int | None) -> Record:
    """The cell's metrics and times, or else the error that stopped it."""
    try:
        with (
            config_context(**cell.protocol.config),
            sklearn.config_context(**cell.protocol.sklearn_config),
            threads.limit(n_threads),
        ):
            return _measure(cell, data) | {"error": None} | _versions()
    except Exception as error:
        return failure(error)


def failure(error: BaseException) -> Record:
    summary = f"{type(error).__name__}: {' '.join(str(error).split())}"
    return {"error": summary, "traceback": "".join(traceback.format_exception(error))} | _versions()


def observed_labels(
    data: Dataset, train: Indices, protocol: Protocol, level: float | None, seed: int
) -> Any:
    """The labels to train on. They depend on nothing else, so every method gets the same."""
    assert data.Y is not None
    if level is None:
        return data.Y[train]
    options: dict[str, Any] = {protocol.noise_kind: level, "random_state": seed}
    if protocol.noise_follows == "nothing":
        return add_label_noise(data.Y, **options)[train]
    # Noise that follows other rows' labels must not follow those of the test rows.
    X = take_rows(data.X, train) if protocol.noise_follows == "features" else None
    if X is not None and not sparse.issparse(X):
        X = TablePreprocessor().fit_transform(X)
    return add_label_noise(data.Y[train], follows=protocol.noise_follows, X=X, **options)  # type: ignore[arg-type]


@cache
def _load_kernels(cls: type, backend: str) -> None:
    """Use one of our methods on toy data, so that no timed fit includes starting Numba."""
    X = np.random.default_rng(0).normal(size=(40, 4))
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        with_seed(cls(), 0).fit(X, X[:, :3] > 0).predict(X)


def _measure(cell: Cell, data: Dataset) -> Record:
    protocol = cell.protocol
    candidates = observed_labels(data, cell.train, protocol, cell.noise, cell.seed)
    X = take_rows(data.X, cell.train)
    queries = take_rows(data.X, cell.test)
    truth = data.Y if data.Y_true is None else data.Y_true
    assert truth is not None
    for part in cell.estimator, *cell.estimator.get_params().values():
        if isinstance(part, MultilabelClassifier) and type(part).__module__.startswith("fastml."):
            _load_kernels(type(part), protocol.config["backend"])
    start = time.perf_counter()
    model = fit_multilabel(cell.estimator, X, candidates)
    fitted = time.perf_counter()
    scores = signed_scores(model, queries, truth.shape[1])
    fit_time = fitted - start
    predict_time = time.perf_counter() - fitted
    has_sets = is_classifier(model) or (
        hasattr(model, "decision_function") and hasattr(model, "predict")
    )
    predicted = np.reshape(model.predict(queries) if has_sets else scores > 0, scores.shape)
    chosen = [search.best_params_ for search in searches_in(model)]
    test_truth = truth[cell.test]
    record: Record = dict(metrics.evaluate(test_truth, scores, predicted))
    for name, metric in protocol.metrics.items():
        record[name] = float(metric(test_truth, scores, predicted))
    if protocol.recovery:
        record |= recovery(model, X, candidates, truth[cell.train])
    record["fit_time"] = fit_time
    record["predict_time"] = predict_time
    record["best_params"] = ", ".join(map(repr, chosen)) or None
    return record


def _versions() -> Record:
    return {"fastml_version": __version__, "sklearn_version": sklearn.__version__}
