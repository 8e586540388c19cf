"""Reruns a paper's study on the data at hand. Finished cells are kept, so a run can be resumed."""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib import pyplot
from sklearn.model_selection import GridSearchCV

import fastml
from bench import data, protocol, published
from fastml import PMLLD, SWIM, NoiseAwareClassifier, plot
from fastml.model_selection import Comparison, compare, sweep

SWIM_RIVALS = (
    *("PLS", "SparsePLS", "PPLSMD", "CCA", "SparseCCA", "MLkNN", "BRkNN", "LPkNN", "BPMLL"),
    *("AdaBoostMH", "HOMER", "MLStacking", "PrunedProblemTransformation", "ClassifierChain"),
)
PMLLD_SWEEPS = {
    "lambda1": [0.01, 0.02, 0.03, 0.04, 0.05],
    "lambda2": [0.01, 0.02, 0.03, 0.04, 0.05],
    "n_groups": [10, 20, 30, 40, 50],
    "beta1": [1.0, 2.0, 3.0, 4.0, 5.0],
    "beta2": [10.0, 20.0, 30.0, 40.0, 50.0],
}


def show(title: str, table: Any) -> None:
    print(f"\n## {title}\n\n{table.to_markdown()}", flush=True)


def save(ax: Any, path: Path) -> None:
    ax.figure.savefig(path)
    pyplot.close(ax.figure)


def report(comparison: Comparison, method: str, folder: Path) -> None:
    comparison.to_csv(folder / "folds.csv")
    for metric in ("average_precision", "hamming_loss", "ranking_loss", "one_error"):
        show(metric, comparison.summary(metric))
        save(plot.methods_by_dataset(comparison, metric), folder / f"{metric}.png")
    show("plain t-tests, as in the paper", comparison.win_tie_loss(method, corrected=False))
    show("corrected t-tests", comparison.win_tie_loss(method))
    save(plot.critical_difference(comparison), folder / "ranks.png")


def swim(run: Any, folder: Path) -> None:
    run = partial(run, data={name: data.load(name) for name in data.YAHOO}, cv=10)
    names = ("SWIM", *SWIM_RIVALS, "InductiveSWIM", "NoiseAwareClassifier")
    methods = {name: getattr(fastml, name)() for name in names}
    for name in ("MLkNN", "BRkNN", "LPkNN"):
        methods[name].set_params(n_neighbors=5)
    report(run(methods), "SWIM", folder)

    penalties = {f"lambda={v}": SWIM(lambda_w=v, lambda_c=v) for v in (0.05, 0.1, 0.25, 0.5, 1.0)}
    components = sweep(SWIM(), "n_components", [1, 5, 10, 25, 50])
    for parameter, swept, metric in (
        ("lambda", penalties, "hamming_loss"),
        ("n_components", components, "average_precision"),
    ):
        comparison = run(swept)
        show(f"{metric} by {parameter}", comparison.summary(metric, digits=4))
        save(plot.sensitivity(comparison, parameter, metric), folder / f"{parameter}.png")


def pmlld(run: Any, folder: Path) -> None:
    def scaled(methods: dict[str, Any]) -> dict[str, Any]:
        return {name: protocol.scaled(model) for name, model in methods.items()}

    levels: dict[str, list[float]] = {}
    for name, level in published.PMLLD_PRECISION:
        levels.setdefault(name, []).append(level)
    sets = {name: data.load(name) for name in (*levels, "mirflickr_5000")}
    methods = {name: getattr(fastml, name)() for name in ("PMLLD", *published.RIVAL_PRECISION)}
    for name in ("PMLLC", "PMLFP"):
        # The ends of the paper's range for C2. The search scores on the candidates.
        methods[name] = GridSearchCV(methods[name], {"C2": [1, 10], "C3": [1, 10, 100]}, cv=2)
    methods = scaled(methods) | {"NoiseAwareClassifier": NoiseAwareClassifier()}
    comparison = run(methods, sets, noise=levels)
    report(comparison, "PMLLD", folder)
    for name in levels:
        save(plot.metric_by_noise(comparison, dataset=name), folder / f"noise_{name}.png")

    middle = {name: [own[len(own) // 2]] for name, own in levels.items()}
    ablations = {
        "PMLLD": PMLLD(),
        "no graph": PMLLD(lambda2=0),
        "no correlations": PMLLD(lambda1=0),
        "no sign loss": PMLLD(beta2=0),
    }
    show("ablation", run(scaled(ablations), sets, noise=middle).summary())
    for parameter, values in PMLLD_SWEEPS.items():
        swept = scaled(sweep(PMLLD(), parameter, values))
        comparison = run(swept, {name: sets[name] for name in middle}, noise=middle)
        show(f"average precision by {parameter}", comparison.summary())
        save(plot.sensitivity(comparison, parameter), folder / f"{parameter}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", choices=["swim", "pmlld"])
    parser.add_argument("--output", type=Path, default=Path("build/studies"))
    arguments = parser.parse_args()
    folder = arguments.output / arguments.paper
    warnings.filterwarnings("error", r"\d+ of \d+ cells failed")
    run = partial(compare, results_dir=folder / "cells", n_jobs=-1, verbose=True)
    {"swim": swim, "pmlld": pmlld}[arguments.paper](run, folder)


if __name__ == "__main__":
    main()
