"""What a hierarchy does to matrices and to F1, on random graphs and against brute force."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score

from fastml import metrics
from fastml.tags import Hierarchy

NAMES = list("abcdefg")
N_ROWS = 6


@st.composite
def cases(draw):
    """Links without a cycle; the names that are labels; and a source of random numbers."""
    order = draw(st.permutations(NAMES))
    pairs = draw(st.lists(st.sampled_from(list(combinations(order, 2))), min_size=1, unique=True))
    labels = draw(st.lists(st.sampled_from(NAMES), unique=True))
    labels = list(dict.fromkeys([*labels, pairs[0][1]]))
    return pairs, labels, np.random.default_rng(draw(st.integers(0, 99)))


def at_or_above(name, pairs):
    return {name}.union(*(at_or_above(parent, pairs) for parent, child in pairs if child == name))


@settings(max_examples=60, deadline=None)
@given(cases(), st.sampled_from([np.array, sparse.csr_array]))
def test_matrices_agree_with_brute_force(case, form):
    pairs, labels, random = case
    ancestry = Hierarchy.from_pairs(pairs).for_labels(labels).ancestry()
    is_above = np.array([[up in at_or_above(down, pairs) for up in labels] for down in labels])
    flags = random.random((N_ROWS, len(labels))) < 0.4
    values = random.random(flags.shape) * flags

    def dense(matrix):
        return sparse.csr_array(matrix).toarray()

    given_values = form(values)
    expected = (values[:, :, None] * is_above).max(axis=1)
    assert np.array_equal(dense(ancestry.raised(given_values)), expected)
    assert np.array_equal(dense(given_values), values)
    assert np.array_equal(dense(ancestry.with_descendants(form(flags))), flags @ is_above.T)
    broken_rows = np.flatnonzero((flags @ is_above > flags).any(axis=1))
    assert set(ancestry.breaches(form(flags))[0]) == set(broken_rows)


@settings(max_examples=60, deadline=None)
@given(cases(), st.sampled_from([np.array, sparse.csr_array]))
def test_f1_agrees_with_scikit_learn_on_closed_sets(case, form):
    pairs, labels, random = case
    truth, predicted = random.random((2, N_ROWS, len(labels))) < 0.4
    weights = random.random(N_ROWS)
    is_above = np.array([[up in at_or_above(down, pairs) for up in NAMES] for down in labels])
    expected = f1_score(
        truth @ is_above,
        predicted @ is_above,
        average="micro",
        sample_weight=weights,
        zero_division=0,
    )
    found = metrics.hierarchical_f1(
        form(truth), form(predicted), pairs, label_names=labels, sample_weight=weights
    )
    assert found == pytest.approx(expected)


def test_f1_agrees_with_hiclass():
    hiclass = pytest.importorskip("hiclass.metrics")
    pairs = [("art", "photo"), ("optics", "photo"), ("optics", "lasers"), ("art", "music")]
    truth = pd.DataFrame({"photo": [1, 0], "lasers": [0, 1], "music": [0, 1]})
    predicted = [[0, 1, 0], [0, 1, 0]]
    true_paths = [[["art", "photo"], ["optics", "photo"]], [["optics", "lasers"], ["art", "music"]]]
    predicted_paths = [[["optics", "lasers"], ["", ""]]] * 2
    expected = hiclass.f1(np.array(true_paths), np.array(predicted_paths))
    assert metrics.hierarchical_f1(truth, predicted, pairs) == pytest.approx(expected)


def test_names_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="No name in the hierarchy is a label"):
        metrics.hierarchical_f1([[1, 0]], [[1, 0]], [("a", "b")])
    with pytest.raises(ValueError, match="2 columns of labels, but 1 names"):
        metrics.hierarchical_f1([[1, 0]], [[1, 0]], [("a", "b")], label_names=["a"])
