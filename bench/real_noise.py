"""Does the audit work on real people's tags? One set of defaults throughout.

Three quarters of a set train, and the rest test. Verdicts are simulated: they are the true labels
of random training rows. Audit figures are over the unchecked training rows.
"""

import time
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

from bench import data
from bench.protocol import means, study
from bench.report import Report, run
from fastml import NoiseAwareClassifier, datasets, metrics

OVER_TAGGED = ("photos", "emotions_german", "emotions_romanian", "relations", "relations_one_rater")
ALL = (*OVER_TAGGED, "photos_undertagged", "mirflickr_5000", "MSRCv2")
CURVES = Path(__file__).resolve().parents[1] / "docs/verdicts.png"


class Problem(NamedTuple):
    X: Any
    tags: Any
    truth: Any
    queries: Any
    test_truth: Any


@cache
def problem(name: str) -> Problem:
    if data.files_of(name):
        whole = data.load(name)
        order = np.random.default_rng(0).permutation(len(whole.Y))[:3200]
        X = whole.X[order]
        tags = whole.Y[order]
        truth = whole.Y_true[order]
        n = 3 * len(tags) // 4
        return Problem(X[:n], tags[:n] > 0, truth[:n] > 0, X[n:], truth[n:])
    texts, tags, truth = data.tagged_text(name, 4000)
    n = 3 * len(tags) // 4
    words = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=3, sublinear_tf=True)
    X = words.fit_transform(texts[:n]).sorted_indices()
    return Problem(X, tags[:n] > 0, truth[:n] > 0, words.transform(texts[n:]), truth[n:])


def verdicts(truth: Any, n_rows: int, seed: int) -> Any:
    rows = np.random.default_rng(seed).choice(len(truth), n_rows, replace=False)
    return np.where(np.isin(np.arange(len(truth)), rows)[:, None], truth, np.nan)


def fit(X: Any, tags: Any, verified: Any = None, **settings: Any) -> NoiseAwareClassifier:
    return NoiseAwareClassifier(random_state=0, **settings).fit(X, tags, verified=verified)


def on_test_rows(model: Any, p: Problem) -> dict[str, float]:
    return {
        "precision": metrics.average_precision(p.test_truth, model.decision_function(p.queries)),
        "loss": metrics.hamming_loss(p.test_truth, model.predict(p.queries)),
    }


@cache
def measure(name: str, n_checked: int) -> dict[str, float]:
    return measure_on(problem(name), n_checked)


@cache
def trained_on_truth(name: str) -> dict[str, float]:
    p = problem(name)
    return on_test_rows(fit(p.X, p.truth), p)


def measure_on(p: Problem, n_checked: int, **settings: Any) -> dict[str, float]:
    """The mean of three draws."""
    results = []
    for seed in range(3 if n_checked else 1):
        verified = verdicts(p.truth, n_checked, seed)
        model = fit(p.X, p.tags, verified if n_checked else None, **settings)
        is_open = np.isnan(verified)
        proba = model.label_proba_
        tagged = is_open & p.tags
        absent = is_open & ~p.tags
        n_wrong = np.sum((p.tags != p.truth)[is_open])
        results.append(
            on_test_rows(model, p)
            | {
                "auc": roc_auc_score(p.truth[tagged], proba[tagged]),
                "share error": abs(proba[tagged].mean() - p.truth[tagged].mean()),
                "left": np.sum((model.cleaned_labels() != p.truth)[is_open]) / n_wrong,
                "delete all": p.truth[is_open].sum() / n_wrong,
                "missing auc": roc_auc_score(p.truth[absent], proba[absent])
                if p.truth[absent].any()
                else np.nan,
            }
        )
    return {key: float(np.mean([result[key] for result in results])) for key in results[0]}


