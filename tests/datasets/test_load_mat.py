import struct

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from fastml.datasets import load

X = np.arange(200, 220, dtype=np.uint8).reshape(5, 4)
Y = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 0], [0, 0, 0]])
CANDIDATES = Y | [0, 0, 1]


@pytest.fixture
def save(tmp_path):
    def save(name="set.mat", **variables):
        savemat(tmp_path / name, variables)
        return tmp_path / name

    return save


@pytest.mark.parametrize("features", [X, X.T])
@pytest.mark.parametrize("target", [Y, Y.T, 2 * Y.T - 1, Y == 1, sparse.csc_array(Y.T * 1.0)])
def test_orientations_and_codings(save, features, target):
    data = load(save(data=features, target=target))
    assert_array_equal(data.X, X.astype(np.float64), strict=True)
    assert_array_equal(data.Y, Y.astype(np.int32), strict=True)
    assert (data.X.flags.c_contiguous, data.Y.flags.c_contiguous) == (True, True)
    assert (data.Y_true, data.n_train) == (None, None)
    assert data.label_names == ["label_0", "label_1", "label_2"]
    assert repr(data) == "Dataset(5 rows, 4 features, 3 labels)"


@pytest.mark.parametrize("features", [X, X.T])
def test_sparse_features_stay_sparse_when_stacked_with_dense_ones(save, features):
    path = save(data=sparse.csc_array(features * 1.0), target=Y)
    assert type(load(path).X) is sparse.csr_array
    both = load([path, save("dense.mat", data=X, target=Y)])
    assert type(both.X) is sparse.csr_array
    assert_array_equal(both.X.toarray(), np.vstack([X, X]))


@pytest.mark.parametrize("key", ["partial_labels", "candidate_labels"])
def test_candidates_are_the_labels_to_train_on(save, key):
    data = load(save(data=X, target=Y.T, **{key: CANDIDATES.T}))
    assert_array_equal(data.Y, CANDIDATES)
    assert_array_equal(data.Y_true, Y)
    data = load(save(data=X, **{key: CANDIDATES}))
    assert_array_equal(data.Y, CANDIDATES)
    assert data.Y_true is None


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_split_is_stacked_and_its_square_half_lies_as_the_other(save, turn):
    targets = {"train_target": turn(Y[:3]), "test_target": turn(Y[3:])}
    data = load(save(train_data=X[:3], test_data=X[3:], **targets))
    assert_array_equal(data.X, X)
    assert_array_equal(data.Y, Y)
    assert data.n_train == 3


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"data": X[:3], "target": Y[:3]}, "'target' is square, so it is ambiguous"),
        ({"data": X, "target": Y[:2]}, "examples do not match"),
        ({"data": X, "target": Y, "partial_labels": Y[:, :2]}, "the same labels"),
        ({"data": X, "target": Y * 2}, "'target' must be binary"),
        ({"data": X, "target": Y - CANDIDATES[::-1]}, "mixes -1, 0 and 1"),
        ({"data": X, "tags": Y}, "but found 'data', 'tags'"),
        ({"data": "words", "target": Y}, "'data' must be a matrix of real numbers"),
        ({"data": X, "partial_labels": Y, "candidate_labels": Y}, "Keep only one"),
    ],
)
def test_unclear_files_are_refused(save, variables, message):
    with pytest.raises(ValueError, match=rf"set\.mat.*{message}"):
        load(save(**variables))


@pytest.mark.parametrize("n_bytes", [0, 50, 150, -20])
def test_a_truncated_file_is_refused(save, n_bytes):
    path = save(data=X, target=Y)
    path.write_bytes(path.read_bytes()[:n_bytes])
    with pytest.raises(ValueError, match=r"set\.mat: this is damaged"):
        load(path)


def test_labels_cannot_be_chosen(save):
    with pytest.raises(ValueError, match="Leave out labels="):
        load(save(data=X, target=Y), labels=2)


@pytest.mark.parametrize("name", ["absent.mat", "absent.arff"])
def test_an_absent_file(tmp_path, name):
    with pytest.raises(FileNotFoundError, match=name):
        load(tmp_path / name)


@pytest.mark.parametrize(
    "keys",
    [
        ("Xtrain", "Ytrain", "Xtest", "Ytest"),
        ("X_tr", "Y_tr", "X_te", "Y_te"),
        ("Xapp", "Yapp", "Xgen", "Ygen"),
    ],
)
def test_other_spellings_of_a_split(save, keys):
    data = load(save(**dict(zip(keys, (X, Y, X[:2], Y[:2]), strict=True))))
    assert_array_equal(data.Y, np.vstack([Y, Y[:2]]))


def test_features_alone_are_unlabelled_and_must_have_the_models_width(save):
    assert load(save(features=X), feature_names=list("abcd")).Y is None
    with pytest.raises(ValueError, match="there are 4 where 3 are expected"):
        load(save(features=X), feature_names=["feature_0", "feature_1", "feature_2"])


def test_version_7_3_with_sparse_features(tmp_path):
    stored = sparse.csc_array(X * (X % 3 == 0) * 1.0)
    with h5py.File(tmp_path / "set.mat", "w", userblock_size=512) as file:
        group = file.create_group("X")
        group.attrs["MATLAB_sparse"] = np.uint64(5)
        group.update(
            data=stored.data, ir=stored.indices.astype("u8"), jc=stored.indptr.astype("u8")
        )
        file["Y"] = Y.T
    data = load(tmp_path / "set.mat")
    assert_array_equal(data.X.toarray(), stored.toarray())
    assert_array_equal(data.Y, Y)


def test_matlab_objects_such_as_strings_are_skipped(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    savemat(path := tmp_path / "set.mat", {"data": np.ones((3, 2)), "target": np.eye(3)[:, :2]})
    names = b"".join(element(1, name) for name in (b"title", b"MCOS", b"string"))
    opaque = element(14, element(6, struct.pack("<II", 17, 0)) + names + element(14, b""))
    content = path.read_bytes()
    path.write_bytes(content[:128] + opaque + content[128:] + opaque)
    assert load(path).Y.shape == (3, 2)
