import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml import datasets, metrics
from fastml.cli import main

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

DATA = datasets.make_multilabel(
    500, n_features=4, n_labels=4, cardinality=1.5, false_candidate_rate=0.25, random_state=0
)
TAGS = np.array(["=calm", "jazz", "pop", "rock"])


def joined(Y):
    return [";".join(TAGS[row == 1]) for row in Y]


@pytest.fixture(autouse=True)
def songs(tmp_path, monkeypatch):
    """Each kind of column carries one of the four features."""
    monkeypatch.chdir(tmp_path)
    a, b, c, d = DATA.X.T
    frame = pd.DataFrame(
        {
            "song": [f"+{row:03}" for row in range(500)],
            "tempo": np.where(np.arange(500) % 50, 100 * a, np.nan),
            "loudness": b,
            "key": [f"k{round(value)}" for value in c],
            "review": [f"a song of mood{round(2 * value) + 9} that we like" for value in d],
            "tags": joined(DATA.Y[:400]) + joined(DATA.Y_true[400:]),
        }
    )
    frame[:400].to_csv("songs.csv", index=False)
    frame[400:].to_csv("test.csv", index=False)
    frame[400:][frame.columns[-2::-1]].to_csv("new.csv", index=False, sep=";", decimal=",")
    return frame


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run


FIT = "fit songs.csv --labels tags --id-column song -o model.fastml"


def test_from_a_spreadsheet_to_predictions(run, songs):
    fitted = run(FIT)
    assert "Imputed 8 missing values" in fitted.err
    assert "Read as categorical: key.\nRead as text: review." in fitted.err
    assert run("predict model.fastml new.csv -o tags.csv").out == ""
    predicted = datasets.load("tags.csv", labels="tags", id_column="song", label_names=TAGS)
    assert predicted.ids == songs["song"][400:].tolist()
    assert "'+400," in Path("tags.csv").read_text()
    loss = metrics.hamming_loss(DATA.Y_true[400:], predicted.Y)
    assert loss < 0.2

    results = json.loads(run("evaluate model.fastml test.csv --json").out)
    assert (results["hamming_loss"], results["scored_against"]) == (loss, "observed")
    assert f"{loss:.4f}" in run("evaluate model.fastml test.csv").out
    rows = json.loads(run("predict model.fastml test.csv --json --scores").out)
    assert [";".join(row["tags"]) for row in rows] == joined(predicted.Y)
    assert all(row["tags"] == [t for t, p in row["probability"].items() if p > 0.5] for row in rows)
    assert list(fastml.load_model("model.fastml")[-1].label_names_) == list(TAGS)
    assert len(run("predict model.fastml new.csv --wide --scores").out.splitlines()) == 102


METHODS = [name for name in fastml.__all__ if hasattr(getattr(fastml, name), "predict")]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_works(run, method):
    assert json.loads(run(f"{FIT} --method {method.lower()} --json -q").out)["method"] == method
    assert json.loads(run("evaluate model.fastml test.csv --json").out)["ranking_loss"] < 0.4


def test_parameters_reach_the_method_and_the_preprocessor(run):
    run(
        f"{FIT} --method PMLLD -p alpha=2 -p threshold=virtual -p text=['key'] "
        "--ignore tempo --random-state 7"
    )
    preprocessor, classifier = fastml.load_model("model.fastml")
    assert (classifier.alpha, classifier.threshold, classifier.random_state) == (2, "virtual", 7)
    assert preprocessor.column_kinds_ == ["numeric", "text", "text"]


