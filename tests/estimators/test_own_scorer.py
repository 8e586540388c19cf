"""A scorer of one's own, through the public base classes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

from fastml import NoiseAwareClassifier, datasets, load_model, save_model
from fastml.scoring import FoldScorer, ScoreModel


class Weights(ScoreModel):
    def __init__(self, weights):
        self.weights = weights

    def scores(self, X):
        return X @ self.weights[1:] + self.weights[0]


class LeastSquares(FoldScorer):
    name = "least squares"

    def train(self, X, targets, weights):
        design = np.column_stack([np.ones(len(X)), X])
        return Weights(np.linalg.lstsq(design, targets.astype(float), rcond=None)[0])


DATA = datasets.make_multilabel(600, false_candidate_rate=0.2, random_state=0)


def test_it_audits_as_the_same_model_from_scikit_learn_does():
    ours = NoiseAwareClassifier(scorer=LeastSquares, random_state=0).fit(DATA.X, DATA.Y)
    theirs = NoiseAwareClassifier(estimator=LinearRegression(), random_state=0).fit(DATA.X, DATA.Y)
    assert ours.scorer_ == "least squares"
    assert_allclose(ours.label_proba_, theirs.label_proba_, atol=1e-6)


def test_its_model_is_saved_and_opens_once_it_is_trusted(tmp_path):
    model = NoiseAwareClassifier(scorer=LeastSquares, random_state=0).fit(DATA.X, DATA.Y)
    save_model(model, tmp_path / "model")
    loaded = load_model(
        tmp_path / "model", trusted=[f"{__name__}.LeastSquares", f"{__name__}.Weights"]
    )
    assert_array_equal(loaded.predict_proba(DATA.X), model.predict_proba(DATA.X))


def test_another_class_is_refused():
    with pytest.raises(ValueError, match="FoldScorer"):
        NoiseAwareClassifier(scorer=LinearRegression).fit(DATA.X, DATA.Y)
