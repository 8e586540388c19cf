"""Are predictions and audits from over-tagged data right? One set of defaults throughout."""

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench import data, leaderboard, published
from bench.protocol import HAMMING, means, scaled, study, synthetic_study
from bench.report import Report, run
from fastml import PMLLD, SWIM, InductiveSWIM, NoiseAwareClassifier, datasets
from fastml.preprocessing import TablePreprocessor


def table3(report: Report) -> None:
    """Three draws of noise. The leaderboard has the first of them, with every rival."""
    methods = {"NoiseAwareClassifier": NoiseAwareClassifier(), "PMLLD": scaled(PMLLD())}
    found = synthetic_study(methods, n_repeats=3)
    printed = published.PMLLD_PRECISION
    gains = np.array([means(found, row) for row in printed]) - np.c_[list(printed.values())]
    report.table("average precision, less the paper's", "mean", "least", "most")
    for name, own in zip(methods, gains.T, strict=True):
        report.row(name, *(f"{gain:+.3f}" for gain in (own.mean(), own.min(), own.max())))
    losses = {row: means(found, row, HAMMING) for row in printed}
    report.target("a mean gain of at least 0.02", gains[:, 0].mean() >= 0.02)
    report.target("nowhere more than 0.005 below the paper", gains[:, 0].min() >= -0.005)
    report.target("PMLLD nowhere more than 0.015 below it", gains[:, 1].min() >= -0.015)
    report.target(
        "both Hamming losses always beat predicting nothing",
        all(max(losses[row]) < data.load(row[0]).Y.mean() for row in printed),
    )
    report.target("Hamming loss at most 0.09 on scene/3", losses["scene", 3][0] <= 0.09)
    report.target("Hamming loss at most 0.205 on yeast/9", losses["yeast", 9][0] <= 0.205)


def rates(report: Report) -> None:
    report.table("data", "true rates", "estimates")
    errors = []
    for name in "emotions", "scene", "yeast":
        X = data.load(name).X
        Y = data.load(name).Y
        levels = [level for own, level in published.PMLLD_PRECISION if own == name]
        draws = [
            Y,
            *(datasets.add_label_noise(Y, mean_candidates=n, random_state=0) for n in levels),
        ]
        true = [tags[Y == 0].mean() for tags in draws]
        found = [
            NoiseAwareClassifier(random_state=0).fit(X, tags).false_candidate_rate_
            for tags in draws
        ]
        report.row(name, *(", ".join(f"{rate:.2f}" for rate in own) for own in (true, found)))
        errors += list(np.subtract(found, true))
    report.target("the rate is always within 0.05", np.abs(errors).max() <= 0.05)


def audit(report: Report) -> None:
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.svm import SVC

    # cleanlab ranks the probabilities of a model that its user supplies, so it gets two.
    rivals = [LogisticRegression(C=0.01, max_iter=1000), CalibratedClassifierCV(SVC(), cv=3)]
    report.table("data", "candidates", "fastml", "cleanlab, logistic", "cleanlab, kernel SVM")
    met = []
    for name, mean, target in (("scene", 3, 0.93), ("yeast", 9, 0.83)):
        X = data.load(name).X
        truth = data.load(name).Y
        areas = []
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


def yahoo(report: Report) -> None:
    methods = [SWIM(), InductiveSWIM(), RidgeCV(np.logspace(-2, 3, 11)), NoiseAwareClassifier()]
    sets = {name: data.load(name) for name in data.YAHOO}
    found = study(methods, sets, cv=KFold(5, shuffle=True, random_state=0))
    report.table("average precision", *found.methods)
    for name in sets:
        report.row(name, *means(found, name))
    swim, inductive, linear, ours = np.mean([means(found, name) for name in sets], axis=0)
    report.row("mean", swim, inductive, linear, ours)
    report.target("InductiveSWIM at least 0.06 above SWIM", inductive >= swim + 0.06)
    report.target("NoiseAwareClassifier above RidgeCV", ours > linear)


def other_sets(report: Report) -> None:
    """Three more sets, with two false tags a row. There is no target."""
    sets = {name: data.load(name) for name in ("enron", "medical", "birds")}
    levels = {name: [round(one.Y.sum(axis=1).mean() + 2, 1)] for name, one in sets.items()}
    models = leaderboard.methods(standardise=False)
    models = {name: models[name] for name in (leaderboard.DEFAULT, "PMLLD", *leaderboard.TUNED)}
    models["PMLLD"] = make_pipeline(TablePreprocessor(), PMLLD())
    report.table("average precision", "false tags follow", *models)
    for follows in "nothing", "cooccurrence":
        found = study(models, sets, noise=levels, noise_follows=follows)
        for setting in found.settings:
            report.row(setting[0], follows, *means(found, setting))


if __name__ == "__main__":
    run(__doc__, table3, rates, audit, yahoo, other_sets)
