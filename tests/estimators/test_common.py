"""The behaviour that every estimator shares."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from catalogue import ESTIMATORS, QUERIES, TRUTH, X, Y, name_of, output
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastml import _core, config_context, metrics

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastml.UncertainRateWarning"
)


@parametrize_with_checks(
    ESTIMATORS,
    expected_failed_checks=lambda model: getattr(model, "expected_failed_checks", {}),
)
def test_scikit_learn_contract(estimator, check):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check(estimator)


def test_it_beats_label_frequency(classifier):
    baseline = metrics.average_precision(TRUTH, np.tile(Y.mean(axis=0), (len(TRUTH), 1)))
    assert metrics.average_precision(TRUTH, output(classifier)) > baseline + 0.2


def test_both_backends_agree(estimator):
    with config_context(backend="reference"):
        expected = output(estimator)
    assert_allclose(output(estimator), expected, atol=1e-6)


@pytest.mark.parametrize(
    "code",
    [
        lambda Y: 2 * Y - 1,
        lambda Y: Y.astype(bool),
        lambda Y: Y.astype(np.float32),
        lambda Y: Y.tolist(),
        np.asfortranarray,
        sparse.csr_matrix,
        sparse.coo_array,
        pd.DataFrame,
        lambda Y: pd.DataFrame(Y).astype("boolean"),
    ],
)
def test_label_codings_give_the_same_model(estimator, code):
    assert_array_equal(output(estimator, Y=code(Y)), output(estimator))


def untidy_csr(X):
    """Each entry as two halves, in falling column order, with 64-bit indices."""
    columns = np.tile(np.arange(X.shape[1])[::-1], 2 * len(X))
    starts = np.arange(len(X) + 1) * 2 * X.shape[1]
    return sparse.csr_array((np.tile(X[:, ::-1] / 2, 2).ravel(), columns, starts), shape=X.shape)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X.tolist(),
        lambda X: X.astype(np.float32),
        sparse.csc_matrix,
        untidy_csr,
        lambda X: untidy_csr(X).tocoo(),
        lambda X: untidy_csr(X.T).T,
    ],
)
def test_feature_layouts_give_the_same_model(estimator, layout):
    rows, queries = (part.astype(np.float32).astype(float) for part in (X, QUERIES))
    expected = output(estimator, rows, queries=queries)
    assert_allclose(output(estimator, layout(rows), queries=layout(queries)), expected, atol=1e-4)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
def test_whole_numbers_are_read_as_floats(estimator, dtype):
    rows, queries = (np.abs(9 * part).astype(np.int64).astype(dtype) for part in (X, QUERIES))
    expected = output(estimator, rows.astype(float), queries=queries.astype(float))
    assert_array_equal(output(estimator, rows, queries=queries), expected)


# Their default base model has a penalty, which is not free of the features' unit.
LOGISTIC = (
    *("BinaryRelevance", "ClassifierChain", "HOMER", "MLStacking"),
    *("PrunedProblemTransformation", "Thresholded"),
)


def assert_ranks_well(scores):
    assert metrics.average_precision(TRUTH, scores) > 0.9


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_the_unit_of_the_features_does_not_matter(estimator, factor):
    def scaled():
        return output(estimator, factor * X, queries=factor * QUERIES)

    if name_of(estimator) not in LOGISTIC:
        assert_allclose(scaled(), output(estimator), atol=1e-8)
    elif factor > 1:
        assert_ranks_well(scaled())
    else:
        with pytest.raises(ValueError, match="StandardScaler"):
            scaled()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_origin_of_the_features_does_not_matter(estimator, layout):
    moved = output(estimator, layout(X + 1e6), queries=layout(QUERIES + 1e6))
    if name_of(estimator).startswith("Particle"):  # its neighbour weights have no intercept
        assert_ranks_well(moved)
    else:
        assert_allclose(moved, output(estimator), atol=1e-7)


def test_queries_may_have_another_layout(classifier):
    expected = output(classifier, sparse.csr_array(X), queries=sparse.csr_array(QUERIES))
    assert_allclose(output(classifier, sparse.csr_array(X)), expected, atol=1e-6)
    assert_allclose(
        output(classifier, queries=sparse.csr_array(QUERIES)), output(classifier), atol=1e-6
    )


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


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, float])
def test_predict_is_the_sign_of_the_scores_in_the_dtype_of_y(classifier, dtype):
    predicted = classifier.fit(X, Y.astype(dtype)).predict(QUERIES)
    assert predicted.dtype == dtype
    assert_array_equal(predicted, classifier.decision_function(QUERIES) > 0)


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
    for queries in (rows, rows[:1]):
        result = output(estimator, rows, labels, queries)
        assert result.shape[1] == labels.shape[1]
        assert np.isfinite(result).all()


@pytest.mark.parametrize("n_labels", [2, 4])
@pytest.mark.parametrize("scoring", [None, "roc_auc", "f1_micro"])
def test_a_search_over_a_pipeline_scores_properly(classifier, n_labels, scoring):
    grid = {"standardscaler__with_std": [True]}
    search = GridSearchCV(make_pipeline(StandardScaler(), classifier), grid, scoring=scoring, cv=2)
    assert search.fit(X, Y[:, :n_labels]).best_score_ > (0.5 if scoring == "roc_auc" else 0.1)


def test_dataframes_keep_their_names(classifier):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    classifier.fit(frame, pd.DataFrame(Y, columns=list("wxyz")))
    assert classifier.label_names_.tolist() == list("wxyz")
    with pytest.raises(ValueError, match="feature names should match"):
        classifier.predict(frame[frame.columns[::-1]])
    assert not hasattr(classifier.fit(X, Y), "label_names_")


def test_a_failed_refit_keeps_the_old_model(classifier):
    scores = classifier.fit(X, Y).decision_function(QUERIES)
    with pytest.raises(ValueError, match="rows"):
        classifier.fit(X[:, :3], Y[:9, :2])
    assert_array_equal(classifier.decision_function(QUERIES), scores)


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


def with_entry(array, value):
    array = array.astype(float)
    array[3, 1] = value
    return array


def with_index(X, index):
    matrix = sparse.csc_array(X)
    matrix.indices[5] = index
    return matrix


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (with_entry(X, np.nan), Y, "contains NaN"),
        (sparse.csr_array(with_entry(X, np.inf)), Y, "contains infinity"),
        (with_entry(X, 1e200), Y, "rescale"),
        (with_index(X, 10**6), Y, "malformed sparse"),
        (with_index(X, -1), Y, "malformed sparse"),
        (X[:, 0], Y, "2D array"),
        (X, Y.T, "transpose"),
        (X, with_entry(Y, 2), "row 3, column 1 holds 2"),
        (X, with_entry(Y, np.nan), "holds NaN"),
        (X, with_entry(Y, -1), "mixes -1, 0 and 1"),
        (X, np.arange(len(X)) % 3, "Only binary classification is supported."),
        (X[:2], [["a"], ["a", "b"]], "MultiLabelBinarizer"),
    ],
)
def test_bad_data_is_refused_before_any_kernel(estimator, monkeypatch, rows, labels, message):
    monkeypatch.setattr(_core, "load_compiled", None)
    with pytest.raises(ValueError, match=message):
        estimator.fit(rows, labels)


@pytest.mark.parametrize("value", ["nonsense", np.nan, -1.5])
def test_every_parameter_is_checked(estimator, value):
    for name in estimator.get_params(deep=False):
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            clone(estimator).set_params(**{name: value}).fit(X, Y)
