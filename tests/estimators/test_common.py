"""The behaviour that every estimator shares."""

import pickle
import warnings
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from catalogue import (
    ESTIMATORS,
    QUERIES,
    SHORT_RUNS,
    TRUTH,
    X,
    Y,
    name_of,
    output,
    rounding,
    scores_of,
    untidy_csr,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastml import _core, config_context, metrics
from fastml._estimator.base import MultilabelEstimator
from fastml._estimator.classifier import PartialLabelClassifier

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastml.UncertainRateWarning"
)

# Their default base model has a penalty, which is not free of the features' unit.
LOGISTIC = (
    *("BinaryRelevance", "ClassifierChain", "HOMER", "MLStacking"),
    *("PrunedProblemTransformation", "Thresholded"),
)
WITHOUT_KERNELS = (*LOGISTIC, "CCA", "SparseCCA", "FPML", "PMLLRS", "PMLLENFN", "Schirn")


@parametrize_with_checks(
    ESTIMATORS,
    expected_failed_checks=lambda model: getattr(model, "expected_failed_checks", {}),
)
def test_scikit_learn_contract(estimator, check):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check(estimator)


def test_it_beats_label_frequency_with_its_defaults(classifier):
    defaults = type(classifier)().get_params()
    classifier.set_params(**{key: defaults[key] for key in SHORT_RUNS.get(name_of(classifier), ())})
    baseline = metrics.average_precision(TRUTH, np.tile(Y.mean(axis=0), (len(TRUTH), 1)))
    assert metrics.average_precision(TRUTH, output(classifier)) > baseline + 0.2


def test_both_backends_agree_if_there_is_a_kernel(estimator, monkeypatch):
    loaded, load = [], _core.load_compiled
    monkeypatch.setattr(_core, "load_compiled", lambda name: loaded.append(name) or load(name))
    found = scores_of(estimator.fit(X, Y))
    assert bool(loaded) == (name_of(estimator) not in WITHOUT_KERNELS)
    if loaded:
        loaded.clear()
        with config_context(backend="reference"):
            assert_allclose(found, output(estimator), atol=rounding(estimator, 1e-6))
        assert not loaded


def test_it_validates_through_the_base_class(estimator, monkeypatch):
    """So test_validation.py speaks for every estimator."""
    for method in "_fit_to", "_learn_target", "_check_queries":
        assert getattr(type(estimator), method) is getattr(MultilabelEstimator, method)
    monkeypatch.setattr(_core, "load_compiled", None)
    with pytest.raises(ValueError, match="contains NaN"):
        estimator.fit(X * np.nan, Y)
    with pytest.raises(ValueError, match="must be binary"):
        estimator.fit(X, 2 * Y)


@pytest.mark.parametrize("layout", [lambda X: X.astype(np.float32), sparse.csr_array])
def test_each_layout_that_validation_gives_makes_the_same_model(estimator, layout):
    rows, queries = (part.astype(np.float32).astype(float) for part in (X, QUERIES))
    found = output(estimator, layout(rows), sparse.csr_array(Y), layout(queries))
    assert_allclose(found, output(estimator, rows, queries=queries), atol=rounding(estimator, 1e-4))


def test_a_fit_sets_only_what_is_declared_and_a_refit_leaves_none_of_it(estimator):
    parameters = set(vars(estimator))
    estimator.fit(pd.DataFrame(X[:60], columns=list("abcdefgh")), pd.DataFrame(Y[:60, :3]))
    assert set(vars(estimator)) - parameters <= set(estimator._declared())
    assert joblib.hash(estimator.fit(X, Y)) == joblib.hash(clone(estimator).fit(X, Y))


def test_predict_is_the_sign_of_the_scores_and_top_k_their_order(classifier):
    scores = classifier.fit(X, Y).decision_function(QUERIES)
    assert_array_equal(classifier.predict(QUERIES), scores > 0)
    indices, best = classifier.predict_top_k(QUERIES, 3)
    assert_array_equal(indices, np.argsort(-scores, axis=1, kind="stable")[:, :3])
    assert_array_equal(best, np.take_along_axis(scores, indices, axis=1))


@cache
def usual_output(name):
    return output(next(model for model in ESTIMATORS if name_of(model) == name))


def assert_ranks_well(scores):
    assert metrics.average_precision(TRUTH, scores) > 0.9


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_the_unit_of_the_features_does_not_matter(estimator, factor):
    def scaled():
        return output(estimator, factor * X, queries=factor * QUERIES)

    if name_of(estimator) not in LOGISTIC:
        assert_allclose(scaled(), usual_output(name_of(estimator)), atol=rounding(estimator, 1e-8))
    elif factor > 1:
        assert_ranks_well(scaled())
    else:
        with pytest.raises(ValueError, match="StandardScaler"):
            scaled()


@pytest.mark.parametrize("factor", [1e-100, 1e60, 1e99])
def test_extreme_units_are_right_or_refused(estimator, factor):
    try:
        scores = output(estimator, factor * X, queries=factor * QUERIES)
    except ValueError as error:
        scores = str(error)
    if isinstance(scores, str):
        assert "StandardScaler" in scores or "rescale" in scores
    else:
        assert_allclose(scores, usual_output(name_of(estimator)), atol=rounding(estimator, 1e-6))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_origin_of_the_features_does_not_matter(estimator, layout):
    moved = output(estimator, layout(X + 1e6), queries=layout(QUERIES + 1e6))
    if name_of(estimator).startswith("Particle"):  # its neighbour weights have no intercept
        assert_ranks_well(moved)
    else:
        assert_allclose(moved, usual_output(name_of(estimator)), atol=rounding(estimator, 1e-7))


