"""What users do, through the public interface, beside scikit-learn."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import metrics as peer_metrics
from sklearn.cross_decomposition import PLSCanonical
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

from bench import data
from bench.suite import inputs
from bench.suite.workload import Workload
from fastml import PMLLD, SWIM, InductiveSWIM, NoiseAwareClassifier, datasets, metrics, neighbors
from fastml._core import threads

_MEAN_CANDIDATES = {"emotions": 3, "scene": 3, "yeast": 9}
_PEER_METRICS = {
    "average_precision": peer_metrics.label_ranking_average_precision_score,
    "ranking_loss": peer_metrics.label_ranking_loss,
    "coverage": peer_metrics.coverage_error,
}
FITS = {
    "pmlld-paper": partial(PMLLD, alpha=1, threshold="virtual", random_state=0),
    "pmlld": partial(PMLLD, random_state=0),
    "noise-aware": partial(NoiseAwareClassifier, random_state=0),
}


def swim(name: str) -> Workload:
    return swim_on(inputs.load(name))


def swim_on(dataset: datasets.Dataset) -> Workload:
    """PLSCanonical on the transposed data does SWIM's iterations, without the penalty."""
    X, Y, queries, _ = data.every_tenth(dataset)

    def peer() -> Any:
        blocks = (part.toarray().T if sparse.issparse(part) else part.T for part in (X, queries))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return PLSCanonical(min(25, queries.shape[0]), scale=False, max_iter=100).fit(*blocks)

    return Workload(
        lambda: SWIM().fit(X, Y).decision_function(queries), peer=peer, peer_is_yardstick=True
    )


def inductive_swim(name: str) -> Workload:
    X, Y, queries, _ = data.every_tenth(inputs.load(name))
    return Workload(partial(InductiveSWIM().fit(X, Y).decision_function, queries))


def over_tagged(name: str) -> tuple[Any, Any]:
    clean = inputs.load(name)
    level = _MEAN_CANDIDATES[name]
    return scale(clean.X), datasets.add_label_noise(clean.Y, mean_candidates=level, random_state=0)


def kernel_fit(make: Callable[[], Any], name: str) -> Workload:
    return fit_on(make, *over_tagged(name))


def fit_on(make: Callable[[], Any], X: Any, Y: Any) -> Workload:
    """KernelRidge is the least that any kernel method does: one matrix and one solve."""
    return Workload(
        lambda: make().fit(X, Y),
        lambda model: model.decision_function(X),
        lambda: KernelRidge(kernel="rbf").fit(X, Y),
        peer_is_yardstick=True,
    )


def many_label_rows(n_rows: int) -> datasets.Dataset:
    return datasets.make_multilabel(
        inputs.size(n_rows), n_labels=inputs.size(1600), cardinality=5, random_state=0
    )


def pmlld_on_many_labels() -> Workload:
    rows = many_label_rows(2000)
    return replace(fit_on(FITS["pmlld"], rows.X, rows.Y), atol=1e-3)


def audit_many_labels() -> Workload:
    X, Y = inputs.generated_text(*map(inputs.size, (50_000, 100_000, 200_000)))
    model = NoiseAwareClassifier(scorer="tree", threshold="f1", random_state=0)
    return Workload(lambda: model.fit(X, Y).label_confidence_.sum(), runs_on_twins=False)


def fit_large(is_on_dask: bool) -> Workload:
    rows = datasets.make_multilabel(
        inputs.size(200_000), n_features=100, n_labels=20, false_candidate_rate=0.3, random_state=0
    )
    X, Y = rows.X, rows.Y
    if is_on_dask:
        import dask.array as da

        X, Y = (da.from_array(part, chunks=(len(part) // 4, -1)) for part in (X, Y))
    model = NoiseAwareClassifier(rank=inputs.size(2000), random_state=0)
    return Workload(lambda: model.fit(X, Y).predict_proba(rows.X[:100]), runs_on_twins=False)


def predict_singly(name: str) -> Workload:
    """A hundred calls with one row each."""
    X, Y = over_tagged(name)

    def predict(model: Any) -> list[Any]:
        return [model.predict(X[row : row + 1]) for row in range(inputs.size(100))]

    ours, peer = PMLLD(random_state=0).fit(X, Y), KernelRidge(kernel="rbf").fit(X, Y)
    return Workload(partial(predict, ours), peer=partial(predict, peer), peer_is_yardstick=True)


def knn_graph(X: Any) -> Workload:
    """Squared distances are compared, and not the neighbours: the peer breaks ties otherwise."""
    return Workload(
        lambda: neighbors.knn_graph(X, 10),
        lambda graph: np.sort(graph.data.reshape(-1, 10)) ** 2,
        lambda: kneighbors_graph(X, 10, mode="distance", n_jobs=threads.count()),
    )


def ranking_metrics(n_rows: int, n_labels: int) -> Workload:
    shape = inputs.size(n_rows), inputs.size(n_labels)
    Y, scores = inputs.labels(*shape, 5).astype(int), inputs.dense_rows(*shape)
    return Workload(
        lambda: metrics.evaluate(Y, scores, convention="sklearn"),
        lambda values: [values[name] for name in _PEER_METRICS],
        lambda: {name: peer(Y, scores) for name, peer in _PEER_METRICS.items()},
    )


TASKS: dict[str, Callable[[], Workload]] = {
    **{f"swim/{name}": partial(swim, name) for name in (*data.YAHOO, "arts_full", "scene")},
    **{f"inductive-swim/{name}": partial(inductive_swim, name) for name in ("arts", "social")},
    **{
        f"{method}/{name}": partial(kernel_fit, make, name)
        for method, make in FITS.items()
        for name in ("scene", "yeast")
    },
    "pmlld-labels/1600": pmlld_on_many_labels,
    "audit-labels/100000": audit_many_labels,
    "noise-aware/200000": partial(fit_large, is_on_dask=False),
    "noise-aware-dask/200000": partial(fit_large, is_on_dask=True),
    "predict-singly/scene": partial(predict_singly, "scene"),
    "knn-graph/20000x100": lambda: knn_graph(inputs.dense_rows(inputs.size(20_000), 100)),
    "knn-graph/bibtex": lambda: knn_graph(inputs.load("bibtex").X),
    "knn-graph/arts_full": lambda: knn_graph(inputs.load("arts_full").X),
    "ranking-metrics/1000x20": partial(ranking_metrics, 1000, 20),
    "ranking-metrics/20000x50": partial(ranking_metrics, 20_000, 50),
    "ranking-metrics/10000x5000": partial(ranking_metrics, 10_000, 5000),
}
