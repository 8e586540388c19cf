"""Figures. Each function draws on the matplotlib Axes `ax`, or on new ones, and returns them."""

from fastml.plot._labels import calibration, label_cooccurrence, label_distribution
from fastml.plot._studies import (
    critical_difference,
    methods_by_dataset,
    metric_by_noise,
    sensitivity,
)

__all__ = [
    "calibration",
    "critical_difference",
    "label_cooccurrence",
    "label_distribution",
    "methods_by_dataset",
    "metric_by_noise",
    "sensitivity",
]
