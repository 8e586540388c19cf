"""Reading a hierarchy, and matching its names to the labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastml import datasets
from fastml.datasets import Hierarchy, read_hierarchy

PAIRS = [("science", "optics"), ("art", "photo"), ("optics", "photo")]
PARENTS = {"optics": ["science"], "photo": ["art", "optics"]}
ROWS = "science,optics\nart,photo\noptics,photo\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("papers.csv").write_text("id,x,tags\na,1,photo\nb,2,optics;news\nc,3,\n")


def load(hierarchy=PAIRS, path="papers.csv", **options):
    return datasets.load(path, labels="tags", hierarchy=hierarchy, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.filterwarnings("ignore:topics.csv is not UTF-8, and is read as utf_16")
@pytest.mark.parametrize(
    "text",
    [
        "parent,child\n" + ROWS,
        ROWS,
        ROWS.replace(",", "\t"),
        "Our topics\n\nparent,child\n,science\n\n" + ROWS + ",\nart,photo\n",
        "note;CHILD;Parent\n;optics ;science\nx;photo;art\n;photo; optics\n",
    ],
)
def test_tables(text, encoding):
    Path("topics.csv").write_text(text, encoding)
    assert read_hierarchy("topics.csv").parents == PARENTS


def test_frames_workbooks_and_pairs():
    frame = pd.DataFrame(PAIRS, columns=["Parent", "Child"])
    frame.to_excel("named.xlsx", index=False)
    frame.to_excel("bare.xlsx", index=False, header=False)
    frames = frame, frame[["Child", "Parent"]], pd.DataFrame(PAIRS)
    for source in *frames, "named.xlsx", Path("bare.xlsx"), PAIRS, np.array(PAIRS):
        assert read_hierarchy(source).parents == PARENTS


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8"])
def test_it_may_share_the_encoding_of_the_data(encoding):
    Path("papers.csv").write_text("x,tags\n1,řeč\n", "cp1250")
    Path("topics.csv").write_text("věda,řeč\n", encoding)
    assert load("topics.csv", encoding="cp1250").hierarchy.parents == {"řeč": ["věda"]}


def test_numbers_are_names():
    Path("topics.csv").write_text("1.1,1.10\n")
    assert read_hierarchy("topics.csv").parents == {"1.10": ["1.1"]}
    Path("topics.csv").write_text("parent,child\n01,011\n")
    assert read_hierarchy("topics.csv").parents == {"011": ["01"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS + "photo,science\n", "cycle.*'optics' > 'photo' > 'science' > 'optics'"),
        ("art,art\n", "cycle.*'art' > 'art'"),
        ("tag,parent\noptics,science\n", "under the header parent,child"),
        ("a,b,c\nd,e,f\n", "two columns"),
        ("parent,child\n", "a parent and a child in each row"),
        ("parent,child\n,art\n", "gives no tag a parent"),
        ("parent,child\nfruit,apple\n", "No name in the hierarchy is a label.*'apple'.*'news'"),
    ],
)
def test_bad_files_are_refused(text, message):
    Path("topics.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        load("topics.csv")


@pytest.mark.parametrize("source", [PARENTS, ["ab"], [("a", None)], [("a", "b", "c")], 3])
def test_other_objects_are_refused(source):
    with pytest.raises(ValueError, match=r"\(parent, child\) pairs"):
        read_hierarchy(source)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_ancestors_become_labels_and_tags_stay(is_sparse):
    data = load(sparse_labels=is_sparse)
    assert data.label_names == ["art", "news", "optics", "photo", "science"]
    assert data.hierarchy == Hierarchy(PARENTS, data.label_names)
    Y = data.Y.toarray() if is_sparse else data.Y
    assert Y.tolist() == [[0, 0, 0, 1, 0], [0, 1, 1, 0, 0], [0, 0, 0, 0, 0]]


def test_fixed_labels_gain_none():
    names = ["photo", "optics", "news"]
    assert load(label_names=names).label_names == names
    flags = pd.DataFrame({"x": [1.5, 2], "photo": [0, 1], "science": [1, 0]})
    data = datasets.load(flags, labels=-2, hierarchy=PAIRS)
    assert data.label_names == ["photo", "science"]
    assert [part.tolist() for part in data.hierarchy.ancestry().breaches(data.Y)] == [[1], [0], [1]]


def test_stacked_files_and_ratings():
    Path("more.csv").write_text("id,x,tags\nd,4,art\n")
    data = load(path=["papers.csv", "more.csv"])
    assert data.hierarchy.label_names == ["art", "news", "optics", "photo", "science"]
    Path("rated.csv").write_text("id,x,rater,tags\na,1,ann,photo\na,1,bo,art\n")
    data = load(path="rated.csv", rater_column="rater")
    assert data.ratings.label_names == data.label_names == ["art", "optics", "photo", "science"]
    assert data.ratings.of_row(0) == {"ann": ["photo"], "bo": ["art"]}


def test_a_possible_typo_is_pointed_out():
    with pytest.warns(UserWarning, match="lacks the labels 'news'.*no label is called 'newz'"):
        load([*PAIRS, ("art", "newz")])


def test_case():
    assert load([("Science", "OPTICS")]).hierarchy.parents == {"optics": ["Science"]}
    Path("papers.csv").write_text("x,tags\n1,photo\n2,photo\n3,Photo\n")
    data = load([("art", "Photo")])
    assert data.hierarchy.parents == {"Photo": ["art"]}
    merged = datasets.merge_case_variants(data)
    assert merged.hierarchy == Hierarchy({"photo": ["art"]}, ["art", "photo"])
    with pytest.raises(ValueError, match="'PHOTO' could be the label"):
        load([("art", "PHOTO")])


def test_renamed():
    hierarchy = load().hierarchy
    retired = hierarchy.renamed({"optics": None, "art": "arts"})
    assert retired.parents == {"photo": ["arts", "science"]}
    assert retired.label_names == ["arts", "news", "photo", "science"]
    assert hierarchy.renamed({"optics": "science"}).parents == {"photo": ["art", "science"]}
    with pytest.raises(ValueError, match="cycle"):
        hierarchy.renamed({"photo": "science"})
    assert hierarchy.parents == PARENTS


def test_a_corrected_copy_can_gain_an_ancestor():
    Path("topics.csv").write_text(ROWS)
    data = load("topics.csv")
    closed = replace(data, Y=data.hierarchy.ancestry().raised(data.Y))
    options = {"labels": "tags", "hierarchy": "topics.csv"}
    datasets.save_corrected("papers.csv", "copy.csv", closed, **options)
    assert np.array_equal(load(path="copy.csv").Y, closed.Y)
    with pytest.raises(ValueError, match="would be lost"):
        datasets.save_corrected("papers.csv", "topics.csv", closed, **options)
