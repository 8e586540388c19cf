"""Fast multi-label and partial multi-label learning."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastml import datasets, metrics, neighbors, preprocessing
    from fastml._config import config_context, get_config
    from fastml.multilabel import SWIM, InductiveSWIM
    from fastml.partial import PMLLD, LabelEnhancer, NoiseAwareClassifier, UncertainRateWarning
    from fastml.persistence import load_model, model_info, save_model

__version__ = "0.1.0"

__all__ = [
    "PMLLD",
    "SWIM",
    "InductiveSWIM",
    "LabelEnhancer",
    "NoiseAwareClassifier",
    "UncertainRateWarning",
    "config_context",
    "datasets",
    "get_config",
    "load_model",
    "metrics",
    "model_info",
    "neighbors",
    "preprocessing",
    "save_model",
]

# Names load on first use, so that the command line starts without importing scikit-learn.
_SUBMODULES = ("datasets", "metrics", "neighbors", "preprocessing")
_HOMES = {
    "config_context": "_config",
    "get_config": "_config",
    "load_model": "persistence",
    "model_info": "persistence",
    "save_model": "persistence",
    "SWIM": "multilabel",
    "InductiveSWIM": "multilabel",
    "NoiseAwareClassifier": "partial",
    "UncertainRateWarning": "partial",
    "PMLLD": "partial",
    "LabelEnhancer": "partial",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return _import_module(f"fastml.{name}")
    if name in _HOMES:
        return getattr(_import_module(f"fastml.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'fastml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
