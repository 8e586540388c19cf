"""Splitting multi-label data, and comparing methods as a paper does."""

from fastml.model_selection._compare import compare, sweep
from fastml.model_selection._significance import FriedmanTest, TestResults
from fastml.model_selection._split import MultilabelStratifiedKFold, multilabel_train_test_split
from fastml.model_selection._store import load_results
from fastml.model_selection._table import ResultTable
from fastml.model_selection.comparison import Comparison

__all__ = [
    "Comparison",
    "FriedmanTest",
    "MultilabelStratifiedKFold",
    "ResultTable",
    "TestResults",
    "compare",
    "load_results",
    "multilabel_train_test_split",
    "sweep",
]
