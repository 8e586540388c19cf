"""Several raters: the consensus beside a majority vote and crowd-kit's methods, run by label.

Each set's first 2,000 items are used. No given rating counts towards the truth. Verdicts are
simulated: they are the true labels of random items, which are then left out of the scores.
"""

import time
import tracemalloc
import warnings
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score

from bench import data
from bench.measure import IS_TOY
from bench.real_noise import fit, verdicts
from bench.report import Report, run
from fastml import FewTagsWarning, LabelEnhancer, datasets, metrics
from fastml._estimator.training import check_target, check_training_data
from fastml.datasets import Ratings
from fastml.noise.raters import model_raters

PEOPLE = ("emotions_german", "emotions_romanian", "relations")
N_ITEMS = 2000
N_CHECKED = 100
N_DRAWS = 3


class Problem(NamedTuple):
    X: Any
    ratings: Ratings
    truth: Any
    # The cells whose truth is known.
    is_scored: Any


@cache
def problem(name: str) -> Problem:
    items = pd.read_csv(data.FOLDER / f"raters/{name}.items.csv.gz", keep_default_na=False)
    path = data.FOLDER / f"raters/{name}.ratings.csv.gz"
    whole = datasets.load(items, ratings=path, true_labels="true_tags")
    items = items[:N_ITEMS]
    words = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=3, sublinear_tf=True)
    X = words.fit_transform(items["text"]).sorted_indices()
    truth = whole.Y_true[:N_ITEMS] > 0
    is_scored = np.ones(truth.shape, bool)
    if "checked_tags" in items:
        for row, cell in enumerate(items["checked_tags"]):
            is_scored[row] = np.isin(whole.label_names, cell.split(";"))
    return Problem(X, whole.ratings[:N_ITEMS], truth, is_scored)


def shares(ratings: Ratings) -> Any:
    return ratings.counts().toarray() / ratings.n_raters[:, None]


def by_label(method: Any, ratings: Ratings) -> Any:
    """A crowd-kit method's probabilities, from one fit for each label."""
    proba = np.zeros(ratings.shape)
    frame = pd.DataFrame({"task": ratings.rows, "worker": ratings.raters})
    ticks = ratings.tags.tocsc()
    for label in range(ratings.shape[1]):
        frame["label"] = ticks[:, [label]].toarray()[:, 0].astype(int)
        if frame["label"].any():
            proba[:, label] = method().fit_predict_proba(frame)[1].sort_index()
    return proba


def score(p: Problem, proba: Any, is_open: Any = True, labels: Any = None) -> tuple[float, float]:
    """The wrong cells, and the average precision over cells."""
    cells = p.is_scored & is_open
    labels = proba > 0.5 if labels is None else labels
    n_wrong = float(np.sum((labels != p.truth)[cells]))
    return n_wrong, average_precision_score(p.truth[cells], proba[cells])


@cache
def unchecked(name: str) -> Any:
    p = problem(name)
    return fit(p.X, p.ratings)


def draws(p: Problem) -> list[Any]:
    """Where only some cells have a truth, so have the verdicts."""
    whole = [verdicts(p.truth, N_CHECKED, seed) for seed in range(N_DRAWS)]
    return [np.where(p.is_scored, verified, np.nan) for verified in whole]


def checked(p: Problem, verified: Any) -> tuple[float, float]:
    model = fit(p.X, p.ratings, verified)
    labels = model.cleaned_labels(add_missing=True)
    return score(p, model.label_proba_, np.isnan(verified), labels)


def cell(n_wrong: float, precision: float) -> str:
    return f"{n_wrong:,.0f} / {precision:.3f}"


