"""A table that grows and changes between reviews; the gate; and the user's own probabilities."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from tables import NAMES, check, load, woods

from fastml import auditing, datasets
from fastml.cli import main

pytestmark = pytest.mark.filterwarnings("default::UserWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def review_month(table, n_rows):
    """With a simulated reviewer. It leaves the table in woods.csv."""
    table.drop(columns="truth").to_csv("woods.csv", index=False)
    auditing.Log("review.db", create=True).close()
    review = auditing.Review(auditing.audit(load(table), "review.db"), "review.db")
    truth = review.report.data.Y_true
    for _ in range(n_rows):
        row = review.next_row(reviewer="ann")
        review.record(row["row"], NAMES[truth[row["row"]] > 0].tolist(), row["is_random"], "ann")
    report = review.wait()
    review.close()
    return report


def gate(limit):
    return main(
        f"audit woods.csv --labels tags --verdicts review.db -q --max-false-share {limit}".split()
    )


def test_it_says_which_rows_are_new_changed_and_gone():
    first = woods(400)
    assert review_month(first, 0).changes is None
    second = pd.concat([first[2:], woods(50, seed=1)], ignore_index=True)
    second.loc[0, "tags"] = "ash;beech;cedar;oak"
    second.loc[1, "w"] = 9.0
    for _ in range(2):  # opening it again changes nothing
        changes = review_month(second[::-1], 0).changes
        assert (changes.gone, sorted(changes.changed)) == (["0-0", "0-1"], ["0-2", "0-3"])
        assert set(changes.new) == {f"1-{row}" for row in range(50)}


def test_rows_whose_features_were_edited_are_sampled_again():
    table = woods(600)
    checked = set(review_month(table, 40).annotations.verdicts.whole_rows)
    edited = [row for row in range(100) if row not in checked]
    table.loc[edited, "w"] *= -1
    report = review_month(table, 0)
    assert [batch.n_random_rows for batch in report.by_batch()] == [40, 0]
    assert {one.id for one in report.next_batch(20)} <= set(table["id"][edited])


def test_a_worse_month_is_flagged_and_closes_the_gate(capsys):
    first = woods(2000, is_clean=True)
    review_month(first, 0)
    assert gate(0.3) == 4
    review_month(first, 40)
    assert gate(0.3) == 0
    both = pd.concat([first, woods(500, seed=1)])
    review_month(both, 0)
    assert gate(0.3) == 4
    old, new = review_month(both, 40).by_batch()
    data = load(both[2000:])
    assert old.false_share_interval[0] == 0
    assert (
        new.false_share_interval[0]
        < 1 - data.Y_true[data.Y > 0].mean()
        < new.false_share_interval[1]
    )
    assert (old.trend, new.trend, new.n_rows) == (None, "up", 500)
    assert {name for name, kind, *_ in new.moved_labels if kind == "frequency"} == set(NAMES)
    capsys.readouterr()
    assert (gate(0.3), gate(0.9)) == (3, 0)
    assert "up on the earlier batches" in capsys.readouterr().out
    assert (
        main(["audit", "woods.csv", "--labels", "tags", "--verdicts", "review.db", "-q", "--json"])
        == 0
    )
    summary = json.loads(capsys.readouterr().out)
    assert (len(summary["changes"]["new"]), summary["by_batch"][1]["trend"]) == (500, "up")


def test_only_the_label_that_moved_is_named():
    first = woods(1000, is_clean=True)
    second = woods(1000, seed=1, is_clean=True)
    second.loc[second["x"] > 0, "tags"] += ";oak"
    review_month(first, 40)
    batch = review_month(pd.concat([first, second]), 40).by_batch()[1]
    assert [move[:2] for move in batch.moved_labels] == [
        ("oak", "frequency"),
        ("oak", "false share"),
    ]


TABLE = woods(500)
PROBA = pd.DataFrame(expit(4 * (TABLE[list("wxyz")].to_numpy() - 0.8)), columns=NAMES)
BARE = TABLE[["id", "tags", "truth"]]


@pytest.fixture(scope="module")
def given():
    return auditing.audit(load(BARE), probabilities=PROBA.to_numpy())


def test_given_probabilities_drive_the_audit_the_report_and_the_page(given):
    is_tagged = given.data.Y > 0
    assert roc_auc_score(given.data.Y_true[is_tagged], given.noise_model.proba[is_tagged]) > 0.85
    learnt = given.with_verdicts(check(given, 60))
    assert np.sum(learnt.cleaned().Y != given.data.Y_true) < 0.5 * np.sum(
        given.data.Y != given.data.Y_true
    )
    learnt.save_html("report.html")
    assert auditing.Review(learnt, "verdicts.csv").next_row()["tags"] is not None


def test_they_come_as_columns_or_a_file_in_any_order(given, capsys):
    named = PROBA.add_prefix("p_")[[f"p_{name}" for name in NAMES[::-1]]]
    beside = auditing.audit(load(BARE.join(named)), probabilities="p_*")
    assert_allclose(beside.noise_model.proba, given.noise_model.proba)
    named.assign(tree=BARE["id"], note="x")[::-1].to_csv("model.csv", index=False)
    TABLE.drop(columns="truth").to_csv("woods.csv", index=False)
    assert (
        main(
            [
                "audit",
                "woods.csv",
                "--labels",
                "tags",
                "--probabilities",
                "model.csv",
                "--json",
                "-q",
            ]
        )
        == 0
    )
    worst = json.loads(capsys.readouterr().out)["least_confident"][0]
    assert worst["id"] == given.false_tags(1)[0].id


def test_their_columns_may_have_the_tags_new_names(given):
    changes = [auditing.TagChange("rename", "ash", "rowan")]
    renamed = auditing.audit(
        load(BARE), changes, probabilities=PROBA.rename(columns={"ash": "rowan"})
    )
    assert_allclose(renamed.noise_model.proba, given.noise_model.proba)


def test_verdicts_outlive_another_models_columns():
    report = auditing.audit(load(TABLE.join(PROBA.add_prefix("p_"))), probabilities="p_*")
    again = load(TABLE.join((PROBA / 2).add_prefix("p_")))
    assert auditing.audit(again, check(report, 10), probabilities="p_*").problems == []


@pytest.mark.parametrize(
    ("probabilities", "message"),
    [
        (PROBA.drop(columns="oak"), "no column for 'oak'"),
        (PROBA * 100, "from 0 to 1, but row 1"),
        (PROBA[:10], "10 rows and the table 500"),
        (PROBA.assign(id=BARE["id"])[1:], "lack the ids '0-0'"),
        (PROBA.to_numpy().T, "the shape of Y"),
        ("q_*", "starts with 'q_'"),
    ],
)
def test_unusable_probabilities_are_refused(probabilities, message):
    with pytest.raises(ValueError, match=message):
        auditing.audit(datasets.load(BARE, labels="tags"), probabilities=probabilities)
