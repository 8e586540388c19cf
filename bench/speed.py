"""fastml beside scikit-learn: warm, on the same input and threads."""

import warnings
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as peer_metrics
from sklearn.cross_decomposition import PLSCanonical
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

from bench import data
from bench.measure import side_by_side, time_and_memory
from bench.report import Report, run
from fastml import PMLLD, SWIM, config_context, datasets, metrics, neighbors


def on_twins(work: Callable[[], Any]) -> Any:
    with config_context(backend="reference"):
        return work()


def swim_scores(split: data.Split) -> Any:
    return SWIM().fit(split.X, split.Y).decision_function(split.queries)


def prepare_swim(name: str) -> Callable[[], Any]:
    return partial(swim_scores, data.every_tenth(name))


def compare(
    report: Report, name: str, ours: Callable[[], Any], peer: Callable[[], Any]
) -> tuple[float, Any, Any, Any]:
    """Print a row of times. Return the speed-up, then our result, the twin's and the peer's."""
    timings = side_by_side(ours, partial(on_twins, ours), peer, repeats=3)
    speed_up = timings[2].seconds / timings[0].seconds
    report.row(name, *(f"{t.seconds * 1e3:,.1f} ms" for t in timings), f"{speed_up:.1f}x")
    return speed_up, *(timing.result for timing in timings)


def swim(report: Report) -> None:
    # PLSCanonical does the same iterations without the penalty, so only the twin can agree.
    warnings.simplefilter("ignore", ConvergenceWarning)
    report.table("SWIM fit + predict", "fastml", "twin", "PLSCanonical", "speed-up")
    speed_ups = []
    for name in data.YAHOO:
        split = data.every_tenth(name)
        peer = partial(PLSCanonical(25, scale=False, max_iter=100).fit, split.X.T, split.queries.T)
        speed_up, scores, twin, _ = compare(report, name, partial(swim_scores, split), peer)
        assert_allclose(scores, twin, atol=1e-6)
        speed_ups.append(speed_up)
    mean = geometric_mean(speed_ups)
    report.target(f"geometric mean {mean:.1f}x, at least 3x", mean >= 3)
    seconds, megabytes = time_and_memory(prepare_swim, "arts_full")
    report.target(
        f"arts_full takes {seconds:.1f} s and {megabytes:.0f} MB, under 300 MB", megabytes < 300
    )


def pmlld(report: Report) -> None:
    # KernelRidge is a yardstick, one kernel matrix and one solve, and not the same model.
    scene = data.load("scene")
    X, Y = scale(scene.X), datasets.add_label_noise(scene.Y, mean_candidates=3, random_state=0)
    report.table("PMLLD(alpha=1).fit", "fastml", "twin", "KernelRidge", "speed-up")
    speed_up, model, twin, _ = compare(
        report,
        "scene",
        lambda: PMLLD(alpha=1, random_state=0).fit(X, Y),
        lambda: KernelRidge(kernel="rbf").fit(X, Y),
    )
    assert_allclose(model.decision_function(X), twin.decision_function(X), atol=1e-5)
    report.target("at most 3 times the time of KernelRidge", speed_up >= 1 / 3)


def knn(report: Report) -> None:
    X = np.random.default_rng(0).normal(size=(20_000, 100))
    report.table("10-neighbour graph", "fastml", "twin", "kneighbors_graph", "speed-up")
    speed_up, graph, *others = compare(
        report,
        "20,000 x 100",
        lambda: neighbors.knn_graph(X, 10),
        lambda: kneighbors_graph(X, 10, mode="distance", n_jobs=-1),
    )
    for other in others:
        assert_array_equal(graph.indices, other.indices)
        assert_allclose(graph.data, other.data)
    report.target("no slower than scikit-learn", speed_up >= 1)


def ranking(report: Report) -> None:
    rng = np.random.default_rng(0)
    Y, scores = (rng.random((20_000, 50)) < 0.1).astype(int), rng.normal(size=(20_000, 50))
    peers = {
        "average_precision": peer_metrics.label_ranking_average_precision_score,
        "ranking_loss": peer_metrics.label_ranking_loss,
        "coverage": peer_metrics.coverage_error,
    }
    report.table("ranking metrics", "fastml", "twin", "scikit-learn's three", "speed-up")
    speed_up, values, *others = compare(
        report,
        "20,000 x 50",
        lambda: metrics.evaluate(Y, scores, convention="sklearn"),
        lambda: {name: peer(Y, scores) for name, peer in peers.items()},
    )
    for other in others:
        assert_allclose([values[name] for name in other], list(other.values()))
    report.target("at least 100x scikit-learn", speed_up >= 100)


if __name__ == "__main__":
    run(__doc__, swim, pmlld, knn, ranking)