def test_audit_lists_false_tags_and_writes_the_table_without_them(run, songs):
    tagged = songs[:400].copy()
    row = np.flatnonzero(DATA.Y_true[:, 3])[0]
    tagged.loc[row, "tags"] = tagged.loc[row, "tags"].replace("rock", "Rock") + ";rare"
    tagged.to_csv("songs.csv", index=False)
    audit = "audit songs.csv --labels tags --id-column song"
    report = json.loads(run(f"{audit} --json --cleaned clean.csv --max-confidence 0.5").out)
    assert (report["case_variants"], report["unjudged_labels"]) == ([["rock", "Rock"]], ["rare"])
    flagged = [(s["row"] - 1, TAGS.tolist().index(s["label"])) for s in report["suspects"]]
    assert len(flagged) > 100
    assert np.mean([DATA.Y_true[pair] for pair in flagged]) < 0.25

    before, after = (
        datasets.load(name, labels="tags", id_column="song") for name in ("songs.csv", "clean.csv")
    )
    assert after.label_names == ["=calm", "jazz", "pop", "rare", "rock"]
    assert sorted(flagged) == list(map(tuple, np.argwhere(DATA.Y[:400] > after.Y[:, [0, 1, 2, 4]])))
    assert (after.ids, str(after.X.tolist())) == (before.ids, str(before.X.tolist()))
    table = run(f"{audit} --limit 2 --groups tempo").out
    assert "differ only in case" in table
    assert "more; raise --limit" in table


def test_describe(run):
    summary = json.loads(run("describe songs.csv --labels tags --json").out)
    assert summary["label_counts"] == dict(zip(TAGS, DATA.Y[:400].sum(axis=0), strict=True))
    assert "cardinality" in run("describe songs.csv --labels tags").out
    assert "name them with --labels" in run("describe songs.csv").err


def test_benchmark_files_are_scored_against_their_truth(run, data_dir):
    path = data_dir / "partial/emotions_3.mat"
    run(f"fit {path} -o model.fastml")
    assert "against the true labels" in run(f"evaluate model.fastml {path}").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv -o m", "absent.csv: No such file"),
        ("fit songs.csv -o m", "Name their columns with --labels"),
        ("fit songs.csv --labels tag -o m", "the closest is 'tags'"),
        ("fit songs.csv --labels tags -o songs.csv", "also an input"),
        ("fit songs.csv --labels tags -o nowhere/m", "folder does not exist"),
        ("fit songs.csv --labels tags -o m --method magic", "Choose from"),
        ("fit songs.csv --labels tags -o m -p depth=2", "Invalid parameter 'depth'"),
        ("fit songs.csv --labels tags -o m -p rank=0", "'rank' parameter"),
        ("predict songs.csv new.csv", "not a fastml model"),
        ("predict songs.csv new.csv -o tags.xlsx", "End it in .csv"),
        ("audit songs.csv --labels tags --groups album", "No feature column is named 'album'"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, command, message):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    out, err = run(f"{command} -q", status=1)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_a_missing_or_mistyped_column_at_prediction(run, songs):
    run(FIT)
    songs.drop(columns="loudness").to_csv("new.csv", index=False)
    assert "no column is named 'loudness'" in run("predict model.fastml new.csv", status=1).err
    songs.assign(loudness="high").to_csv("new.csv", index=False)
    assert "line 2, column 'loudness'" in run("predict model.fastml new.csv", status=1).err


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "fastml", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "audit" in done.stdout
    assert "numpy" not in done.stderr


def test_new_files_are_read_as_the_training_file_was(run):
    flag, city = (
        np.where(DATA.Y_true[:, 0], "yes", "no"),
        np.where(DATA.Y_true[:, 1], "Łódź", "Gdańsk"),
    )
    size = np.where(DATA.Y_true[:, 2], "1.816", "950")
    frame = pd.DataFrame({"flag": flag, "city": city, "size": size, "tags": joined(DATA.Y_true)})
    frame.to_csv("pl.tsv", sep="\t", index=False, encoding="cp1250")
    run(
        "fit pl.tsv --labels -1 --decimal , --encoding cp1250 "
        "-p categorical=['flag'] -o m --method BinaryRelevance"
    )
    for encoding in ("cp1250", "utf-8"):
        frame[frame.columns[::-1]].to_csv("new.tsv", sep="\t", index=False, encoding=encoding)
        run("predict m new.tsv --wide -o out.csv")
        assert (datasets.load("out.csv", labels=-4).Y[:, :3] == DATA.Y_true[:, :3]).all()
        assert json.loads(run("evaluate m new.tsv --json").out)["hamming_loss"] < 0.05


def test_a_base_model_can_be_named(run):
    run(f"{FIT} --method Thresholded -p estimator=MLkNN -p estimator__n_neighbors=3 -p rule=top_k")
    assert fastml.load_model("model.fastml")[-1].estimator_.n_neighbors == 3
    assert "Give -p estimator=" in run(f"{FIT} -p estimator__C=3", status=1).err


