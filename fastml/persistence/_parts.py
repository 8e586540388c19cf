"""fastml's estimators within a model, however deep in pipelines, searches and each other."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import pairwise
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastml import _fields as f
from fastml._sharing import is_dask
from fastml._state import DeclaredEstimator
from fastml.preprocessing import TablePreprocessor


def check_model(model: Any) -> None:
    """Raise a ValueError unless `model` is fitted, and every fitted part of ours is as declared."""
    check_is_fitted(model)
    _check_steps(model)
    for part in _find_ours(model, enters_ours=True):
        if any(name.endswith("_") for name in vars(part)) or part._fitted_state():
            part._check_state()


def without_diagnostics(model: Any) -> Any:
    """A copy without the fields that prediction does not need. Our arrays are shared."""
    if isinstance(model, DeclaredEstimator):
        needed = model._without_diagnostics()._fitted_state()
        return model._with_state({name: without_diagnostics(part) for name, part in needed.items()})
    copies = {id(part): without_diagnostics(part) for part in _find_ours(model, enters_ours=False)}
    return deepcopy(model, copies) if copies else model


def has_lazy_audit(model: Any) -> bool:
    """Whether some of its fields are Dask arrays, which cannot outlive their data."""
    parts = _find_ours(model, enters_ours=False)
    return any(is_dask(value) for part in parts for value in vars(part).values())


def _check_steps(model: Any) -> None:
    if isinstance(model, DeclaredEstimator):
        check_is_fitted(model)
    if not isinstance(model, Pipeline):
        return
    steps = [step for _, step in model.steps if step not in (None, "passthrough")]
    f.require(steps and model.steps[-1][1] is not None, "the pipeline has no last step")
    for step in steps:
        f.require(hasattr(step, "fit"), "a step of the pipeline is no estimator")
        _check_steps(step)
    for step, following in pairwise(steps):
        f.require(hasattr(step, "transform"), "a step of the pipeline is no transformer")
        if isinstance(step, TablePreprocessor):
            step._check_state()
            width = len(step.get_feature_names_out())
            f.require(getattr(following, "n_features_in_", width) == width, "its steps do not fit")


def _find_ours(model: Any, enters_ours: bool) -> Iterator[DeclaredEstimator]:
    pending, seen = [model], set()
    while pending:
        part = pending.pop()
        if id(part) in seen or isinstance(part, type | ModuleType | FunctionType):
            continue
        seen.add(id(part))
        if isinstance(part, DeclaredEstimator):
            yield part
            if not enters_ours:
                continue
        if isinstance(part, dict):
            pending += part.values()
        elif isinstance(part, list | tuple | set):
            pending += part
        elif isinstance(part, np.ndarray) and part.dtype == object:
            pending += np.asarray(part).ravel().tolist()
        else:
            pending += getattr(part, "__dict__", {}).values()
