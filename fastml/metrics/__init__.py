"""Multi-label metrics.

Ranking metrics take ``(Y, scores)`` and set metrics ``(Y, predicted)``, each a matrix with a row
per example and a column per label. Labels may be dense or sparse, and coded 0/1, -1/+1 or as
booleans. `sample_weight` gives each row a non-negative weight. Sparse labels stay sparse.
"""

from fastml.metrics._by_label import label_report
from fastml.metrics._evaluate import evaluate
from fastml.metrics._hierarchical import hierarchical_f1
from fastml.metrics._ranking import (
    average_precision,
    candidate_score,
    coverage,
    one_error,
    precision_at_k,
    ranking_loss,
)
from fastml.metrics._sets import example_f1, hamming_loss, macro_f1, micro_f1, subset_accuracy
from fastml.metrics._top_k import (
    label_propensities,
    ndcg_at_k,
    propensity_scored_precision,
    recall_at_k,
)
from fastml.metrics.inputs import TopK
from fastml.metrics.scorers import get_scorer, get_scorer_names

__all__ = [
    "TopK",
    "average_precision",
    "candidate_score",
    "coverage",
    "evaluate",
    "example_f1",
    "get_scorer",
    "get_scorer_names",
    "hamming_loss",
    "hierarchical_f1",
    "label_propensities",
    "label_report",
    "macro_f1",
    "micro_f1",
    "ndcg_at_k",
    "one_error",
    "precision_at_k",
    "propensity_scored_precision",
    "ranking_loss",
    "recall_at_k",
    "subset_accuracy",
]
