"""Nothing that the classifier or its audit gives has a child above its parent."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from fastml import NoiseAwareClassifier, Thresholded, datasets, load_model, metrics, save_model
from fastml._core.arrays import to_dense
from fastml.audit.cleaning import Request
from fastml.cli import main
from fastml.datasets import Ratings
from fastml.model_selection import compare
from fastml.tags import Annotations, LabelSpace
from fastml.tags.verified import add_verified

pytestmark = pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning")

# Children come first, where a tie would favour them. "photo" has two parents.
NAMES = ["photo", "lasers", "optics", "art", "science", "news"]
PHOTO, LASERS, OPTICS, ART, SCIENCE, NEWS = range(6)
LINKS = [(ART, PHOTO), (OPTICS, PHOTO), (OPTICS, LASERS), (SCIENCE, OPTICS)]
PAIRS = [(NAMES[parent], NAMES[child]) for parent, child in LINKS]
HIERARCHY = datasets.read_hierarchy(PAIRS).for_labels(NAMES)
# These tags know nothing of the hierarchy.
DATA = datasets.make_multilabel(160, n_labels=6, false_candidate_rate=0.15, random_state=0)
X = DATA.X
Y = DATA.Y


def closed(labels):
    labels = labels.copy()
    for parent, child in LINKS:
        labels[:, parent] |= labels[:, child]
    return labels


def assert_kept(values):
    values = to_dense(values)
    for parent, child in LINKS:
        assert np.all(values[:, child] <= values[:, parent])


def assert_audit_kept(audit):
    assert_kept(audit.noise.proba)
    for request in Request(), Request(0.9), Request(0.9, worst=7), Request(None, True, 0.02):
        assert_kept(audit.cleaning(request).labels)


def fit(y=Y, verified=None, **settings):
    settings = {"hierarchy": HIERARCHY, "scorer": "linear", "random_state": 0} | settings
    return NoiseAwareClassifier(**settings).fit(X, y, verified=verified)


plain = cache(fit)


def assert_model_kept(model):
    assert_kept(model.decision_function(X))
    assert_kept(model.predict_proba(X))
    for options in {}, {"top_k": 1}, {"top_k": 3}, {"threshold": 0.3}, {"output": "sparse"}:
        assert_kept(model.predict(X, **options))
    assert np.all(model.predict(X, top_k=2).sum(axis=1) == 2)
    assert set(model.predict_top_k(X, 1).indices.flat) <= {ART, SCIENCE, NEWS}
    for row in model.predict(X, output="ranked"):
        names = [name for name, _ in row]
        for place, name in enumerate(names):
            assert set(HIERARCHY.parents.get(name, ())) <= set(names[:place])
    assert_kept(model.label_proba_)
    assert_kept(model.cleaned_labels())
    assert_audit_kept(model.audit_)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scorer": "kernel", "threshold": "macro_f1"},
        {"scorer": "tree", "threshold": "f1"},
        {"scorer": "auto", "estimator": LogisticRegression(), "min_precision": 0.8, "cv": 2},
        {"true_labels_per_row": 3},
    ],
    ids=str,
)
def test_it_is_never_broken(settings):
    assert_model_kept(fit(**settings))


@pytest.mark.parametrize("scorer", ["linear", "tree"])
def test_with_verdicts_and_unknown_rows(scorer, tmp_path):
    y = Y.copy()
    y[-30:] = 0
    verdicts = {row: np.flatnonzero(DATA.Y_true[row]).tolist() for row in range(40)}
    verdicts[159, OPTICS] = False
    model = fit(sparse.csr_array(y), verdicts, untagged="ignore", scorer=scorer)
    save_model(model, tmp_path / "model", for_prediction=False)
    model = load_model(tmp_path / "model")
    assert_model_kept(model)
    proba = to_dense(model.label_proba_)
    assert np.array_equal(proba[:40], closed(DATA.Y_true[:40]))
    assert not proba[159, [PHOTO, LASERS, OPTICS]].any()
    assert_kept(model.noise_model_.update({(158, LASERS): True}).proba)


def test_cuts_by_label_and_the_best_label_bring_ancestors():
    model = fit()
    model.thresholds_ = np.array([0.1, 0.1, 1, 1, 1, 1])
    model._gives_best_label = False
    assert model.predict(X)[:, PHOTO].any()
    assert_kept(model.predict(X))
    model.thresholds_ = np.full(6, 1 - 1e-9)
    model._gives_best_label = True
    best = np.eye(6, dtype=int)[model.predictor_.log_odds(X).argmax(axis=1)]
    assert np.array_equal(model.predict(X), closed(best))


def test_verdicts_carry_up_and_down():
    verdicts = {(0, PHOTO): True, (1, SCIENCE): False, (2, LASERS): True, (2, SCIENCE): False}
    annotations = add_verified(Annotations(LabelSpace(6), Y > 0), verdicts)
    audit = plain().audit_.update(annotations)
    assert_audit_kept(audit)
    for values in audit.noise.proba, audit.cleaned_labels(Request()):
        assert np.all(values[0, [PHOTO, OPTICS, ART, SCIENCE]] == 1)
        assert np.all(values[1, [PHOTO, LASERS, OPTICS, SCIENCE]] == 0)
        assert np.all(values[2, [LASERS, OPTICS, SCIENCE]] == 1)


def test_breaches_are_those_of_the_given_tags():
    expected = [
        (row, NAMES[child], NAMES[parent])
        for row in range(len(Y))
        for child, parent in sorted(link[::-1] for link in LINKS)
        if Y[row, child] and not Y[row, parent]
    ]
    assert plain().audit_.hierarchy_breaches() == expected != []
    assert "gets the parents that it lacks" in str(plain().cleaning())
    assert fit(hierarchy=None).audit_.hierarchy_breaches() == []


def test_a_tag_teaches_its_ancestors():
    given = Y.copy()
    assert np.array_equal(fit(given).predict_proba(X), fit(closed(Y)).predict_proba(X))
    assert np.array_equal(given, Y)


def test_several_raters():
    random = np.random.default_rng(0)
    ticks = np.vstack([DATA.Y_true ^ (random.random(Y.shape) < 0.1) for _ in range(3)])
    rows = np.tile(np.arange(len(Y)), 3)
    raters = np.repeat(np.arange(3), len(Y))
    model = fit(Ratings.of(rows, raters, ticks, len(Y), ["a", "b", "c"], NAMES), hierarchy=PAIRS)
    assert model.noise_model_.gives_consensus
    assert_model_kept(model)


def test_labels_by_column_name_or_position():
    expected = plain().predict(X)
    assert np.array_equal(fit(hierarchy=LINKS).predict(X), expected)
    reversed_frame = pd.DataFrame(Y, columns=NAMES)[NAMES[::-1]]
    assert_kept(fit(reversed_frame).predict(X)[:, ::-1])


def test_dask_is_loaded_whole():
    array = pytest.importorskip("dask.array")
    parts = [array.from_array(one, (80, -1)) for one in (X, Y)]
    with pytest.warns(UserWarning, match="loaded whole.*hierarchy"):
        model = clone(plain()).fit(*parts)
    assert np.array_equal(model.label_proba_, plain().label_proba_)


def test_what_cannot_keep_to_it_says_so():
    with pytest.raises(ValueError, match="makes no label a parent of another"):
        fit(hierarchy=PAIRS)
    with pytest.raises(ValueError, match="5 columns of labels, but 6 names"):
        fit(Y[:, :5])
    with pytest.raises(ValueError, match="true_labels_per_row cannot be 1"):
        fit(true_labels_per_row=1)
    with pytest.raises(ValueError, match="Thresholded would not keep to"):
        Thresholded(estimator=plain()).fit(X, Y)
    data = replace(DATA, label_names=NAMES, hierarchy=HIERARCHY)
    with pytest.warns(UserWarning, match="gives no method the hierarchy"):
        compare({"flat": NoiseAwareClassifier(scorer="linear")}, data, cv=2, n_jobs=1)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    datasets.save(replace(DATA, Y_true=None, label_names=NAMES), "papers.csv", tag_column="tags")
    pd.DataFrame(PAIRS, columns=["parent", "child"]).to_csv("topics.csv", index=False)


@pytest.mark.usefixtures("files")
def test_a_saved_model_needs_no_file():
    y = pd.DataFrame(Y, columns=NAMES)
    save_model(fit(y, hierarchy=Path("topics.csv")), "model")
    Path("topics.csv").unlink()
    model = load_model("model")
    assert model.hierarchy_ == HIERARCHY
    for one in model, clone(model).fit(X, y):
        assert np.array_equal(one.predict_proba(X), plain().predict_proba(X))


@pytest.mark.usefixtures("files")
def test_command_line(capsys):
    table = "papers.csv --labels tags --hierarchy topics.csv"
    assert main(f"fit {table} -p scorer=linear -o model".split()) == 0
    assert main(f"predict model {table} -o predicted.csv".split()) == 0
    assert main(f"audit {table} --cleaned cleaned.csv".split()) == 0
    predicted, cleaned = (
        datasets.load(name, labels="tags", label_names=NAMES).Y
        for name in ("predicted.csv", "cleaned.csv")
    )
    assert_kept(predicted)
    assert_kept(cleaned)
    capsys.readouterr()
    assert main(["evaluate", "model", "papers.csv", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["hierarchical_f1"]
    assert found == pytest.approx(metrics.micro_f1(closed(Y), predicted))
    Path("other.csv").write_text("art,news\n")
    for command, message in (
        (f"fit {table} -o topics.csv", "also an input"),
        (f"audit {table} --cleaned topics.csv", "would be lost"),
        (f"fit {table} --method PLS -o flat", "PLS cannot keep to a hierarchy"),
        (f"compare {table} --methods PLS", "Leave out --hierarchy"),
        ("predict model papers.csv --hierarchy other.csv", "not fitted with this hierarchy"),
    ):
        assert main(command.split()) == 1
        assert message in capsys.readouterr().err
