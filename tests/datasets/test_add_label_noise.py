import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastml.datasets import add_label_noise

truths = arrays(np.int32, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 1))
# Rows with one true label alternate with rows with three.
Y = np.tile([[1, 0, 0, 0], [1, 1, 1, 0]], (5000, 1)).astype(np.int32)


@given(truths, st.data())
def test_the_mean_is_reached_exactly(truth, data):
    total = data.draw(st.integers(int(truth.sum()), truth.size))
    candidates = add_label_noise(truth, mean_candidates=total / len(truth), random_state=0)
    assert candidates.sum() == total
    assert np.all(candidates >= truth)


@given(truths, st.data())
def test_rows_are_filled_to_the_count_and_lose_nothing(truth, data):
    count = data.draw(st.integers(1, truth.shape[1]))
    candidates = add_label_noise(truth, n_candidates=count, random_state=0)
    assert_array_equal(candidates.sum(axis=1), np.maximum(truth.sum(axis=1), count))
    assert np.all(candidates >= truth)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"mean_candidates": 3}, [[1, 0.5, 0.5, 0.5], [1, 1, 1, 0.5]]),
        ({"n_candidates": 2}, [[1, 1 / 3, 1 / 3, 1 / 3], [1, 1, 1, 0]]),
        ({"false_candidate_rate": 0.2}, [[1, 0.2, 0.2, 0.2], [1, 1, 1, 0.2]]),
        ({"false_candidate_rate": [0, 0, 1, 0.7]}, [[1, 0, 1, 0.7], [1, 1, 1, 0.7]]),
    ],
)
def test_each_pair_is_drawn_at_its_rate_and_by_the_seed(options, expected):
    truth = Y.copy()
    candidates = add_label_noise(truth, random_state=0, **options)
    assert_array_equal(truth, Y)
    assert candidates.dtype == np.int32
    assert_allclose(candidates.reshape(-1, 2, 4).mean(axis=0), expected, atol=0.025)
    for coded in (2 * Y - 1, np.asfortranarray(Y == 1), sparse.csr_array(Y)):
        again = add_label_noise(coded, random_state=np.random.RandomState(0), **options)
        assert_array_equal(again, candidates)
    assert np.any(add_label_noise(Y, random_state=1, **options) != candidates)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"mean_candidates": 3, "n_candidates": 3}, "exactly one"),
        ({"mean_candidates": 1.5}, "already have 2 true labels"),
        ({"mean_candidates": 5}, "from 0 to 4"),
        ({"n_candidates": 5}, "only 4 labels"),
        ({"n_candidates": 2.5}, "must be an integer"),
        ({"false_candidate_rate": 30}, "from 0 to 1"),
        ({"false_candidate_rate": "0.3"}, "from 0 to 1"),
        ({"false_candidate_rate": [0, 0, 0, np.nan]}, "from 0 to 1"),
        ({"false_candidate_rate": [0.1, 0.2]}, "each of the 4 labels"),
    ],
)
def test_bad_amounts(options, message):
    with pytest.raises(ValueError, match=message):
        add_label_noise(Y, **options)
