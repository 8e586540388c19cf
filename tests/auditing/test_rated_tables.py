"""A table of ratings, through the report, the command line and the page."""

import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from crowds import LABELS, N_ROWS, PEOPLE, TRUTH, X
from numpy.testing import assert_allclose, assert_array_equal

from fastml import auditing, datasets
from fastml.cli import main

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

RATERS = dict(zip(["ann", "bo", "<b>cy</b>"], PEOPLE.values(), strict=True))
TABLE = pd.DataFrame(
    {"id": f"p{row}", **dict(zip("uvwxyz", X[row], strict=True)), "rater": name, "tags": tags}
    for row in range(N_ROWS)
    for name, ticks in RATERS.items()
    for tags in [";".join(np.array(LABELS)[ticks[row]])]
)
READING = "--labels", "tags", "--rater-column", "rater", "-q"


@pytest.fixture(scope="module")
def report():
    data = datasets.load(TABLE, labels="tags", rater_column="rater", label_names=LABELS)
    return auditing.audit(data)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("ratings.csv", index=False)


def test_cleaned_is_the_consensus(report):
    cleaned = report.cleaned()
    assert cleaned.ids == [f"p{row}" for row in range(N_ROWS)]
    assert_array_equal(cleaned.Y, cleaned.Y_proba > 0.5)
    assert np.sum(cleaned.Y != TRUTH) < 0.8 * np.sum(report.data.Y != TRUTH)
    assert_array_equal(report.cleaned(max_confidence=0).Y, report.data.Y)


def test_each_tick_is_an_annotation(report):
    entries = report.annotations.to_frame()
    own = entries[(entries["source"] == "bo") & (entries["value"] == 1)]
    assert len(own) == RATERS["bo"].sum()
    assert set(own["row"][own["label"] == "a"]) == set(np.flatnonzero(RATERS["bo"][:, 0]))


def test_labels_that_are_not_the_ratings_vote_are_refused(report):
    with pytest.raises(ValueError, match="not the vote of its ratings"):
        auditing.audit(replace(report.data, Y=1 - report.data.Y))


def test_plain_tags_have_no_raters(songs):
    with pytest.raises(ValueError, match="rater_column="):
        auditing.audit(datasets.load(songs, labels="tags", ignore=["truth"])).by_rater()


def test_the_page_shows_the_raters_as_text(report, tmp_path, monkeypatch):
    report.save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;cy" in page
    assert "<b>" not in page
    assert f">{report.agreement()['a']:.2f}<" in page
    assert f"<td>{report.rows_to_rate(1)['id'][0]}</td>" in page
    monkeypatch.setitem(sys.modules, "nltk.metrics.agreement", None)
    report.save_html(tmp_path / "report.html")
    assert "[raters]" in (tmp_path / "report.html").read_text()


def test_a_review_shows_who_gave_each_tag_and_learns(review):
    for _ in range(8):
        row = review.next_row()
        own = TABLE[TABLE["id"] == row["id"]]
        assert {name: ";".join(tags) for name, tags in row["ratings"]} == dict(
            own.iloc[:, -2:].values
        )
        review.record(row["row"], np.array(LABELS)[TRUTH[row["row"]]].tolist(), row["is_random"])
    assert_array_equal(review.wait().cleaned().Y_proba[row["row"]], TRUTH[row["row"]])
    assert review.report.noise_model.false_share_interval is not None


@pytest.mark.usefixtures("table")
def test_the_command_line(report, capsys):
    assert main(["audit", "ratings.csv", *READING, "--cleaned", "consensus.csv", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert [one["rater"] for one in summary["by_rater"]] == list(report.by_rater()["rater"])
    written = datasets.load("consensus.csv", labels="tags", label_names=LABELS)
    assert written.feature_names == list("uvwxyz")
    chances = pd.read_csv("consensus.csv")[[f"consensus_probability:{name}" for name in LABELS]]
    assert_allclose(chances, report.cleaned().Y_proba, atol=0.02)
    assert_array_equal(written.Y, chances > 0.5)

    assert main(["fit", "ratings.csv", *READING, "-o", "model.fastml"]) == 0
    for source in "ratings.csv", "consensus.csv":
        assert main(["predict", "model.fastml", source, "-o", "tags.csv", "-q"]) == 0
        assert len(pd.read_csv("tags.csv")) == N_ROWS


@pytest.mark.usefixtures("table")
def test_the_ratings_file_is_never_overwritten(capsys):
    TABLE.drop(columns=["rater", "tags"]).drop_duplicates().to_csv("items.csv", index=False)
    flags = "--ratings", "ratings.csv", "--labels", "tags", "--cleaned", "ratings.csv"
    assert main(["audit", "items.csv", *flags]) == 1
    assert "also an input" in capsys.readouterr().err
