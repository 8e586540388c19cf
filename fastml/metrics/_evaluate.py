"""Every metric at once."""

from typing import Any

from numpy.typing import ArrayLike

from fastml.metrics._ranking import Convention, Ranking
from fastml.metrics._sets import Agreement
from fastml.metrics.inputs import relative_weights
from fastml.tags.matrices import check_label_matrix


def evaluate(
    Y: Any,
    scores: Any = None,
    predicted: Any = None,
    *,
    sample_weight: ArrayLike | None = None,
    convention: Convention = "standard",
    normalize: bool = False,
    k: int | None = None,
    zero_division: float = 0,
) -> dict[str, float]:
    """Return the ranking metrics of `scores` and the set metrics of `predicted`, in one pass each.

    Either may be left out. The keys are the names of this module's functions, and each option
    means what it does in the functions that take it.
    """
    if scores is None and predicted is None:
        raise ValueError("There is nothing to evaluate: pass scores, predicted or both.")
    truth = check_label_matrix(Y)
    weights = relative_weights(sample_weight, truth.shape[0])
    results: dict[str, float] = {}
    if scores is not None:
        ranking = Ranking(truth, scores, weights, convention, k)
        results |= {
            "average_precision": ranking.average_precision(),
            "ranking_loss": ranking.ranking_loss(),
            "one_error": ranking.one_error(),
            "coverage": ranking.coverage(normalize),
            "precision_at_k": ranking.precision_at_k(),
        }
    if predicted is not None:
        agreement = Agreement(truth, predicted, weights, zero_division)
        results |= {
            "hamming_loss": agreement.hamming_loss(),
            "subset_accuracy": agreement.subset_accuracy(),
            "micro_f1": agreement.micro_f1(),
            "macro_f1": agreement.macro_f1(),
            "example_f1": agreement.example_f1(),
        }
    return results
