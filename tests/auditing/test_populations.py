"""A sample speaks for the rows that it was drawn from, as they were tagged then."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from tables import check, joined, load, n_wrong, row_of, woods

from fastml import NoiseAwareClassifier, datasets
from fastml.auditing import Review, Verdict, audit, read_verdicts
from fastml.auditing._verdict_file import write_verdicts
from fastml.cli import main
from fastml.preprocessing import TablePreprocessor

pytestmark = pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning")

FIRST = woods(700)
CLEAN = woods(300, seed=1, is_clean=True)
NOISY = woods(300, seed=2)
# What the release with format 1 wrote for FIRST, by `fastml audit -o`, filled in from its truth.
FORMAT_1 = Path(__file__).with_name("verdicts_format_1.csv")


def false_share(data):
    return 1 - data.Y_true[data.Y > 0].mean()


def sizes(report):
    return [(one.n_rows, one.n_random_rows) for one in report.noise_model.populations]


@pytest.fixture(scope="module")
def verdicts():
    return check(audit(load(FIRST)), 100)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("with_ids", [True, False])
def test_new_rows_are_left_alone_until_they_are_sampled(with_ids, suffix, tmp_path):
    columns = [] if with_ids else ["id"]
    path = tmp_path / f"verdicts.{suffix}"
    write_verdicts(check(audit(load(FIRST.drop(columns=columns))), 100), path)
    grown = pd.concat([FIRST, CLEAN]).sample(frac=1, random_state=0).assign(added="a column")
    is_new = grown["id"].str.startswith("1-").to_numpy()
    data = load(grown.drop(columns=columns))
    report = audit(data, path)
    assert sizes(report) == [(700, 55), (300, 0)]
    assert report.noise_model.false_share_interval is None
    assert "300 rows that no sample speaks for" in str(report.noise_model)
    cleaned = report.cleaned(add_missing=True)
    assert_array_equal(cleaned.Y[is_new], data.Y[is_new])
    assert n_wrong(cleaned) < 0.5 * n_wrong(data)

    more = check(report, 40)
    assert all(one.is_random and is_new[row_of(report, one)] for one in more)
    report = audit(data, [path, *more])
    assert sizes(report) == [(700, 55), (300, 40)]
    low, high = report.noise_model.false_share_interval
    assert low < false_share(data) < high < low + 0.25
    assert_array_equal(report.cleaned().Y[is_new], data.Y[is_new])


def test_a_cleaned_table_does_not_vouch_for_next_months_rows(verdicts):
    cleaned = FIRST.assign(tags=joined(audit(load(FIRST), verdicts).cleaned().Y))
    data = load(pd.concat([cleaned, NOISY]))
    report = audit(data, verdicts)
    assert report.noise_model.false_share_interval is None
    assert [n_random for _, n_random in sizes(report)] == [0, 0]
    assert_array_equal(report.cleaned().Y, data.Y)
    is_unchanged = np.append(cleaned["tags"] == FIRST["tags"], np.zeros(300, bool))
    assert not is_unchanged[[row_of(report, one) for one in report.next_batch(40)]].any()
    report = audit(data, [*verdicts, *check(report, 100)])
    low, high = report.noise_model.false_share_interval
    assert low < false_share(data) < high
    assert n_wrong(report.cleaned()) < 0.7 * n_wrong(data)


def test_a_sample_still_counts_after_its_own_rows_were_corrected(verdicts):
    is_checked = FIRST["id"].isin([one.id for one in verdicts])
    data = load(FIRST.assign(tags=FIRST["truth"].where(is_checked, FIRST["tags"])))
    report = audit(data, verdicts)
    assert sizes(report) == [(700, 55)]
    low, high = report.noise_model.false_share_interval
    assert low < false_share(data) < high
    assert n_wrong(report.cleaned()) < 0.5 * n_wrong(data)


@pytest.mark.parametrize("n_corrected", [500, 700])
def test_rows_that_were_right_are_not_judged_by_those_that_were_corrected(verdicts, n_corrected):
    data = load(FIRST.assign(tags=FIRST["truth"].where(FIRST.index < n_corrected, FIRST["tags"])))
    report = audit(data, verdicts)
    assert report.noise_model.false_share_interval is None
    assert n_wrong(report.cleaned()) <= n_wrong(data)
    assert np.sum(data.Y_true > report.cleaned().Y) <= 0.05 * data.Y_true.sum()
    predicted = report.model.predict(data.X)
    assert predicted.sum() > 0.75 * data.Y_true.sum()


@pytest.mark.parametrize("with_ids", [True, False])
def test_a_weak_column_does_not_stand_for_a_row(with_ids):
    def table(frame, name):
        columns = {name: frame["w"], "kind": np.arange(len(frame)) % 4}
        ids = {"id": range(len(frame))} if with_ids else {}
        return load(frame[["tags", "truth"]].assign(**columns, **ids))

    verdicts = check(audit(table(FIRST, "w")), 60)
    with pytest.warns(UserWarning, match="60 verdicts are not applied"):
        audit(table(NOISY, "width"), verdicts)
    assert sizes(audit(table(FIRST, "width"), verdicts))[0][0] == 700


def test_without_ids_verdicts_find_copies_that_they_have_corrected():
    frame = pd.concat([FIRST[:200], FIRST[:200]]).drop(columns="id")
    verdicts = check(audit(load(frame)), 60)
    cleaned = frame.assign(tags=joined(audit(load(frame), verdicts).cleaned().Y))
    assert audit(load(cleaned), verdicts).problems == []


def test_a_verdict_does_not_refute_a_label_that_came_later(verdicts):
    data = load(FIRST.assign(tags=(FIRST["tags"] + ";yew").where(FIRST["w"] > 1, FIRST["tags"])))
    assert_array_equal(audit(data, verdicts).cleaned().Y[:, -1], data.Y[:, -1])


def test_a_review_keeps_the_verdicts_that_its_report_was_given(verdicts, tmp_path):
    review = Review(audit(load(FIRST), verdicts), tmp_path / "verdicts.csv")
    shown = review.next_row()
    assert shown["id"] not in {one.id for one in verdicts}
    review.record(shown["row"], [], shown["is_random"])
    assert sizes(review.wait()) == [(700, 56)]
    assert (review.status()["n_checked"], len(read_verdicts(review.path))) == (101, 1)


def test_a_few_new_rows_are_simply_checked(verdicts):
    data = load(pd.concat([FIRST, NOISY[:2]]))
    report = audit(data, verdicts)
    more = check(report, 2)
    assert {one.id for one in more} == set(NOISY["id"][:2])
    assert report.with_verdicts([*verdicts, *more]).noise_model.basis == "random sample"


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.assign(note=[f"a few words, no {row % 7}" for row in range(700)]),
        lambda frame: frame.drop(columns="z"),
        lambda frame: frame.drop(columns="z").assign(a=1.5)[::-1],
    ],
)
def test_verdicts_follow_a_row_through_a_new_or_removed_column(with_ids, change):
    frame = FIRST if with_ids else FIRST.drop(columns="id")
    verdicts = check(audit(load(frame)), 30)
    data = load(change(frame))
    report = audit(data, verdicts)
    is_certain = np.isin(report.noise_model.proba, (0, 1)).all(axis=1)
    assert (is_certain.sum(), report.problems) == (30, [])
    assert_array_equal(report.noise_model.proba[is_certain], data.Y_true[is_certain])
    assert report.noise_model.n_random_rows == 30


def test_a_changed_row_loses_its_verdict_also_beside_a_new_column(verdicts):
    frame = FIRST.assign(a=1.5, w=FIRST["w"].where(FIRST["id"] != verdicts[0].id, 9))
    with pytest.warns(UserWarning, match="1 verdicts are not applied"):
        assert "has changed" in audit(load(frame), verdicts).problems[0]


@pytest.mark.filterwarnings("default::UserWarning")
@pytest.mark.parametrize("output", ["audit --cleaned", "audit --report", "audit -o", "fit -o"])
def test_if_no_verdict_applies_nothing_is_written(verdicts, output, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_verdicts(verdicts, "verdicts.csv")
    NOISY.drop(columns="truth").to_csv("other.csv", index=False)
    assert main(f"{output} out.csv other.csv --labels tags --verdicts verdicts.csv".split()) == 1
    assert "None of the 100 verdicts applies" in capsys.readouterr().err
    assert not Path("out.csv").exists()


def test_a_large_table_is_covered_from_its_first_verdict_on(tmp_path):
    """One line has no room for all of its rows."""
    linear = make_pipeline(TablePreprocessor(), NoiseAwareClassifier(scorer="linear"))
    report = audit(load(woods(4200)), model=linear)
    write_verdicts(check(report, 1), path := tmp_path / "verdicts.csv")
    assert max(map(len, path.read_text().split(","))) < 32_767
    assert sizes(report.with_verdicts(read_verdicts(path))) == [(4200, 1)]


def test_a_file_of_format_1_opens_whole_and_a_review_goes_on_with_it(tmp_path):
    report = audit(load(FIRST), FORMAT_1)
    assert (sizes(report), report.problems, report.noise_model.n_verdicts) == ([(700, 45)], [], 240)
    assert n_wrong(report.cleaned()) < 0.5 * n_wrong(report.data)
    (path := tmp_path / "verdicts.csv").write_bytes(FORMAT_1.read_bytes())
    review = Review(report, path)
    shown = review.next_row()
    review.record(shown["row"], [], True)
    assert sizes(review.wait()) == [(700, 46)]
    assert read_verdicts(path)[:60] == read_verdicts(FORMAT_1)


def by_hand(verdicts):
    return [Verdict(one.id, one.true_tags, is_random=one.is_random) for one in verdicts]


@pytest.mark.parametrize("rewrite", [list, by_hand])
@pytest.mark.parametrize("step", [1, -1], ids=["at the end", "at the top"])
def test_a_sample_without_a_record_does_not_cover_a_run_of_new_rows(rewrite, step):
    data = load(pd.concat([FIRST, CLEAN])[::step])
    report = audit(data, rewrite(read_verdicts(FORMAT_1)))
    assert report.noise_model.false_share_interval is None
    assert_array_equal(report.cleaned().Y[::step][700:], data.Y[::step][700:])
    assert n_wrong(report.cleaned()) < 0.6 * n_wrong(data)


@pytest.mark.parametrize(
    "frame",
    [
        pd.concat([FIRST, CLEAN, NOISY]).sample(frac=1, random_state=0),
        pd.concat([FIRST.assign(tags=FIRST["truth"]), NOISY]),
    ],
    ids=["grown and sorted", "cleaned"],
)
@pytest.mark.parametrize("rewrite", [list, by_hand])
def test_a_sample_without_a_record_is_set_aside_if_the_table_has_changed(frame, rewrite):
    with pytest.warns(UserWarning, match="count as no sample"):
        report = audit(load(frame), rewrite(read_verdicts(FORMAT_1)))
    assert report.noise_model.false_share_interval is None
    assert report.cleaning().expected_true_lost < 1


def test_the_classifier_takes_populations():
    data = load(pd.concat([FIRST, CLEAN]))
    verified = {row: np.flatnonzero(data.Y_true[row]) for row in range(0, 700, 10)}
    month = ["May"] * 700 + ["June"] * 300
    model = NoiseAwareClassifier(random_state=0)
    model.fit(data.X, data.Y, verified=verified, random_rows=list(verified), populations=month)
    assert_array_equal(model.cleaned_labels()[700:], data.Y[700:])
    assert n_wrong(replace(data, Y=model.cleaned_labels())) < 0.5 * n_wrong(data)
    with pytest.raises(ValueError, match="Give both"):
        model.fit(data.X, data.Y, verified=verified, populations=month)


def test_rows_that_nobody_has_tagged_are_not_sampled_until_they_are_tagged():
    whole = datasets.make_multilabel(900, false_candidate_rate=0.2, random_state=0)
    report = audit(replace(whole, Y=whole.Y * (np.arange(900) < 300)[:, None]))
    batch = [replace(one, checked="all") for one in report.next_batch(60)]
    assert max(row_of(report, one) for one in batch) < 300
    suggested = report.missing_tags(None, min_confidence=0.5, evidence=False)
    relearnt = report.with_verdicts(batch[:1]).missing_tags(
        None, min_confidence=0.5, evidence=False
    )
    assert relearnt == suggested != []
    n_tagged = whole.Y[:300].any(axis=1).sum()
    assert sizes(audit(whole, batch)) == [(n_tagged, 45), (900 - n_tagged, 0)]
