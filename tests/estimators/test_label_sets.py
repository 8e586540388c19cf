"""Cuts, and the options of `predict`."""

import numpy as np
import pytest
from catalogue import QUERIES, X, Y
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import precision_score

from fastml import PLS, FewTagsWarning, LinearOneVsRest, NoiseAwareClassifier, datasets, metrics

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(6000, 10))
# One true label a row, which the features only hint at.
TRUTH = np.eye(10, dtype=int)[np.argmax(ROWS + 1.3 * RANDOM.gumbel(size=ROWS.shape), axis=1)]
TRAIN, TEST = np.s_[:1500], np.s_[1500:]


def fitted(tags=TRUTH, **settings):
    return NoiseAwareClassifier(random_state=0, **settings).fit(ROWS[TRAIN], tags[TRAIN])


@pytest.mark.parametrize("scorer", ["kernel", "linear", "tree"])
@pytest.mark.parametrize(
    ("rule", "metric"), [("f1", metrics.micro_f1), ("macro_f1", metrics.macro_f1)]
)
def test_cuts_are_near_the_best_in_hindsight_and_change_nothing_else(scorer, rule, metric):
    model = fitted(scorer=scorer, threshold=rule)
    with pytest.warns(FewTagsWarning, match="threshold='f1'"):
        plain = fitted(scorer=scorer, threshold=0.5)
    proba = plain.predict_proba(ROWS[TEST])
    best = max(metric(TRUTH[TEST], proba > cut) for cut in np.linspace(0.05, 0.5, 19))
    assert metric(TRUTH[TEST], model.predict(ROWS[TEST])) > best - 0.02
    assert_array_equal(model.predict_proba(ROWS[TEST]), proba)
    assert_array_equal(model.label_proba_, plain.label_proba_)


def test_a_target_precision_is_of_the_true_labels_and_not_of_the_tags():
    tags = datasets.add_label_noise(TRUTH, false_candidate_rate=0.2, random_state=0)
    predicted = fitted(tags, false_candidate_rate=0.2, min_precision=0.2).predict(ROWS[TEST])
    assert precision_score(TRUTH[TEST], predicted, average="micro") == pytest.approx(0.2, abs=0.025)
    assert precision_score(tags[TEST], predicted, average="micro") > 0.33


def test_a_precision_out_of_reach_is_said_to_be():
    with pytest.warns(FewTagsWarning, match="No cut reaches"):
        model = fitted(min_precision=1.0)
    assert not model.predict(ROWS[TEST]).any()
    with pytest.raises(ValueError, match="Give only one"):
        fitted(min_precision=0.5, threshold="f1")


@pytest.mark.parametrize("model", [PLS(), LinearOneVsRest(loss="logistic")], ids=str)
def test_top_k_threshold_and_ranked_lists(model):
    model.fit(X, [[name for name, on in zip("abcd", row, strict=True) if on] for row in Y])
    values = getattr(model, "predict_proba", model.decision_function)(QUERIES)
    places = np.argsort(np.argsort(-values, axis=1), axis=1)
    assert_array_equal(model.predict(QUERIES, top_k=2), places < 2)
    assert_array_equal(model.predict(QUERIES, threshold=0.2), values > 0.2)
    assert_array_equal(
        model.predict(QUERIES, top_k=1, threshold=0.2), (values > 0.2) & (places < 1)
    )
    for ranked, row in zip(model.predict(QUERIES, top_k=3, output="ranked"), values, strict=True):
        assert [name for name, _ in ranked] == ["abcd"[j] for j in np.argsort(-row)[:3]]
        assert_allclose([value for _, value in ranked], -np.sort(-row)[:3])
    for wrong in {"top_k": 0}, {"threshold": np.nan}, {"output": "best"}:
        with pytest.raises(ValueError, match=next(iter(wrong))):
            model.predict(QUERIES, **wrong)
