"""Text and many labels: our linear models, trees and default, beside the usual tools."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from bench import data
from bench.measure import once, side_by_side, time_and_memory
from bench.report import Report, run
from bench.suite.workload import on_threads
from fastml import LabelTree, LinearOneVsRest, NoiseAwareClassifier, metrics
from fastml.preprocessing import TablePreprocessor

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def split(X: Any, Y: Any) -> data.Split:
    X, queries, Y, truth = train_test_split(X, Y, test_size=0.2, random_state=0)
    return data.Split(X, Y, queries, truth)


def words(name: str, n_rows: int | None = None) -> data.Split:
    """TF-IDF of the first `n_rows` training rows. The queries are the same for any number."""
    texts, Y, queries, truth = split(*data.tagged_text(name)[:2])
    vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=2)
    X = vectorizer.fit_transform(texts[:n_rows]).sorted_indices()
    return data.Split(X, Y[:n_rows], vectorizer.transform(queries), truth)


def weighted(name: str, sparse_labels: bool = False) -> data.Split:
    counts = data.load(name, sparse_labels)
    X, Y, queries, truth = split(counts.X, counts.Y)
    weigh = TfidfTransformer().fit(X)
    return data.Split(weigh.transform(X).sorted_indices(), Y, weigh.transform(queries), truth)


def precisions(truth: Any, best: Any) -> list[float]:
    """P@1 and P@5 of each row's five best labels."""
    hits = sparse.csr_array(truth)[np.arange(len(best))[:, None], np.array(best)].toarray() > 0
    return [float(hits[:, :k].mean()) for k in (1, 5)]


def one_vs_rest(model: Any, X: Any, Y: Any, n_threads: int) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return OneVsRestClassifier(model, n_jobs=n_threads).fit(X, Y)


Ranker = Callable[[], Any]


@contextmanager
def tree_peers(task: data.Split, n_threads: int) -> Iterator[dict[str, Callable[[], Ranker]]]:
    """Each fits, and returns a function that gives the queries' five best labels."""
    import omikuji
    from napkinxc.models import PLT

    X, queries = (sparse.csr_matrix(part, dtype=np.float32) for part in (task.X, task.queries))
    lists = sparse.lil_array(task.Y).rows.tolist()
    pairs = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in queries]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        lines = [
            " ".join([",".join(map(str, tags)), *map("{}:{:.6g}".format, row.indices, row.data)])
            for tags, row in zip(lists, X, strict=True)
            if tags and row.nnz
        ]
        path.write_text("\n".join([f"{len(lines)} {X.shape[1]} {task.Y.shape[1]}", *lines, ""]))

        def fit_napkin() -> Ranker:
            model = PLT(f"{folder}/model", threads=n_threads, seed=0)
            model.fit(X, lists)
            return partial(model.predict, queries, top_k=5)

        def fit_omikuji() -> Ranker:
            model = omikuji.Model.train_on_data(str(path), n_threads=n_threads)
            model.init_prediction_thread_pool(n_threads)
            return lambda: [[label for label, _ in model.predict(row, top_k=5)] for row in pairs]

        yield {"napkinXC": fit_napkin, "omikuji": fit_omikuji}


def fit_ours(model: Any, task: data.Split) -> Ranker:
    model.fit(task.X, task.Y)
    return lambda: model.predict_top_k(task.queries, 5).indices


def race(
    report: Report, task: data.Split, fits: dict[str, Callable[[], Ranker]], n_threads: int
) -> dict[str, list[float]]:
    """Seconds to fit and to predict, P@1 and P@5. The first is ours, and is timed warm."""
    results: dict[str, list[float]] = {}
    for name, fit in fits.items():
        with on_threads(n_threads):
            fitted = once(fit) if results else side_by_side(fit, repeats=3)[0]
            ranked = once(fitted.result)
        results[name] = [fitted.seconds, ranked.seconds, *precisions(task.truth, ranked.result)]
        seconds = (f"{timing.seconds:.2f} s" for timing in (fitted, ranked))
        report.row(name, n_threads, *seconds, *results[name][2:])
    return results


def linear(report: Report) -> None:
    task = words("cooking")
    results = {}
    task = task._replace(Y=sparse.csr_array(task.Y))

    def fit_svc(n_threads: int) -> Ranker:
        model = one_vs_rest(LinearSVC(C=0.5, tol=0.1), task.X, task.Y, n_threads)
        unseen = 30 * (task.Y.sum(axis=0) == 0)  # it would score them 0, above most others
        return lambda: np.argsort(unseen - model.decision_function(task.queries))[:, :5]

    ours = {
        "LinearOneVsRest": partial(fit_ours, LinearOneVsRest(), task),
        "NoiseAwareClassifier": partial(fit_ours, NoiseAwareClassifier(random_state=0), task),
    }
    report.table("cooking", "threads", "fit", "predict", "P@1", "P@5")
    for n in 1, 2:
        with tree_peers(task, n) as peers:
            results[n] = race(report, task, ours | {"LinearSVC": partial(fit_svc, n)} | peers, n)
    for n, found in results.items():
        for name, least, slack in ("LinearSVC", 12, 0.005), ("napkinXC", 3, 0), ("omikuji", 3, 0):
            ratio = found[name][0] / found["LinearOneVsRest"][0]
            loss = max(np.subtract(found[name], found["LinearOneVsRest"])[2:])
            report.target(f"{ratio:.1f}x {name} on {n}, at least {least}x", ratio >= least)
            report.target(f"{loss:+.4f} behind {name} on {n}, at most {slack}", loss <= slack)
        is_quick = found["NoiseAwareClassifier"][0] <= found["LinearSVC"][0]
        report.target(f"the default is no slower than LinearSVC on {n}", is_quick)
    gain = results[1]["LinearOneVsRest"][0] / results[2]["LinearOneVsRest"][0]
    report.target(f"two threads gain {gain:.2f}x, at least 1.7x", gain >= 1.7)


