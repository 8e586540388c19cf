import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn import multioutput
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fastml import (
    BPMLL,
    HOMER,
    PLS,
    AdaBoostMH,
    BinaryRelevance,
    ClassifierChain,
    MLStacking,
    PrunedProblemTransformation,
    Thresholded,
    _core,
    datasets,
    metrics,
)
from fastml._solvers.label_sets import best_f1_cut

DATA = datasets.make_multilabel(600, n_features=6, n_labels=3, cardinality=1, random_state=0)
X, Y, QUERIES, TRUTH = DATA.X[:300], DATA.Y[:300], DATA.X[300:], DATA.Y[300:]
TRANSFORMATIONS = [BinaryRelevance, ClassifierChain, HOMER, MLStacking, PrunedProblemTransformation]


def test_binary_relevance_equals_one_vs_rest():
    expected = (
        OneVsRestClassifier(LogisticRegression(tol=1e-9)).fit(X + 5, Y).predict_proba(QUERIES + 5)
    )
    assert_allclose(BinaryRelevance().fit(X + 5, Y).predict_proba(QUERIES + 5), expected, atol=3e-3)


def test_a_chain_equals_scikit_learns_in_the_original_column_order():
    base = LogisticRegression()
    expected = multioutput.ClassifierChain(base, order=[2, 1, 0]).fit(X, Y).predict_proba(QUERIES)
    assert_allclose(
        ClassifierChain(estimator=base, order=[2, 1, 0]).fit(X, Y).predict_proba(QUERIES), expected
    )
    with pytest.raises(ValueError, match="each of 0 to 2 once"):
        ClassifierChain(order=[0, 0, 1]).fit(X, Y)


def test_an_ensemble_averages_its_chains():
    ensemble = ClassifierChain(n_chains=4, random_state=0).fit(X, Y)
    chains = [
        ClassifierChain(order=order).fit(X, Y).predict_proba(QUERIES) for order in ensemble.orders_
    ]
    assert_allclose(ensemble.predict_proba(QUERIES), np.mean(chains, axis=0))


@pytest.mark.parametrize("cls", TRANSFORMATIONS)
@pytest.mark.parametrize(
    "base", [SVC(), RidgeClassifier(), DecisionTreeClassifier(max_depth=4, random_state=0)], ids=str
)
def test_any_base_model_with_constant_labels_and_threads(cls, base):
    labels = np.column_stack([Y, np.zeros(300), np.ones(300)])
    seed = {"random_state": 0} if "random_state" in cls().get_params() else {}
    one, two = (cls(estimator=base, n_jobs=n, **seed).fit(X, labels) for n in (1, 2))
    predicted = one.predict(QUERIES)
    assert_array_equal(predicted, two.predict(QUERIES))
    assert (predicted[:, 3:] == [0, 1]).all()
    assert metrics.hamming_loss(TRUTH, predicted[:, :3]) < 0.75 * TRUTH.mean()
    assert hasattr(base, "predict_proba") or not hasattr(one, "predict_proba")


def test_stacking_learns_a_label_that_is_made_of_others_and_prunes_the_unrelated():
    rows = np.random.default_rng(0).normal(size=(1500, 3))
    a, b, unrelated = (rows > 0).T
    labels = np.column_stack([a, b, a & b, unrelated])
    stacked, flat = (
        m.fit(rows[:1000], labels[:1000])
        for m in (MLStacking(min_phi=0.2, random_state=0), BinaryRelevance())
    )
    assert stacked.inputs_[2].tolist() == [True, True, True, False]
    errors = [np.mean(m.predict(rows[1000:])[:, 2] != labels[1000:, 2]) for m in (stacked, flat)]
    assert errors[0] < errors[1] / 2


def test_stacking_does_not_trust_a_memorised_first_level():
    noise = np.random.default_rng(0).random((300, 2)) < 0.5
    model = MLStacking(estimator=KNeighborsClassifier(15, weights="distance"), random_state=0)
    assert np.mean(model.fit(X, noise).predict(X) == noise) < 0.8


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.seen_ = list(zip(X[:, 0].astype(int), y, strict=True))
        return self

    def predict(self, X):
        raise NotImplementedError


def test_rare_sets_are_replaced_by_their_frequent_subsets():
    labels = np.array(
        [[1, 1, 0, 0]] * 3 + [[0, 0, 1, 0]] * 4 + [[1, 0, 0, 0]] * 3 + [[1, 1, 1, 0], [0, 0, 0, 1]]
    )
    model = PrunedProblemTransformation(estimator=Recorder()).fit(np.arange(12)[:, None], labels)
    taught = [
        (row, model.label_sets_[number].astype(int).tolist())
        for row, number in model.estimator_.seen_
    ]
    assert taught == [*enumerate(labels[:10].tolist()), (10, [1, 1, 0, 0]), (10, [0, 0, 1, 0])]


