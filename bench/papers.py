"""Do SWIM and PMLLD reach their papers' accuracy?"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench import data, published
from bench.report import Report, run
from fastml import PMLLD, SWIM, metrics


def mean_metrics(model: Any, splits: Iterable[data.Split]) -> dict[str, float]:
    results = []
    for X, Y, queries, truth in splits:
        scores = model.fit(X, Y).decision_function(queries)
        results.append(metrics.evaluate(truth, scores, scores > 0))
    return {name: float(np.mean([result[name] for result in results])) for name in results[0]}


def swim(report: Report) -> None:
    report.table("data", "average precision", "expected", "Hamming loss")
    gaps = []
    for name, expected in published.SWIM_PRECISION.items():
        result = mean_metrics(SWIM(), [data.every_tenth(data.load(name))])
        gaps.append(abs(result["average_precision"] - expected))
        report.row(name, result["average_precision"], expected, f"{result['hamming_loss']:.4f}")
    report.target("average precision within 0.01 on all eight", max(gaps) <= 0.01)

    social = data.load("social")
    splits = data.folds(social.X, social.Y, social.Y, n_folds=10)
    loss = mean_metrics(SWIM(lambda_w=0.05, lambda_c=0.05), splits)["hamming_loss"]
    report.target(
        f"ten-fold Hamming loss on social, {loss:.4f}, within 0.001 of the paper's",
        abs(loss - published.SWIM_SOCIAL_HAMMING) <= 0.001,
    )


def pmlld(report: Report) -> None:
    report.table("data", "candidates", "paper", "PMLLD()", "PMLLD(alpha=1)")
    shortfalls = []
    for row, expected in published.PMLLD_PRECISION.items():
        models = [PMLLD(random_state=0), PMLLD(alpha=1, random_state=0)]
        pipelines = (make_pipeline(StandardScaler(), model) for model in models)
        found = [mean_metrics(p, data.noisy_folds(*row))["average_precision"] for p in pipelines]
        shortfalls.append(expected - found[0])
        report.row(*row, expected, *found)
    report.target("nowhere more than 0.015 below the paper", max(shortfalls) <= 0.015)


if __name__ == "__main__":
    run(__doc__, swim, pmlld)
