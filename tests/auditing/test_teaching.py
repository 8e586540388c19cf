"""Active labelling: what is learnt from a few rows, and which rows are asked for next."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from fastml import NoiseAwareClassifier, metrics
from fastml.auditing import teaching
from fastml.auditing.teaching import learn

pytestmark = pytest.mark.filterwarnings("error")


def topics(sizes):
    """Each row has about half of its topic's 20 words, and its topic as its only label."""
    topic = np.repeat(np.arange(len(sizes)), sizes)
    labels = topic[:, None] == np.arange(len(sizes))
    is_used = np.random.default_rng(0).random((len(topic), 20 * len(sizes))) < 0.5
    words = sparse.csr_array(np.repeat(labels, 20, axis=1) & is_used, dtype=float)
    return words, labels, topic


def lesson_on(X, labels, known, scored=None, **settings):
    scored = known if scored is None else scored
    classifier = NoiseAwareClassifier(**{"scorer": "linear", **settings})
    return learn(classifier, X, known, labels[known], scored)


@pytest.mark.parametrize("n_known", [0, 1, 2])
def test_too_few_rows_predict_nothing(n_known):
    X, labels, _ = topics([10, 10])
    lesson = lesson_on(X, labels, np.arange(n_known))
    assert np.array_equal(lesson.proba, np.tile([n_known > 0, 0], (20, 1)))
    assert not lesson.predicted.any()
    assert lesson.f1 is None
    assert sorted(lesson.order) == list(range(n_known, 20))


@pytest.mark.parametrize("scorer", ["kernel", "linear", "tree"])
def test_it_fills_in_the_other_rows(scorer):
    X, labels, _ = topics([40, 40, 40])
    lesson = lesson_on(X, labels, np.arange(0, 120, 3), scorer=scorer)
    assert metrics.micro_f1(labels, lesson.predicted) > 0.95
    assert lesson.f1 > 0.95


@pytest.mark.parametrize("X", [np.ones((12, 3)), sparse.csr_array((12, 300)), np.eye(12)])
@pytest.mark.parametrize("n_known", [3, 12])
@pytest.mark.parametrize("n_labels", [1, 2])
def test_features_that_say_nothing(X, n_known, n_labels):
    labels = np.column_stack([np.arange(12) % 3 > 0, np.zeros(12, bool)])[:, :n_labels]
    lesson = lesson_on(X, labels, np.arange(n_known), scorer="auto")
    assert lesson.proba.shape == labels.shape
    assert np.isfinite(lesson.proba).all()
    assert not lesson.predicted[:, 1:].any()
    assert sorted(lesson.order) == list(range(n_known, 12))


def test_a_label_that_no_known_row_has_is_not_proposed():
    labels = np.zeros((20, 30), bool)
    labels[0, 0] = True
    lesson = lesson_on(np.eye(20), labels, np.arange(3), scorer="kernel")
    assert lesson.predicted.any()
    assert not lesson.predicted[:, 1:].any()


def test_the_score_is_held_out():
    X, labels, _ = topics([60, 60])
    odd = np.arange(0, 120, 12)
    labels[odd] ^= True
    memoriser = KNeighborsClassifier(1)
    lesson = lesson_on(X, labels, np.arange(120), odd, scorer="auto", estimator=memoriser)
    assert np.array_equal(lesson.predicted[odd], labels[odd])
    assert lesson.f1 < 0.3


def test_only_scored_rows_count_towards_the_score():
    X, labels, _ = topics([60, 60])
    known = np.random.default_rng(0).permutation(120)
    labels[known[:10]] ^= True
    assert lesson_on(X, labels, known, known[:10]).f1 < 0.2
    assert lesson_on(X, labels, known, known[10:]).f1 > 0.9
    assert lesson_on(X, labels, known, known[:9]).f1 is None


def test_the_first_rows_cover_the_topics():
    X, labels, topic = topics([34, 32, 30, 30, 28, 28])
    assert len(set(topic[lesson_on(X, labels, np.arange(0)).order[:6]])) == 6


def test_rows_unlike_the_known_ones_come_first_unless_they_are_alone():
    X, labels, topic = topics([40, 40, 40, 1, 1, 1])
    lesson = lesson_on(X, labels, np.arange(0, 80, 2))
    assert set(topic[lesson.order[:3]]) == {2}


def test_known_rows_make_their_like_less_worth_asking_for():
    X, _, topic = topics([100, 30])
    firsts = [teaching._order(X, np.arange(n), np.ones(130), has_units=False)[0] for n in (0, 30)]
    assert list(topic[firsts]) == [0, 1]


def test_doubt_decides_between_rows_that_are_as_typical():
    X, _, topic = topics([40, 40])
    order = teaching._order(X, np.arange(0), np.where(topic == 1, 1.0, 0.1), has_units=False)
    assert set(topic[order[:5]]) == {1}


def test_copies_come_last():
    X, labels, _ = topics([10, 10])
    rows = np.tile(np.arange(20), 5)
    order = lesson_on(X[rows], labels[rows], np.array([0, 1, 10, 11])).order
    assert sorted(rows[order[:16]]) == [*range(2, 10), *range(12, 20)]


def test_the_units_of_measurements_do_not_matter():
    X = np.random.default_rng(0).normal(size=(60, 4))
    orders = [lesson_on(one, X > 0, np.arange(2)).order for one in (X, X * [1, 1e6, 1, 1e-3] + 5)]
    assert np.array_equal(orders[0][:10], orders[1][:10])


def test_rows_beyond_the_sample_are_ordered_too(monkeypatch):
    for name in "_N_SAMPLED", "_N_CANDIDATES", "_MAX_SEEN", "_MAX_CUT_CELLS":
        monkeypatch.setattr(teaching, name, 20)
    X, labels, _ = topics([50, 50])
    lesson = lesson_on(X, labels, np.arange(0, 100, 2))
    assert sorted(lesson.order) == list(range(1, 100, 2))


def test_it_repeats_itself_and_leaves_the_template_alone():
    X, labels, _ = topics([30, 30, 30])
    known = np.arange(0, 90, 4)
    template = NoiseAwareClassifier(scorer="linear", min_precision=0.9)
    settings = template.get_params()
    first, second = (learn(template, X, known, labels[known], known) for _ in range(2))
    assert np.array_equal(first.proba, second.proba)
    assert np.array_equal(first.order, second.order)
    assert template.get_params() == settings
    assert not hasattr(template, "predictor_")


def test_a_classifier_with_a_hierarchy_is_told_the_names():
    names = []

    class Nested(NoiseAwareClassifier):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.hierarchy = [("animal", "cat")]

        @classmethod
        def _get_param_names(cls):
            return NoiseAwareClassifier._get_param_names()

        def fit(self, X, y):
            names.extend(y.columns)
            return super().fit(X, y)

        def __sklearn_clone__(self):
            return Nested(scorer="linear")

    X, labels, topic = topics([10, 10])
    labels[:, 0] = True
    known = np.arange(0, 20, 2)
    lesson = learn(Nested(), X, known, labels[known], known, ["animal", "cat"])
    assert names == ["animal", "cat"]
    assert np.array_equal(lesson.predicted[:, 1], topic == 1)
