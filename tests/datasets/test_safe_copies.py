"""A corrected copy is of the bytes that were loaded, and differs from them only in its tags."""

import csv
import io
import os
import zipfile
from dataclasses import replace
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from fastml.datasets import Dataset, load, save, save_corrected

TABLE = "id,x,tags\np,1,a;b\nq,2,b;c\n"
SORTED = "id,x,tags\nq,2,b;c\np,1,a;b\n"
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text(TABLE)
    return path


def rewrite_keeping_times(path, content):
    status = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def without_first_tag(source, **options):
    """Copy the source without the first row's first tag."""
    data = load(source, labels="tags", **options)
    data.Y[0, data.Y[0].argmax()] = 0
    path = source.with_stem("out")
    save_corrected(source, path, data, labels="tags", **options)
    return path


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_a_table_that_was_sorted_since_is_refused(source, name):
    data = load(source, labels="tags", id_column=False)
    rewrite_keeping_times(source, SORTED.encode())
    path = source.with_name(name)
    with pytest.raises(ValueError, match=r"changed since it was loaded.*audit it again"):
        save_corrected(source, path, replace(data, Y=data.Y), labels="tags", id_column=False)
    assert not path.exists()


def test_a_table_that_was_saved_again_or_moved_is_still_copied(source):
    data = load(source, labels="tags")
    source.write_text(TABLE)
    moved = source.rename(source.with_stem("moved"))
    save_corrected(moved, source, data, labels="tags")
    assert source.read_text() == TABLE


@pytest.mark.parametrize("during", ["load", "copy"])
def test_an_edit_while_the_table_is_read_is_refused(source, monkeypatch, during):
    data = load(source, labels="tags")
    read_csv = pd.read_csv

    def read_while_sorted(*arguments, **options):
        source.write_text(SORTED)
        frame = read_csv(*arguments, **options)
        source.write_text(TABLE)
        os.utime(source, (1, 1))  # a fast test can finish within one tick of the clock
        return frame

    monkeypatch.setattr(pd, "read_csv", read_while_sorted)
    actions = {
        "load": lambda: load(source, labels="tags"),
        "copy": lambda: save_corrected(source, source.with_stem("out"), data, labels="tags"),
    }
    with pytest.raises(ValueError, match="changed while it was being read"):
        actions[during]()
    assert not source.with_stem("out").exists()


@pytest.mark.parametrize("ids", [None, ["p", "q"]])
def test_a_data_set_made_by_hand_is_copied_unless_its_ids_differ(source, ids):
    data = Dataset(np.zeros((2, 1)), np.eye(2, 3), label_names=list("abc"), ids=ids)
    path = source.with_stem("out")
    save_corrected(source, path, data, labels="tags")
    assert path.read_text() == "id,x,tags\np,1,a\nq,2,b\n"
    with pytest.raises(ValueError, match="row 1 has the id 'p', but 'q'"):
        save_corrected(source, path, replace(data, ids=["q", "p"]), labels="tags")


def test_ids_that_are_read_as_numbers_do_not_differ(source):
    source.write_text("ID,x,tags\n007,1,a;b\n008,2,b\n")
    assert without_first_tag(source).read_text() == "ID,x,tags\n007,1,b\n008,2,b\n"


def test_the_source_is_never_replaced(source):
    link = source.with_stem("link")
    link.symlink_to(source)
    data = load(source, labels="tags")
    for path in source, link:
        with pytest.raises(ValueError, match="also the source"):
            save_corrected(source, path, replace(data, Y=np.eye(2, 3)), labels="tags")
    assert source.read_text() == TABLE


def test_a_copy_that_would_lose_a_row_is_refused(source):
    source.write_text("x,tags\n,a\n2,b\n")
    with pytest.raises(ValueError, match="no room for these labels"):
        without_first_tag(source)


def text(value, attributes=""):
    return f'<c{attributes} t="inlineStr"><is><t>{value}</t></is></c>'


def formula(element, result):
    return f'<c t="str">{element}<v>{result}</v></c>'


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def write_parts(path, parts):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def workbook(folder, *rows, prefix=""):
    """Its columns are x, tags and z. Rows have no numbers."""
    empty = io.BytesIO()
    openpyxl.Workbook().save(empty)
    rows = (text("x") + text("tags") + text("z"), *rows)
    body = "".join(f"<row>{row}</row>" for row in rows)
    xml = f"<worksheet NAMESPACE><sheetData>{body}</sheetData></worksheet>"
    if prefix:
        xml = xml.replace("<", f"<{prefix}:").replace(f"<{prefix}:/", f"</{prefix}:")
    attribute = f"xmlns:{prefix}" if prefix else "xmlns"
    namespace = f'{attribute}="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    parts = parts_of(empty) | {SHEET: xml.replace("NAMESPACE", namespace)}
    return write_parts(folder / "in.xlsx", parts)


def values_of(path):
    return list(openpyxl.load_workbook(path, data_only=True).active.values)[1:]


@pytest.mark.parametrize("prefix", ["", "x"])
@pytest.mark.parametrize("place", ["", ' s="0" r="B2"'])
def test_only_the_cell_changes_however_the_sheet_is_spelt(tmp_path, prefix, place):
    computed = formula("<f>1+1</f>", "two")
    rows = text("é") + text("a;b&amp;c", place) + computed, text("q") + text("a") + text("r")
    path = without_first_tag(workbook(tmp_path, *rows, prefix=prefix))
    assert values_of(path) == [("é", "b&c", "two"), ("q", "a", "r")]
    assert openpyxl.load_workbook(path).active["C2"].value == "=1+1"


