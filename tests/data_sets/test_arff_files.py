import arff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from fastml import datasets


def write(folder, attributes, rows, *, relation="r", name="set.arff", xml=None):
    header = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    (folder / name).write_text(f"@relation '{relation}'\n{header}@data\n{rows}\n", "utf-8")
    if xml is not None:
        (folder / "set.xml").write_text(f"<labels>{xml}</labels>", "utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("declared", "rows"),
    [("{1,0}", "5,1\n6,0"), ("{NO,YES}", "5,YES\n6,NO"), ("{ 0, 1 }", "5, 1\n6, 0")],
)
def test_labels_are_read_by_value(tmp_path, declared, rows):
    data = datasets.load(write(tmp_path, ["x numeric", f"y {declared}"], rows), labels=-1)
    assert data.Y.tolist() == [[1], [0]]
    assert isinstance(data.X, np.ndarray)


def test_sparse_rows_omit_the_first_declared_value(tmp_path):
    attributes = ["y {1,0}", 'kind {"class B","class A"}', "x numeric"]
    data = datasets.load(
        write(tmp_path, attributes, '{1 "class A",2 3}\n{0 0}', relation="r: -C 1")
    )
    assert sparse.issparse(data.X)
    assert data.feature_names == ["kind=class A", "kind=class B", "x"]
    assert data.X.toarray().tolist() == [[1, 0, 3], [0, 1, 0]]
    assert data.Y.tolist() == [[1], [0]]


@pytest.mark.parametrize("spelling", ["Stellar's Jay", "Stellar&apos;s Jay"])
def test_xml_names_match_in_any_order_and_depth(tmp_path, spelling):
    xml = f'<label name="wren"><label name="{spelling}"/></label>'
    attributes = [r"'Stellar\'s Jay' {0,1}", "x real", "wren {0,1}"]
    data = datasets.load(write(tmp_path, attributes, "1,7,0", name="set-test.arff", xml=xml))
    assert dict(zip(data.label_names, data.Y[0], strict=True)) == {"Stellar's Jay": 1, "wren": 0}


def test_training_and_test_files_get_the_same_columns(tmp_path):
    train = write(tmp_path, ["c {b,a,c}", "y {0,1}"], "a,1", name="a.arff")
    test = write(tmp_path, ["c {c,b,a}", "y {0,1}"], "c,0\n?,1", name="b.arff")
    data = datasets.load([train, test], labels=["y"])
    assert_array_equal(data.X, [[1, 0, 0], [0, 0, 1], [np.nan] * 3])
    assert data.n_train == 1
    other = write(tmp_path, ["d {a,b,c}", "y {0,1}"], "a,1", name="c.arff")
    with pytest.raises(ValueError, match="Cannot stack"):
        datasets.load([train, other], labels=-1)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("1,2,1", {"labels": -2}, "line 3, column 'b': the label count takes in"),
        ("1,2,1", {}, "nothing says which columns are labels"),
        ("1,2,1", {"labels": ["yy"]}, "no column is named 'yy'"),
        ("1,2,1\n1,2", {"labels": -1}, "line 7: the row has 2 values"),
        ("1,2_0,1", {"labels": -1}, "line 6, column 'b': '2_0' is not a number"),
        ("1,2,3", {"labels": -1}, "column 'y': '3' is not one of"),
        ("1,2,1\n1,2,?", {"labels": -1}, "line 7, column 'y': this label is missing"),
        ("{3 1}", {"labels": -1}, "from 0 to 2"),
        ("{0 1,0 2}", {"labels": -1}, "repeated"),
        ("1,2,1,{3}", {"labels": -1}, "row weights"),
        ("", {"labels": -1}, "no rows follow"),
    ],
)
def test_errors_give_the_place_and_cause(tmp_path, rows, options, message):
    with pytest.raises(ValueError, match=message):
        datasets.load(write(tmp_path, ["a real", "b real", "y {0,1}"], rows), **options)


def test_bad_xml_is_refused(tmp_path):
    path = write(tmp_path, ["a real", "y {0,1}"], "1,1", xml='<label name="z"/>')
    with pytest.raises(ValueError, match="no column is named 'z'"):
        datasets.load(path)
    (tmp_path / "set.xml").write_text('<!DOCTYPE l [<!ENTITY e "y">]><label name="&e;"/>')
    with pytest.raises(ValueError, match="entity declarations"):
        datasets.load(path)


@given(
    st.lists(
        st.tuples(st.floats(-1e9, 1e9) | st.just(0.0), st.integers(0, 1)), min_size=1, max_size=6
    ),
    st.booleans(),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_liac_arff_writes_reads_back(tmp_path_factory, rows, is_sparse, encoding, newline):
    cells = [[x, str(y)] for x, y in rows]
    if is_sparse:
        cells = [{j: cell for j, cell in enumerate(row) if float(cell)} for row in cells]
    attributes = [("café size", "REAL"), ("y", ["0", "1"])]
    path = tmp_path_factory.mktemp("arff") / "set.arff"
    text = arff.dumps({"relation": "r", "attributes": attributes, "data": cells})
    path.write_text(text, encoding, newline=newline)
    data = datasets.load(path, labels=["y"])
    assert data.feature_names == ["café size"]
    assert_array_equal(np.hstack([sparse.csr_array(data.X).toarray(), data.Y]), rows)


@pytest.mark.parametrize("name", ["yeast", "medical"])
def test_real_files_equal_liac_arff(data_dir, name):
    path = data_dir / f"mulan/{name}.arff"
    expected, data = arff.loads(path.read_text()), datasets.load(path)
    assert data.feature_names + data.label_names == [name for name, _ in expected["attributes"]]
    values = np.hstack([sparse.csr_array(data.X).toarray(), data.Y])
    assert_array_equal(values, np.array(expected["data"], dtype=float))
