"""Default cleaning, off the protocol's path: with few checked rows, and on tables that change.

Tables are audited as the command line does it, and a reviewer simulated from their true tags
checks the rows that the audit asks for. Wrong cells are counted over the whole table.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from bench.real_noise import OVER_TAGGED, fit, problem
from bench.report import Report, run
from bench.review import load, truth_of
from fastml import auditing, metrics

TABLES = (*OVER_TAGGED, "photos_undertagged")
SIZES = (1200, 4000)
COUNTS = (0, 1, 3, 10, 30, 100, 300)
N_DRAWS = 5


def check(audit: auditing.Report, n_rows: int) -> list[auditing.Verdict]:
    rows = {name: row for row, name in enumerate(audit.data.ids or ())}
    return [
        replace(one, true_tags=truth_of(audit.data, rows[one.id]), checked="all")
        for one in audit.next_batch(n_rows)
    ]


def outcome(audit: auditing.Report, add_missing: bool) -> dict[str, float]:
    tags = audit.data.Y > 0
    truth = audit.data.Y_true > 0
    cleaning = audit.cleaning(add_missing=add_missing)
    n_lost = np.sum(tags & truth & ~cleaning.labels)
    return {
        "left": np.sum(cleaning.labels != truth) / np.sum(tags != truth),
        "lost": n_lost / np.sum(tags & truth),
        "misstated": abs(cleaning.expected_true_lost - n_lost) / max(n_lost, 1),
    }


def one_review(name: str, n_rows: int, draw: int) -> dict[tuple[int, bool], dict[str, float]]:
    """Each count of rows gets an audit from the start, which hands out the next rows."""
    warnings.simplefilter("ignore")
    table = load(name, n_rows, draw)
    audit = auditing.audit(table)
    verdicts: list[auditing.Verdict] = []
    results = {}
    for count in COUNTS:
        if count:
            verdicts += check(audit, count - len(verdicts))
            audit = auditing.audit(table, verdicts)
        for add_missing in False, True:
            results[count, add_missing] = outcome(audit, add_missing)
    return results


def curve(report: Report) -> None:
    cases = [(name, size, draw) for name in TABLES for size in SIZES for draw in range(N_DRAWS)]
    reviews = Parallel(-1)(delayed(one_review)(*case) for case in cases)

    def values(key: str, names: Any, counts: Any, modes: Any = (False,)) -> Any:
        chosen = [one for case, one in zip(cases, reviews, strict=True) if case[0] in names]
        return np.array([one[n, mode][key] for one in chosen for n in counts for mode in modes])

    both = False, True
    report.table("checked rows", *map(str, COUNTS))
    for name in TABLES:
        report.row(name, *(f"{values('left', [name], [n]).mean():.0%}" for n in COUNTS))
    rows = {
        "mean of the first five": lambda n: values("left", OVER_TAGGED, [n]).mean(),
        "the worst run, also with additions": lambda n: values("left", TABLES, [n], both).max(),
        "true tags lost, mean of the five": lambda n: values("lost", OVER_TAGGED, [n]).mean(),
        "true tags lost, the worst run": lambda n: values("lost", TABLES, [n]).max(),
    }
    for title, figure in rows.items():
        report.row(title, *(f"{figure(n):.0%}" for n in COUNTS))
    misstated = values("misstated", OVER_TAGGED, [100]).mean()
    report.text(f"\nAt 100 rows the stated loss of true tags is {misstated:.0%} off, on average.")
    worst = values("left", TABLES, COUNTS, both).max()
    left = values("left", OVER_TAGGED, [100]).mean()
    lost = values("lost", TABLES, COUNTS[:4]).max()
    report.target(f"never over 1.02 times the wrong cells ({worst:.3f})", worst <= 1.02)
    report.target(f"up to 10 rows, never half the true tags lost ({lost:.3f})", lost < 0.5)
    report.target(f"at most 0.50 left at 100 rows ({left:.3f})", left <= 0.5)
    report.target("the stated loss is within a quarter", misstated <= 0.25)


def one_second_month(name: str, draw: int, new_rows_are_clean: bool) -> dict[str, Any]:
    """Noisy rows join a cleaned table, or clean rows a noisy one."""
    warnings.simplefilter("ignore")
    whole = load(name, 2400, draw)
    ids = whole.ids or []
    old = np.s_[:1600]
    new = np.s_[1600:]
    first = replace(whole, X=whole.X[old], Y=whole.Y[old], Y_true=whole.Y_true[old], ids=ids[old])
    verdicts = check(auditing.audit(first), 100)
    tags = whole.Y.copy()
    if new_rows_are_clean:
        tags[new] = whole.Y_true[new]
    else:
        tags[old] = auditing.audit(first, verdicts).cleaned().Y
    second = replace(whole, Y=tags)
    false_share = 1 - whole.Y_true[tags > 0].mean()
    results = {}
    for stage in "before", "after":
        audit = auditing.audit(second, verdicts)
        interval = audit.noise_model.false_share_interval
        cleaned = audit.cleaned().Y
        results[stage] = {
            "stated": interval is not None,
            "wrong": interval is not None and not interval[0] <= false_share <= interval[1],
            "kept": (cleaned * tags)[new].sum() / tags[new].sum(),
            "left": np.sum(cleaned != whole.Y_true) / np.sum(tags != whole.Y_true),
        }
        verdicts = verdicts + check(audit, 100)
    return results


def second_month(report: Report) -> None:
    report.table(
        *("800 rows join 1,600", "verdicts", "intervals stated", "of those, wrong"),
        *("new rows' tags kept, at least", "wrong cells left"),
    )
    for title, are_clean in ("noisy ones, a cleaned table", False), ("clean, a noisy one", True):
        cases = [(name, draw, are_clean) for name in OVER_TAGGED for draw in range(4)]
        runs = Parallel(-1)(delayed(one_second_month)(*case) for case in cases)
        for stage, verdicts in ("before", "last month's"), ("after", "100 more"):
            found = {key: np.array([one[stage][key] for one in runs]) for key in runs[0][stage]}
            report.row(
                *(title, verdicts, f"{found['stated'].sum()} of {len(runs)}", found["wrong"].sum()),
                *(f"{found['kept'].min():.0%}", f"{found['left'].mean():.0%}"),
            )
            if stage == "before":
                report.target("no interval is wrong", not found["wrong"].any())
            if are_clean:
                report.target("clean rows keep 97% of their tags", found["kept"].min() >= 0.97)


def untagged(report: Report) -> None:
    report.table(
        *("micro-F1 on the true labels", "80% untagged", "the tagged rows alone"),
        *("as it came", "empty rows as negatives"),
    )
    ratios = []
    losses = []
    for name in OVER_TAGGED:
        p = problem(name)
        is_kept = np.random.default_rng(0).random(len(p.tags)) < 0.2
        models = [
            fit(p.X, p.tags & is_kept[:, None]),
            fit(p.X[is_kept], p.tags[is_kept]),
            fit(p.X, p.tags),
            fit(p.X, p.tags, untagged="negative"),
        ]
        scores = [metrics.micro_f1(p.test_truth, model.predict(p.queries)) for model in models]
        report.row(name, *scores)
        ratios.append(scores[0] / scores[1])
        losses.append(scores[3] - scores[2])
    report.target(f"at least 0.9 of the tagged rows' F1 ({min(ratios):.2f})", min(ratios) >= 0.9)
    report.target("no loss where the empty rows are real", max(losses) <= 0)


if __name__ == "__main__":
    run(__doc__, curve, second_month, untagged)