def test_evaluate_says_how_many_tags_it_left_out(run, songs):
    run(FIT)
    songs[400:].assign(tags=songs["tags"] + ";new").to_csv("test.csv", index=False)
    assert "leaves out 100 tags" in run("evaluate model.fastml test.csv").out


def test_true_labels_are_no_feature_and_are_scored_against(run, songs):
    songs.assign(truth=joined(DATA.Y_true)).to_json("all.jsonl", orient="records", lines=True)
    fitted = run("fit all.jsonl --labels tags --true-labels truth --id-column song -o m")
    assert "Read as true labels: truth." in fitted.err
    assert "against the true labels" in run("evaluate m all.jsonl").out
    assert len(json.loads(run("predict m new.csv --json").out)) == 100


def test_an_audit_always_ranks_and_names_a_giveaway(run, songs):
    songs.assign(tags=joined(DATA.Y_true), serial=range(500)).to_csv("clean.csv", index=False)
    out, err = run("audit clean.csv --labels tags --id-column song")
    assert "cannot be known without checking" in out
    assert len(out.split("The tags to check first:")[1].splitlines()) > 14
    assert "column 'serial' looks like a row number" in err


def test_a_model_saved_for_prediction_predicts_the_same(run):
    run(f"{FIT} --keep-audit")
    expected = run("predict model.fastml new.csv --scores").out
    run(f"{FIT} --for-prediction")
    assert run("predict model.fastml new.csv --scores").out == expected
    assert not hasattr(fastml.load_model("model.fastml")[-1], "label_confidence_")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_filled_in_batch_teaches_audit_and_fit(run, suffix):
    table = "songs.csv --labels tags --id-column song"
    run(f"audit {table} -o batch.{suffix} --batch 60 --report report.html")
    assert "may hold verdicts" in run(f"audit {table} -o batch.{suffix}", status=1).err
    read, write = (f"{verb}_{'csv' if suffix == 'csv' else 'excel'}" for verb in ("read", "to"))
    batch = getattr(pd, read)(f"batch.{suffix}", dtype=str)
    rows = [int(name.lstrip("'+")) for name in batch["id"]]
    filled = batch.assign(true_tags=[f" {tags}" for tags in joined(DATA.Y_true[rows])], checked="x")
    getattr(filled, write)(f"batch.{suffix}", index=False)
    table += f" --verdicts batch.{suffix}"
    out, err = run(f"audit {table} --cleaned clean.csv --worst 5")
    assert "95% interval" in out
    n_removed = 5 + np.sum(DATA.Y[rows] > DATA.Y_true[rows])
    assert f"{n_removed} tags removed and 0 added" in err
    assert datasets.load("clean.csv", labels="tags").Y.sum() == DATA.Y[:400].sum() - n_removed
    run(f"fit {table} --keep-audit -o model.fastml")
    assert (fastml.load_model("model.fastml")[-1].label_proba_[rows] == DATA.Y_true[rows]).all()
    assert "Only NoiseAware" in run(f"fit {table} -o m --method PLS", status=1).err


def test_ranked_tags_and_figures_by_label(run, songs):
    run(FIT + " -p threshold=f1")
    rows = json.loads(run("predict model.fastml new.csv --json --scores").out)
    run("predict model.fastml new.csv --ranked --top-k 2 --threshold 0.3 -o ranked.csv")
    ranked = pd.read_csv("ranked.csv", dtype=str).dropna()
    best = (sorted(row["probability"].items(), key=lambda pair: -pair[1])[:2] for row in rows)
    expected = [(tag, f"{p:.4f}") for pairs in best for tag, p in pairs if p > 0.3]
    assert list(zip(ranked.tag.str.lstrip("'"), ranked.probability, strict=True)) == expected
    assert "'=calm" in set(ranked.tag)
    labels = json.loads(run("evaluate model.fastml test.csv --by-label --json").out)["by_label"]
    assert [label["support"] for label in labels] == DATA.Y_true[400:].sum(axis=0).tolist()
    assert f"{labels[0]['auc']:.4f}" in run("evaluate model.fastml test.csv --by-label").out
