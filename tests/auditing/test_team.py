"""Several simulated reviewers, the list of rows, the vocabulary, and labelling."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from tables import NAMES, check, load, woods

import fastml
from fastml import auditing, datasets, metrics
from fastml.auditing import Review, TagChange, Verdict, read_verdicts
from fastml.cli import main

pytestmark = pytest.mark.filterwarnings("default::UserWarning")


@pytest.fixture
def open_review(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = []

    def make(report, name="review.db", **options):
        opened.append(Review(report, name, **options))
        return opened[-1]

    yield make
    for review in opened:
        review.wait()
        review.close()


def answer(review, name, tags_of, task="check"):
    """It lets the models catch up first, so that the order of the rows is always the same."""
    review.wait()
    if task == "label":
        review._keep_teaching()
        review._teacher.wait()
    row = review.next_row(reviewer=name, task=task)
    review.record(row["row"], tags_of(row["row"]), row["is_random"], name, row["purpose"])
    return row


def test_a_row_goes_to_two_only_on_purpose(open_review, report, songs):
    servers = open_review(report, overlap=0.2), open_review(report, overlap=0.2)
    turns = [
        (name, answer(servers[k % 2], name, songs["truth"].__getitem__))
        for _ in range(40)
        for k, name in enumerate(["ann", "bo", "cy"])
    ]
    firsts = [row["row"] for _, row in turns if not row["purpose"]]
    seconds = [row for _, row in turns if row["purpose"]]
    assert max(Counter(firsts).values()) == 1
    assert max(Counter((name, row["row"]) for name, row in turns).values()) == 1
    assert 0.1 < len(seconds) / len(firsts) < 0.3
    assert not any(row["opinion"] or row["ratings"] or row["is_random"] for row in seconds)
    table = servers[0].wait().by_rater()
    assert table["n_shared"].sum() == table["n_agreed"].sum() == 2 * len(seconds)


def test_a_lease_outlives_its_server_and_ends_with_a_skip_or_with_time(
    open_review, report, monkeypatch
):
    held = open_review(report).next_row(reviewer="ann")["row"]
    review = open_review(report)
    second = review.next_row(reviewer="bo")["row"]
    assert second != held
    third = review.next_row([second], "bo")["row"]
    assert review.next_row(reviewer="cy")["row"] == second
    monkeypatch.setattr("time.time", lambda: 1e11)
    assert {review.next_row(reviewer="di")["row"] for _ in range(3)} == {held, second, third}


def test_disputes_go_to_the_likelier_reviewer_until_they_are_settled(open_review, report, songs):
    review = open_review(report)
    random = np.random.default_rng(0)
    careless = {
        row: [n for n in report.data.label_names if random.random() < 0.4] for row in range(80)
    }
    for row in range(80):
        review.record(row, songs["truth"][row], False, "ann")
        review.record(row, careless[row], False, "bo")
    disputed = [row for row in range(80) if set(careless[row]) != set(songs["truth"][row])]
    assert review.status()["n_disputes"] == len(disputed)
    learnt = review.wait()
    assert list(learnt.by_reviewer()["rater"]) == ["ann", "bo"]
    assert np.mean(learnt.cleaned().Y[:80] != report.data.Y_true[:80]) < 0.03
    settled = answer(review, "cy", lambda _: ["live"], "settle")
    assert [name for name, _ in settled["ratings"]] == ["ann", "bo"]
    assert review.status()["n_disputes"] == len(disputed) - 1
    cleaned = review.wait().cleaned()
    assert list(np.compress(cleaned.Y[settled["row"]], cleaned.label_names)) == ["live"]


@pytest.mark.parametrize("name", ["review.db", "verdicts.csv"])
def test_a_repeated_mistake_is_rejected_a_screen_at_a_time(open_review, report, songs, name):
    review = open_review(report, name)
    query = {"text": "GUITAR w1", "tag": "live", "suspicion": "false"}
    found = review.search(**query)
    has_words = songs["text"].str.contains("guitar") & songs["text"].str.contains("w1")
    wanted = has_words & songs["tags"].map(lambda tags: "live" in tags)
    assert found["n_found"] == wanted.sum()
    chances = [row["chance"] for row in found["rows"]]
    assert chances == sorted(chances)
    rows = [row["row"] for row in found["rows"]]
    review.record_tag("live", dict.fromkeys(rows, False), "ann")
    assert not set(rows) & {row["row"] for row in review.search(**query)["rows"]}
    assert review.search(reviewer="ann")["n_found"] == len(rows)
    assert "live" not in review.show(rows[0], False)["tags"]
    learnt = review.wait()
    assert not learnt.cleaned().Y[rows, learnt.data.label_names.index("live")].any()
    assert (learnt.noise_model.n_random_rows, learnt.noise_model.basis) == (0, "lower bound")
    review.undo_tag("live", rows, "ann")
    assert read_verdicts(name) == []


@pytest.fixture(scope="module")
def sampled():
    report = auditing.audit(load(woods(400)))
    return report, check(report, 40)


def column(data, name):
    return data.Y[:, data.label_names.index(name)]


def test_changes_to_tags_carry_through_verdicts_and_keep_the_sample(sampled):
    report, verdicts = sampled
    before = report.with_verdicts(verdicts)
    changes = [
        TagChange("rename", "ash", "rowan"),
        TagChange("merge", "beech", "oak"),
        TagChange("retire", "cedar"),
        TagChange("add", "elm"),
    ]
    after = report.with_verdicts([*verdicts, *changes])
    assert (after.data.label_names, after.problems) == (["rowan", "oak", "elm"], [])
    assert (after.noise_model.basis, after.noise_model.n_random_rows) == ("random sample", 40)
    rows = before.annotations.verdicts.whole_rows
    old, new = before.cleaned(), after.cleaned()
    assert_array_equal(column(new, "rowan")[rows], column(old, "ash")[rows])
    assert_array_equal(column(new, "oak")[rows], (column(old, "oak") | column(old, "beech"))[rows])
    assert after.noise_model.proba[rows, 2].min() > 0  # nobody was asked about it


def test_a_refuted_part_does_not_refute_a_merged_tag(sampled):
    report, _ = sampled
    row = int(np.flatnonzero(column(report.data, "beech") & column(report.data, "oak"))[0])
    was = report._rows.tag_names(row)
    verdict = Verdict(report.data.ids[row], [], ["beech"], "some", was_tagged=was)
    merged = report.with_verdicts([verdict, TagChange("merge", "beech", "oak")])
    assert column(merged.cleaned(), "oak")[row]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("add", "Oak"), "already stands for"),
        (("add", "a;b"), "cannot hold"),
        (("rename", "ash", "oak"), "Merge or use"),
        (("merge", "ash", "elm"), "no tag 'elm'"),
        (("merge", "ash", "ASH"), "into itself"),
        (("merge", "ash", "cedar"), "cycle"),
        (("retire", ""), "one tag's name"),
    ],
)
def test_a_senseless_change_is_refused(open_review, change, message):
    kinds = [("ash", "beech"), ("beech", "cedar")]
    data = datasets.load(woods(60), labels="tags", ignore=["truth"], hierarchy=kinds)
    review = open_review(auditing.audit(data))
    with pytest.raises(ValueError, match=message):
        review.change_tag(*change)
    assert review.wait().data.label_names == list(NAMES)


def test_a_change_is_undone_unless_later_verdicts_depend_on_it(open_review, sampled):
    review = open_review(sampled[0])
    review.change_tag("merge", "ash", "oak")
    review.undo_tag_change()
    assert review.report.data.label_names == list(NAMES)
    review.change_tag("rename", "ash", "rowan")
    review.record(0, ["ash"], False)  # from a page that was open before
    assert read_verdicts(review.path)[0].true_tags == ["rowan"]
    with pytest.raises(ValueError, match="have used 'rowan'"):
        review.undo_tag_change()
    review.change_tag("retire", "oak")
    review.record(1, [], False)
    with pytest.raises(ValueError, match="would refute it"):
        review.undo_tag_change()
    with pytest.raises(ValueError, match="a retired tag"):
        review.change_tag("rename", "cedar", "oak")


def test_an_added_tag_makes_no_dispute_and_undoes_no_refutation(open_review, sampled):
    review = open_review(sampled[0])
    row = int(np.flatnonzero(column(review.report.data, "oak"))[0])
    review.record(row, ["ash"], False, "ann")
    review.change_tag("add", "elm")
    review.record(row, ["ash", "elm"], False, "bo")
    assert review.status()["n_disputes"] == 0
    review.change_tag("retire", "oak")
    review.change_tag("add", "oak")
    assert review.wait().cleaned().Y[row].tolist() == [1, 0, 0, 0, 1]


def test_a_rename_that_is_made_in_the_table_keeps_the_sample(sampled):
    table = woods(400)
    table[["tags", "truth"]] = table[["tags", "truth"]].replace("ash", "rowan", regex=True)
    report = auditing.audit(load(table), [*sampled[1], TagChange("rename", "ash", "rowan")])
    assert [batch.n_random_rows for batch in report.by_batch()] == [40]


def test_the_command_line_checks_and_undoes_changes(open_review, sampled, capsys):
    review = open_review(sampled[0])
    for flags, message in {
        "--merge-tag ash oka": "no tag 'oka'",
        "--rename-tag ash oak": "Merge",
    }.items():
        assert main(["log", "review.db", *flags.split()]) == 1
        assert message in capsys.readouterr().err
    assert main(["log", "review.db", "--add-tag", "elm", "--add-tag", "fir"]) == 0
    assert main(["log", "review.db", "--undo-tag-change"]) == 0
    assert review.wait().data.label_names == [*NAMES, "elm"]


def test_evaluate_scores_every_random_row_after_a_rename(open_review, sampled, capsys):
    woods(400).drop(columns="truth").to_csv("woods.csv", index=False)
    review = open_review(sampled[0])
    review.log.append([*sampled[1], TagChange("rename", "ash", "rowan")])
    flags = ["woods.csv", "--verdicts", "review.db", "-q"]
    assert main(["fit", *flags, "--labels", "tags", "-o", "model.fastml"]) == 0
    assert main(["evaluate", "model.fastml", *flags]) == 0
    assert "on 40 rows drawn at random" in capsys.readouterr().out


def test_a_page_of_another_table_saves_nothing(open_review, sampled):
    client = auditing.make_app(open_review(sampled[0]), "token").test_client()
    reordered = open_review(auditing.audit(load(woods(400)[::-1])))
    restarted = auditing.make_app(reordered, "token").test_client()
    page = {"X-Table": client.get("/token/setup").json["table"]}
    verdict = {"row": 3, "tags": [], "is_random": True, "skipped": []}
    assert "Reload" in restarted.post("/token/verdict", json=verdict, headers=page).json["error"]
    assert read_verdicts("review.db") == []
    assert client.post("/token/verdict", json=verdict, headers=page).status_code == 200


@pytest.mark.parametrize("labels", ["tags", "ash,beech,cedar,oak"])
def test_changes_reach_the_corrected_copy_and_the_model(tmp_path, monkeypatch, labels):
    monkeypatch.chdir(tmp_path)
    table = woods(200).drop(columns="truth").assign(note="kept")
    has_ash = table["tags"].str.contains("ash")
    if labels != "tags":
        flags = {name: table["tags"].str.contains(name).astype(int) for name in NAMES}
        table = table.drop(columns="tags").assign(**flags)
    table.to_csv("woods.csv", index=False)
    assert main(["log", "review.db", "--add-tag", "elm", "--rename-tag", "ash", "rowan"]) == 0
    flags = f"woods.csv --labels {labels} --ignore note --verdicts review.db -q"
    assert main(f"audit {flags} --cleaned clean.csv --max-confidence 0".split()) == 0
    copy = pd.read_csv("clean.csv", keep_default_na=False)
    assert_array_equal(copy["tags"].str.contains("rowan"), has_ash)
    assert "ash" not in copy.to_csv()
    assert set(copy["note"]) == {"kept"}
    assert main(f"fit {flags} -o model.fastml".split()) == 0
    assert fastml.model_info("model.fastml")["label_names"] == ["rowan", *NAMES[1:], "elm"]


def test_merges_are_proposed_from_spelling_and_from_use():
    table = woods(1500, is_clean=True)
    table.loc[::3, "tags"] = table["tags"].str.replace("oak", "quercus")
    table.loc[::40, "tags"] = table["tags"].str.replace("cedar", "Ce-dar")
    table["tags"] = table["tags"].str.replace("ash", "ash;fraxinus")
    merges = {
        (one, other): why for one, other, why in auditing.audit(load(table)).proposed_merges()
    }
    assert merges.pop(("quercus", "oak")) == "given to rows that are alike"
    assert merges.pop(("ash", "fraxinus")) == "given together"
    assert merges.pop(("Ce-dar", "cedar")).startswith("spelt alike")
    assert not merges


def test_a_table_without_tags_is_labelled_filled_in_and_fitted(open_review):
    table = woods(400, is_clean=True)
    truth = load(table).Y_true
    table.drop(columns=["tags", "truth"]).to_csv("woods.csv", index=False)
    data = datasets.load("woods.csv")
    with pytest.raises(ValueError, match="--tags"):
        auditing.audit(data)
    for name in NAMES:
        assert main(["log", "review.db", "--add-tag", name]) == 0
    review = open_review(auditing.audit(data, "review.db"))
    turns = []
    for _ in range(90):
        turns.append(answer(review, "ann", lambda row: NAMES[truth[row] > 0].tolist(), "label"))
    random = [row for row in turns if row["purpose"] == "untagged, random"]
    assert 25 < len(random) < 50
    assert not any(row["tags"] or row["opinion"] for row in random)
    assert sum(bool(row["tags"]) for row in turns) > 20

    flags = "woods.csv --verdicts review.db -q"
    assert main(f"audit {flags} --cleaned filled.csv --add-missing --report r.html".split()) == 0
    filled = datasets.load("filled.csv", labels="tags")
    is_predicted = (pd.read_csv("filled.csv")["tags_are_predicted"] == "yes").to_numpy()
    assert filled.feature_names == list("wxyz")
    assert set(np.flatnonzero(~is_predicted)) == {row["row"] for row in turns}
    assert_array_equal(filled.Y[~is_predicted], truth[~is_predicted])
    score = metrics.micro_f1(truth[is_predicted], filled.Y[is_predicted])
    assert score > 0.7
    assert review.status()["f1"] == pytest.approx(score, abs=0.15)
    assert main(f"fit {flags} -o model.fastml".split()) == 0
    assert metrics.micro_f1(truth, fastml.load_model("model.fastml").predict(data.X)) > 0.7
    assert main(f"evaluate model.fastml {flags}".split()) == 0