@pytest.mark.parametrize(
    ("rest", "z"), [("", None), ("<c/>", None), (text("r", ' r="C3"'), "r")], ids=range(3)
)
def test_a_tag_is_added_to_an_empty_or_absent_cell(tmp_path, rest, z):
    source = workbook(tmp_path, text("p") + text("a") + text("s"), text("q") + rest)
    data = replace(load(source, labels="tags"), Y=np.ones((2, 1)))
    save_corrected(source, tmp_path / "out.xlsx", data, labels="tags")
    assert values_of(tmp_path / "out.xlsx") == [("p", "a", "s"), ("q", "a", z)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('<f t="shared" ref="B2:B3" si="0">LOWER(A2)</f>', '<f t="shared" si="0"/>'),
        ('<f t="array" ref="B2:B3">LOWER(A2:A3)</f>', ""),
    ],
    ids=["shared", "array"],
)
def test_a_formula_that_other_cells_need_is_not_overwritten(tmp_path, first, second):
    source = workbook(tmp_path, text("p") + formula(first, "a;b"), text("q") + formula(second, "a"))
    with pytest.raises(ValueError, match="cell B2 must change, but other cells share its formula"):
        without_first_tag(source)
    assert not (tmp_path / "out.xlsx").exists()


@pytest.mark.parametrize("prefix", ["", "x"])
def test_a_formula_without_a_result_is_found_however_the_sheet_is_spelt(tmp_path, prefix):
    source = workbook(tmp_path, text("p") + text("a") + "<c><f>1+1</f></c>", prefix=prefix)
    with pytest.raises(ValueError, match="line 2: the formula in cell 3"):
        load(source, labels="tags")


def test_a_formula_that_is_replaced_leaves_the_calculation_chain(tmp_path):
    source = workbook(tmp_path, text("p") + formula("<f>A2</f>", "a;b"), text("q") + text("a"))
    parts = parts_of(source)
    parts["xl/calcChain.xml"] = '<calcChain><c r="B2" i="1"/></calcChain>'
    for name, end, entry in (
        ("[Content_Types].xml", "</Types>", 'Override PartName="/xl/calcChain.xml" ContentType'),
        ("xl/_rels/workbook.xml.rels", "</Rel", 'Relationship Id="c" Target="calcChain.xml" Type'),
    ):
        parts[name] = parts[name].replace(end, f'<{entry}="chain"/>{end}')
    path = without_first_tag(write_parts(source, parts))
    assert values_of(path) == [("p", "b", None), ("q", "a", None)]
    assert "calcChain" not in str(parts_of(path))


FAR = pa.array([datetime(9999, 12, 31), datetime(1500, 6, 1)], pa.timestamp("us"))
FINE = pa.array([1_700_000_000_123_456_789, -1], pa.timestamp("ns"))


def test_int96_times_are_copied_as_they_are(tmp_path):
    nested = pa.ListArray.from_arrays([0, 1, 2], FAR)
    table = pa.table({"far": FAR, "fine": FINE, "nested": nested, "tags": ["a;b", "a"]})
    source = tmp_path / "in.parquet"
    parquet.write_table(table, source, use_deprecated_int96_timestamps=True, store_schema=False)
    path = without_first_tag(source, ignore=["nested"])
    coarse = parquet.read_table(path, coerce_int96_timestamp_unit="us")
    assert coarse["far"].to_pylist() == FAR.to_pylist()
    assert coarse["nested"].to_pylist() == nested.to_pylist()
    assert parquet.read_table(path)["fine"].chunk(0) == FINE
    assert parquet.read_metadata(path).schema == parquet.read_metadata(source).schema
    copy = load(path, labels="tags", ignore=["nested"])
    assert copy.X[0, 0] == "9999-12-31 00:00:00"
    assert copy.Y.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_a_carriage_return_stays_in_its_cell(tmp_path, name, delimiter):
    X = np.array([["one\rtwo"], ["\r=1+1"]], object)
    path = tmp_path / name
    save(Dataset(X, np.eye(2), label_names=["a", "b"]), path, tag_column="tags")
    with path.open(newline="") as file:
        rows = list(csv.reader(file, delimiter=delimiter))
    assert rows[1:] == [["one\rtwo", "a"], ["'\r=1+1", "b"]]
    assert b"\r\n" not in path.read_bytes()
    back = load(path, labels="tags")
    assert back.X.tolist() == [["one\ntwo"], ["\n=1+1"]]
    assert_array_equal(back.Y, np.eye(2))


def test_an_id_with_a_carriage_return_comes_back_from_csv(tmp_path):
    source = tmp_path / "in.jsonl"
    source.write_text('{"id": "p\\rq", "x": 1}\n')
    save(load(source), tmp_path / "out.csv")
    assert load(tmp_path / "out.csv").ids == load(source).ids


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_end_is_read_located_and_corrected(source, end):
    def with_ends(content):
        return content.replace("\n", end).encode()

    source.write_bytes(with_ends('note,x,tags\n,1,"a\nb\nc"\n\n"d\ne",2,a\n'))
    assert load(source, labels="tags").X[:, 1].tolist() == [1, 2]
    expected = with_ends('note,x,tags\n,1,"b\nc"\n\n"d\ne",2,a\n')
    assert without_first_tag(source).read_bytes() == expected
    source.write_bytes(with_ends('note,x,tags\n"c\nd\ne",1,a\n\nf,2\n'))
    with pytest.raises(ValueError, match="line 6: the row has 2 cells"):
        load(source, labels="tags")
    source.write_bytes(with_ends('note,x,tags\n",1,a\n",2,b\nc,3,a\n'))
    with pytest.raises(ValueError, match="line 2: a quote here runs on"):
        load(source, labels="tags")
