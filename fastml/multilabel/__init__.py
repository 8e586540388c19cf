"""Estimators that take the training labels as true."""

from fastml.multilabel._inductive_swim import InductiveSWIM
from fastml.multilabel._instance_weighting import Explanation
from fastml.multilabel._swim import SWIM

__all__ = ["SWIM", "Explanation", "InductiveSWIM"]
