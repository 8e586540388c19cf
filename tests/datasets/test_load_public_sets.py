"""The public benchmark files, against their published counts and other readers."""

import io

import arff
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import loadmat
from sklearn.datasets import load_svmlight_file

from fastml.datasets import load


@pytest.mark.parametrize(
    ("pattern", "shape", "n_labels", "n_ones", "is_sparse"),
    [
        ("mulan/emotions.arff", (593, 72), 6, 1108, False),
        ("mulan/scene-*.arff", (2407, 294), 6, 2585, False),
        ("mulan/yeast.arff", (2417, 103), 14, 10241, False),
        ("mulan/enron.arff", (1702, 1001), 53, 5750, True),
        ("mulan/medical.arff", (978, 1449), 45, 1218, True),
        ("mulan/flags.arff", (194, 15 + 6 + 4 + 10 + 8), 7, 658, False),
        ("mulan/birds-*.arff", (645, 259 + 12), 19, None, False),
        ("mulan/bibtex-*.arff", (7395, 1836), 159, None, True),
        ("yahoo/arts_full.mat", (7484, 23146), 26, None, True),
        ("partial/emotions_3.mat", (593, 72), 6, 3 * 593, False),
        ("partial/YeastCC.mat", (6139, 6139), 50, None, False),
    ],
)
def test_published_counts(data_dir, pattern, shape, n_labels, n_ones, is_sparse):
    data = load(sorted(data_dir.glob(pattern)))
    assert (data.X.shape, data.X.dtype, sparse.issparse(data.X)) == (shape, np.float64, is_sparse)
    assert data.Y.shape == (shape[0], n_labels)
    assert (len(data.feature_names), len(data.label_names)) == (shape[1], n_labels)
    assert n_ones in (None, data.Y.sum())


@pytest.mark.parametrize(
    "name", ["mulan/yeast", "mulan/flags", "mulan/medical", "formats/meka_Music"]
)
def test_every_column_agrees_with_liac_arff(data_dir, name):
    path = data_dir / f"{name}.arff"
    oracle = arff.loads(path.read_text())
    columns = np.array(oracle["data"], dtype=float).T
    expected = {}
    for (attribute, kind), column in zip(oracle["attributes"], columns, strict=True):
        if isinstance(kind, str) or kind == ["0", "1"]:
            expected[attribute] = column
        else:
            expected |= {f"{attribute}={value}": column == float(value) for value in kind}

    data = load(path)
    names = data.feature_names + data.label_names
    X = data.X.toarray() if sparse.issparse(data.X) else data.X
    assert sorted(names) == sorted(expected)
    assert data.label_names == [name for name in expected if name in data.label_names]
    assert_array_equal(np.hstack([X, data.Y]).T, [expected[name] for name in names])


def test_a_yahoo_topic_is_its_training_rows_then_its_test_rows(data_dir):
    path = data_dir / "yahoo/arts.mat"
    data, raw = load(path), loadmat(path)
    assert data.n_train == 2000
    assert_array_equal(data.X, np.vstack([raw["train_data"], raw["test_data"]]))
    assert_array_equal(data.Y.T, np.hstack([raw["train_target"], raw["test_target"]]) > 0)


def test_real_candidates_contain_the_truth(data_dir):
    data = load(data_dir / "partial/mirflickr_5000.mat")
    assert data.Y.sum(axis=1).mean() == pytest.approx(3.35, abs=0.005)
    assert data.Y_true.sum(axis=1).mean() == pytest.approx(1.77, abs=0.005)
    assert np.all(data.Y_true <= data.Y)


def test_meka_files_that_hold_no_binary_labels(data_dir):
    assert load(data_dir / "formats/meka_Music_missing_classes.arff").Y is None
    with pytest.raises(ValueError, match=r"column 'c-class'.*Multi-valued"):
        load(data_dir / "formats/meka_solar_flare.arff")


@pytest.mark.parametrize(
    ("name", "options", "twin"),
    [
        ("education_v73.mat", {}, "yahoo/education.mat"),
        ("emotions.csv", {"labels": -6}, "mulan/emotions.arff"),
        ("meka_Enron.arff.bz2", {}, "mulan/enron.arff"),
    ],
)
def test_other_formats_hold_the_same_sets(data_dir, name, options, twin):
    data, expected = load(data_dir / "formats" / name, **options), load(data_dir / twin)
    assert (data.X.shape, data.Y.shape) == (expected.X.shape, expected.Y.shape)
    assert_array_equal(data.Y.sum(axis=0), expected.Y.sum(axis=0))
    assert data.X.sum() == pytest.approx(expected.X.sum())


@pytest.mark.parametrize(
    ("name", "n_header_lines", "shape"),
    [("libsvm_yeast_test", 0, (917, 103, 14)), ("xc_bibtex_test", 1, (2515, 1836, 159))],
)
def test_libsvm_text_agrees_with_scikit_learn(data_dir, name, n_header_lines, shape):
    path = data_dir / f"formats/{name}.txt"
    rows = io.BytesIO(path.read_bytes().split(b"\n", n_header_lines)[-1])
    data, (X, label_sets) = load(path), load_svmlight_file(rows, multilabel=True)
    assert (*data.X.shape, data.Y.shape[1]) == shape
    assert_array_equal(data.X.toarray(), X.toarray())
    assert [tuple(np.flatnonzero(row)) for row in data.Y] == label_sets


def test_every_yahoo_topic_has_its_split(data_dir):
    topics = [load(path) for path in data_dir.glob("yahoo/*.mat") if path.stem != "arts_full"]
    assert [(len(topic.Y), topic.n_train) for topic in topics] == [(5000, 2000)] * 8
