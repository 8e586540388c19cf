"""A weight of 0 is a dropped row, and a weight of 2 a repeated one."""

import numpy as np
import pytest
from catalogue import CLASSIFIERS, ESTIMATORS, QUERIES, X, Y, name_of, output, uses_descent
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from fastml import CCA, PMLLD, BinaryRelevance, MLStacking

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastml.UncertainRateWarning"
)

WEIGHTED = [model for model in CLASSIFIERS if has_fit_parameter(model, "sample_weight")]
EQUAL_UP_TO_CHANCE = ("BPMLL", "FPML", "MLStacking")
COUNTS = np.random.default_rng(0).integers(4, size=len(X))


def weighted(model, weights, X=X, queries=QUERIES):
    return clone(model).fit(X, Y, sample_weight=weights).decision_function(queries)


def repeated(model, X=X, queries=QUERIES):
    rows = np.repeat(np.arange(len(Y)), COUNTS)
    return output(model, X[rows], Y[rows], queries)


@pytest.mark.parametrize("model", WEIGHTED, ids=name_of)
def test_a_row_of_weight_zero_is_dropped(model):
    kept = COUNTS > 0
    assert_allclose(weighted(model, kept), output(model, X[kept], Y[kept]), atol=1e-5)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", WEIGHTED, ids=name_of)
def test_whole_weights_are_repeats(model, layout):
    found, expected = weighted(model, COUNTS, layout(X)), repeated(model, layout(X))
    if (
        name_of(model) in EQUAL_UP_TO_CHANCE
        or name_of(model).endswith("low-rank")
        or uses_descent(model)
    ):
        assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.9
        assert np.abs(found - weighted(model, COUNTS > 0, layout(X))).max() > 1e-3
    else:
        assert_allclose(found, expected, atol=2e-3)


def test_wide_data_and_pipelines_take_weights():
    wide = np.random.default_rng(0).normal(size=(len(X) + 9, 400))
    arguments = wide[9:], wide[:9]
    assert_allclose(weighted(CCA(), COUNTS, *arguments), repeated(CCA(), *arguments), atol=1e-6)
    model = BinaryRelevance(estimator=make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9)))
    assert_allclose(weighted(model, COUNTS), repeated(model), atol=1e-5)


def test_a_base_model_without_weights_is_named():
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        weighted(BinaryRelevance(estimator=KNeighborsClassifier()), COUNTS)


@pytest.mark.parametrize("weights", [COUNTS[1:], -COUNTS, 0 * COUNTS, COUNTS * np.nan])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        weighted(PMLLD(), weights)


def test_the_others_say_that_they_take_no_weights():
    for model in ESTIMATORS:
        if not has_fit_parameter(model, "sample_weight"):
            assert "sample_weight" in type(model).__doc__, name_of(model)


def test_listed_folds_number_the_callers_rows():
    splits, kept = list(KFold(3).split(X)), COUNTS > 0
    own = [[np.flatnonzero(np.isin(np.flatnonzero(kept), p)) for p in split] for split in splits]
    expected = output(MLStacking(cv=own), X[kept], Y[kept])
    assert_allclose(weighted(MLStacking(cv=splits), kept), expected, atol=1e-5)
    assert_allclose(output(MLStacking(cv=KFold(3))), output(MLStacking(cv=splits)))
    with pytest.raises(ValueError, match="every row exactly once"):
        output(MLStacking(cv=splits[1:]))
