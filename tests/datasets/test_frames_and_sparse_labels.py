import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from fastml import datasets

COLUMNS = {"size": [1.5, 2.0, None], "kind": ["a", "b", "a"], "tags": [["x", "y"], [], ["y"]]}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_dataframe_is_read_as_a_table(frame):
    data = datasets.load(frame(COLUMNS), labels="tags")
    assert (data.feature_names, data.label_names) == (["size", "kind"], ["x", "y"])
    assert data.Y.tolist() == [[1, 1], [0, 0], [0, 1]]
    assert_array_equal(data.X[:, 0].astype(float), [1.5, 2, np.nan])


def test_an_index_of_its_own_gives_the_ids():
    assert list(datasets.load(pd.DataFrame(COLUMNS, list("pqr")), labels="tags").ids) == list("pqr")
    assert datasets.load(pd.DataFrame(COLUMNS), labels="tags").ids is None


def write_arff(data, path):
    header = [f"@attribute {name} {{0,1}}" for name in data.label_names] + ["@attribute x real"]
    rows = [",".join(map(str, [*row, 1])) for row in data.Y]
    path.write_text("\n".join([f"@relation 'a: -C {len(header) - 1}'", *header, "@data", *rows]))


def write_mat(data, path):
    savemat(path, {"data": data.X, "target": sparse.csc_array(data.Y)})


def write_csv(data, path):
    datasets.save(datasets.Dataset(data.X, sparse.csr_array(data.Y)), path)


@pytest.mark.parametrize(
    ("name", "write", "labels"),
    [("a.arff", write_arff, None), ("a.mat", write_mat, None), ("a.csv", write_csv, "label_*")],
)
def test_labels_stay_sparse_on_request(tmp_path, name, write, labels):
    made = datasets.make_multilabel(30, random_state=0)
    write(made, path := tmp_path / name)
    found, dense = (datasets.load(path, labels=labels, sparse_labels=s) for s in (True, False))
    assert isinstance(found.Y, sparse.csr_array)
    assert_array_equal(found.Y.toarray(), made.Y)
    assert_array_equal(dense.Y, made.Y)
    assert datasets.describe(found) == datasets.describe(dense)


def test_labels_too_many_to_hold_densely_name_the_option(tmp_path):
    (path := tmp_path / "a.svm").write_text("".join(f"{i * 20} 1:1\n" for i in range(100_000)))
    assert datasets.load(path, sparse_labels=True).Y.nnz == 100_000
    with pytest.raises(MemoryError, match="sparse_labels=True"):
        datasets.load(path)
