"""The public benchmark sets, read from $FASTML_DATA."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.preprocessing import MultiLabelBinarizer

from fastml import datasets

FOLDER = Path(os.environ.get("FASTML_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
YAHOO = (
    "arts",
    "education",
    "entertainment",
    "health",
    "recreation",
    "reference",
    "science",
    "social",
)


class Split(NamedTuple):
    X: Any
    Y: Any
    queries: Any
    truth: Any


def files_of(name: str) -> list[Path]:
    files = [*FOLDER.glob(f"*/{name}.mat"), *FOLDER.glob(f"mulan/{name}.arff")]
    return files or sorted(FOLDER.glob(f"mulan/{name}-t*.arff"), reverse=True)


@cache
def load(name: str, sparse_labels: bool = False) -> datasets.Dataset:
    """A set by its name, with any training and test files joined."""
    if not (files := files_of(name)):
        raise SystemExit(f"There is no data set {name!r} in {FOLDER}. Set FASTML_DATA.")
    return datasets.load(files, sparse_labels=sparse_labels)


@cache
def tagged_text(name: str, n_rows: int | None = None) -> tuple[list[str], Any, Any]:
    """A table's texts, its tags, and its true tags if it has any."""
    files = [*FOLDER.glob(f"*/{name}.csv.gz")]
    if not files:
        raise SystemExit(f"There is no table {name!r} in {FOLDER}. Set FASTML_DATA.")
    table = pd.read_csv(files[0], keep_default_na=False, nrows=n_rows)
    columns = [table[column] for column in ("tags", "true_tags") if column in table]
    lists = [[list(filter(None, cell.split(";"))) for cell in column] for column in columns]
    encode = MultiLabelBinarizer().fit([row for rows in lists for row in rows]).transform
    return list(table["text"]), encode(lists[0]), encode(lists[-1])


def every_tenth(data: datasets.Dataset) -> Split:
    """Every tenth row, from the first, is a query."""
    is_query = np.arange(data.X.shape[0]) % 10 == 0
    return Split(data.X[~is_query], data.Y[~is_query], data.X[is_query], data.Y[is_query])


def folds(X: Any, observed: Any, truth: Any) -> Iterator[Split]:
    """Five folds, which give `observed` labels to train on and `truth` to score against."""
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        yield Split(X[train], observed[train], X[test], truth[test])


def as_given(split: Split) -> datasets.Dataset:
    """One split, for `compare(cv="given")`."""
    stack = sparse.vstack if sparse.issparse(split.X) else np.vstack
    Y = np.vstack([split.Y, split.truth])
    return datasets.Dataset(stack([split.X, split.queries]), Y, n_train=len(split.Y))