def consensus(report: Report) -> None:
    from crowdkit.aggregation import GLAD, DawidSkene

    report.table(
        *("wrong cells / cell AP", "vote", "Dawid-Skene", "GLAD", "fastml"),
        *("over the vote's", "with 100 checked rows", "unanimous tags removed"),
    )
    ratios = []
    checked_ratios = []
    gains = []
    for name in (*PEOPLE, "sdg_taggers"):
        p = problem(name)
        votes = shares(p.ratings)
        peers = [votes, by_label(DawidSkene, p.ratings), by_label(GLAD, p.ratings)]
        theirs = [score(p, proba) for proba in peers]
        labels = unchecked(name).cleaned_labels()
        ours = score(p, unchecked(name).label_proba_, labels=labels)
        ratios.append(ours[0] / theirs[0][0])
        gains.append(ours[1] - max(precision for _, precision in theirs))
        after = [checked(p, one)[0] / score(p, votes, np.isnan(one))[0] for one in draws(p)]
        checked_ratios.append(np.mean(after))
        removed = f"{np.sum((votes == 1) & (labels == 0)):,} of {np.sum(votes == 1):,}"
        figures = [cell(*one) for one in (*theirs, ours)]
        report.row(name, *figures, ratios[-1], float(checked_ratios[-1]), removed)
    means = [float(np.mean(values[:3])) for values in (ratios, checked_ratios, gains)]
    report.row("mean of the first three", "", "", "", "", *means[:2], "")
    report.target("at most 0.83 of the vote's wrong cells", means[0] <= 0.83)
    report.target("never more than the vote's", max(ratios) <= 1)
    report.target(f"cell AP {means[2]:+.3f} on the best peer's, at least 0.03", means[2] >= 0.03)
    report.target("at most 0.80 with 100 checked rows", means[1] <= 0.8)


def taggers(report: Report) -> None:
    """Wrong cells among those that were not checked."""
    report.table("wrong cells", "vote", "best tagger by the verdicts", "fastml", "with 100 checked")
    results = {}
    for name in "sdg_taggers", "goemotions_gpt4":
        p = problem(name)
        ticks = p.ratings.tags.toarray()
        each = [ticks[p.ratings.raters == rater] for rater in np.unique(p.ratings.raters)]
        model = unchecked(name)
        found = []
        for verified in draws(p):
            is_open = np.isnan(verified)
            best = min(each, key=lambda own: np.sum((own != p.truth)[~is_open]))
            rivals = [shares(p.ratings), best, model.cleaned_labels()]
            found.append([*(score(p, one, is_open)[0] for one in rivals), checked(p, verified)[0]])
        results[name] = np.mean(found, axis=0)
        report.row(name, *(f"{n_wrong:,.0f}" for n_wrong in results[name]))
    sdg = results["sdg_taggers"]
    gpt = results["goemotions_gpt4"]
    report.target("no more than the vote or the best tagger", max(sdg[2:]) <= min(sdg[:2]))
    report.target(f"{gpt[3] / gpt[0]:.3f} of GPT-4's, at most 0.55", gpt[3] <= 0.55 * gpt[0])


def with_rater(ratings: Ratings, rows: Any, tags: Any, name: str) -> Ratings:
    raters = np.append(ratings.raters, np.full(len(rows), len(ratings.rater_names)))
    rows = np.append(ratings.rows, rows)
    tags = sparse.vstack([ratings.tags, sparse.csr_array(tags)])
    names = [*ratings.rater_names, name]
    return Ratings.of(rows, raters, tags, len(ratings), names, ratings.label_names)


def planted(report: Report) -> None:
    """The inverter follows each row's first rater, and the copies the busiest rater."""
    kinds = ("spammer", "ticks everything", "inverter", "three copies of one rater")
    report.table("more wrong cells, and place from the bottom", *kinds)
    costs = []
    places = []
    for name in PEOPLE:
        p = problem(name)
        before = score(p, unchecked(name).label_proba_)[0]
        first = p.ratings.tags[p.ratings.starts[:-1]].toarray()
        guesses = np.random.default_rng(0).random(first.shape) < first.mean(axis=0)
        cells = []
        for kind, tags in zip(kinds, (guesses, first | True, ~first), strict=False):
            model = fit(p.X, with_rater(p.ratings, np.arange(len(first)), tags, kind))
            costs.append(score(p, model.label_proba_)[0] / before - 1)
            places.append(list(model.audit_.by_rater()["rater"])[::-1].index(kind) + 1)
            cells.append(f"{costs[-1]:+.1%}, {places[-1]}")
        copied = p.ratings
        own = np.flatnonzero(p.ratings.raters == np.bincount(p.ratings.raters).argmax())
        for number in range(3):
            copied = with_rater(copied, p.ratings.rows[own], p.ratings.tags[own], f"copy {number}")
        cells.append(f"{score(p, fit(p.X, copied).label_proba_)[0] / before - 1:+.1%}")
        report.row(name, *cells)
    report.target("each is ranked last", max(places) == 1)
    report.target("each costs under 3%", max(costs) < 0.03)


