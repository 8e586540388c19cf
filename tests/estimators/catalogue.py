"""Every estimator, and a small problem that all of them can learn."""

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier

import fastml
from fastml._estimator.base import MultilabelEstimator

# What all estimators share does not depend on long runs, and each is fitted hundreds of times.
SHORT_RUNS = {
    "AdaBoostMH": {"n_estimators": 20},
    "BPMLL": {"n_epochs": 5, "learning_rate": 0.1},
    "FPML": {"n_components": 10, "tol": 0.003},
    "MLStacking": {"cv": 2},
    "PMLFP": {"max_iter": 3},
    "PMLLC": {"max_iter": 3},
    "PMLLENFN": {"max_iter": 20},
    "PMLNI": {"tol": 0.1},
}


def seeded(cls):
    model = cls(**SHORT_RUNS.get(cls.__name__, {}))
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


EXPORTS = [getattr(fastml, name) for name in fastml.__all__]
ESTIMATORS = [
    seeded(cls) for cls in EXPORTS if isinstance(cls, type) and issubclass(cls, MultilabelEstimator)
]
ESTIMATORS += [
    fastml.PMLLD(rank=40, random_state=0),
    fastml.NoiseAwareClassifier(rank=40, random_state=0),
    fastml.NoiseAwareClassifier(scorer="linear", cv=3, random_state=0),
    fastml.NoiseAwareClassifier(scorer="tree", cv=3, random_state=0),
]
CLASSIFIERS = [model for model in ESTIMATORS if is_classifier(model)]

# The labels are equally frequent, so only the features can rank them.
ROWS = np.random.default_rng(0).normal(size=(200, 8))
LABELS = (ROWS[:, :4] + 0.3 * ROWS[:, 4:] > 0.4).astype(int)
X, Y, QUERIES, TRUTH = ROWS[:150], LABELS[:150], ROWS[150:], LABELS[150:]


def name_of(model):
    if getattr(model, "scorer", "auto") != "auto":
        return f"{type(model).__name__}-{model.scorer}"
    return type(model).__name__ + ("-low-rank" if getattr(model, "rank", "auto") != "auto" else "")


def uses_descent(model):
    return name_of(model).endswith(("LinearOneVsRest", "LabelTree", "-linear", "-tree"))


def rounding(model, atol):
    """Coordinate descent works in single precision, and a calibration then bins its scores."""
    if not uses_descent(model):
        return atol
    return 0.02 if hasattr(model, "scorer") else 1e-3


def output(model, X=X, Y=Y, queries=QUERIES):
    return scores_of(clone(model).fit(X, Y), queries)


def scores_of(model, queries=QUERIES):
    return model.decision_function(queries) if is_classifier(model) else model.label_distributions_


def untidy_csr(X):
    """Each entry as two halves, in falling column order, with 64-bit indices."""
    columns = np.tile(np.arange(X.shape[1])[::-1], 2 * len(X))
    starts = np.arange(len(X) + 1) * 2 * X.shape[1]
    return sparse.csr_array((np.tile(X[:, ::-1] / 2, 2).ravel(), columns, starts), shape=X.shape)