def checked(report: Report) -> None:
    report.table(
        *("100 checked rows", "false tags", "AUC", "share error", "wrong cells left"),
        *("if all tags went", "AUC, missing", "gain in precision", "short of the truth's"),
    )
    excess = []
    for name in ALL:
        p = problem(name)
        ours = measure(name, 100)
        none = measure(name, 0)
        best = trained_on_truth(name)
        report.row(
            *(name, f"{1 - p.truth[p.tags].mean():.0%}", ours["auc"], ours["share error"]),
            *(f"{ours[key]:.0%}" for key in ("left", "delete all")),
            "" if np.isnan(ours["missing auc"]) else ours["missing auc"],
            *(ours["precision"] - none["precision"], best["precision"] - ours["precision"]),
        )
        excess.append(ours["loss"] / best["loss"] - 1)
    five = [measure(name, 100) for name in OVER_TAGGED]
    mean = {key: float(np.mean([one[key] for one in five])) for key in five[0]}
    report.row(
        *("mean of the first five", "", mean["auc"], mean["share error"], f"{mean['left']:.0%}"),
        *[""] * 4,
    )
    under = measure("photos_undertagged", 100)
    flickr = measure("mirflickr_5000", 100)
    for description, met in {
        "AUC at least 0.81": mean["auc"] >= 0.81,
        "share error at most 0.03": mean["share error"] <= 0.03,
        "at most 0.48 of the wrong cells left": mean["left"] <= 0.48,
        "always fewer than deleting all": all(one["left"] < one["delete all"] for one in five),
        f"precision {mean['precision']:.3f}, at least 0.77": mean["precision"] >= 0.77,
        "Hamming loss within 10% of that on the truth": max(excess[:5]) <= 0.1,
        "missing tags: 0.90 and 0.80": five[4]["missing auc"] >= 0.9
        and under["missing auc"] >= 0.8,
        "precision 0.60 on photos_undertagged": under["precision"] >= 0.6,
        "mirflickr_5000: 0.89 and 0.135": flickr["precision"] >= 0.89 and flickr["loss"] <= 0.135,
    }.items():
        report.target(description, met)


def label_sets(report: Report) -> None:
    """Hamming loss on the test rows, beside predicting no label and a model of the true labels."""
    report.table(
        "Hamming loss", "no verdicts", "100 checked rows", "the truth's", "no labels at all"
    )
    for name in ALL:
        p = problem(name)
        losses = [measure(name, n_checked)["loss"] for n_checked in (0, 100)]
        report.row(name, *losses, trained_on_truth(name)["loss"], float(p.test_truth.mean()))


def intervals(report: Report) -> None:
    """One fit's noise model, updated with each of 200 draws of 100 rows."""
    report.table("data", "false share held", "mean width", "missing share held", "mean width")
    coverages = []
    for name in ALL[:6]:
        p = problem(name)
        noise = fit(p.X, p.tags, {}).noise_model_
        shares = 1 - p.truth[p.tags].mean(), 1 - p.tags[p.truth].mean()
        draws = (noise.update(verdicts(p.truth, 100, seed)) for seed in range(200))
        low, high = np.array([[n.false_share_interval, n.missing_share_interval] for n in draws]).T
        held = np.mean((shares >= low.T) & (shares <= high.T), axis=0)
        widths = (high - low).mean(axis=1)
        report.row(name, f"{held[0]:.1%}", widths[0], f"{held[1]:.1%}", widths[1])
        coverages.append(held.min())
    report.target("the truth is held in at least 90% of draws", min(coverages) >= 0.9)


def curves(report: Report) -> None:
    from matplotlib.figure import Figure

    counts = (0, 10, 25, 100, 1000)
    falls = []
    report.table("precision, by checked rows", *map(str, counts))
    figure = Figure(figsize=(11, 5), layout="constrained")
    for name, axes in zip(ALL, figure.subplots(2, 4).flat, strict=True):
        p = problem(name)
        ours = [measure(name, n)["precision"] for n in counts]
        draws = [[~np.isnan(verdicts(p.truth, n, s)[:, 0]) for s in range(3)] for n in counts[1:]]
        alone = [
            np.mean(
                [
                    on_test_rows(fit(p.X[rows], p.truth[rows], false_candidate_rate=0), p)[
                        "precision"
                    ]
                    for rows in three
                ]
            )
            for three in draws
        ]
        report.row(name, *ours)
        falls.append(ours[0] - min(ours))
        axes.plot(ours, "o-", label="all the tags, and the verdicts")
        axes.plot(range(1, len(counts)), alone, "s--", label="the checked rows alone")
        axes.set(title=name, xticks=range(len(counts)), xticklabels=counts)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("checked rows")
    figure.supylabel("average precision")
    figure.savefig(CURVES, dpi=80)
    report.target("verdicts never cost more than 0.01", max(falls) <= 0.01)


