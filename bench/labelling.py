"""Active labelling: from no tags, how many chosen rows teach as much as 600 random ones?

The reviewer is simulated: it gives a row's true tags. Each draw splits a table anew into a pool
without tags and test rows, which are never asked for. Random rows get the same learner.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bench import data
from bench.measure import IS_TOY
from bench.report import Report, run
from fastml import NoiseAwareClassifier, datasets, metrics
from fastml.auditing.fitting import fit_preprocessor, table_pipeline
from fastml.auditing.teaching import FIRST_RANDOM, RANDOM_EVERY, learn

TABLES = ("photos", "relations", "goemotions")
N_POOL = 700 if IS_TOY else 4000
# Or a third of the table, if that is less.
N_TEST = 2000
N_DRAWS = 1 if IS_TOY else 5
# Random rows cost little, so each draw averages several sets of them.
N_RANDOM_SETS = 1 if IS_TOY else 3
N_RANDOM = 600
N_ALLOWED = 400
# The numbers of rows at which our order is tested.
SIZES = (200, 300, N_ALLOWED, 500, N_RANDOM)
# A new lesson follows a tenth more rows, and at least so many.
MIN_STEP = 10


class Problem(NamedTuple):
    classifier: NoiseAwareClassifier
    X: Any
    truth: Any
    queries: Any
    test_truth: Any


def problem(name: str, random: np.random.Generator) -> Problem:
    texts, _, truth = data.tagged_text(name)
    table = pd.DataFrame({"text": texts})
    test, rest = np.split(random.permutation(len(texts)), [min(N_TEST, len(texts) // 3)])
    pool = rest[:N_POOL]
    pipeline = table_pipeline(NoiseAwareClassifier(random_state=0), has_text=True)
    untagged = datasets.Dataset(table.iloc[pool], np.zeros_like(truth[pool]))
    X = fit_preprocessor(pipeline, untagged, len(pool))
    queries = pipeline[0].transform(table.iloc[test])
    return Problem(pipeline[1], X, truth[pool] > 0, queries, truth[test] > 0)


def review(p: Problem, random: np.random.Generator) -> tuple[Any, Any]:
    """The rows in the order in which they were asked for, and which were drawn at random."""
    turns = np.arange(SIZES[-1])
    is_random = (turns < FIRST_RANDOM) | (turns % RANDOM_EVERY == 0)
    shuffled = random.permutation(len(p.truth))
    known = shuffled[:FIRST_RANDOM]
    while len(known) < len(turns):
        scored = known[is_random[: len(known)]]
        order = learn(p.classifier, p.X, known, p.truth[known], scored).order
        for turn in turns[len(known) :][: max(MIN_STEP, len(known) // 10)]:
            queue = shuffled if is_random[turn] else order
            known = np.append(known, queue[~np.isin(queue, known)][0])
    return known, is_random


def score(p: Problem, known: Any, scored: Any) -> tuple[float, float | None]:
    """The micro-F1 of the tags that are filled in for the test rows, and the running score."""
    X = sparse.vstack([p.X, p.queries], "csr")
    lesson = learn(p.classifier, X, known, p.truth[known], scored)
    return metrics.micro_f1(p.test_truth, lesson.predicted[len(p.truth) :]), lesson.f1


def draw(name: str, seed: int) -> dict[Any, float]:
    random = np.random.default_rng(seed)
    p = problem(name, random)
    known, is_random = review(p, random)
    found: dict[Any, float] = {}
    for n in SIZES:
        found[n], running = score(p, known[:n], known[:n][is_random[:n]])
        if n == N_ALLOWED:
            found["bias"] = running - found[n]
            found["error"] = abs(found["bias"])
    sets = [random.permutation(len(p.truth)) for _ in range(N_RANDOM_SETS)]
    for title, n in ("baseline", N_RANDOM), ("as many", N_ALLOWED):
        found[title] = np.mean([score(p, rows[:n], rows[:n])[0] for rows in sets])
    return found


def rows_needed(means: Any) -> str:
    """Where the mean curve first reaches the baseline, by linear interpolation."""
    gaps = np.array([means[n] - means["baseline"] for n in SIZES])
    if gaps.max() < 0:
        return f"over {SIZES[-1]}"
    first = np.argmax(gaps >= 0)
    if first == 0:
        return f"at most {SIZES[0]}"
    around = np.s_[first - 1 : first + 1]
    return f"{np.interp(0, gaps[around], SIZES[around]):.0f}"


def labelling(report: Report) -> None:
    report.table(
        *("micro-F1", f"{N_RANDOM} random rows", f"{N_ALLOWED} in our order"),
        *(f"{N_ALLOWED} random", f"rows that match {N_RANDOM} random"),
        f"running score at {N_ALLOWED}: mean error / bias",
    )

    def add_row(title: str, means: Any) -> None:
        scores = (float(means[key]) for key in ("baseline", N_ALLOWED, "as many"))
        running = f"{means['error']:.3f} / {means['bias']:+.3f}"
        report.row(title, *scores, rows_needed(means), running)

    tables = []
    for name in TABLES:
        tables.append(pd.DataFrame([draw(name, seed) for seed in range(N_DRAWS)]))
        add_row(name, tables[-1].mean())
    by_draw = sum(tables) / len(tables)
    add_row("mean", by_draw.mean())
    leads = by_draw[N_ALLOWED] - by_draw["baseline"]
    report.text(
        f"\nOver {N_DRAWS} draws, {N_ALLOWED} rows in our order differ from {N_RANDOM} random ones "
        f"by {leads.mean():+.4f}, with a standard error of {leads.sem():.4f}."
    )
    report.target(f"{N_ALLOWED} rows reach the F1 of {N_RANDOM} random ones", leads.mean() >= 0)


if __name__ == "__main__":
    run(__doc__, labelling)
