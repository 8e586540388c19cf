"""Small ARFF files: what they must mean, and how broken ones are refused."""

import re

import arff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from fastml.datasets import load

COLUMNS = ["x numeric", "a {0,1}", "b {0,1}"]


def arff_text(columns, rows, relation="r"):
    """With three columns, the first row is on line 6."""
    declarations = [f"@attribute {column}" for column in columns]
    return "\n".join([f"@relation {relation}", *declarations, "@data", *rows, ""])


def labels_xml(*names):
    return "<labels>" + "".join(f'<label name="{name}"/>' for name in names) + "</labels>"


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


@pytest.fixture
def write(tmp_path):
    def write(columns=COLUMNS, rows=("1.5,1,0",), *, name="set.arff", relation="r", xml=None):
        if xml is not None:
            (tmp_path / "set.xml").write_text(xml, encoding="utf-8")
        (tmp_path / name).write_text(arff_text(columns, rows, relation), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("declared", "on", "off"),
    [
        ("{1,0}", "1", "0"),
        ("{NO,YES}", "YES", "NO"),
        ("{ 0, 1 }", "1", "0"),
        ("{True,False}", "True", "False"),
        ("{+1,-1}", "+1", "-1"),
        ("{'1.0','0.0'}", "1.0", "'0.0'"),
        ("numeric", "1", "-1"),
    ],
)
def test_binary_columns_are_read_by_value(write, declared, on, off):
    path = write([f"x {declared}", f"a {declared}"], [f"{on},{on}", f"{on}, {off}"])
    data = load(path, labels=["a"])
    assert data.Y.tolist() == [[1], [0]]
    assert data.X.tolist() == [[1], [1]]
    assert data.feature_names == ["x"]


def test_sparse_rows_omit_the_first_declared_value(write):
    columns = ["x real", "on {1,0}", "a {1,0}", "b {0,1}", 'c {"class B","class A"}']
    data = load(write(columns, ["{}", '{4 "class A"}', "{3 1, 0 2.5,1 0,2 0}"]), labels=["a", "b"])
    assert data.feature_names == ["x", "on", "c=class A", "c=class B"]
    assert data.X.toarray().tolist() == [[0, 1, 0, 1], [0, 1, 1, 0], [2.5, 0, 0, 1]]
    assert data.Y.tolist() == [[1, 0], [1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        (["2,1,0", "3,0,1"], np.ndarray),
        (["{0 2,1 1}", "{0 3,2 1}"], sparse.csr_array),
        (["{0 2,1 1}", "3,0,1"], sparse.csr_array),
    ],
)
def test_the_layout_follows_the_file(write, rows, kind):
    data = load(write(rows=rows), labels=-2)
    assert type(data.X) is kind
    assert (data.X.dtype, data.Y.dtype, data.Y.flags.c_contiguous) == (np.float64, np.int32, True)
    assert dense(data.X).tolist() == [[2], [3]]
    assert data.Y.tolist() == [[1, 0], [0, 1]]
    assert (data.Y_true, data.n_train) == (None, None)


