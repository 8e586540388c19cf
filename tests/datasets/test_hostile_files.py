"""Damaged files give a clear error, and absurd ones are refused in little memory."""

import bz2
import gzip
import tracemalloc
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from fastml.datasets import load

SAMPLES = {
    "set.csv": ('id,x,note,a,b\nr1,1.5,"p, q",1,0\nr2,-2,s,0,1\nr3,4,s,1,1\n', {"labels": -2}),
    "tags.csv": ("x;tags\n1,5;a|b\n2,25;b\n3;\n", {"labels": "tags"}),
    "set.svm": ("0,2 1:0.5 3:1\n 2:1e-3\n1 1:4\n", {}),
    "header.svm": ("2 4 3\n0,2 1:0.5 3:1\n1 0:4\n", {}),
    "set.arff": (
        "@relation 'r: -C 1'\n@attribute y {0,1}\n@attribute x real\n@data\n1,2\n{1 3}\n",
        {},
    ),
}
edits = st.tuples(
    st.integers(0, 90), st.integers(0, 4), st.text(",;:|.\"'{}[]-e \n\0019", max_size=3)
)


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=300)
@given(st.lists(edits, min_size=1, max_size=3))
@pytest.mark.slow
def test_a_mutated_file_is_read_consistently_or_refused_by_name(tmp_path_factory, name, changes):
    text, options = SAMPLES[name]
    for start, n_deleted, inserted in changes:
        start %= len(text) + 1
        text = text[:start] + inserted + text[start + n_deleted :]
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(text)
    try:
        data = load(path, **options)
    except ValueError as error:
        data = str(error)
    if isinstance(data, str):
        assert data.startswith(str(path))
    else:
        assert data.X.shape[1] == len(data.feature_names)
        if data.Y is not None:
            assert data.Y.shape == (data.X.shape[0], len(data.label_names))
            assert np.isin(data.Y, (0, 1)).all()


def replace_member(path, name, edit):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = edit(members[name])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def workbook(edit):
    def make(path):
        pd.DataFrame({"x": [1]}).to_excel(path, index=False)
        replace_member(path, "xl/worksheets/sheet1.xml", edit)

    return make


def empty_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", (10**6, 10**6), float, chunks=(10, 10))


def linked_hdf5(path):
    with h5py.File(path, "w") as file:
        file["data"] = h5py.ExternalLink("other.h5", "/data")


ENTITIES = b'<!DOCTYPE w [<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;&a;&a;&a;&a;">]><worksheet'


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("set.txt", lambda p: p.write_text("1 99999999999 3\n0 1:1\n"), "limit is 10,000,000"),
        ("set.txt", lambda p: p.write_text("99999999999999 3 3\n0 1:1\n"), "announces"),
        ("set.txt", lambda p: p.write_text("0 99999999999:1\n"), "limit is 10,000,000"),
        ("set.csv.gz", lambda p: p.write_bytes(gzip.compress(b"0" * 10**7) * 30), "bomb"),
        ("set.csv.bz2", lambda p: p.write_bytes(bz2.compress(b"0" * 10**7) * 999), "bomb"),
        ("set.csv.gz", lambda p: p.write_bytes(gzip.compress(b"x\n1\n")[:-5]), "damaged"),
        ("set.xlsx", workbook(lambda xml: xml + b" " * 2 * 10**8), "bomb"),
        ("set.xlsx", workbook(lambda xml: xml.replace(b"<worksheet", ENTITIES)), "damaged"),
        ("set.xlsx", workbook(lambda xml: xml.replace(b'r="2"', b'r="999999999"')), "Excel's"),
        ("set.xlsx", lambda p: p.write_text("x,y"), "not an xlsx"),
        ("set.parquet", lambda p: p.write_text("x,y"), "not a Parquet"),
        ("set.mat", empty_hdf5, "bomb"),
        ("set.mat", linked_hdf5, "is a link"),
        (
            "set.mat",
            lambda p: savemat(p, {"X": np.zeros((15_000, 10**4), "u1")}, do_compression=True),
            "bomb",
        ),
    ],
)
@pytest.mark.slow
def test_refused_in_little_memory(tmp_path, monkeypatch, name, make, message):
    monkeypatch.setattr("fastml._io.table.workbook._MAX_ROWS", 50_000)
    make(tmp_path / name)
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        load(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