def unchecked(report: Report) -> None:
    """cleanlab gets the logistic model whose out-of-fold log loss on the tags is least."""
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class

    report.table("AUC with no verdicts", "fastml", "cleanlab")
    areas = []
    for name in OVER_TAGGED:
        p = problem(name)
        folds = KFold(5, shuffle=True, random_state=0)
        models = (
            OneVsRestClassifier(LogisticRegression(C=C, solver="liblinear"), n_jobs=-1)
            for C in (1, 3, 10, 30)
        )
        chances = max(
            (cross_val_predict(m, p.X, p.tags, cv=folds, method="predict_proba") for m in models),
            key=lambda proba: np.log(np.where(p.tags, proba, 1 - proba) + 1e-12).sum(),
        )
        lists = [np.flatnonzero(row).tolist() for row in p.tags]
        quality = get_label_quality_scores_per_class(lists, chances)
        areas.append([measure(name, 0)["auc"], roc_auc_score(p.truth[p.tags], quality[p.tags])])
        report.row(name, *areas[-1])
    ours, theirs = np.mean(areas, axis=0)
    report.row("mean", ours, theirs)
    report.target("at least 0.71, and above cleanlab", ours >= 0.71 and ours > theirs)


def light_noise(report: Report) -> None:
    report.table("data", "estimate of a uniform rate of 0.04", "clean tags accused")
    errors = []
    accused = []
    for name in ("enron", "medical", "birds", "bibtex", "emotions", "scene"):
        X = data.load(name).X
        Y = data.load(name).Y
        noisy = datasets.add_label_noise(Y, false_candidate_rate=0.04, random_state=0)
        errors.append(fit(X, noisy).false_candidate_rate_ - 0.04)
        accused.append(len(fit(X, Y).suspect_labels()) / Y.sum())
        report.row(name, errors[-1] + 0.04, f"{accused[-1]:.1%}")
    report.target("within a quarter on the first four", np.abs(errors[:4]).max() <= 0.01)
    report.target("at most 1% of clean tags accused", max(accused) <= 0.01)


def careless(report: Report) -> None:
    """A quarter of 15,000 goemotions rows get one wrong tag, drawn by frequency."""
    texts, truth, _ = data.tagged_text("goemotions", 15_000)
    random = np.random.default_rng(0)
    tags = truth.copy()
    for row in random.choice(len(tags), len(tags) // 4, replace=False):
        chances = truth.mean(axis=0) * (1 - truth[row])
        tags[row, random.choice(len(chances), p=chances / chances.sum())] = 1
    X = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(texts)
    logistic = LogisticRegression()
    own = cross_val_predict(OneVsRestClassifier(logistic), X, tags, method="predict_proba")
    rankings = {
        "default": fit(X, tags).label_confidence_,
        "estimator=LogisticRegression()": fit(X, tags, estimator=logistic).label_confidence_,
        "its own out-of-fold probabilities": own,
    }
    report.table("ranked by", "false among the worst 200", "AUC")
    is_true = truth[tags > 0]
    results = []
    for name, scores in rankings.items():
        worst = np.argsort(scores[tags > 0])[:200]
        results.append(
            np.array([1 - is_true[worst].mean(), roc_auc_score(is_true, scores[tags > 0])])
        )
        report.row(name, *results[-1])
    report.target("at least 75% of the worst 200 are false", results[0][0] >= 0.75)
    report.target("an estimator ranks no worse than by itself", all(results[1] >= results[2]))


def one_true_label(report: Report) -> None:
    methods = {
        "default": NoiseAwareClassifier(),
        "true_labels_per_row=1": NoiseAwareClassifier(true_labels_per_row=1),
    }
    found = study(methods, {name: data.load(name) for name in ("lost", "MSRCv2")})
    accuracies = {name: 1 - np.array(means(found, name, "one_error")) for name, _ in found.settings}
    report.table("accuracy over five folds", *methods)
    for name, own in accuracies.items():
        report.row(name, *own)
    report.target("at least 0.72 on lost", accuracies["lost"][1] >= 0.72)


def cost(report: Report) -> None:
    report.table("best of three fits", "no verdicts", "1,000 rows checked", "ratio")
    ratios = []
    for name in ALL:
        p = problem(name)
        times = np.empty((3, 2))
        for place in np.ndindex(times.shape):
            verified = verdicts(p.truth, 1000, 0) if place[1] else None
            start = time.perf_counter()
            fit(p.X, p.tags, verified)
            times[place] = time.perf_counter() - start
        without, with_them = times.min(axis=0)
        ratios.append(with_them / without)
        report.row(name, f"{without:.2f} s", f"{with_them:.2f} s", f"{ratios[-1]:.2f}")
    report.target("verdicts add at most half", max(ratios) <= 1.5)


if __name__ == "__main__":
    run(
        __doc__,
        checked,
        label_sets,
        intervals,
        curves,
        unchecked,
        light_noise,
        careless,
        one_true_label,
        cost,
    )
