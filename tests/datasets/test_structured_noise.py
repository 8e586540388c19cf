import numpy as np
import pytest

from fastml.datasets import add_label_noise

RNG = np.random.default_rng(0)
SIDE = np.arange(2000) % 2
X = RNG.normal(size=(2000, 2)) + 20 * SIDE[:, None]
# Labels 0 to 2 occur only on one side and 3 to 5 on the other; label 6 is rare on both.
Y = RNG.random((2000, 7)) < np.where(
    SIDE[:, None], [0.5] * 3 + [0] * 3 + [0.01], [0] * 3 + [0.5] * 3 + [0.01]
)


@pytest.mark.parametrize("follows", ["frequency", "cooccurrence", "features"])
@pytest.mark.parametrize(
    ("amount", "axis"),
    [
        ({"mean_candidates": 2}, None),
        ({"n_candidates": 2}, 1),
        ({"false_candidate_rate": [0.1] * 7}, 0),
    ],
)
def test_it_adds_as_many_as_uniform_noise(follows, amount, axis):
    noisy = add_label_noise(Y, **amount, follows=follows, X=X, random_state=0)
    assert (noisy >= Y).all()
    assert np.array_equal(noisy.sum(axis), add_label_noise(Y, **amount, random_state=0).sum(axis))


def test_it_follows_what_it_is_told_to():
    def false_tags(follows):
        return add_label_noise(Y, mean_candidates=2, follows=follows, X=X, random_state=0) > Y

    counts = false_tags("frequency").sum(axis=0)
    assert counts[6] < 0.15 * counts[:6].min()
    for follows, low, high in (
        ("frequency", 0.5, 0.8),
        ("cooccurrence", 0, 0.03),
        ("features", 0, 0.03),
    ):
        found = false_tags(follows)[SIDE == 1]
        assert low <= found[:, 3:6].sum() / found.sum() < high


def test_dropped_tags():
    kept = add_label_noise(Y, drop_rate=0.3, random_state=0)
    assert (kept <= Y).all()
    assert kept.sum() / Y.sum() == pytest.approx(0.7, abs=0.03)


def test_features_must_be_given():
    with pytest.raises(ValueError, match="needs X"):
        add_label_noise(Y, mean_candidates=2, follows="features")
