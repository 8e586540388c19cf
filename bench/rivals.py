"""The speed of the methods that the papers compare against, beside their other programs."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning

import fastml
from bench import data
from bench.measure import once, side_by_side
from bench.report import Report, run
from fastml import PLS, MLkNN, metrics


def seeded(name: str) -> Any:
    model = getattr(fastml, name)()
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def own_split(name: str) -> data.Split:
    whole = data.load(name)
    X = whole.X
    Y = whole.Y
    cut = whole.n_train
    return data.Split(X[:cut], Y[:cut], X[cut:], Y[cut:])


def fit_predict(model: Any, split: data.Split, method: str = "decision_function") -> Any:
    return getattr(model.fit(split.X, split.Y), method)(split.queries)


def pls(report: Report) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    report.table("fit + predict", "fastml", "PLSRegression", "speed-up", "difference, converged")
    speed_ups = []
    differences = []
    for name in data.YAHOO:
        split = data.every_tenth(data.load(name))
        ours, peer = side_by_side(
            partial(fit_predict, PLS(), split),
            partial(fit_predict, PLSRegression(25, scale=False), split, "predict"),
            repeats=3,
        )
        # The peer's tolerance is on a squared change, so its default of 1e-6 is far looser.
        exact = PLSRegression(25, scale=False, tol=1e-14, max_iter=5000)
        converged = fit_predict(PLS(tol=1e-7, max_iter=5000), split) + 0.5
        differences.append(np.abs(converged - fit_predict(exact, split, "predict")).max())
        speed_ups.append(peer.seconds / ours.seconds)
        times = (f"{timing.seconds * 1e3:,.0f} ms" for timing in (ours, peer))
        report.row(name, *times, f"{speed_ups[-1]:.0f}x", f"{differences[-1]:.0e}")
    report.target("the same predictions, to 1e-4", max(differences) < 1e-4)
    report.target("at least 3x on every set", min(speed_ups) >= 3)


def mlknn(report: Report) -> None:
    from skmultilearn.adapt import MLkNN as PeerMLkNN

    scene = own_split("scene")
    ours, peer = side_by_side(
        partial(fit_predict, MLkNN(), scene, "predict"),
        partial(fit_predict, PeerMLkNN(k=10), scene, "predict"),
        repeats=3,
    )
    # The peer counts a training row as its own neighbour, so a few answers must differ.
    agreement = np.mean(ours.result == peer.result.toarray())
    assert_allclose(agreement, 1, atol=0.05)
    speed_up = peer.seconds / ours.seconds
    report.text(
        f"`MLkNN` fits and predicts scene in {ours.seconds * 1e3:.0f} ms, {speed_up:.0f} times "
        f"as fast as scikit-multilearn-ng, which agrees on {agreement:.1%} of the labels."
    )
    report.target("at least 10x", speed_up >= 10)


def overview(report: Report) -> None:
    splits = [data.every_tenth(data.load("scene")), data.every_tenth(data.load("arts"))]
    baselines = [
        metrics.average_precision(truth, np.tile(Y.mean(axis=0), (len(truth), 1)))
        for _, Y, _, truth in splits
    ]
    report.table("method", "scene", "time", "arts", "time")
    report.row("label frequency", baselines[0], "", baselines[1], "")
    margins = []
    scene_seconds = []
    for name in (name for name in fastml.__all__ if hasattr(getattr(fastml, name), "predict")):
        cells = []
        for split, baseline in zip(splits, baselines, strict=True):
            with warnings.catch_warnings(action="ignore"):
                seeded(name).fit(split.X[:99], split.Y[:99]).predict(split.queries[:9])
            seconds, scores = once(partial(fit_predict, seeded(name), split))
            cells += [metrics.average_precision(split.truth, scores), f"{seconds:.2f} s"]
            margins.append(cells[-2] - baseline)
            scene_seconds += [seconds] if split is splits[0] else []
        report.row(name, *cells)
    report.target("every method beats label frequency on both", min(margins) > 0)
    report.target("every method fits scene in under 10 s", max(scene_seconds) < 10)


if __name__ == "__main__":
    run(__doc__, pls, mlknn, overview)
