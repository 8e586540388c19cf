"""Linear models in single precision, with weights that it cannot hold."""

import numpy as np
import pytest

from fastml import LabelTree, LinearOneVsRest, datasets

DATA = datasets.make_multilabel(100, n_labels=4, random_state=0)

pytestmark = pytest.mark.parametrize("cls", [LinearOneVsRest, LabelTree])


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_one_huge_weight_is_refused(cls, loss):
    weights = np.ones(100)
    weights[0] = 1e20
    with pytest.raises(ValueError, match=r"a weight is 1e\+20.*Lower the largest"):
        cls(loss=loss).fit(DATA.X, DATA.Y, weights)


def test_huge_weights_with_a_small_cost_give_finite_scores(cls):
    Y = DATA.Y.copy()
    Y[:, 0] = 1
    model = cls(loss="logistic", C=1e-20).fit(DATA.X, Y, np.full(100, 1e20))
    best = model.predict_top_k(DATA.X, 2)
    assert np.isfinite(best.scores).all()
    assert (best.indices[:, 0] == 0).all()
