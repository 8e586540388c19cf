import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from fastml import datasets

X = np.arange(200, 220, dtype=np.uint8).reshape(5, 4)
Y = np.array([[1, 0], [0, 1], [1, 1], [0, 0], [1, 0]])


def load(folder, **variables):
    savemat(folder / "set.mat", variables)
    return datasets.load(folder / "set.mat")


@pytest.mark.parametrize("target", [Y, Y.T, 2 * Y.T - 1, sparse.csc_array(Y * 1.0)])
@pytest.mark.parametrize("features", [X, X.T])
def test_orientations_and_codings(tmp_path, features, target):
    data = load(tmp_path, data=features, target=target)
    assert data.X.dtype == np.float64
    assert_array_equal(data.X, X)
    assert_array_equal(data.Y, Y)
    assert data.Y_true is None


@pytest.mark.parametrize("key", ["partial_labels", "candidate_labels"])
def test_candidates_are_what_one_trains_on(tmp_path, key):
    data = load(tmp_path, data=X, target=Y.T, **{key: np.ones((2, 5))})
    assert data.Y.all()
    assert_array_equal(data.Y_true, Y)


def test_a_split_is_stacked_and_settles_a_square_target(tmp_path):
    data = load(
        tmp_path, train_data=X[:3], train_target=Y[:3].T, test_data=X[3:], test_target=Y[3:].T
    )
    assert_array_equal(data.Y, Y)
    assert data.n_train == 3


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"data": X[:2], "target": Y[3:]}, "square"),
        ({"data": X, "target": Y[:3]}, "do not match"),
        ({"data": X, "target": 2 * Y}, "must be binary"),
        ({"stuff": X}, "found 'stuff'"),
    ],
)
def test_bad_files(tmp_path, variables, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, **variables)


def test_a_truncated_file(tmp_path):
    load(tmp_path, data=X, target=Y)
    path = tmp_path / "set.mat"
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(ValueError, match="damaged"):
        datasets.load(path)
