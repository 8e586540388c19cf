"""Fast multi-label and partial multi-label learning."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastml import auditing, datasets, metrics, model_selection, neighbors, plot, preprocessing
    from fastml._config import config_context, get_config
    from fastml.multilabel import (
        BPMLL,
        CCA,
        HOMER,
        PLS,
        PPLSMD,
        SWIM,
        AdaBoostMH,
        BinaryRelevance,
        BRkNN,
        ClassifierChain,
        InductiveSWIM,
        LabelTree,
        LinearOneVsRest,
        LPkNN,
        MLkNN,
        MLStacking,
        PrunedProblemTransformation,
        SparseCCA,
        SparsePLS,
        Thresholded,
    )
    from fastml.partial import (
        FPML,
        PMLFP,
        PMLLC,
        PMLLD,
        PMLLENFN,
        PMLLRS,
        PMLNI,
        FewTagsWarning,
        GiveawayWarning,
        LabelEnhancer,
        NoiseAwareClassifier,
        NoiseModel,
        ParticleMAP,
        ParticleVLS,
        Schirn,
        UncertainRateWarning,
    )
    from fastml.persistence import load_model, model_info, save_model

__version__ = "0.2.0.dev0"

__all__ = [
    "BPMLL",
    "CCA",
    "FPML",
    "HOMER",
    "PLS",
    "PMLFP",
    "PMLLC",
    "PMLLD",
    "PMLLENFN",
    "PMLLRS",
    "PMLNI",
    "PPLSMD",
    "SWIM",
    "AdaBoostMH",
    "BRkNN",
    "BinaryRelevance",
    "ClassifierChain",
    "FewTagsWarning",
    "GiveawayWarning",
    "InductiveSWIM",
    "LPkNN",
    "LabelEnhancer",
    "LabelTree",
    "LinearOneVsRest",
    "MLStacking",
    "MLkNN",
    "NoiseAwareClassifier",
    "NoiseModel",
    "ParticleMAP",
    "ParticleVLS",
    "PrunedProblemTransformation",
    "Schirn",
    "SparseCCA",
    "SparsePLS",
    "Thresholded",
    "UncertainRateWarning",
    "auditing",
    "config_context",
    "datasets",
    "get_config",
    "load_model",
    "metrics",
    "model_info",
    "model_selection",
    "neighbors",
    "plot",
    "preprocessing",
    "save_model",
]

# Names load on first use, so that the command line starts without importing scikit-learn.
_SUBMODULES = (
    "auditing",
    "datasets",
    "metrics",
    "model_selection",
    "neighbors",
    "plot",
    "preprocessing",
)
_HOMES = ("_config", "multilabel", "partial", "persistence")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return _import_module(f"fastml.{name}")
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := _import_module(f"fastml.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'fastml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
