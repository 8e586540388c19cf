"""Out-of-sample probabilities from the user's own model, in the place of our scorer."""

import os
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from fastml._checks.validation import as_numbers
from fastml._core.arrays import Bools, Floats, to_dense
from fastml._io.errors import quote_some
from fastml.auditing.vocabulary import Vocabulary
from fastml.datasets import Dataset, load
from fastml.datasets.relabelling import relabel
from fastml.scoring import FoldScorer, ScoreModel
from fastml.tags.label_space import folded

# Probabilities are kept this far from 0 and 1, which many models give for a mere rarity.
_LEAST = 1e-4


class _AsGiven(ScoreModel):
    def scores(self, X: Any) -> Floats:
        return np.array(X, float)


class GivenScorer(FoldScorer):
    """Its features are the scores, so there is nothing to fit but their calibration."""

    name = "given"

    def train(self, X: Any, targets: NDArray[Any], weights: Floats | None) -> ScoreModel:
        return _AsGiven()

    def find_giveaways(self, judged: Bools) -> dict[int, int | None]:
        return {}


def take_probabilities(
    data: Dataset, source: Any, vocabulary: Vocabulary
) -> tuple[Dataset, Dataset]:
    """`data` without any columns that `source` names; and the probabilities, as `X` of another.

    That has a row for each of `data`'s, and its features have their labels' names.
    """
    if isinstance(source, str) and source.endswith("*"):
        prefix = source.removesuffix("*")
        own = [j for j, name in enumerate(data.feature_names) if name.startswith(prefix)]
        if not own:
            raise ValueError(f"No column's name starts with {prefix!r}. Correct probabilities=.")
        names = [data.feature_names[j].removeprefix(prefix) for j in own]
        others = sorted(set(range(len(data.feature_names))) - set(own))
        rest = replace(
            data, X=data.X[:, others], feature_names=[data.feature_names[j] for j in others]
        )
        return rest, Dataset(_checked(to_dense(data.X[:, own])), feature_names=names)
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "columns")):
        values = _checked(source)
        n_rows = data.X.shape[0]
        for names in (
            data.label_names,
            vocabulary.names_now([*data.label_names, *vocabulary.added_at]),
        ):
            if values.shape == (n_rows, len(names)):
                return data, Dataset(values, feature_names=names)
        raise ValueError(
            f"probabilities must have the shape of Y, and not {values.shape}. Or give a DataFrame "
            "with a column for each label."
        )
    table = _read(source, data)
    changed = [name for change in vocabulary.changes for name in (change.tag, change.to) if name]
    columns = _label_columns(table.feature_names, [*data.label_names, *changed])
    values = _checked(table.X[_rows_of(data, table)][:, list(columns)])
    return data, Dataset(values, feature_names=list(columns.values()))


def _read(source: Any, data: Dataset) -> Dataset:
    """Its ids are in the column that is called as the table's, or else in one that holds those."""
    table = load(source)
    if data.id_name in table.feature_names:
        return load(source, id_column=data.id_name)
    if table.ids is None and data.ids is not None:
        for name, cells in zip(table.feature_names, table.X.T.tolist(), strict=True):
            found = set(data.ids).intersection(str(cell).removesuffix(".0") for cell in cells)
            if len(found) > max(len(cells) / 2, 2):
                return load(source, id_column=name)
    return table


def _label_columns(columns: list[str], labels: list[str]) -> dict[int, str]:
    """By position, the label that a column is for, under the prefix that most labels have."""
    ends = {folded(label) for label in labels}
    prefixes = Counter(
        name[:cut] for name in columns for cut in range(len(name)) if folded(name[cut:]) in ends
    )
    prefix = max(prefixes, key=lambda one: (prefixes[one], -len(one)), default="")
    own = {j: name[len(prefix) :] for j, name in enumerate(columns) if name.startswith(prefix)}
    return {j: name for j, name in own.items() if folded(name) in ends}


def _rows_of(data: Dataset, table: Dataset) -> Any:
    if data.ids is None or table.ids is None:
        if table.X.shape[0] != data.X.shape[0]:
            raise ValueError(
                f"The probabilities have {table.X.shape[0]:,} rows and the table "
                f"{data.X.shape[0]:,}. Give both an id column, or the same rows."
            )
        return np.s_[:]
    if table.ids == data.ids:
        return np.s_[:]
    places = {name: row for row, name in enumerate(table.ids)}
    if len(places) < len(table.ids):
        raise ValueError("The probabilities' ids repeat. Give each item one row.")
    missing = [name for name in data.ids if name not in places]
    if missing:
        raise ValueError(f"The probabilities lack the ids {quote_some(missing)}. Add those rows.")
    return [places[name] for name in data.ids]


def _checked(values: Any) -> Floats:
    values = as_numbers(values, "probabilities").astype(float)
    is_bad = ~((values >= 0) & (values <= 1))
    if is_bad.any():
        row = np.argwhere(is_bad)[0][0] + 1
        raise ValueError(
            f"Probabilities must be numbers from 0 to 1, but row {row} has {values[is_bad][0]}. "
            "Give every row one for each label."
        )
    return values


def log_odds(given: Dataset, label_names: list[str], vocabulary: Vocabulary) -> Floats:
    """For these labels. Merged ones get the highest, and those that reviewers added the least."""
    spellings = {folded(name): name for name in label_names}
    names = [spellings.get(folded(vocabulary.name_now(one) or "")) for one in given.feature_names]
    missing = [name for name in label_names if name not in {*names, *vocabulary.added_at}]
    if missing:
        raise ValueError(
            f"The probabilities have no column for {quote_some(missing)}. Name each column as its "
            "label, with any prefix that they share."
        )
    proba = relabel(Dataset(given.X, Y_proba=given.X), names, label_names).Y_proba
    assert proba is not None
    return logit(np.clip(proba, _LEAST, 1 - _LEAST))
