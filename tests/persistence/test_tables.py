"""A model that was fitted to a table predicts from a frame what the command line does."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from make_records import COMMANDS, write_tables
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from fastml import NoiseAwareClassifier, auditing, datasets, load_model, save_model
from fastml.cli import main
from fastml.preprocessing import TablePreprocessor

pytestmark = pytest.mark.filterwarnings(
    "ignore::fastml.TrainingRowsWarning", "ignore::fastml.UncertainRateWarning"
)

ROWS = np.arange(84)
X = np.random.default_rng(0).normal(size=(len(ROWS), 4)).round(3)
Y = X + np.random.default_rng(1).normal(size=X.shape) > 0
TABLE = pd.DataFrame(
    {
        "id": ROWS + 100,
        "show_id": [f"s{i}" for i in ROWS],
        "size": np.where(ROWS % 7, X[:, 0], np.nan),
        "price": [f"${1000 + 10 * i:,}" for i in ROWS % 11],
        "day": [f"{1 + i % 28:02}/{1 + i % 5:02}/2024" for i in ROWS],
        "is_new": np.where(X[:, 1] > 0, "yes", "no"),
        "is_long": np.where(X[:, 3] > 0, "yes", "no"),
        "zip": np.where(X[:, 2] > 0, "01234", "98765"),
        "plot": [f"a tale of mood{round(x) + 9} that we like" for x in X[:, 3]],
        "tags": [";".join(np.array(list("abcd"))[row]) for row in Y],
    }
)
# Only the model can tell that these rows' dates have the day first.
NEW = TABLE[:12][TABLE.columns[::-1]].assign(extra="x")
FIT = ["fit", "old.csv", "--labels", "tags", "--text-columns", "zip", "-o", "model.fastml"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("old.csv", index=False)
    NEW.to_csv("new.csv", index=False)


@pytest.fixture
def predict(capsys):
    def probabilities(file, model="model.fastml"):
        capsys.readouterr()
        assert main(["predict", str(model), file, "--scores", "--json"]) == 0
        return [list(row["probability"].values()) for row in json.loads(capsys.readouterr().out)]

    return probabilities


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_frame_is_read_as_its_file_is(predict, read):
    assert main([*FIT, "-p", "categorical=['is_long']"]) == 0
    model = load_model("model.fastml")
    assert_allclose(model.predict_proba(read("new.csv")), predict("new.csv"))
    assert_allclose(model.predict_proba(read("new.csv")[:1]), predict("old.csv")[:1])
    with pytest.raises(ValueError, match="no column is named 'size'"):
        model.predict(read("new.csv")[[name for name in NEW if name != "size"]])


def test_arrays_and_frames_without_names_go_by_position(predict):
    assert main(FIT) == 0
    cells = datasets.load("old.csv", labels="tags", text_columns=["zip"]).X
    for rows in cells, cells.tolist(), pd.DataFrame(cells, dtype=object):
        assert_allclose(load_model("model.fastml").predict_proba(rows), predict("old.csv"))


def test_the_strings_of_an_arff_file_stay_strings(predict):
    header = "@relation 'a: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute plot string\n"
    rows = [f"{y[3]:d},{y[0]:d},'{plot}'\n" for y, plot in zip(Y, TABLE["plot"], strict=True)]
    Path("old.arff").write_text("".join([header, "@data\n", *rows]))
    assert main(["fit", "old.arff", "-o", "model.fastml"]) == 0
    assert_allclose(load_model("model.fastml").predict_proba(TABLE), predict("old.arff"))


def test_a_column_of_vectors_is_found_by_name(predict):
    table = TABLE[["size", "tags"]].assign(vector=list(X))
    table.to_parquet("old.parquet")
    assert main(["fit", "old.parquet", "--labels", "tags", "-o", "model.fastml"]) == 0
    for read in pd.read_parquet, pl.read_parquet:
        frame = read("old.parquet")[["vector", "tags", "size"]]
        assert_allclose(load_model("model.fastml").predict_proba(frame), predict("old.parquet"))
    preprocessor = TablePreprocessor(standardize=False).fit(table[["vector", "size"]])
    assert_allclose(preprocessor.transform(table)[:, :4], X)


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parent.glob("records_*/command-line*.fastml")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_file_of_an_earlier_release_reads_frames_too(path):
    write_tables()
    _, file = COMMANDS[path.stem]
    frame = pd.read_csv(file, sep=None, engine="python").iloc[:, ::-1]
    rows = json.loads(path.with_suffix(".json").read_text())["seen"]["predict"]
    expected = [list(row["probability"].values()) for row in rows]
    assert_allclose(load_model(path).predict_proba(frame), expected, atol=1e-7)
    save_model(load_model(path), "again.fastml")
    assert_allclose(load_model("again.fastml").predict_proba(frame), expected, atol=1e-7)


def test_the_model_of_an_audit_reads_frames(predict):
    data = datasets.load("old.csv", labels="tags", text_columns=["zip"])
    model = auditing.audit(data).model
    expected = model.predict_proba(data.X[:12])
    assert_allclose(model.predict_proba(pd.read_csv("new.csv")), expected)
    save_model(model, "model.fastml")
    assert_allclose(predict("new.csv"), expected)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_pipeline_fitted_to_a_frame_reads_others_alike(predict, read):
    frame = read("old.csv")[["show_id", "size", "day", "is_new", "plot"]]
    model = make_pipeline(TablePreprocessor(), NoiseAwareClassifier()).fit(frame, Y)
    assert model[0].column_kinds_ == ["id", "numeric", "date", "categorical", "text"]
    expected = model.predict_proba(frame)[:12]
    assert_allclose(model.predict_proba(NEW.drop(columns="show_id")), expected)
    save_model(model, "model.fastml")
    assert_allclose(predict("new.csv"), expected)


def test_a_column_of_ids_is_named_and_is_not_needed_again(predict, capsys):
    assert main(FIT) == 0
    notes = capsys.readouterr().err
    assert "Read as the id: id." in notes
    assert "Read as ids, and left out: show_id." in notes
    assert b'"s17"' not in Path("model.fastml").read_bytes()
    NEW.drop(columns="show_id").to_csv("short.csv", index=False)
    expected = predict("new.csv")
    assert predict("short.csv") == expected
    assert_allclose(load_model("model.fastml").predict_proba(pd.read_csv("short.csv")), expected)
    assert main(["evaluate", "model.fastml", "short.csv"]) == 0