def test_train_and_test_files_get_the_same_one_hot_columns(write):
    train = write(["c {10,red,2}", "a {0,1}"], ["red,1", "10,0"], name="set-train.arff")
    test = write(["c {red,2,10}", "a {1,0}"], ["2,1"], name="set-test.arff", xml=labels_xml("a"))
    assert load(train).feature_names == load(test).feature_names == ["c=2", "c=10", "c=red"]
    both = load([train, str(test)])
    assert both.X.tolist() == [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
    assert both.Y.tolist() == [[1], [0], [1]]
    assert both.n_train == 2
    assert load([train, test, test]).n_train is None


@pytest.mark.parametrize("row", ["?,?,?,1", "{0 ?,1 ?,2 ?,3 1}"])
def test_missing_features_are_nan(write, row):
    data = load(write(["x real", "c {u,v}", "on {1,0}", "a {0,1}"], [row]), labels=-1)
    assert_array_equal(dense(data.X), np.full((1, 4), np.nan))


def test_files_without_labels(write):
    data = load(write(rows=["1,?,?", "2,?,?"]), labels=-2)
    assert (data.Y, data.label_names) == (None, ["a", "b"])
    data = load(write(), labels=0)
    assert (data.Y, data.label_names, data.X.tolist()) == (None, [], [[1.5, 1, 0]])


def test_comments_quotes_and_spacing(write):
    columns = ["'x, y'\tREAL % note", "c{'a, % b','?',it's,5%}", "a {0,1}"]
    rows = ["% it's a note", "", " '1e1' , 'a, % b' ,1 % 2,3", "2,'?',0", "3,it's,0", "4,5%,1"]
    data = load(write(columns, rows), labels=-1)
    assert data.feature_names == ["x, y", "c=5%", "c=?", "c=a, % b", "c=it's"]
    assert_array_equal(data.X, np.c_[[10, 2, 3, 4], np.eye(4)[[2, 1, 3, 0]]])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.filterwarnings("ignore::fastml.datasets.EncodingNote")
def test_encodings_and_line_ends(tmp_path, encoding, newline):
    text = arff_text(["x real", "café {0,1}"], ["2,1"]).replace("\n", newline)
    (tmp_path / "set.arff").write_bytes(text.encode(encoding))
    (tmp_path / "set.xml").write_bytes(labels_xml("café").encode(encoding))
    data = load(tmp_path / "set.arff")
    assert (data.label_names, data.X.tolist(), data.Y.tolist()) == (["café"], [[2]], [[1]])


@pytest.mark.parametrize("name", ["Stellar's Jay", "Stellar&apos;s Jay"])
def test_escaped_names_match(write, name):
    path = write(["x real", r"'Stellar\'s Jay' {0,1}"], ["2,1"], xml=labels_xml(name))
    assert load(path).label_names == ["Stellar's Jay"]


@pytest.mark.parametrize(
    "xml", [labels_xml("b", "a"), '<labels><label name="b"><label name="a"/></label></labels>']
)
def test_labels_keep_the_column_order(write, xml):
    data = load(write(["a {0,1}", "x real", "b {0,1}"], ["1,7,0"], xml=xml))
    assert (data.label_names, data.Y.tolist(), data.X.tolist()) == (["a", "b"], [[1, 0]], [[7]])


def test_the_argument_beats_the_xml_which_beats_the_relation(write, tmp_path):
    columns, rows = ["a {0,1}", "b {0,1}", "c {0,1}"], ["1,0,1"]
    assert load(write(columns, rows, relation="'r: -C -2'")).label_names == ["b", "c"]
    assert load(write(columns, rows, relation="'r: -C 1'")).label_names == ["a"]
    path = write(columns, rows, relation="'r: -C 1'", xml=labels_xml("b"))
    assert load(path).label_names == ["b"]
    (tmp_path / "other.xml").write_text(labels_xml("c"))
    for labels in (-1, np.int64(-1), ["c"], np.array(["c"]), tmp_path / "other.xml"):
        assert load(path, labels=labels).label_names == ["c"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,0", ": the row has 2 values, but the header declares 3"),
        ("1,5,0,1", ": the row has 4 values"),
        ("one,0,1", ", column 'x': 'one' is not a number"),
        ("1_0,0,1", ", column 'x': '1_0' is not a number"),
        (",0,1", ", column 'x': '' is not a number"),
        ("1,2,1", ", column 'a': '2' is not one of '0', '1'"),
        ("1,0,?", ", column 'b': this label is missing"),
        ("1,0,1,{2}", ": row weights"),
        ("{0 1}, {2}", ": row weights"),
        ("{0 1,2 1", ": the sparse row has no closing }"),
        ("{0,1 1}", ": cannot read '0'"),
        ("{0 1 1 1}", ", column 'x': '1 1 1' is not a number"),
        ("{3 1}", ": the index of '3 1'"),
        ("{-1 1}", ": the index of '-1 1'"),
        ("{0 1,0 2}", ": the index of '0 2'"),
    ],
)
def test_a_broken_row_is_located(write, row, message):
    with pytest.raises(ValueError, match=re.escape(f"set.arff, line 7{message}")):
        load(write(rows=["1,0,0", row]), labels=-2)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("z relational", "column 'z': the type 'relational' is not supported"),
        ("my name numeric", "needs quotes"),
        ("'z numeric", "close any quotes"),
        ("z {u,u}", "repeated value"),
        ("x real", "column 'x': line 2 declares the same name"),
        ("z numeric", "column 'z': the label count takes in this numeric column"),
        ("z {0,1,2}", "column 'z': a label must be binary"),
        ("z {-1,0}", "column 'z': a label must be binary"),
        ("z {1,2}", "column 'z': a label must be binary"),
    ],
)
def test_a_broken_declaration_is_located(write, column, message):
    with pytest.raises(ValueError, match=rf"set\.arff, line 3.*{message}"):
        load(write(["x real", column, "b {0,1}"], ["1,0,1"]), labels=-2)


