"""Scorers, which give each training row a score from a model that has not seen it.

To add one, subclass `FoldScorer` and `ScoreModel`, and give the class to `NoiseAwareClassifier`.
"""

from fastml.scoring.base import FoldScorer, HeldOutScorer
from fastml.scoring.predictor import Predictor, ScoreModel
from fastml.scoring.scored import ScoredTags

__all__ = ["FoldScorer", "HeldOutScorer", "Predictor", "ScoreModel", "ScoredTags"]
