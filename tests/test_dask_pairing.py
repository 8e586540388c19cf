"""Rows of a merged or shuffled Dask frame keep their own tags and weights, with no Client."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml import PLS, LinearOneVsRest, NoiseAwareClassifier

pytestmark = [
    pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning"),
    pytest.mark.filterwarnings("ignore:X is a Dask collection"),
]

FEATURES = ["u", "v"]
TAGS = ["a", "b"]
# A feature's sign is its tag, so any wrong pair shows.
ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=FEATURES)
ROWS += np.sign(ROWS)
ROWS[TAGS] = (ROWS[FEATURES] > 0).astype(int)
ROWS["weight"] = 1 + 9 * ROWS["a"]
ROWS["key"] = range(600)


def merged():
    features = dd.from_pandas(ROWS[["key", *FEATURES]], 6)
    tags = dd.from_pandas(ROWS.drop(columns=FEATURES)[::-1], 6, sort=False)
    return features.merge(tags, on="key")


def reordered():
    """Each time that a partition is computed, its rows come in a new order."""
    return dd.from_pandas(ROWS, 3).map_partitions(lambda part: part.sample(frac=1), meta=ROWS[:0])


def low_rank():
    return NoiseAwareClassifier(rank=20, random_state=0)


@pytest.mark.parametrize("make_model", [LinearOneVsRest, PLS])
def test_a_merged_frame_is_fitted_to_its_own_tags(make_model):
    frame = merged()
    model = make_model().fit(frame[FEATURES], frame[TAGS])
    assert_array_equal(model.predict(ROWS[FEATURES]), ROWS[TAGS])


def test_a_fit_of_several_passes_finds_no_false_tag_in_a_merged_frame():
    frame = merged()
    model = low_rank().fit(frame[FEATURES], frame[TAGS])
    assert model.suspect_labels() == []
    # Rightly paired, the error is about 0.0003, whichever rows become landmarks.
    assert np.abs(model.predict_proba(ROWS[FEATURES]) - ROWS[TAGS].to_numpy()).mean() < 0.01


@pytest.mark.parametrize("make_frame", [merged, reordered])
def test_weights_stay_with_their_rows(make_frame):
    frame = make_frame()
    found = PLS(n_components=1).fit(frame[FEATURES], frame[TAGS], frame["weight"])
    expected = PLS(n_components=1).fit(ROWS[FEATURES], ROWS[TAGS], ROWS["weight"])
    assert_allclose(found.coef_, expected.coef_, atol=1e-9)


@pytest.mark.parametrize("make_frame", [merged, reordered])
@pytest.mark.parametrize("make_model", [PLS, low_rank])
@pytest.mark.parametrize("labels", [TAGS, "a"], ids=["matrix", "vector"])
def test_each_row_is_scored_against_its_own_tags(make_frame, make_model, labels):
    model = make_model().fit(ROWS[FEATURES], ROWS[labels])
    frame = make_frame()
    assert model.score(frame[FEATURES], frame[labels], frame["weight"]) == 1


@pytest.mark.parametrize("make_model", [LinearOneVsRest, low_rank])
def test_partitions_that_change_between_passes_are_refused(make_model):
    frame = reordered()
    with pytest.raises(ValueError, match=r"another order.*persist"):
        make_model().fit(frame[FEATURES], frame[TAGS])


@pytest.mark.parametrize("make_model", [LinearOneVsRest, PLS])
def test_columns_that_were_shuffled_apart_are_refused_until_persisted(make_model):
    def pairs(frame):
        X = frame[FEATURES]
        y = frame[TAGS]
        return [(X.values, y.values), (X, y.compute()), (X.compute(), y)]

    for X, y in pairs(merged()):
        with pytest.raises(ValueError, match=r"cannot be paired.*persist"):
            make_model().fit(X, y)
    for X, y in pairs(merged().persist()):
        assert make_model().fit(X, y).score(X, y) == 1


def test_repeatable_shuffles_pair_only_if_their_partitions_do():
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        frame = dd.from_pandas(ROWS, 6)
        X = frame.shuffle("key")[FEATURES].values
        y = frame.shuffle("key")[TAGS].values
        assert PLS().fit(X, y).score(X, y) == 1
        # Dask does this of its own accord, when it reads fewer of a Parquet folder's columns.
        y = frame.repartition(npartitions=3).shuffle("key")[TAGS].values
        with pytest.raises(ValueError, match="cannot be paired"):
            PLS().fit(X, y)


@pytest.mark.parametrize("output", ["array", "dask", "pandas"])
@pytest.mark.slow
def test_predictions_need_rows_that_have_an_order(output):
    model = PLS().fit(ROWS[FEATURES], ROWS[TAGS])
    for frame in merged(), merged().set_index("weight"):
        with pytest.raises(ValueError, match=r"could not be matched to rows.*persist"):
            model.predict(frame[FEATURES], output=output)
    for frame in merged().set_index("key"), merged().shuffle("key").persist():
        assert_array_equal(model.predict(frame[FEATURES], output=output), frame[TAGS].compute())