def trained(report: Report) -> None:
    """Three quarters of the items train, and the rest test."""
    report.table(
        "average precision / Hamming loss", "on the union", "on the vote", "on the ratings"
    )
    gains = []
    for name in PEOPLE:
        p = problem(name)
        n = 3 * len(p.truth) // 4
        ratings = p.ratings[:n]
        found = []
        for y in shares(ratings) > 0, shares(ratings) > 0.5, ratings:
            model = fit(p.X[:n], y)
            precision = metrics.average_precision(p.truth[n:], model.decision_function(p.X[n:]))
            found.append((precision, metrics.hamming_loss(p.truth[n:], model.predict(p.X[n:]))))
        gains.append(found[2][0] - found[1][0])
        report.row(name, *(f"{precision:.3f} / {loss:.4f}" for precision, loss in found))
    report.target("the ratings beat the vote on all three", min(gains) > 0)


def judging(report: Report) -> None:
    """The raters' figures against the truth, and where a third rating is best spent."""
    report.table(
        *("data", "precision held", "recall held", "error of either"),
        *("third rater on a chosen quarter", "on a random quarter"),
    )
    for name in PEOPLE:
        p = problem(name)
        ratings = p.ratings
        table = unchecked(name).audit_.by_rater().set_index("rater")
        ticks = ratings.tags.toarray()
        truth = p.truth[ratings.rows]
        counts = {"hits": ticks & truth, "precision": ticks, "recall": truth}
        names = np.array(ratings.rater_names)[ratings.raters]
        sums = pd.DataFrame({k: v.sum(axis=1) for k, v in counts.items()}).groupby(names).sum()
        held = []
        errors = []
        for kind in "precision", "recall":
            real = (sums["hits"] / sums[kind]).dropna()
            own = table.loc[real.index]
            held.append(f"{real.between(own[f'{kind}_low'], own[f'{kind}_high']).mean():.0%}")
            errors.append(np.average(abs(real - own[kind]), weights=own["n_rows"]))
        third = _random_rating_of_each_row(ratings)
        two = fit(p.X, _without(ratings, third))
        before = score(p, two.label_proba_)[0]
        n_rows = len(ratings) // 4
        random = np.random.default_rng(0).permutation(len(ratings))[:n_rows]
        gains = []
        for rows in two.audit_.rows_to_rate(n_rows), random:
            after = fit(p.X, _without(ratings, np.delete(third, rows)))
            gains.append(f"{score(p, after.label_proba_)[0] / before - 1:+.1%}")
        report.row(name, *held, float(np.mean(errors)), *gains)


def _random_rating_of_each_row(ratings: Ratings) -> Any:
    return ratings.starts[:-1] + np.random.default_rng(0).integers(ratings.n_raters)


def _without(ratings: Ratings, dropped: Any) -> Ratings:
    kept = np.delete(np.arange(len(ratings.raters)), dropped)
    starts = np.searchsorted(ratings.rows[kept], np.arange(len(ratings) + 1))
    return replace(ratings, starts=starts, raters=ratings.raters[kept], tags=ratings.tags[kept])


