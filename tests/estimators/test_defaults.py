"""What the default model makes of untagged rows and of text, and the tags that it gives."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fastml import NoiseAwareClassifier, datasets, metrics
from fastml.cli import main
from fastml.partial import NoiseModel

pytestmark = pytest.mark.filterwarnings(
    "ignore::fastml.UncertainRateWarning", "ignore::fastml.GiveawayWarning"
)

DATA = datasets.make_multilabel(1800, random_state=0)
TRAIN, TEST = np.split(np.flatnonzero(DATA.Y.any(axis=1))[:1500], [1000])
X, Y, QUERIES, TRUTH = DATA.X[TRAIN], DATA.Y[TRAIN], DATA.X[TEST], DATA.Y[TEST]
IS_TAGGED = np.random.default_rng(0).random(1000) < 0.2
FIFTH = Y * IS_TAGGED[:, None]
WEAK = X[:400, :2]
ONE_EACH = np.eye(5, dtype=int)[X[:400, :5].argmax(axis=1)]
NAMES = np.array(DATA.label_names)


def fit(X, Y, verified=None, **settings):
    return NoiseAwareClassifier(random_state=0, **settings).fit(X, Y, verified=verified)


def texts(labels):
    noise = np.random.default_rng(0).integers(12, size=(len(labels), 4))
    return [
        " ".join([*NAMES[row > 0], *(f"word{k}" for k in own)])
        for row, own in zip(labels, noise, strict=True)
    ]


def joined(labels):
    return [";".join(NAMES[row > 0]) for row in labels]


def test_untagged_rows_that_look_like_the_rest_are_unknown():
    model = fit(X, FIFTH)
    alone = fit(X[IS_TAGGED], Y[IS_TAGGED])
    assert model.untagged_ == "ignore"
    assert_allclose(model.predict_proba(QUERIES), alone.predict_proba(QUERIES), atol=1e-6)
    negative = fit(X, FIFTH, untagged="negative")
    assert metrics.micro_f1(TRUTH, negative.predict(QUERIES)) < 0.2


@pytest.mark.parametrize("threshold", [0.7, 1.6], ids=["a third empty", "most empty"])
def test_untagged_rows_that_differ_are_true_negatives(threshold):
    rows = np.random.default_rng(0).normal(size=(1000, 6))
    assert fit(rows, rows[:, :4] > threshold).untagged_ == "negative"


def test_features_that_tell_nothing_or_verdicts_of_no_label_leave_them_negatives():
    assert fit(np.random.default_rng(0).normal(size=X.shape), FIFTH).untagged_ == "negative"
    empty = {row: [] for row in np.flatnonzero(~IS_TAGGED)[:10]}
    assert fit(X, FIFTH, empty).untagged_ == "negative"


def test_a_model_of_raw_text_recognises_them_too():
    estimator = make_pipeline(TfidfVectorizer(), LogisticRegression())
    assert fit(texts(Y), FIFTH, estimator=estimator).untagged_ == "ignore"


def test_tags_that_only_a_verdict_gave_are_no_sample_of_the_tagging():
    rows = np.flatnonzero(~IS_TAGGED)[:40]
    model = fit(X, FIFTH, {row: np.flatnonzero(Y[row]) for row in rows})
    assert model.noise_model_.basis == "lower bound"
    assert_array_equal(model.cleaned_labels()[rows], Y[rows])


@pytest.mark.parametrize("scorer", ["kernel", "linear", "tree"])
def test_where_every_row_has_a_tag_every_row_gets_one(scorer):
    model = fit(WEAK[:300], ONE_EACH[:300], scorer=scorer)
    proba = model.predict_proba(WEAK)
    assert (proba.max(axis=1) < 0.5).any()
    expected = proba > 0.5
    expected[np.arange(len(WEAK)), proba.argmax(axis=1)] = True
    assert_array_equal(model.predict(WEAK), expected)
    assert_array_equal(model.predict(WEAK, threshold=0.5), proba > 0.5)


@pytest.mark.parametrize(
    "options",
    [
        {"Y": ONE_EACH * (np.arange(400) > 0)[:, None]},
        {"Y": ONE_EACH, "verified": {0: []}},
        {"Y": ONE_EACH, "verified": {(0, ONE_EACH[0].argmax()): False}},
        {"Y": ONE_EACH, "threshold": 0.5},
    ],
    ids=["an empty row", "a row's verdict", "its tags' verdicts", "a given cut"],
)
def test_otherwise_a_row_may_get_none(options):
    assert not fit(WEAK, **options).predict(WEAK).any(axis=1).all()


def test_scores_are_matched_to_named_labels():
    tags = pd.DataFrame(Y, columns=NAMES)
    scores = tags + np.random.default_rng(0).normal(size=Y.shape)
    expected = NoiseModel.from_scores(tags, scores).proba
    assert_array_equal(NoiseModel.from_scores(tags, scores[NAMES[::-1]]).proba, expected)
    with pytest.raises(ValueError, match="must name the labels"):
        NoiseModel.from_scores(tags, scores.add_prefix("other "))


def test_no_array_of_a_default_text_model_has_an_entry_for_each_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"text": texts(Y[:397]), "size": X[:397, 0], "tags": joined(Y[:397])})
    table.to_csv("rows.csv", index=False)
    assert main(["fit", "rows.csv", "--labels", "tags", "-q", "-o", "model.fastml"]) == 0
    with zipfile.ZipFile("model.fastml") as archive:
        arrays = [
            np.load(archive.open(name)) for name in archive.namelist() if name.endswith("npy")
        ]
    assert arrays
    assert not {397, 398} & {size for array in arrays for size in array.shape}
    words = TfidfVectorizer().fit_transform(
        [f"{text} rare{i % 90}" for i, text in enumerate(texts(Y))]
    )
    assert fit(words, Y).scorer_ == "linear"


@pytest.mark.filterwarnings("default::UserWarning")
def test_the_command_line_says_what_it_took_untagged_rows_for(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": texts(Y), "tags": joined(FIFTH)}).to_csv("rows.csv", index=False)
    assert main(["fit", "rows.csv", "--labels", "tags", "-o", "model.fastml"]) == 0
    assert f"({np.sum(~IS_TAGGED)}) are taken as not tagged yet" in capsys.readouterr().err


@pytest.mark.filterwarnings("default::UserWarning")
def test_evaluate_scores_against_verdicts_or_says_that_it_does_not(tmp_path, monkeypatch, capsys):
    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    tags = Y | np.roll(Y, 1, axis=1)
    table = pd.DataFrame({"id": range(1000), "text": texts(Y), "tags": joined(tags)})
    table.to_csv("noisy.csv", index=False)
    table.assign(tags=joined(Y)).to_csv("clean.csv", index=False)
    run("audit noisy.csv --labels tags -o batch.csv")
    batch = pd.read_csv("batch.csv")
    batch.assign(true_tags=joined(Y[batch["id"]]), checked="x").to_csv("batch.csv", index=False)
    losses = {}
    for name in "noisy", "clean":
        run(f"fit {name}.csv --labels tags -o model")
        for flags in "", "--verdicts batch.csv":
            result = json.loads(run(f"evaluate model noisy.csv --json {flags}"))
            losses[name, result["scored_against"]] = result["hamming_loss"]
    assert result["n_samples"] == (batch["drawn"] == "random").sum()
    assert losses["noisy", "observed"] < losses["clean", "observed"]
    assert losses["clean", "verdicts"] < 0.01 < losses["noisy", "verdicts"]
    assert "agreement with the given tags" in run("evaluate model noisy.csv")
    batch.assign(true_tags="label_0;lable_1", checked="x").to_csv("batch.csv", index=False)
    assert main(["evaluate", "model", "noisy.csv", "--verdicts", "batch.csv"]) == 0
    assert "left out, as unknown: 'lable_1'" in capsys.readouterr().err
