"""Estimators that take the training labels as true."""

from fastml.multilabel._adaboost import AdaBoostMH
from fastml.multilabel._binary_relevance import BinaryRelevance
from fastml.multilabel._bpmll import BPMLL
from fastml.multilabel._cca import CCA, SparseCCA
from fastml.multilabel._chain import ClassifierChain
from fastml.multilabel._homer import HOMER
from fastml.multilabel._inductive_swim import InductiveSWIM
from fastml.multilabel._instance_weighting import Explanation
from fastml.multilabel._knn import BRkNN, LPkNN, MLkNN
from fastml.multilabel._linear import LabelTree, LinearOneVsRest
from fastml.multilabel._pls import PLS, PPLSMD, SparsePLS
from fastml.multilabel._pruned_powerset import PrunedProblemTransformation
from fastml.multilabel._stacking import MLStacking
from fastml.multilabel._swim import SWIM
from fastml.multilabel._thresholded import Thresholded

__all__ = [
    "BPMLL",
    "CCA",
    "HOMER",
    "PLS",
    "PPLSMD",
    "SWIM",
    "AdaBoostMH",
    "BRkNN",
    "BinaryRelevance",
    "ClassifierChain",
    "Explanation",
    "InductiveSWIM",
    "LPkNN",
    "LabelTree",
    "LinearOneVsRest",
    "MLStacking",
    "MLkNN",
    "PrunedProblemTransformation",
    "SparseCCA",
    "SparsePLS",
    "Thresholded",
]