def distributions(report: Report) -> None:
    """From the union of the tags alone, on rows with two or more: how well is each one's share?"""
    report.table(
        "Chebyshev distance / rank correlation", "equal shares", "LabelEnhancer", "default model"
    )
    for name in PEOPLE:
        p = problem(name)
        votes = shares(p.ratings)
        union = votes > 0
        enhanced = LabelEnhancer().fit(p.X, union).label_distributions_
        rows = union.sum(axis=1) > 1

        def among_tags(values: Any) -> Any:
            values = (values * union)[rows]  # noqa: B023
            return values / values.sum(axis=1, keepdims=True)

        real = among_tags(votes)
        cells = []
        for values in union, enhanced, fit(p.X, union).label_confidence_:
            found = among_tags(values)
            distance = abs(found - real).max(axis=1).mean()
            lifts = [(one - among_tags(union))[union[rows]] for one in (found, real)]
            correlation = spearmanr(*lifts)[0] if lifts[0].any() else 0.0
            cells.append(f"{distance:.3f} / {correlation:.3f}")
        report.row(name, *cells)


def simulate(n_ratings: int, n_labels: int = 50, n_raters: int = 1000) -> tuple[Any, Ratings, Any]:
    """Three raters on each row. Returns scores that stand for a scorer's, ratings and the truth."""
    random = np.random.default_rng(0)
    n_rows = n_ratings // 3
    scores = random.normal(random.normal(-2.6, 0.5, n_labels), 1, (n_rows, n_labels))
    strengths = random.normal(scores)
    gaps = random.integers(1, n_raters // 3, (n_rows, 3)).cumsum(axis=1)
    raters = (random.integers(n_raters, size=(n_rows, 1)) + gaps) % n_raters
    slopes = 2.5 * np.exp(random.normal(0, 0.3, (n_raters, 1)))
    leanings = random.normal(0, 0.7, (n_raters, 1))
    ticks = [
        sparse.csr_array(random.random(scores.shape) < expit(slopes[r] * strengths + leanings[r]))
        for r in raters.T
    ]
    names = [list(map(str, range(size))) for size in (n_raters, n_labels)]
    rows = np.tile(np.arange(n_rows), 3)
    ratings = Ratings.of(rows, raters.T.ravel(), sparse.vstack(ticks), n_rows, *names)
    return scores, ratings, strengths > 0


def rater_model(scores: Any, ratings: Ratings) -> Any:
    """All that a fit does for the raters: their independence, and both passes."""
    model = model_raters(check_training_data(scores, check_target(ratings), None))
    return model.fit(scores, model.fit())


def speed(report: Report) -> None:
    from crowdkit.aggregation import DawidSkene

    def timed(work: Any, *arguments: Any) -> tuple[float, Any]:
        start = time.perf_counter()
        result = work(*arguments)
        return time.perf_counter() - start, result

    n_ratings = 3000 if IS_TOY else 300_000
    scores, ratings, truth = simulate(n_ratings)
    ours, proba = timed(rater_model, scores, ratings)
    theirs, their_proba = timed(by_label, DawidSkene, ratings)
    whole, model = timed(fit, scores, ratings)
    tracemalloc.start()
    rater_model(scores, ratings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    report.table(f"{n_ratings:,} ratings, 50 labels, 1,000 raters", "seconds", "wrong cells")
    for title, seconds, found in (
        ("majority vote", "", shares(ratings)),
        ("Dawid-Skene, by label", f"{theirs:.1f}", their_proba),
        ("the rater model", f"{ours:.1f}", proba),
        ("a whole fit, with the classifier on 50 features", f"{whole:.1f}", model.label_proba_),
    ):
        report.row(title, seconds, f"{np.sum((found > 0.5) != truth):,}")
    del model, their_proba
    larger = timed(rater_model, *simulate(10 * n_ratings)[:2])[0]
    report.text(
        f"\nThe rater model's peak memory is {peak / 1e9:.2f} GB. Ten times the ratings take "
        f"{larger / ours:.1f} times as long."
    )
    report.target("a tenth of Dawid-Skene's time", ours <= theirs / 10)
    report.target("under 2 GB", peak < 2e9)
    report.target("at most twelve times the time", larger <= 12 * ours)


if __name__ == "__main__":
    warnings.simplefilter("ignore", FewTagsWarning)
    run(__doc__, consensus, taggers, planted, trained, judging, distributions, speed)