def test_homer_finds_planted_groups_and_trains_each_node_on_its_parents_rows():
    rng = np.random.default_rng(0)
    side = rng.random(200) < 0.5
    labels = (rng.random((200, 6)) < 0.8) & (side[:, None] == (np.arange(6) % 2 == 0))
    model = HOMER(estimator=Recorder(), n_children=2, random_state=0).fit(
        np.arange(200)[:, None], labels
    )
    assert sorted(node.tolist() for node in model.nodes_[:2]) == [[0, 2, 4], [1, 3, 5]]
    parent = model.nodes_[1]
    assert [row for row, _ in model.estimators_[2].seen_] == np.flatnonzero(
        labels[:, parent].any(axis=1)
    ).tolist()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_each_stump_minimises_the_exponential_loss(backend, layout):
    rows = X[:80].round()
    model = AdaBoostMH(n_estimators=6).fit(layout(rows), Y[:80])
    on, scores = Y[:80] == 1, np.zeros((80, 3))

    def sums(side):
        weights = np.exp(np.where(on, -scores, scores))
        return [(weights * part)[side].sum(axis=0) / weights.sum() for part in (on, ~on)]

    def normaliser(above):
        return sum(np.sqrt(np.prod(sums(side), axis=0)).sum() for side in (above, ~above))

    for feature, threshold in zip(model.features_, model.thresholds_, strict=True):
        above = rows[:, feature] > threshold
        best = min(normaliser(column > value) for column in rows.T for value in np.unique(column))
        assert normaliser(above) == pytest.approx(best)
        votes = [np.log((p + 1 / 240) / (n + 1 / 240)) / 2 for p, n in map(sums, (~above, above))]
        scores = scores + np.where(above[:, None], votes[1], votes[0])
    assert_allclose(model.decision_function(layout(rows)), scores)


def test_a_network_step_descends_the_pairwise_exponential_loss(backend):
    rng = np.random.default_rng(0)
    x, on = np.array([[0.5, 0, -1]]), np.array([[True, False, True, False, False]])
    start = rng.normal(size=4 * 2 + 3 * 5)

    def layers(flat):
        return flat[:8].reshape(4, 2), flat[8:].reshape(3, 5)

    def loss(flat):
        hidden, output = layers(flat)
        c = np.tanh(np.append(np.tanh(np.append(x, 1) @ hidden), 1) @ output)
        return np.mean([np.exp(false - true) for true in c[on[0]] for false in c[~on[0]]])

    moved = start.copy()
    _core.backpropagate(sparse.csr_array(x), on, np.array([0]), *layers(moved), 0.1)
    assert_allclose((start - moved) / 0.1, approx_fprime(start, loss), atol=1e-6)


def test_the_network_learns_what_no_linear_model_can():
    a, b = (DATA.X[:, :2] > 0).T
    labels, rows = np.column_stack([a ^ b, ~(a ^ b)]), DATA.X[:, :2]
    predicted = BPMLL(random_state=0).fit(rows[:400], labels[:400]).predict(rows[400:])
    assert metrics.hamming_loss(labels[400:], predicted) < 0.1


class Echo(ClassifierMixin, BaseEstimator):
    """Its features are its probabilities."""

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return X

    predict = predict_proba

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def test_at_least_one():
    model = Thresholded(estimator=Echo()).fit(np.eye(2), np.eye(2, dtype=int))
    assert model.predict([[0.4, 0.3], [0.6, 0.7], [0.2, 0.2]]).tolist() == [[1, 0], [1, 1], [1, 0]]


@pytest.mark.parametrize("rule", ["at_least_one", "top_k", "cardinality", "f1"])
def test_a_rule_changes_the_sets_only(rule):
    model = Thresholded(estimator=PLS(), rule=rule, k=2, random_state=0).fit(X, Y)
    inner, predicted = PLS().fit(X, Y), model.predict(QUERIES)
    assert_array_equal(
        np.argsort(model.decision_function(QUERIES)), np.argsort(inner.decision_function(QUERIES))
    )
    assert {
        "at_least_one": predicted.any(axis=1).all(),
        "top_k": (predicted.sum(axis=1) == 2).all(),
        "cardinality": abs(predicted.mean() - Y.mean()) < 0.03,
        "f1": metrics.macro_f1(TRUTH, predicted) > metrics.macro_f1(TRUTH, inner.predict(QUERIES)),
    }[rule]
    assert rule == "f1" or (predicted == (model.decision_function(QUERIES) > 0)).all()


def test_the_f1_cut_is_the_best():
    scores = (Y[:, 2] + X[:, 0]).round()
    best = max(f1_score(Y[:, 2], scores >= value) for value in np.unique(scores))
    assert f1_score(Y[:, 2], scores > best_f1_cut(scores, Y[:, 2] == 1, np.ones(len(Y)))) == best
