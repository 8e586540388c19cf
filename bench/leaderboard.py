"""Every partial-label method and our default, on synthetic noise and on all the real sets."""

from functools import cache
from typing import Any

from scipy import sparse
from sklearn.model_selection import GridSearchCV, ShuffleSplit

import fastml
from bench import data, published, real_noise
from bench.protocol import HAMMING, PRECISION, means, scaled, study, synthetic_study
from bench.report import Report, run
from fastml.model_selection import Comparison

DEFAULT = "NoiseAwareClassifier"
# Their authors tune this penalty for each data set. We do so on the candidates.
TUNED = {
    "PMLNI": {"alpha": [10, 100, 1000]},
    "PMLLENFN": {"lambda1": [10, 100, 1000]},
    "Schirn": {"beta": [0.1, 10, 1000]},
}


def methods(standardise: bool) -> dict[str, Any]:
    named = {DEFAULT: fastml.NoiseAwareClassifier()}
    for name in "PMLLD", *published.RIVAL_PRECISION:
        model = getattr(fastml, name)()
        named[name] = scaled(model) if standardise else model
    for name, grid in TUNED.items():
        halves = ShuffleSplit(1, test_size=0.5, random_state=0)
        named[name] = GridSearchCV(getattr(fastml, name)(), grid, cv=halves)
    return named


@cache
def results() -> Comparison:
    """The wide sets are sparse, are not standardised, and have one split."""
    dense = {name: data.load(name) for name in ("mirflickr_5000", "lost", "MSRCv2")}
    wide = {}
    for name in real_noise.OVER_TAGGED:
        X, tags, _, queries, truth = real_noise.problem(name)
        wide[name] = data.as_given(data.Split(X, tags, queries, truth))
    for name in "YeastCC", "YeastBP":
        real = data.load(name)
        wide[name] = data.as_given(next(data.folds(sparse.csr_array(real.X), real.Y, real.Y_true)))
    parts = (
        synthetic_study(methods(True)),
        study(methods(True), dense),
        study(methods(False), wide, cv="given"),
    )
    return Comparison([record for part in parts for record in part.records])


def show(report: Report, metric: str, digits: int = 3) -> None:
    table = results().summary(metric, digits=digits, mean_ranks=True, spread=False)
    report.text(table.to_markdown().replace(DEFAULT, "default"))


def ranking(report: Report) -> None:
    show(report, PRECISION)
    ranks = results().friedman().mean_ranks
    report.target("the default has the best mean rank", min(ranks, key=ranks.get) == DEFAULT)
    report.target("at least 0.80 on mirflickr_5000", means(results(), "mirflickr_5000")[0] >= 0.8)
    ours, pmlld, *_ = means(results(), "YeastCC")
    report.target("no worse than PMLLD on YeastCC", ours >= pmlld)


def label_sets(report: Report) -> None:
    show(report, HAMMING)
    report.text("\nThe same label sets by micro-F1, where higher is better:\n")
    show(report, "micro_f1")


def seconds(report: Report) -> None:
    show(report, "fit_time", digits=1)


if __name__ == "__main__":
    run(__doc__, ranking, label_sets, seconds)
