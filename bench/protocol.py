"""How accuracy is measured: by `compare`, with finished cells shared between the tables."""

import warnings
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench import data, published
from fastml import FewTagsWarning
from fastml.model_selection import Comparison, compare

# It does not see edits to the code. `python -m bench` empties it first.
CELLS = Path(__file__).parents[1] / "build/cells"
PRECISION = "average_precision"
HAMMING = "hamming_loss"


def study(methods: Any, sets: Any, **options: Any) -> Comparison:
    """Five stratified folds, unless `options` say otherwise. Fits run one at a time."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", r"\d+ of \d+ cells failed")
        warnings.simplefilter("ignore", FewTagsWarning)
        return compare(methods, sets, results_dir=CELLS, **options)


def synthetic_study(methods: Any, **options: Any) -> Comparison:
    """The settings of the PML-LD paper's Table 3."""
    levels: dict[str, list[float]] = {}
    for name, level in published.PMLLD_PRECISION:
        levels.setdefault(name, []).append(level)
    return study(methods, {name: data.load(name) for name in levels}, noise=levels, **options)


def scaled(model: Any) -> Any:
    return make_pipeline(StandardScaler(), model)


def means(found: Comparison, setting: Any, metric: str = PRECISION) -> list[float]:
    """Each method's mean over the folds. A name alone means that set without added noise."""
    setting = (setting, None) if isinstance(setting, str) else setting
    return [float(found.values(metric, setting, method).mean()) for method in found.methods]
