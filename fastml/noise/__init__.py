"""Noise models, which say how likely each label is to be true, given tags, scores and verdicts.

To add one, subclass `NoiseModel`, and give the class to `NoiseAwareClassifier`.
"""

from fastml._solvers.noise.populations import Population
from fastml._solvers.noise.posterior import Cells, Table
from fastml.noise.model import NoiseModel

__all__ = ["Cells", "NoiseModel", "Population", "Table"]
