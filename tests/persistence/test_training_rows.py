"""A model file holds nothing about single training rows, or else saving says so."""

import io
import json
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fastml
from fastml import NoiseAwareClassifier, TrainingRowsWarning, load_model, save_model
from fastml.cli import main
from fastml.preprocessing import TablePreprocessor

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastml.UncertainRateWarning"
)

# No other axis of any model has this size, or half of it.
N_ROWS = 122
X = np.random.default_rng(0).normal(size=(N_ROWS, 4))
NAMES = [f"secret{i}" for i in range(N_ROWS)]
Y = pd.DataFrame(X[:, :3] > 0, NAMES, list("abc")).astype(int)
HALVES = list(KFold(2).split(X))
EXPORTS = [getattr(fastml, name) for name in fastml.__all__]
CLASSIFIERS = [cls for cls in EXPORTS if hasattr(cls, "predict")]
KEEP_ROWS = {"NoiseAwareClassifier", "PMLLD", "SWIM", "InductiveSWIM", "MLkNN", "BRkNN", "LPkNN"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastml"


def linear(**settings):
    return NoiseAwareClassifier(scorer="linear", random_state=0, **settings)


def sizes_in(file):
    """Of every axis and list in an archive, and in the archives that it holds."""

    def lengths(node):
        if isinstance(node, dict):
            return set().union(*map(lengths, node.values()))
        return {len(node)}.union(*map(lengths, node)) if isinstance(node, list) else set()

    sizes = set()
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            member = io.BytesIO(archive.read(name))
            if name.endswith(".npy"):
                sizes.update(np.load(member).shape)
            elif name.endswith(".json"):
                sizes |= lengths(json.load(member))
            elif name.endswith(".skops"):
                sizes |= sizes_in(member)
    return sizes


def describes_rows(path):
    return b"secret" in path.read_bytes() or bool(sizes_in(path) & {N_ROWS, N_ROWS // 2})


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_a_classifier_is_saved_without_its_rows_or_with_a_warning(path, cls):
    model = cls().fit(X, Y)
    with warnings.catch_warnings(record=True, action="always") as caught:
        save_model(model, path)
    keeps_rows = cls.__name__ in KEEP_ROWS
    assert [one.category for one in caught] == ([TrainingRowsWarning] if keeps_rows else [])
    assert describes_rows(path) == keeps_rows
    assert b"secret" not in path.read_bytes()


NESTED = {
    "linear": linear,
    "tree": lambda: NoiseAwareClassifier(scorer="tree"),
    "pipeline": lambda: make_pipeline(TablePreprocessor(), linear()),
    "wrapped": lambda: fastml.Thresholded(estimator=linear()),
    "fitted parameter": lambda: fastml.Thresholded(estimator=linear().fit(X, Y)),
    "listed splits": lambda: fastml.MLStacking(cv=HALVES),
    "inner splits": lambda: fastml.Thresholded(estimator=linear(), cv=HALVES),
    "search": lambda: GridSearchCV(linear(), {"min_examples": [5]}, cv=HALVES),
    "search of a fitted model": lambda: GridSearchCV(
        linear().fit(X, Y), {"min_examples": [5]}, cv=PredefinedSplit(np.arange(N_ROWS) % 2)
    ),
    "out of bag": lambda: fastml.BinaryRelevance(
        estimator=BaggingClassifier(LogisticRegression(), 20, oob_score=True, random_state=0)
    ),
}


@pytest.mark.parametrize("name", NESTED)
def test_only_a_file_that_keeps_the_audit_describes_rows(path, name):
    model = NESTED[name]().fit(X, Y)
    save_model(model, path)
    assert not describes_rows(path)
    assert_array_equal(load_model(path).predict(X), model.predict(X))
    save_model(model, path, for_prediction=False)
    assert describes_rows(path)


def test_a_frozen_model_stays_fitted_and_loses_its_verdicts(path):
    model = linear().fit(X, Y, verified={"secret3": ["a"]})
    save_model(FrozenEstimator(model), path)
    assert not describes_rows(path)
    assert_array_equal(load_model(path).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (NoiseAwareClassifier(rank=9), "NoiseAwareClassifier"),
        (GridSearchCV(fastml.Thresholded(estimator=fastml.MLkNN()), {}, cv=2), "MLkNN"),
        (fastml.BinaryRelevance(estimator=SVC()), "SVC"),
        (KNeighborsClassifier(), "KNeighborsClassifier"),
        (make_pipeline(Nystroem(n_components=9), fastml.PLS()), "Nystroem"),
    ],
)
def test_the_warning_names_the_part_that_holds_rows(path, model, name):
    model.fit(X, Y)
    with pytest.warns(TrainingRowsWarning, match=f"because {name} .* their tags.*'linear'"):
        save_model(model, path)


def test_an_enhancer_is_saved_with_its_result(path):
    model = fastml.LabelEnhancer(random_state=0).fit(X, Y)
    with pytest.warns(TrainingRowsWarning, match="does not predict"):
        save_model(model, path)
    assert_array_equal(load_model(path).label_distributions_, model.label_distributions_)
    save_model(model, path, for_prediction=False)


@pytest.mark.filterwarnings("default::fastml.TrainingRowsWarning")
def test_fit_saves_no_rows_unless_it_says_so_or_is_asked_to(path, capsys):
    table = pd.DataFrame(
        {
            "id": NAMES,
            "show_id": [f"{name}x" for name in NAMES],
            "owner": ["nobody"] * (N_ROWS - 30) + NAMES[:30],
            "plot": [f"a tale of kind{int(x > 0)} by {NAMES[i]}" for i, x in enumerate(X[:, 0])],
            "tags": np.where(X[:, 0] > 0, "a;b", "c"),
        }
    )
    table.to_csv(csv := path.with_name("shows.csv"), index=False)
    fit = ["fit", str(csv), "--labels", "tags", "-o", str(path)]

    assert main([*fit, "-p", "scorer=linear"]) == 0
    assert "training rows" not in capsys.readouterr().err
    assert not describes_rows(path)

    assert main([*fit, "-p", "scorer=linear", "--keep-audit"]) == 0
    assert load_model(path)[-1].label_confidence_.shape == (N_ROWS, 3)

    assert main([*fit, "-p", "scorer=kernel"]) == 0
    assert "fastml: warning: The model file holds training rows" in capsys.readouterr().err