def prepare_tree() -> Callable[[], Any]:
    task = weighted("citeulike_t", sparse_labels=True)
    return lambda: fit_ours(LabelTree(random_state=0), task)()


def tree(report: Report) -> None:
    task = weighted("citeulike_t", sparse_labels=True)
    results = {}
    report.table("citeulike_t", "threads", "fit", "predict", "P@1", "P@5")
    for n in 1, 2:
        with tree_peers(task, n) as peers:
            ours = {"LabelTree": partial(fit_ours, LabelTree(random_state=0), task)}
            results[n] = race(report, task, ours | peers, n)
    for n, (ours, *peers) in ((n, found.values()) for n, found in results.items()):
        ratio = min(sum(peer[:2]) for peer in peers) / sum(ours[:2])
        report.target(f"{ratio:.1f}x the faster peer on {n}, at least 1.5x", ratio >= 1.5)
        report.target(f"the best P@5 on {n}", ours[3] >= max(peer[3] for peer in peers))
    megabytes = time_and_memory(prepare_tree)[1]
    report.target(f"{megabytes:,.0f} MB, under 2 GB", megabytes < 2000)


def tuned(make: Callable[..., Any], grid: list[float], task: data.Split) -> tuple[float, float]:
    """Average precision and micro-F1, with C and one cut chosen on a fifth of the training rows."""

    def scores(C: float, part: data.Split) -> Any:
        is_known = np.ptp(part.Y, axis=0) > 0
        found = np.full(part.truth.shape, -30.0)
        model = one_vs_rest(make(C=C), part.X, part.Y[:, is_known], 2)
        found[:, is_known] = model.decision_function(part.queries)
        return found

    inner = split(task.X, task.Y)
    tried = {C: scores(C, inner) for C in grid}
    C = max(tried, key=lambda C: metrics.average_precision(inner.truth, tried[C]))
    cuts = np.arange(-4, 0.5, 0.05)
    cut = max(cuts, key=lambda cut: metrics.micro_f1(inner.truth, tried[C] > cut))
    final = scores(C, task)
    return metrics.average_precision(task.truth, final), metrics.micro_f1(task.truth, final > cut)


def default(report: Report) -> None:
    tasks = {f"goemotions, {n:,}": words("goemotions", n) for n in (5000, 15_000, 43_000)}
    tasks |= {"cooking": words("cooking"), "bibtex": weighted("bibtex")}
    names = "NoiseAwareClassifier", "LogisticRegression", "LinearSVC"
    report.table("average precision / micro-F1", *names)
    results = {}
    for name, task in tasks.items():
        model = NoiseAwareClassifier(threshold="f1", random_state=0).fit(task.X, task.Y)
        ours = metrics.evaluate(
            task.truth, model.decision_function(task.queries), model.predict(task.queries)
        )
        results[name] = (
            (ours["average_precision"], ours["micro_f1"]),
            tuned(partial(LogisticRegression, solver="liblinear", dual=True), [1, 3, 10, 30], task),
            tuned(partial(LinearSVC, tol=0.1), [0.1, 0.3, 1], task),
        )
        report.row(name, *(f"{precision:.3f} / {f1:.3f}" for precision, f1 in results[name]))
    precision, f1 = np.array(list(results.values())).T
    report.target("the best average precision on each", bool(np.all(precision[0] >= precision)))
    report.target("micro-F1 no lower than logistic regression's", bool(np.all(f1[0] >= f1[1])))
    report.target("more rows never cost 0.005", np.diff(precision[0, :3]).min() >= -0.005)


def embeddings(report: Report) -> None:
    options = {
        "words": {},
        "embeddings": {"encoder": ENCODER, "words": False},
        "both": {"encoder": ENCODER},
    }
    report.table("average precision, 4,000 rows", *options)
    for name in "goemotions", "cooking":
        texts, tags, _ = data.tagged_text(name, 5000)
        task = split(pd.DataFrame({"text": texts}), tags)
        found = []
        for option in options.values():
            model = NoiseAwareClassifier(threshold="f1", random_state=0)
            pipeline = make_pipeline(TablePreprocessor(**option), model).fit(task.X, task.Y)
            scores = pipeline.decision_function(task.queries)
            found.append(metrics.average_precision(task.truth, scores))
        report.row(name, *found)


if __name__ == "__main__":
    run(__doc__, linear, tree, default, embeddings)
