"""Cleaning goes as far as the random sample supports, and says what it costs."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from tables import NAMES, check, joined, load, n_wrong, row_of, woods

from fastml import NoiseAwareClassifier, datasets
from fastml.auditing import Review, audit, make_app, read_verdicts
from fastml.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning")

TABLE = load(woods())


@pytest.fixture(scope="module")
def blind():
    return audit(TABLE)


@pytest.fixture(scope="module")
def taught(blind):
    return audit(TABLE, check(blind, 100))


@pytest.mark.parametrize("n_rows", [1, 3, 10])
def test_a_few_rows_change_only_themselves_and_ask_for_more(blind, n_rows):
    verdicts = check(blind, n_rows)
    report = audit(TABLE, verdicts)
    expected = TABLE.Y.copy()
    rows = [row_of(blind, one) for one in verdicts]
    expected[rows] = TABLE.Y_true[rows]
    assert_array_equal(report.cleaned(add_missing=True).Y, expected)
    assert report.cleaning().rows_needed == 40 - n_rows
    assert "too little evidence" in str(report.cleaning())
    assert len(report.false_tags(None, max_confidence=0.5, evidence=False)) < TABLE.Y.sum() / 8


def test_enough_rows_clean_the_rest_and_name_the_labels_that_lose_most(taught):
    cleaning = taught.cleaning()
    assert n_wrong(taught.cleaned()) < 0.4 * n_wrong(TABLE)
    assert (cleaning.n_removed, cleaning.rows_needed) == (np.sum(TABLE.Y > cleaning.labels), 0)
    counts = zip(NAMES, TABLE.Y.sum(axis=0), cleaning.labels.sum(axis=0), strict=True)
    expected = {(name, had, kept) for name, had, kept in counts if kept < had / 2}
    assert set(cleaning.mostly_lost) == expected != set()
    assert all(f"{name} ({had} to {kept})" in str(cleaning) for name, had, kept in expected)


@pytest.mark.slow
def test_the_stated_loss_of_true_tags_is_within_a_quarter_on_average():
    errors = []
    for seed in range(6):
        table = load(woods(seed=seed))
        cleaning = audit(table, check(audit(table), 100)).cleaning()
        errors.append(cleaning.expected_true_lost / np.sum(table.Y_true > cleaning.labels) - 1)
    assert np.mean(np.abs(errors)) < 0.25


def test_chosen_rows_are_no_evidence_but_a_given_cut_is_obeyed(blind):
    verdicts = [replace(one, is_random=False) for one in check(blind, 40)]
    report = audit(TABLE, verdicts)
    is_open = ~np.isin(np.arange(900), [row_of(blind, one) for one in verdicts])
    assert_array_equal(report.cleaned().Y[is_open], TABLE.Y[is_open])
    told = report.cleaned(max_confidence=0.4).Y
    assert_array_equal(told, TABLE.Y & (report.noise_model.proba >= 0.4))
    assert told[is_open].sum() < 0.7 * TABLE.Y[is_open].sum()


def test_a_sample_that_contradicts_the_chosen_rows_stops_the_cleaning(blind):
    """The chosen rows teach that most tags are false, and the random ones show that none is."""
    random = check(blind, 30)
    chosen = [replace(one, is_random=False) for one in check(blind, 400)[30:]]
    report = blind.with_verdicts([*(replace(v, true_tags=v.was_tagged) for v in random), *chosen])
    assert len(report.false_tags(None, max_confidence=0.5, evidence=False)) > 100
    assert report.cleaning().expected_true_lost == 0


def test_without_verdicts_only_what_is_beyond_doubt_goes():
    data = datasets.make_multilabel(800, false_candidate_rate=0.2, random_state=0)
    model = NoiseAwareClassifier(random_state=0).fit(data.X, data.Y)
    removed = data.Y > model.cleaned_labels()
    assert removed.sum() > 100
    assert data.Y_true[removed].mean() < 0.1
    assert_array_equal(model.cleaning().labels, model.cleaned_labels())


@pytest.mark.filterwarnings("default::UserWarning")
@pytest.mark.parametrize("n_rows", [3, 60])
def test_python_the_command_line_and_the_page_clean_alike(n_rows, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    woods().drop(columns="truth").to_csv("woods.csv", index=False)
    data = datasets.load("woods.csv", labels="tags")
    review = Review(audit(data), "verdicts.csv")
    for _ in range(n_rows):
        shown = review.next_row()
        review.record(shown["row"], NAMES[TABLE.Y_true[shown["row"]] > 0], shown["is_random"])
    review.wait()
    report = audit(data, read_verdicts("verdicts.csv"))
    command = "audit woods.csv --labels tags --verdicts verdicts.csv --cleaned c.csv --add-missing"
    assert main(command.split()) == 0
    assert str(report.cleaning(add_missing=True)) in capsys.readouterr().out
    assert main([*command.split(), "--json"]) == 0
    stated = json.loads(capsys.readouterr().out)["cleaning"]["expected_true_lost"]
    assert stated == pytest.approx(report.cleaning().expected_true_lost)
    expected = report.cleaned(add_missing=True).Y
    assert_array_equal(datasets.load("c.csv", labels="tags").Y, expected)
    assert_array_equal(report.model[-1].cleaned_labels(add_missing=True), expected)

    client = make_app(review, "token").test_client()
    download = pd.read_csv(io.BytesIO(client.get("/token/cleaned").data), keep_default_na=False)
    assert download["tags"].tolist() == joined(review.report.cleaned(add_missing=True).Y)
    is_unchecked = ~np.isin(report.noise_model.proba, (0, 1)).all(axis=1)
    assert (download["tags"] != joined(data.Y))[is_unchecked].any() == (n_rows > 3)
    assert client.get("/token/status").json["cleaning"] == str(
        review.report.cleaning(add_missing=True)
    )


@pytest.mark.parametrize("name", ["photos", "emotions_german"])
def test_three_checked_rows_do_no_harm_to_real_tags(data_dir, name):
    frame = pd.read_csv(data_dir / f"checked/{name}.csv.gz", keep_default_na=False, nrows=800)
    data = datasets.load(frame, labels="tags", true_labels="true_tags")
    names = np.array(data.label_names)
    report = audit(data)
    verdicts = [
        replace(one, true_tags=list(names[data.Y_true[row_of(report, one)] > 0]), checked="all")
        for one in report.next_batch(3)
    ]
    cleaned = audit(data, verdicts).cleaned(add_missing=True)
    assert n_wrong(cleaned) <= n_wrong(data)
    assert np.sum(cleaned.Y & data.Y_true) >= 0.99 * np.sum(data.Y & data.Y_true)
