"""Where the classes that pickles and skops files name have gone. It imports nothing heavy."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

RENAMED_CLASSES = {"Table": "ScoredTags"}
_MOVED_MODULES = {
    "fastml._solvers.noise.posterior": "fastml.noise.posterior",
    "fastml.datasets._dataset": "fastml._io.dataset",
    "fastml.datasets._schema": "fastml._io.schema",
    "fastml.metrics._inputs": "fastml.metrics.inputs",
    "fastml.metrics._scorers": "fastml.metrics.scorers",
    "fastml.model_selection._comparison": "fastml.model_selection.comparison",
    "fastml.partial._explanation": "fastml.scoring.explanation",
    "fastml.partial._noise_model": "fastml.noise.model",
    "fastml.preprocessing._columns": "fastml.preprocessing.columns",
}


def redirect_old_modules() -> None:
    """Let pickle find each old module, which loads its successor when a class is asked for."""
    for old, new in _MOVED_MODULES.items():
        module = ModuleType(old)
        vars(module)["__getattr__"] = partial(_find_class, new)
        sys.modules[old] = module


def _find_class(module: str, name: str) -> Any:
    if not name[:1].isupper():  # tools that search every module ask for __file__ and the like
        raise AttributeError(name)
    return getattr(import_module(module), RENAMED_CLASSES.get(name, name))