def test_queries_may_have_another_layout(classifier):
    for rows in X, sparse.csr_array(X):
        scores = map(
            classifier.fit(rows, Y).decision_function, (QUERIES, sparse.csr_array(QUERIES))
        )
        assert_allclose(*scores, atol=rounding(classifier, 1e-6))


@pytest.mark.parametrize("layout", [np.array, untidy_csr])
def test_the_callers_arrays_are_neither_changed_nor_kept(classifier, layout):
    rows, labels = layout(X), Y.astype(bool)
    buffers = [labels, *([rows.data, rows.indices] if sparse.issparse(rows) else [rows])]
    before = [buffer.copy() for buffer in buffers]
    classifier.fit(rows, labels).predict(rows)
    scores = classifier.decision_function(QUERIES)
    for buffer, original in zip(buffers, before, strict=True):
        assert_array_equal(buffer, original)
        buffer[:] = 0
    assert_array_equal(classifier.decision_function(QUERIES), scores)


def test_prediction_leaves_the_estimator_alone(classifier):
    stored = pickle.dumps(classifier.fit(X, Y))
    scores = classifier.decision_function(QUERIES)
    assert pickle.dumps(classifier) == stored
    assert_array_equal(pickle.loads(stored).decision_function(QUERIES), scores)


def test_constant_labels_are_predicted_as_such(classifier):
    labels = np.column_stack([np.zeros(len(Y)), Y, np.ones(len(Y))])
    predicted = classifier.fit(X, labels).predict(np.vstack([QUERIES, 30 * QUERIES]))
    assert not predicted[:, 0].any()
    assert predicted[:, -1].all()


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (X, Y[:, :1]),
        (X, Y[:, :2]),
        (X[:6], np.tile(Y[:6], 3)),
        (X[:2], Y[:2]),
        (X[:, :1], Y),
        (X * (np.arange(len(X)) % 2)[:, None], Y),
        (np.zeros_like(X), Y),
        (sparse.csr_array(X.shape), Y),
        (X, np.zeros_like(Y)),
        (X, np.ones_like(Y)),
    ],
    ids=[
        "one label",
        "two labels",
        "more labels than rows",
        "two rows",
        "one feature",
        "zero rows",
        "identical rows",
        "empty sparse",
        "no labels",
        "all labels",
    ],
)
def test_degenerate_data(estimator, backend, rows, labels):
    if backend == "reference" and name_of(estimator) in WITHOUT_KERNELS:
        pytest.skip("the backend changes nothing")
    estimator.fit(rows, labels)
    for queries in (rows, rows[:1]):
        result = scores_of(estimator, queries)
        assert result.shape[1] == labels.shape[1]
        assert np.isfinite(result).all()


@pytest.mark.parametrize(("n_labels", "scoring"), [(2, "roc_auc"), (4, None), (4, "f1_micro")])
@pytest.mark.slow
def test_a_search_over_a_pipeline_scores_properly(classifier, n_labels, scoring):
    """The search's score is the metric of the held-out rows, worked out by hand."""
    labels = Y[:, :n_labels]
    train, test = np.array_split(np.arange(len(X)), 2)
    pipeline = make_pipeline(StandardScaler(), classifier)
    grid = {"standardscaler__with_std": [True]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=[(train, test)], refit=False)
    search.fit(X, labels)
    pipeline.fit(X[train], labels[train])
    if scoring == "roc_auc":
        expected = roc_auc_score(labels[test], pipeline.decision_function(X[test]))
        assert expected > 0.5
    elif scoring == "f1_micro":
        expected = f1_score(labels[test], pipeline.predict(X[test]), average="micro")
    elif isinstance(classifier, PartialLabelClassifier):
        expected = metrics.candidate_score(labels[test], pipeline.decision_function(X[test]))
    else:
        expected = accuracy_score(labels[test], pipeline.predict(X[test]))
    assert search.best_score_ == pytest.approx(expected, abs=1e-6)
    assert expected > 0.1


def test_an_interrupted_refit_keeps_the_old_model(estimator, monkeypatch):
    stored, fit = pickle.dumps(estimator.fit(X, Y)), type(estimator)._fit

    def interrupted(*arguments):
        fit(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(type(estimator), "_fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X[:60, :3], Y[:60, :3])
    assert pickle.dumps(estimator) == stored


def test_progress_shows_only_under_verbose(estimator, capsys):
    output(estimator)
    assert capsys.readouterr() == ("", "")
    output(estimator.set_params(verbose=True))
    assert f"{type(estimator).__name__}: " in capsys.readouterr().err


@pytest.mark.parametrize(
    "model", [model for model in ESTIMATORS if "tol" in model.get_params()], ids=name_of
)
def test_too_few_iterations_warn(model):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        output(clone(model).set_params(max_iter=1, tol=1e-9))


@pytest.mark.parametrize("value", ["nonsense", np.nan, -1.5])
def test_every_parameter_is_checked(estimator, value):
    for name in estimator.get_params(deep=False):
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            clone(estimator).set_params(**{name: value}).fit(X, Y)
