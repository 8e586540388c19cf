"""Draws how time grows with the rows, beside scikit-learn, to build/scaling.png."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib import pyplot

from bench.measure import once, side_by_side
from bench.suite import inputs, tasks
from bench.suite.workload import Workload, assert_agree
from fastml import datasets

# A contender that takes longer than this is not given the next size.
_LAST_SECONDS = 2.5


def text(n_rows: int) -> Any:
    return inputs.sparse_rows(n_rows, 2000, 0.02)


def swim(n_rows: int) -> Workload:
    Y = inputs.labels(n_rows, 20, 2)
    return tasks.swim_on(datasets.Dataset(text(n_rows), Y))


def pmlld(n_rows: int) -> Workload:
    data = datasets.make_multilabel(n_rows, n_features=100, n_labels=10, random_state=0)
    return tasks.fit_on(tasks.FITS["pmlld-paper"], data.X, data.Y)


# By title: the peer's name, the fewest rows, and the workload of a size.
CURVES: dict[str, tuple[str, int, Callable[[int], Workload]]] = {
    "SWIM, sparse, 2,000 features": ("PLSCanonical", 500, swim),
    "PMLLD, the paper's form, 100 features": ("KernelRidge", 500, pmlld),
    "10-neighbour graph, 100 features": (
        "kneighbors_graph",
        2000,
        lambda n_rows: tasks.knn_graph(inputs.dense_rows(n_rows, 100)),
    ),
    "ranking metrics, 50 labels": ("scikit-learn", 1000, lambda n: tasks.ranking_metrics(n, 50)),
}


def measure(build: Callable[[int], Workload], n_rows: int) -> dict[str, dict[int, float]]:
    times: dict[str, dict[int, float]] = {"compiled": {}, "peer": {}}
    running = list(times)
    for size in (n_rows * 2**doublings for doublings in range(8)):
        workload = build(size)
        answers = []
        for name in running:
            timing = once(work := workload.contenders()[name])
            if timing.seconds < 1 or not times[name]:
                timing = side_by_side(work, repeats=3)[0]
            times[name][size] = timing.seconds
            answers.append(workload.answer_of(name, timing.result))
        if len(answers) == 2:
            assert_agree(*answers)
        if not (running := [name for name in running if times[name][size] < _LAST_SECONDS]):
            break
    return times


def main() -> None:
    warnings.simplefilter("ignore")
    figure, axes = pyplot.subplots(2, 2, figsize=(9, 6.5), layout="constrained")
    for ax, (title, (peer, n_rows, build)) in zip(axes.flat, CURVES.items(), strict=True):
        curves = measure(build, n_rows)
        for name, times in zip(("fastml", peer), curves.values(), strict=True):
            ax.loglog(list(times), list(times.values()), marker="o", label=name)
        ax.minorticks_off()
        sizes = list(curves["compiled"])[::2]
        ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
        ax.set(title=title, xlabel="rows", ylabel="seconds")
        ax.legend(frameon=False)
    Path("build").mkdir(exist_ok=True)
    figure.savefig("build/scaling.png", dpi=90)


if __name__ == "__main__":
    main()
