"""Are predictions and audits from over-tagged data right? One set of defaults throughout."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench import data, published
from bench.papers import mean_metrics
from bench.report import Report, run
from fastml import PMLLD, SWIM, InductiveSWIM, NoiseAwareClassifier, datasets, metrics

PRECISION, HAMMING = "average_precision", "hamming_loss"


def scaled_pmlld(**settings: Any) -> Any:
    return make_pipeline(StandardScaler(), PMLLD(random_state=0, **settings))


def noise_aware_metrics(splits: Iterator[data.Split]) -> dict[str, float]:
    """The usual metrics, the estimated rate, and the share of fits that warned about it."""
    results = []
    for split in splits:
        model = NoiseAwareClassifier(random_state=0)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = mean_metrics(model, [split])
        results.append(result | {"rate": model.false_candidate_rate_, "warned": bool(caught)})
    return {name: float(np.mean([result[name] for result in results])) for name in results[0]}


def true_rate(candidates: Any, truth: Any) -> float:
    return float(candidates[truth == 0].mean())


def table3(report: Report) -> None:
    report.table(
        *("data", "candidates", "paper's precision", "precision", "Hamming loss", "PMLLD's"),
        *("predicting nothing", "true rate", "estimated", "warned"),
    )
    gains, rate_errors, beats_nothing, losses = [], [], [], {}
    for row, expected in published.PMLLD_PRECISION.items():
        ours = noise_aware_metrics(data.noisy_folds(*row))
        pmlld = mean_metrics(scaled_pmlld(), data.noisy_folds(*row))[HAMMING]
        Y = data.load(row[0]).Y
        nothing = float(Y.mean())
        rate = (row[1] / Y.shape[1] - nothing) / (1 - nothing)
        report.row(
            *(*row, expected, ours[PRECISION], ours[HAMMING], pmlld),
            *(nothing, rate, ours["rate"], f"{ours['warned']:.0%}"),
        )
        gains.append(ours[PRECISION] - expected)
        rate_errors.append(abs(ours["rate"] - rate))
        beats_nothing.append(max(ours[HAMMING], pmlld) < nothing)
        losses[row] = ours[HAMMING]
    report.text(f"\nThe mean gain on the paper's figures is {np.mean(gains):.3f}.")
    report.target(
        f"mean gain on the paper {np.mean(gains):.4f}, at least 0.02", np.mean(gains) >= 0.02
    )
    report.target("nowhere more than 0.005 below the paper", min(gains) >= -0.005)
    report.target("both Hamming losses always beat predicting nothing", all(beats_nothing))
    report.target("Hamming loss at most 0.09 on scene/3", losses["scene", 3] <= 0.09)
    report.target("Hamming loss at most 0.205 on yeast/9", losses["yeast", 9] <= 0.205)
    report.target("the rate is always within 0.05", max(rate_errors) <= 0.05)


def clean(report: Report) -> None:
    report.table("data", "precision", "Hamming loss", "estimated rate")
    rates = []
    for name in ("emotions", "scene", "yeast"):
        clean_set = data.load(name)
        ours = noise_aware_metrics(data.folds(clean_set.X, clean_set.Y, clean_set.Y))
        report.row(name, ours[PRECISION], ours[HAMMING], ours["rate"])
        rates.append(ours["rate"])
    report.target("the rate is under 0.05 on clean labels", max(rates) < 0.05)


def audit(report: Report) -> None:
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.svm import SVC

    # cleanlab ranks the probabilities of a model that its user supplies, so it gets two.
    rivals = [LogisticRegression(C=0.01, max_iter=1000), CalibratedClassifierCV(SVC(), cv=3)]
    report.table("data", "candidates", "fastml", "cleanlab, logistic", "cleanlab, kernel SVM")
    met = []
    for name, mean, target in (("scene", 3, 0.93), ("yeast", 9, 0.83)):
        X, truth, areas = data.load(name).X, data.load(name).Y, []
        for seed in range(3):
            noisy = datasets.add_label_noise(truth, mean_candidates=mean, random_state=seed)
            qualities = [NoiseAwareClassifier(random_state=0).fit(X, noisy).label_confidence_]
            for rival in rivals:
                model = make_pipeline(StandardScaler(), OneVsRestClassifier(rival, n_jobs=-1))
                folds = KFold(5, shuffle=True, random_state=seed)
                chances = cross_val_predict(model, X, noisy, cv=folds, method="predict_proba")
                tags = [np.flatnonzero(row).tolist() for row in noisy]
                qualities.append(get_label_quality_scores_per_class(tags, chances))
            areas.append([roc_auc_score(truth[noisy == 1], q[noisy == 1]) for q in qualities])
        report.row(name, mean, *np.mean(areas, axis=0))
        met.append(np.mean(areas, axis=0)[0] >= target)
    report.target("AUC at least 0.93 on scene and 0.83 on yeast", all(met))


def real_candidates(report: Report) -> None:
    report.table("data", "precision", "PMLLD", "PMLLD, standardised", "true rate", "estimated")
    found = {}
    for name in ("mirflickr_5000", "YeastCC"):
        real = data.load(name)
        arguments = real.X, real.Y, real.Y_true
        ours = noise_aware_metrics(data.folds(*arguments))
        rivals = PMLLD(random_state=0), scaled_pmlld()
        theirs = [mean_metrics(rival, data.folds(*arguments))[PRECISION] for rival in rivals]
        report.row(name, ours[PRECISION], *theirs, true_rate(real.Y, real.Y_true), ours["rate"])
        found[name] = ours[PRECISION], max(theirs)
    report.target("at least 0.80 on mirflickr_5000", found["mirflickr_5000"][0] >= 0.8)
    report.target("no worse than PMLLD on YeastCC", found["YeastCC"][0] >= found["YeastCC"][1])


def yahoo(report: Report) -> None:
    report.table("data", "SWIM", "InductiveSWIM", "RidgeCV", "NoiseAwareClassifier")
    rows = []
    for name in data.YAHOO:
        splits = list(data.folds(data.load(name).X, data.load(name).Y, data.load(name).Y))
        ridge = RidgeCV(np.logspace(-2, 3, 11))
        linear = [metrics.average_precision(T, ridge.fit(X, Y).predict(Q)) for X, Y, Q, T in splits]
        swims = [mean_metrics(model, splits)[PRECISION] for model in (SWIM(), InductiveSWIM())]
        rows.append([*swims, float(np.mean(linear)), noise_aware_metrics(iter(splits))[PRECISION]])
        report.row(name, *rows[-1])
    swim, inductive, linear, ours = np.mean(rows, axis=0)
    report.row("mean", swim, inductive, linear, ours)
    report.target("InductiveSWIM at least 0.06 above SWIM", inductive >= swim + 0.06)
    report.target("NoiseAwareClassifier above RidgeCV", ours > linear)


def unseen(report: Report) -> None:
    """Uniform noise, and noise that follows the other labels. There is no target."""
    report.table(
        *("data", "noise", "precision", "PMLLD's", "Hamming loss", "PMLLD's"),
        *("predicting nothing", "true rate", "estimated"),
    )
    settings = [
        (name, kind) for name in ("enron", "medical", "birds") for kind in ("none", "uniform")
    ]
    settings += [
        (name, "related") for name in ("enron", "medical", "birds", "emotions", "scene", "yeast")
    ]
    for name, kind in settings:
        X, Y = data.load(name).X, data.load(name).Y
        mean = Y.sum(axis=1).mean() + 2
        draws = {
            "none": [Y],
            "uniform": [
                datasets.add_label_noise(Y, mean_candidates=mean, random_state=s) for s in range(3)
            ],
            "related": [
                datasets.add_label_noise(
                    Y, mean_candidates=mean, follows="cooccurrence", random_state=s
                )
                for s in range(3)
            ],
        }[kind]
        splits = [s for seed, noisy in enumerate(draws) for s in data.folds(X, noisy, Y, seed=seed)]
        ours = noise_aware_metrics(iter(splits))
        rival = scaled_pmlld() if isinstance(X, np.ndarray) else PMLLD(random_state=0)
        theirs = mean_metrics(rival, splits)
        report.row(
            *(name, kind, ours[PRECISION], theirs[PRECISION], ours[HAMMING], theirs[HAMMING]),
            *(float(Y.mean()), true_rate(draws[0], Y), ours["rate"]),
        )


if __name__ == "__main__":
    run(__doc__, table3, clean, audit, real_candidates, yahoo, unseen)
