import pickle

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

from fastml import SWIM, datasets, metrics

DATA = datasets.make_multilabel(120, random_state=0)


@pytest.mark.parametrize("name", metrics.get_scorer_names())
def test_a_scorer_is_its_metric_with_higher_better(name):
    model = SWIM(n_components=3).fit(DATA.X, DATA.Y)
    results = metrics.evaluate(DATA.Y, model.decision_function(DATA.X), model.predict(DATA.X))
    results["candidate_score"] = 1 - results["ranking_loss"]
    for metric in metrics.ndcg_at_k, metrics.recall_at_k:
        results[metric.__name__] = metric(DATA.Y, model.decision_function(DATA.X))
    expected = -results[name[4:]] if name.startswith("neg_") else results[name]
    assert pickle.loads(pickle.dumps(metrics.get_scorer(name)))(model, DATA.X, DATA.Y) == expected


def test_scorers_drive_a_search():
    scoring = {
        "p1": metrics.get_scorer("precision_at_k", k=1),
        "f1": metrics.get_scorer("micro_f1"),
    }
    search = GridSearchCV(SWIM(), {"n_components": [1, 8]}, scoring=scoring, refit="f1", cv=2)
    assert search.fit(DATA.X, DATA.Y).best_params_ == {"n_components": 8}


def test_a_forest_with_a_constant_label_is_scored():
    Y = np.column_stack([DATA.Y, np.zeros(120, int)])
    forest = RandomForestClassifier(5, bootstrap=False, random_state=0).fit(DATA.X, Y)
    assert metrics.get_scorer("average_precision")(forest, DATA.X, Y) == 1


def test_mistakes_are_caught_before_the_search():
    with pytest.raises(ValueError, match="neg_hamming_loss"):
        metrics.get_scorer("hamming_loss")
    with pytest.raises(TypeError, match="'k'"):
        metrics.get_scorer("micro_f1", k=2)