@pytest.mark.parametrize("value", ["0.5", "-1"])
def test_a_named_numeric_label_must_hold_binary_values(write, value):
    with pytest.raises(ValueError, match="line 8, column 'x': a label must be binary"):
        load(write(rows=["1,0,0", "0,0,0", f"{value},0,0"]), labels=["x"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no @data line"),
        (b"x,a\n1,0\n", "line 1: 'x,a' does not belong here"),
        (arff_text(COLUMNS, []).encode(), "no rows follow @data"),
        (b"\x89PNG\0\0\0", "not text"),
        (b"\x1f\x8b\x08\0\0", "not a complete gzip"),
    ],
)
def test_other_content_is_refused(tmp_path, content, message):
    (tmp_path / "set.arff").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "set.arff", labels=-1)


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (labels_xml("a", "bb"), r"no column is named 'bb' \(the closest is 'b'\)"),
        ('<!DOCTYPE l [<!ENTITY e "a">]>' + labels_xml("&e;"), "entity declarations are refused"),
        ("<labels>\n<label name=a>", r"set\.xml, line 2: the XML is broken"),
        ("<labels><label/></labels>", "has no name"),
        ("<labels/>", "no labels are listed"),
        (None, "nothing says which columns are labels"),
    ],
)
def test_bad_xml_is_refused(write, xml, message):
    with pytest.raises(ValueError, match=message):
        load(write(xml=xml))


def test_a_count_that_weka_made_stale_is_refused(write):
    relation = "'r: -C -2 -weka.filters.unsupervised.attribute.Remove-R1-45'"
    with pytest.raises(ValueError, match="may be out of date"):
        load(write(relation=relation))


@pytest.mark.parametrize("labels", [True, 1.5, [1, 2], 3, -9])
def test_bad_labels_arguments(write, labels):
    with pytest.raises(ValueError, match=r"labels must be|leave no features"):
        load(write(), labels=labels)


@pytest.mark.parametrize("path", [[], None, 3, ["set.arff", 3], "set.doc"])
def test_bad_paths(path):
    with pytest.raises(ValueError, match=r"path must be|must end in \.arff"):
        load(path)


@pytest.mark.parametrize(
    ("columns", "row", "message"),
    [
        (["z real", *COLUMNS[1:]], "1,0,1", "feature number 1 is 'x' in the first.*'z'"),
        (["x real", "b {0,1}", "a {0,1}"], "1,0,1", "label number 1 is 'a' in the first.*'b'"),
        (COLUMNS, "1,?,?", "only one of them is labelled"),
    ],
)
def test_files_that_differ_are_not_stacked(write, columns, row, message):
    with pytest.raises(ValueError, match=rf"set\.arff and .*other\.arff: {message}"):
        load([write(), write(columns, [row], name="other.arff")], labels=-2)


