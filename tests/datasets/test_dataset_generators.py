import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import label_ranking_average_precision_score, roc_auc_score

from fastml.datasets import make_digit_mosaics, make_multilabel


@pytest.mark.parametrize(
    ("n_features", "n_labels", "cardinality"), [(20, 5, 2), (1, 2, 1), (3, 1, 0.3), (8, 40, 3)]
)
def test_shapes_and_cardinality(n_features, n_labels, cardinality):
    data = make_multilabel(
        5000, n_features=n_features, n_labels=n_labels, cardinality=cardinality, random_state=0
    )
    assert (data.X.shape, data.X.dtype) == ((5000, n_features), np.float64)
    assert (data.Y.shape, data.Y.dtype, data.Y_true) == ((5000, n_labels), np.int32, None)
    assert data.Y.sum(axis=1).mean() == pytest.approx(cardinality, rel=0.08)


def test_labels_are_unequal_correlated_and_not_quite_linear():
    data = make_multilabel(1500, n_features=5, random_state=0)
    assert np.all(np.diff(data.Y.mean(axis=0)) < -0.03)
    assert np.abs(np.triu(np.corrcoef(data.Y.T), 1)).max() > 0.25
    linear, kernel = (
        roc_auc_score(data.Y[1000:], model.fit(data.X[:1000], data.Y[:1000]).predict(data.X[1000:]))
        for model in (Ridge(), KernelRidge(kernel="rbf"))
    )
    assert 0.85 < linear < kernel - 0.01


def test_false_candidates_leave_the_seeded_problem_alone():
    clean = make_multilabel(random_state=3)
    noisy = make_multilabel(false_candidate_rate=0.3, random_state=3)
    assert_array_equal(noisy.X, clean.X)
    assert_array_equal(noisy.Y_true, clean.Y)
    assert noisy.Y[clean.Y == 1].all()
    assert noisy.Y[clean.Y == 0].mean() == pytest.approx(0.3, abs=0.03)
    assert np.any(make_multilabel(random_state=4).Y != clean.Y)


def test_generating_takes_little_more_memory_than_the_result():
    tracemalloc.start()
    try:
        data = make_multilabel(200_000, n_features=40, n_labels=20, random_state=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < data.X.nbytes + data.Y.nbytes + 32e6


@pytest.mark.parametrize(
    "options",
    [
        {"n_samples": 0},
        {"n_labels": 2.0},
        {"cardinality": 0},
        {"cardinality": 5},
        {"ambiguity": -1},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_multilabel(**options)


@pytest.mark.parametrize("make", [make_multilabel, make_digit_mosaics])
def test_sizes_beyond_memory_are_refused(make):
    with pytest.raises(MemoryError, match="Ask for fewer"):
        make(10**13)


def test_mosaics_show_their_labels_and_share_no_source_image():
    source = load_digits()
    pairs = zip(source.images, source.target, strict=True)
    digit_of = {image.tobytes(): digit for image, digit in pairs}
    used = []
    for data in make_digit_mosaics(random_state=0):
        used.append(set())
        for pixels, labels in zip(data.X, data.Y, strict=True):
            panels = np.hsplit(16 * pixels.reshape(8, 24), 3)
            shown = [panel.tobytes() for panel in panels if panel.any()]
            assert sorted(digit_of[panel] for panel in shown) == np.flatnonzero(labels).tolist()
            used[-1].update(shown)
        assert set(data.Y.sum(axis=1)) == {1, 2, 3}
    assert used[0].isdisjoint(used[1])


@pytest.mark.parametrize("model", [Ridge(), KernelRidge(kernel="rbf", gamma=0.03)])
def test_mosaics_are_seeded_and_can_be_learned(model):
    train, test = make_digit_mosaics(800, 200, random_state=0)
    assert (train.X.shape, test.Y.shape) == ((800, 192), (200, 10))
    assert_array_equal(make_digit_mosaics(800, 200, random_state=0)[1].X, test.X)
    scores = model.fit(train.X, train.Y).predict(test.X)
    assert label_ranking_average_precision_score(test.Y, scores) > 0.85
