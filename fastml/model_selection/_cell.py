"""One cell of a study: a method, fitted and scored on one fold of one noisy data set."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sklearn
from sklearn.base import is_classifier

from fastml import __version__, metrics
from fastml._config import config_context
from fastml._core import threads
from fastml._core.arrays import Indices
from fastml._wrapping import fit_multilabel, searches_in, signed_scores
from fastml.datasets import Dataset, add_label_noise

Record = dict[str, Any]


@dataclass
class Cell:
    """All that decides a result, besides the data."""

    estimator: Any
    train: Indices
    test: Indices
    noise_kind: str
    noise: float | None
    seed: int
    config: dict[str, str]
    sklearn_config: dict[str, Any]


# By number: a data set's name, and a cell on it.
Jobs = Mapping[int, tuple[str, Cell]]


def run_cell(cell: Cell, data: Dataset, n_threads: int | None) -> Record:
    """The cell's metrics and times, or else the error that stopped it."""
    try:
        with (
            config_context(**cell.config),
            sklearn.config_context(**cell.sklearn_config),
            threads.limit(n_threads),
        ):
            return _measure(cell, data) | {"error": None} | _versions()
    except Exception as error:
        return failure(error)


def failure(error: BaseException) -> Record:
    return {"error": f"{type(error).__name__}: {' '.join(str(error).split())}"} | _versions()


def observed_labels(data: Dataset, kind: str, level: float | None, seed: int) -> Any:
    """The labels to train on. They depend on nothing else, so every method gets the same."""
    options: dict[str, Any] = {kind: level}
    return data.Y if level is None else add_label_noise(data.Y, **options, random_state=seed)


def _measure(cell: Cell, data: Dataset) -> Record:
    candidates = observed_labels(data, cell.noise_kind, cell.noise, cell.seed)[cell.train]
    rows: Any = getattr(data.X, "iloc", data.X)
    X, queries = rows[cell.train], rows[cell.test]
    truth = data.Y if data.Y_true is None else data.Y_true
    assert truth is not None
    start = time.perf_counter()
    model = fit_multilabel(cell.estimator, X, candidates)
    fitted = time.perf_counter()
    scores = signed_scores(model, queries, truth.shape[1])
    times = {"fit_time": fitted - start, "predict_time": time.perf_counter() - fitted}
    predicted = model.predict(queries) if is_classifier(model) else scores > 0
    chosen = [search.best_params_ for search in searches_in(model)]
    return {
        **metrics.evaluate(truth[cell.test], scores, predicted.reshape(scores.shape)),
        **times,
        "best_params": ", ".join(map(repr, chosen)) or None,
    }


def _versions() -> Record:
    return {"fastml_version": __version__, "sklearn_version": sklearn.__version__}
