import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastml.preprocessing import TablePreprocessor

FRAME = pd.DataFrame(
    {
        "genre": ["Rock", "rock", None, "pop"],
        "tempo": [10, np.nan, 20, 60],
        "review": ["loud loud guitars", "soft and loud", "", "soft sweet voice"],
        "year": [1990, 1990, 2000, 2010],
    }
)


@parametrize_with_checks([TablePreprocessor()])
def test_scikit_learn_contract(estimator, check):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check(estimator)


def test_each_kind_of_column():
    preprocessor = TablePreprocessor(categorical=["year"], standardize=False)
    out = pd.DataFrame(
        preprocessor.fit_transform(FRAME), columns=preprocessor.get_feature_names_out()
    )
    assert preprocessor.column_kinds_ == ["categorical", "numeric", "text", "categorical"]
    assert out["tempo"].tolist() == [10, 20, 20, 60]
    assert out["genre=rock"].tolist() == out["year=1990"].tolist() == [1, 1, 0, 0]
    expected = TfidfVectorizer(sublinear_tf=True).fit_transform(FRAME["review"]).toarray()
    assert_allclose(out.filter(like="review:"), expected)


def test_unseen_values_are_ignored_and_numbers_are_standardised():
    preprocessor = TablePreprocessor().fit(FRAME.to_numpy())
    assert_allclose(preprocessor.transform(FRAME.to_numpy())[:, :2].std(axis=0), 1)
    assert not preprocessor.transform([["jazz", 1, "brass", 1]])[:, 2:].any()
    with pytest.raises(ValueError, match="now holds text"):
        preprocessor.transform([["jazz", "fast", "brass", 1]])


def test_sparse_counts_stay_as_they_are_without_touching_the_input():
    X = sparse.csr_array(np.diag([3, np.nan, 1, 2, 5]))
    assert_allclose(TablePreprocessor().fit_transform(X).toarray(), np.diag([3, 0, 1, 2, 5]))
    assert np.isnan(X.data[1])
