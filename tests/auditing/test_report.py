import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastml import datasets
from fastml.auditing import Verdict, audit, read_verdicts
from fastml.auditing._verdict_file import write_verdicts


def load(frame, **options):
    return datasets.load(frame, labels="tags", true_labels="truth", **options)


def filled(report, songs, n_rows):
    truth = dict(zip(songs["id"], songs["truth"], strict=True))
    return [replace(v, true_tags=truth[v.id], checked="all") for v in report.next_batch(n_rows)]


@pytest.fixture(scope="module")
def taught(report, songs):
    return audit(load(songs), filled(report, songs, 80))


def test_a_finding_comes_with_its_row_and_its_evidence(taught, songs):
    found = taught.false_tags(20)
    assert np.mean([f.label in songs["truth"][f.row] for f in found]) < 0.1
    for one in found:
        assert (one.id, one.content) == (songs["id"][one.row], {"text": songs["text"][one.row]})
        assert one.row not in one.similar_with
        assert [one.label in songs["tags"][i] for i in one.similar_with + one.similar_without] == [
            True,
            True,
            False,
            False,
        ]
    likely = next(f for f in reversed(taught.false_tags(None)) if f.label == "jazz")
    assert likely.features[0][0] == "text:trumpet"


def test_the_table_by_label_and_the_confusions_show_the_planted_fault(taught, report):
    worst = max(taught.by_label(), key=lambda label: label["false_share"])
    live = taught.data.label_names.index("live")
    share = 1 - taught.data.Y_true[:, live].sum() / worst["n_tags"]
    assert worst["label"] == "live"
    assert worst["false_interval"][0] < share < worst["false_interval"][1]
    assert taught.confused_tags()[0][:2] == ("live", "rock")
    assert all(label["remaining"] is None for label in report.by_label())


def test_alike_names_and_conflicting_copies(songs):
    frame = songs[:60].assign(text=[songs["text"][1], *songs["text"][1:60]])
    frame["tags"] = [
        ["hip-hop", "acoustic", "top10", "C"],
        ["hip hop", "accoustic", "top11", "C++"],
        *frame["tags"][2:],
    ]
    found = audit(load(frame))
    assert {frozenset(pair) for pair in found.tags_spelt_alike()} == {
        frozenset(["hip-hop", "hip hop"]),
        frozenset(["acoustic", "accoustic"]),
    }
    assert found.conflicting_copies() == [[0, 1]]


@pytest.mark.parametrize("with_ids", [True, False])
def test_verdicts_survive_sorting_and_new_rows_but_not_a_changed_row(songs, tmp_path, with_ids):
    frame = songs if with_ids else songs.drop(columns="id")
    batch = audit(load(frame[:300])).next_batch(10)
    rows = [int(v.id) - (not with_ids) for v in batch]
    verdicts = [replace(v, true_tags=["jazz"], checked="all") for v in batch]
    write_verdicts(verdicts, path := tmp_path / "verdicts.csv")
    changed = frame.drop(index=rows[0])
    changed.loc[rows[1], "text"] = "another song"
    changed = changed[::-1]
    with pytest.warns(UserWarning, match="2 verdicts are not applied"):
        found = audit(load(changed.reset_index(drop=True)), path)
    is_certain = np.isin(found.noise_model.proba, (0, 1)).all(axis=1)
    assert sorted(changed.index[is_certain]) == sorted(rows[2:])
    assert [problem.split(":")[0] for problem in found.problems] == [
        f"Row {v.id}" for v in batch[:2]
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_verdicts_file_reads_back(tmp_path, name):
    verdicts = [
        Verdict("007", ["=a", "b;c"], ["NA"], "all", True, "r12e4", {"note": "@me"}),
        Verdict("-x", [], ["1.50"], "some", False, "", {"note": ""}),
    ]
    write_verdicts(verdicts, tmp_path / name)
    assert read_verdicts(tmp_path / name) == verdicts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,tags\n1,a\n", "needs the column 'true_tags'"),
        ("id,true_tags,checked\n1,a,perhaps\n", "line 2: checked is 'perhaps'"),
        ("id,true_tags,checked,format\n1,a,all,fastml-verdicts-3\n", "Upgrade fastml"),
        ("id,true_tags,false_tags,checked\n1,a,a,all\n", "both true and false"),
    ],
)
def test_a_broken_verdicts_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_verdicts(tmp_path / "a.csv")


def test_verdicts_written_by_hand_need_only_ids_and_names(report, tmp_path):
    (path := tmp_path / "a.csv").write_text("id,true_tags,checked\n003,Rock,some\n004,polka,all\n")
    found = report.with_verdicts(read_verdicts(path))
    assert found.noise_model.n_verdicts == 1
    assert found.noise_model.proba[3, found.data.label_names.index("rock")] == 1
    assert found.problems == ["Row 004: no label is called 'polka'."]


def test_cleaning_agrees_with_the_classifier(taught):
    for add in False, True:
        expected = taught.model[-1].cleaned_labels(add_missing=add)
        assert_array_equal(taught.cleaned(add_missing=add).Y, expected)
    assert (taught.cleaned(worst=0).Y - taught.cleaned(worst=7).Y).sum() == 7


def test_the_html_report_holds_users_text_only_as_text(taught, tmp_path):
    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            assert not {"src", "href"} & dict(attributes).keys()

    taught.save_html(path := tmp_path / "report.html")
    tags = set()
    Page().feed(text := path.read_text("utf-8"))
    assert "svg" in tags
    assert not tags & {"img", "b"}
    assert text.count("<script") == 1  # that which sorts the tables, and which alone may run
    assert re.search(r"script-src 'sha256-[^ ']+'\"", text)
    assert "&lt;b&gt;=pop" in text
