"""Estimators for candidate labels, which hold the true labels and some false ones."""

from fastml.partial._audit import SuspectLabel
from fastml.partial._label_enhancer import LabelEnhancer
from fastml.partial._noise_aware import NoiseAwareClassifier, UncertainRateWarning
from fastml.partial._pmlld import PMLLD

__all__ = ["PMLLD", "LabelEnhancer", "NoiseAwareClassifier", "SuspectLabel", "UncertainRateWarning"]
