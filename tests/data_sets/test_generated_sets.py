import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from fastml.datasets import add_label_noise, make_digit_mosaics, make_multilabel

label_matrices = arrays(bool, array_shapes(min_dims=2, max_dims=2))


@given(label_matrices, st.data())
def test_an_exact_count_per_row(Y, data):
    count = data.draw(st.integers(1, Y.shape[1]))
    noisy = add_label_noise(Y, n_candidates=count, random_state=0)
    assert (noisy >= Y).all()
    assert_array_equal(noisy.sum(axis=1), np.maximum(Y.sum(axis=1), count))


@given(label_matrices, st.data())
def test_a_mean_per_row(Y, data):
    total, before = data.draw(st.integers(int(Y.sum()), Y.size)), Y.copy()
    noisy = add_label_noise(Y, mean_candidates=total / len(Y), random_state=0)
    assert (noisy >= Y).all()
    assert noisy.sum() == total
    assert_array_equal(Y, before)


@pytest.mark.parametrize(
    ("option", "rates"),
    [
        ({"false_candidate_rate": [0, 0.2, 1]}, [0, 0.2, 1]),
        ({"mean_candidates": 1.5}, 0.5),
        ({"n_candidates": 1}, 1 / 3),
    ],
)
def test_false_candidates_are_spread_as_asked_and_seeded(option, rates):
    Y = np.zeros((200_000, 3))
    noisy = add_label_noise(Y, **option, random_state=0)
    assert_allclose(noisy.mean(axis=0), rates, atol=0.004)
    assert_array_equal(noisy, add_label_noise(Y, **option, random_state=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"n_candidates": 2, "mean_candidates": 2}, "exactly one"),
        ({"n_candidates": 4}, "only 3 labels"),
        ({"mean_candidates": 0.5}, "already have 1"),
        ({"false_candidate_rate": 1.5}, "from 0 to 1"),
        ({"false_candidate_rate": [0.1, 0.1]}, "each of the 3 labels"),
    ],
)
def test_bad_noise_settings(options, message):
    with pytest.raises(ValueError, match=message):
        add_label_noise(np.eye(3), **options)


def test_the_generator_meets_its_settings():
    settings = {"n_labels": 8, "cardinality": 2.5, "false_candidate_rate": 0.3, "random_state": 1}
    data = make_multilabel(20_000, **settings)
    assert data.Y_true.sum(axis=1).mean() == pytest.approx(2.5, abs=0.05)
    assert data.Y[data.Y_true == 0].mean() == pytest.approx(0.3, abs=0.01)
    assert_array_equal(data.Y, make_multilabel(20_000, **settings).Y)


def test_mosaics_share_no_digit_between_training_and_test():
    def panels(data):
        return data.X.reshape(-1, 8, 3, 8).transpose(0, 2, 1, 3).reshape(-1, 3, 64)

    train, test = make_digit_mosaics(random_state=0)
    assert_array_equal(panels(train).any(axis=2).sum(axis=1), train.Y.sum(axis=1))
    seen = [
        {p.tobytes() for p in panels(data).reshape(-1, 64) if p.any()} for data in (train, test)
    ]
    assert not seen[0] & seen[1]
