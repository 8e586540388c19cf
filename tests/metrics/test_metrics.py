import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn import metrics as peer

from fastml import config_context, metrics

backends = st.sampled_from(["compiled", "reference"])


@st.composite
def problems(draw):
    shape = draw(st.integers(2, 7)), draw(st.integers(3, 8))
    return (
        draw(arrays(int, shape, elements=st.integers(0, 1))),
        draw(arrays(float, shape, elements=st.integers(-2, 2))),
        draw(arrays(float, shape[0], elements=st.integers(1, 5))),
    )


def by_definition(truth, scores):
    true, false = scores[truth == 1], scores[truth == 0]
    return {
        "average_precision": np.mean([(true >= s).sum() / (scores >= s).sum() for s in true]),
        "ranking_loss": np.mean([t <= f for t in true for f in false]),
        "one_error": false.max() >= true.max(),
        "coverage": (scores >= true.min()).sum() - 1,
    }


@given(problems(), backends)
def test_ranking_metrics_follow_their_definitions(problem, backend):
    Y, scores, weights = problem
    kept = Y.any(axis=1) & ~Y.all(axis=1)
    assume(kept.any())
    rows = [by_definition(*row) for row in zip(Y[kept], scores[kept], strict=True)]
    with config_context(backend=backend):
        for name in rows[0]:
            expected = np.average([row[name] for row in rows], weights=weights[kept])
            assert getattr(metrics, name)(Y, scores, sample_weight=weights) == pytest.approx(
                expected
            )


@given(problems(), st.integers(1, 3), backends)
def test_precision_at_k_puts_false_ties_first(problem, k, backend):
    Y, scores, weights = problem
    tops = [sorted(zip(-s, y, strict=True))[:k] for y, s in zip(Y, scores, strict=True)]
    expected = np.average([sum(y for _, y in top) / k for top in tops], weights=weights)
    with config_context(backend=backend):
        assert metrics.precision_at_k(Y, scores, k, sample_weight=weights) == pytest.approx(
            expected
        )


@given(problems(), st.sampled_from([0, 1]), backends)
def test_the_sklearn_convention_gives_its_values(problem, zero_division, backend):
    Y, scores, weights = problem
    predicted = (scores > 0).astype(int)
    weighted = {"sample_weight": weights}
    f1 = {"zero_division": zero_division, **weighted}
    expected = {
        "average_precision": peer.label_ranking_average_precision_score(Y, scores, **weighted),
        "ranking_loss": peer.label_ranking_loss(Y, scores, **weighted),
        "coverage": peer.coverage_error(Y, scores, **weighted),
        "hamming_loss": peer.hamming_loss(Y, predicted, **weighted),
        "subset_accuracy": peer.accuracy_score(Y, predicted, **weighted),
        "micro_f1": peer.f1_score(Y, predicted, average="micro", **f1),
        "macro_f1": peer.f1_score(Y, predicted, average="macro", **f1),
        "example_f1": peer.f1_score(Y, predicted, average="samples", **f1),
    }
    with config_context(backend=backend):
        results = metrics.evaluate(Y, scores, predicted, convention="sklearn", **f1)
    assert {name: results[name] for name in expected} == pytest.approx(expected)


def test_evaluate_equals_each_function():
    rng = np.random.default_rng(0)
    Y, scores = rng.random((30, 6)) < 0.4, rng.normal(size=(30, 6))
    ranking, sets = metrics.evaluate(Y, scores), metrics.evaluate(Y, predicted=scores > 0)
    assert len(ranking) == len(sets) == 5
    assert metrics.evaluate(Y, scores, scores > 0) == ranking | sets
    assert ranking == {name: getattr(metrics, name)(Y, scores) for name in ranking}
    assert sets == {name: getattr(metrics, name)(Y, scores > 0) for name in sets}
    assert metrics.coverage(Y, scores, normalize=True) == ranking["coverage"] / 6


def test_a_stored_zero_is_not_a_label():
    Y = sparse.csr_array(([1, 0, 1], [0, 1, 2], [0, 2, 3]), shape=(2, 3))
    scores = np.array([[1.0, 3, -2], [1, 2, 3]])
    assert metrics.evaluate(Y, scores, Y) == metrics.evaluate(Y.toarray(), scores, Y.toarray())


@pytest.mark.parametrize("convention", ["standard", "sklearn"])
@pytest.mark.parametrize("extra", [[0, 0, 0], [0, 1, 1]])
def test_a_row_of_no_weight_has_no_effect(convention, extra):
    Y, scores = np.array([[1, 0, 0], [0, 1, 0], extra]), np.array([[1, 2, 0], [0, 1, 0], [5, 0, 1]])
    assert metrics.evaluate(
        Y, scores, scores > 0, sample_weight=[1, 1, 0], convention=convention
    ) == metrics.evaluate(Y[:2], scores[:2], scores[:2] > 0, convention=convention)


@pytest.mark.parametrize("truth", [[1, 0, 0], [0, 0, 1]])
def test_constant_scores_never_look_good(backend, truth):
    results = metrics.evaluate([truth], [[7, 7, 7]], k=2)
    assert results == pytest.approx(
        {
            "ranking_loss": 1,
            "average_precision": 1 / 3,
            "one_error": 1,
            "coverage": 2,
            "precision_at_k": 0,
        }
    )


def test_macro_f1_of_an_absent_label_follows_zero_division():
    Y = [[1, 0], [1, 0]]
    assert metrics.macro_f1(Y, Y, zero_division=0) == 0.5
    assert metrics.macro_f1(Y, Y, zero_division=1) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": [[np.nan, 0]]}, "NaN or infinity, first in row 0, column 0"),
        ({"scores": [[0, np.inf]]}, "column 1"),
        ({"scores": [[0, 1, 2]]}, "shape"),
        ({"scores": [["a", "b"]]}, "real numbers"),
        ({"scores": None}, "nothing to evaluate"),
        ({"predicted": [[0.3, 0.7]]}, "predicted must be binary"),
        ({"predicted": [[0, 1], [1, 0]]}, "shape"),
        ({"Y": [[0, 0]]}, "nothing to rank"),
        ({"Y": [0, 1]}, "must be a matrix"),
        ({"sample_weight": [-1]}, "non-negative"),
        ({"sample_weight": [0]}, "not all zero"),
        ({"sample_weight": [1, 1]}, "one value for each"),
        ({"k": 3}, "only 2 labels"),
        ({"convention": "mulan"}, "convention must be"),
        ({"predicted": [[0, 1]], "zero_division": "warn"}, "zero_division"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        metrics.evaluate(**{"Y": [[1, 0]], "scores": [[1, 0]], **arguments})
