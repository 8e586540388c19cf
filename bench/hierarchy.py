"""A hierarchy of tags: the model that knows it, beside the flat one with ancestors added.

Five folds of each set, whose predictions are pooled. The models have their default settings, but
for the threshold. With "leaves only", the training rows lack every tag that another one implies.
"""

import warnings
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold

from bench import data
from bench.measure import IS_TOY
from bench.report import Report, run
from fastml import FewTagsWarning, NoiseAwareClassifier, UncertainRateWarning, datasets, metrics
from fastml.datasets import Dataset, Hierarchy
from fastml.preprocessing import TablePreprocessor

SETS = ("hallmarks", "values")
TOY_ROWS = 200
# The two libraries divide the same counts, in another order.
ROUNDING = 1e-12


def load(name: str) -> Dataset:
    folder = data.FOLDER / "hierarchy"
    hierarchy = folder / f"{name}.hierarchy.csv"
    return datasets.load(folder / f"{name}.csv.gz", labels="tags", hierarchy=hierarchy)


def links(table: Dataset) -> list[tuple[int, int]]:
    find = table.label_names.index
    return [(find(parent), find(child)) for parent, child in table.hierarchy.pairs]


def n_breaking(values: Any, table: Dataset) -> int:
    """The rows in which some child is above its parent."""
    parents, children = np.transpose(links(table))
    return int((values[:, children] > values[:, parents]).any(axis=1).sum())


def leaves_only(table: Dataset) -> Any:
    Y = table.Y.copy()
    for parent, child in links(table):
        Y[table.Y[:, child] > 0, parent] = 0
    return Y


def paths_to(name: str, hierarchy: Hierarchy) -> list[list[str]]:
    parents = hierarchy.parents.get(name, [])
    above = [path for parent in parents for path in paths_to(parent, hierarchy)]
    return [[*path, name] for path in above or [[]]]


def hiclass_f1(truth: Any, predicted: Any, table: Dataset) -> float:
    """HiClass takes each row's paths from the roots, padded to one shape."""
    from hiclass.metrics import f1

    paths = [paths_to(name, table.hierarchy) for name in table.label_names]
    rows = [[p for j in np.flatnonzero(row) for p in paths[j]] for row in (*truth, *predicted)]
    depth = max(len(path) for own in paths for path in own)
    padded = np.full((len(rows), max(map(len, rows)), depth), "", object)
    for i, own in enumerate(rows):
        for k, path in enumerate(own):
            padded[i, k, : len(path)] = path
    return f1(padded[: len(truth)], padded[len(truth) :])


def held_out(model: NoiseAwareClassifier, folds: list[Any], Y: Any) -> tuple[Any, Any]:
    """Each row's predicted labels and probabilities, from the folds that it is not in."""
    predicted = np.zeros(Y.shape, int)
    proba = np.zeros(Y.shape)
    for train, test, X, queries in folds:
        fitted = clone(model).fit(X, Y[train])
        predicted[test] = fitted.predict(queries)
        proba[test] = fitted.predict_proba(queries)
    return predicted, proba


def text_folds(X: Any) -> list[Any]:
    folds = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        words = TablePreprocessor()
        folds.append((train, test, words.fit_transform(X[train]), words.transform(X[test])))
    return folds


def predictions(report: Report) -> None:
    report.table(
        "set",
        "training tags",
        "threshold",
        "rows that break it, flat",
        "with the hierarchy",
        "hierarchical F1, flat with ancestors added",
        "with the hierarchy",
        "by HiClass",
    )
    targets = []
    for name in SETS:
        table = load(name)
        rows = slice(TOY_ROWS if IS_TOY else None)
        truth = table.Y[rows]
        folds = text_folds(table.X[rows])
        forms = {"as published": truth, "leaves only": leaves_only(table)[rows]}
        for form, threshold in product(forms, ("auto", "f1")):
            # As `fastml fit` does for text.
            flat = NoiseAwareClassifier(scorer="linear", threshold=threshold, random_state=0)
            theirs = held_out(flat, folds, forms[form])[0]
            model = clone(flat).set_params(hierarchy=table.hierarchy)
            ours, proba = held_out(model, folds, forms[form])
            n_broken = n_breaking(ours, table)
            flat_f1 = metrics.hierarchical_f1(truth, theirs, table.hierarchy)
            our_f1 = metrics.hierarchical_f1(truth, ours, table.hierarchy)
            reference = hiclass_f1(truth, ours, table)
            scores = (f"{value:.4f}" for value in (flat_f1, our_f1, reference))
            report.row(name, form, threshold, n_breaking(theirs, table), n_broken, *scores)
            case = f"{name}, {form}, {threshold}"
            targets += [
                (f"{case}: nothing breaks it", n_broken + n_breaking(proba, table) == 0),
                (f"{case}: F1 is no lower than the flat model's", our_f1 >= flat_f1),
                (f"{case}: HiClass agrees", abs(our_f1 - reference) < ROUNDING),
            ]
    for description, is_met in targets:
        report.target(description, is_met)


if __name__ == "__main__":
    warnings.simplefilter("ignore", FewTagsWarning)
    warnings.simplefilter("ignore", UncertainRateWarning)
    run(__doc__, predictions)