@given(st.data(), st.booleans())
def test_reads_what_liac_arff_writes(tmp_path_factory, data, is_sparse):
    words = st.text("ab ,'\"%\\é", min_size=1, max_size=4)
    values = data.draw(st.lists(words, min_size=2, max_size=4, unique=True))
    states = data.draw(st.permutations(["no", "yes"]))
    row = st.tuples(
        st.none() | st.floats(allow_nan=False), st.sampled_from(values), st.sampled_from(states)
    )
    rows = data.draw(st.lists(row, min_size=1, max_size=5))
    written = [list(row) for row in rows]
    if is_sparse:
        omitted = (0, values[0], states[0])
        written = [{j: cell for j, cell in enumerate(row) if cell != omitted[j]} for row in rows]
    attributes = [("x", "REAL"), ("c", values), ("a", states)]
    path = tmp_path_factory.getbasetemp() / "written.arff"
    text = arff.dumps({"relation": "r", "attributes": attributes, "data": written})
    path.write_text(text, encoding="utf-8")

    loaded = load(path, labels=-1)
    assert loaded.feature_names == ["x", *(f"c={value}" for value in sorted(values))]
    expected = [[x, *(c == value for value in sorted(values))] for x, c, _ in rows]
    assert_array_equal(dense(loaded.X), np.array(expected, dtype=float))
    assert loaded.Y.ravel().tolist() == [a == "yes" for _, _, a in rows]


@given(st.lists(st.tuples(st.integers(0, 140), st.text("{},'\" \n%?\\-09@", max_size=2))))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, edits):
    text = arff_text(["x real", "c {u,'v w'}", "a {0,1}"], ["1.5,u,1", "{0 2,1 'v w'}"] * 3)
    for position, replacement in edits[:3]:
        text = text[:position] + replacement + text[position + 1 :]
    path = tmp_path_factory.getbasetemp() / "damaged.arff"
    path.write_text(text)
    try:
        data = load(path, labels=-1)
    except ValueError as error:
        assert str(error).startswith(str(path))  # noqa: PT017
    else:
        assert data.X.shape == (len(data.Y), len(data.feature_names))


@pytest.fixture
def whole(tmp_path):
    def whole(text):
        (path := tmp_path / "set.arff").write_text(text)
        return path

    return whole


MEKA = """@relation 'r: -C 2'
@attribute a {0,1}
@attribute b {0,1}
@attribute x real
@data
1,0,2.5
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1,0,2.5", "1\t0\t2.5"),
        ("2.5", "2.5,"),
        ("2.5", "2.5%note"),
        ("x real", "x real {2}"),
        ("b {0,1}", "b {0,1} {0.5}"),
        ("-C", "-c"),
    ],
)
def test_what_weka_allows_is_read(whole, old, new):
    data = load(whole(MEKA.replace(old, new)))
    assert (data.X.tolist(), data.Y.tolist()) == ([[2.5]], [[1, 0]])


def test_a_string_column_is_text_and_unlabelled_rows_are_left_out(whole):
    path = whole(MEKA.replace("real", "string").replace("2.5", "'late, again'\n?,?,new\n0,1,?"))
    with pytest.warns(UserWarning, match="1 rows whose labels are all"):
        data = load(path)
    assert (str(data.X.tolist()), data.Y.tolist()) == ("[['late, again'], [nan]]", [[1, 0], [0, 1]])
    assert len(load(path, labels=0, schema=data.schema).X) == 3


@pytest.mark.parametrize("name", ["RemoveUseless-M99", "AttributeSelection", "RandomSubset"])
def test_a_count_is_stale_after_any_filter_that_drops_columns(whole, name):
    with pytest.raises(ValueError, match="out of date"):
        load(whole(MEKA.replace("-C 2", f"-C 2 -weka.filters.unsupervised.attribute.{name}")))


@pytest.mark.parametrize("name", ["set-sparse.arff", "set-train-sparse.arff"])
def test_the_xml_of_a_sparse_file_is_found(tmp_path, name):
    (tmp_path / "set.xml").write_text('<labels><label name="b"/></labels>')
    (tmp_path / name).write_text(MEKA)
    assert load(tmp_path / name).label_names == ["b"]
