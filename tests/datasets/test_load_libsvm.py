import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from fastml.datasets import load


def write(folder, text, name="set.txt"):
    (folder / name).write_text(text)
    return folder / name


@given(
    arrays(float, (4, 5), elements=st.sampled_from([0, 0, 1, -2.5, 1e-7])),
    arrays(int, (4, 3), elements=st.integers(0, 1)),
    st.booleans(),
)
def test_what_scikit_learn_writes_reads_back(tmp_path_factory, X, Y, zero_based):
    X[:, 2], Y[0, 1] = 3, 1
    path = tmp_path_factory.mktemp("libsvm") / "set.txt"
    dump_svmlight_file(X, Y, str(path), multilabel=True, zero_based=zero_based, comment="a note")
    features = [f"feature_{j + (not zero_based)}" for j in range(5)]
    data = load(path, feature_names=features, label_names=["label_0", "label_1", "label_2"])
    assert_array_equal(data.X.toarray(), X)
    assert_array_equal(data.Y, Y)


def test_a_test_file_follows_the_training_file(tmp_path):
    train = write(tmp_path, "0,2 0:1 3:4\n1:2\n", "train.txt")
    test = write(tmp_path, "1 1:5 2:7\n", "test.txt")
    both = load([train, test])
    assert both.X.toarray().tolist() == [[1, 0, 0, 4], [0, 2, 0, 0], [0, 5, 7, 0]]
    assert both.Y.tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


def test_widths_follow_the_header(tmp_path):
    data = load(write(tmp_path, "3 5 4\n1 1:2\n\n 2:3\n"))
    assert data.X.toarray().tolist() == [[0, 2, 0, 0, 0], [0] * 5, [0, 0, 3, 0, 0]]
    assert data.Y.tolist() == [[0, 1, 0, 0], [0] * 4, [0] * 4]


def test_stray_spaces_and_missing_values(tmp_path):
    data = load(write(tmp_path, "0 , 1  0:?\xa01:2 # a_note\r\n1\t1:3\r\n"))
    assert_array_equal(data.X.toarray(), [[float("nan"), 2], [0, 3]])
    assert data.Y.tolist() == [[1, 1], [0, 1]]


def test_a_file_without_labels(tmp_path):
    assert load(write(tmp_path, "1:2 2:3\n1:4\n")).Y is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:2\n1 1:2,5\n", "line 2: cannot read '1:2,5', at character 3"),
        ("1 1:2\n-1 1:2\n", "line 2: cannot read '-1'"),
        ("1 1:2\n0 2:1 2:3\n", "line 2: feature 2 appears twice"),
        ("1 1:2\n \n1 2:7 1:5\n0 1:1\n", "line 3: feature 1 comes after 2. Sort"),
        ("1 1:2\n1,0,1 1:2\n", "line 2: label 1 appears twice"),
        ("1 1:2\n0.5 1:2\n", "line 2: cannot read '0.5'"),
        ("1 1:2\nnan 1:2\n", "line 2: cannot read 'nan'"),
        ("1 qid:3 1:2\n0 1:1\n", "line 1: cannot read 'qid:3'"),
        ("1 1:2\n1 1:1_0\n", "line 2: cannot read '1:1_0'"),
        ("1 1:2\n1 1:inf\n", "line 2: cannot read '1:inf'"),
        ("1 1:2\n1 1:1e999\n", "line 2: a value is too large"),
        ("3 4 2\n1 1:2\n", "announces 3 rows, but there are 1"),
        ("1 4 2\n1 0:1 4:2\n", "line 2: feature 4 is beyond the header's 4"),
        ("1 4 2\n5 1:2\n", "label 5 is beyond"),
    ],
)
def test_errors(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load(write(tmp_path, text))


def test_a_one_based_test_file_without_its_last_column_does_not_shift(tmp_path):
    train = load(write(tmp_path, "2 3 3\n1,3 1:1 3:5\n2 1:2\n", "train.txt"))
    names = {"feature_names": train.feature_names, "label_names": train.label_names}
    test = load(write(tmp_path, "1 3 3\n1 1:1 2:5\n"), **names)
    assert (test.X.toarray().tolist(), test.Y.tolist()) == ([[1, 5, 0]], [[1, 0, 0]])


def test_a_row_of_one_space_has_no_labels_and_no_features(tmp_path):
    (path := tmp_path / "set.svm").write_text("0 0:1\n \n 1:2\n\n")
    assert load(path).X.toarray().tolist() == [[1, 0], [0, 0], [0, 2]]
