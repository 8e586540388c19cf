"""Noise models, which say how likely each label is to be true, given tags, scores and verdicts.

`evidence` and `hierarchical` learn from verdicts, as far as `selection` allows, and `posterior`
joins that with uniform noise. `shares` says how many tags are wrong, and `cuts` which may change.
`raters` is the model for several raters' ticks.
To add a model, subclass `NoiseModel`, and give the class to `NoiseAwareClassifier`.
"""

from fastml.noise.model import NoiseModel
from fastml.noise.populations import Population
from fastml.noise.posterior import Cells
from fastml.noise.raters import RaterModel

__all__ = ["Cells", "NoiseModel", "Population", "RaterModel"]
