"""A whole study in one call."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from numbers import Integral
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import clone

from fastml._atomic import PathLike
from fastml._config import get_config
from fastml._progress import progress_bar
from fastml._validation import check_integer, check_labels, check_n_jobs
from fastml._wrapping import final_step, with_seed
from fastml.datasets import Dataset
from fastml.model_selection._cell import Cell, Record, observed_labels
from fastml.model_selection._comparison import Comparison
from fastml.model_selection._execute import run_locally, run_on_dask
from fastml.model_selection._split import MultilabelStratifiedKFold
from fastml.model_selection._store import ResultStore, cell_key, data_key

Levels = Sequence[float | None]
_NOISE_KINDS = ("mean_candidates", "n_candidates", "false_candidate_rate")


def compare(
    methods: Mapping[str, Any] | Sequence[Any],
    data: Dataset | Mapping[str, Dataset],
    *,
    noise: Levels | Mapping[str, Levels] | None = None,
    noise_kind: Literal[
        "mean_candidates", "n_candidates", "false_candidate_rate"
    ] = "mean_candidates",
    cv: Any = 5,
    n_repeats: int = 1,
    random_state: int = 0,
    results_dir: PathLike | None = None,
    n_jobs: int | None = None,
    client: Any = None,
    verbose: bool | int = False,
) -> Comparison:
    """Cross-validate every method on every data set, at every level of noise.

    Methods are fitted to the candidates and scored against the truth: `Y_true`, or else `Y` as it
    was before noise was added. All get the same folds and the same noise. Each is cloned and
    fitted inside the training fold, so put preprocessing in a `Pipeline` and tuning in a search.
    A method that fails has its error recorded in that cell, and the rest go on.

    Parameters
    ----------
    methods : dict or list of scikit-learn estimators
        A list is named by class. One that takes a single label is fitted once for each, and a
        regressor is cut at 0.5. A `random_state` that is None is given the study's seed.
    data : Dataset, or a dict of them by name
    noise : list of numbers, or a dict of such lists by data set, optional
        The levels of added noise. None, also within a list, adds none.
    noise_kind : str, default="mean_candidates"
        The parameter of `datasets.add_label_noise` that the levels are for.
    cv : int or splitter, default=5
        A number means `MultilabelStratifiedKFold`.
    n_repeats : int, default=1
        Repeats with other noise and, if `cv` is a number, other folds.
    random_state : int, default=0
        The first repeat's seed. Later ones count up from it.
    results_dir : path, optional
        Keep each finished cell here, and reuse those whose data, parameters, fold, noise, backend
        and library versions are the same. Edits to the code of your own estimators are not seen.
    n_jobs : int, optional
        joblib workers, which share out the threads. By default cells run one after another.
    client : distributed.Client or a scheduler's address, optional
        Run on Dask instead.
    verbose : bool, default=False
        Show a progress bar.
    """
    if noise_kind not in _NOISE_KINDS:
        raise ValueError(f"noise_kind must be one of {_NOISE_KINDS}, not {noise_kind!r}.")
    if client is not None and n_jobs is not None:
        raise ValueError("Give n_jobs or client, not both: a cluster decides its own workers.")
    first_seed = check_integer(random_state, "random_state", low=0)
    seeds = range(first_seed, first_seed + check_integer(n_repeats, "n_repeats", low=1))
    sets = _check_data(data)
    plan = list(_plan(_name_methods(methods), sets, _levels(noise, sets), noise_kind, cv, seeds))
    records = [record for record, _ in plan]
    jobs = {number: (record["dataset"], cell) for number, (record, cell) in enumerate(plan)}

    store, keys = None if results_dir is None else ResultStore(results_dir), {}
    if store is not None:
        data_keys = {name: data_key(one) for name, one in sets.items()}
        keys = {number: cell_key(cell, data_keys[name]) for number, (name, cell) in jobs.items()}
        for number, key in keys.items():
            if (stored := store.read(key)) is not None:
                records[number] = records[number] | stored | records[number]
                del jobs[number]

    results = (
        run_locally(jobs, sets, check_n_jobs(n_jobs))
        if client is None
        else run_on_dask(jobs, sets, client)
    )
    with progress_bar("cells", len(plan), len(plan) - len(jobs), verbose) as advance:
        for number, result in results:
            records[number] |= result
            if store is not None and result["error"] is None:
                store.write(keys[number], records[number])
            advance()
    if failed := [record for record in records if record["error"]]:
        warnings.warn(
            f"{len(failed)} of {len(records)} cells failed; see their 'error'. The first is "
            f"{failed[0]['method']} on {failed[0]['dataset']}: {failed[0]['error']}",
            stacklevel=2,
        )
    return Comparison(records)


def sweep(estimator: Any, parameter: str, values: Sequence[Any]) -> dict[str, Any]:
    """Copies of `estimator` for `compare`, one for each value, named as in ``"alpha=0.1"``.

    `plot.sensitivity` draws the result. A Pipeline's step is left out of the names.
    """
    name = parameter.rpartition("__")[2]
    return {
        f"{name}={value}": clone(estimator).set_params(**{parameter: value}) for value in values
    }


def _plan(
    methods: dict[str, Any],
    sets: dict[str, Dataset],
    levels: dict[str, Levels],
    noise_kind: str,
    cv: Any,
    seeds: range,
) -> Iterator[tuple[Record, Cell]]:
    config = get_config()
    for name, data in sets.items():
        for level in levels[name]:
            observed_labels(data, noise_kind, level, 0)  # a bad level fails now, not in every cell
        folds = {seed: _folds(cv, data, seed) for seed in seeds}
        for level, seed in product(levels[name], seeds):
            seeded = {method: with_seed(estimator, seed) for method, estimator in methods.items()}
            for (fold, (train, test)), method in product(enumerate(folds[seed]), methods):
                is_verified = data.Y_true is not None or level is not None
                record = {
                    "dataset": name,
                    "noise": level,
                    "method": method,
                    "repeat": seed - seeds[0],
                    "fold": fold,
                    "seed": seed,
                    "noise_kind": None if level is None else noise_kind,
                    "n_train": len(train),
                    "n_test": len(test),
                    "scored_against": "truth" if is_verified else "observed",
                    "backend": config["backend"],
                }
                yield record, Cell(seeded[method], train, test, noise_kind, level, seed, config)


def _folds(cv: Any, data: Dataset, seed: int) -> list[Any]:
    if isinstance(cv, Integral):
        cv = MultilabelStratifiedKFold(int(cv), random_state=seed)
    if isinstance(cv, str) or not hasattr(cv, "split"):
        raise ValueError(f"cv must be a number of folds or a splitter, not {cv!r}.")
    return list(cv.split(data.X, data.Y))


def _name_methods(methods: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    def name_of(model: Any) -> str:
        return type(final_step(model)).__name__

    if hasattr(methods, "fit") or not methods:
        raise ValueError("methods must be a list or a dict of at least one estimator.")
    named = dict(methods) if isinstance(methods, Mapping) else {name_of(m): m for m in methods}
    if len(named) < len(methods):
        raise ValueError("Two methods are of one class. Name them, in a dict.")
    return {str(name): model for name, model in named.items()}


def _check_data(data: Dataset | Mapping[str, Dataset]) -> dict[str, Dataset]:
    sets = dict(data) if isinstance(data, Mapping) else {"data": data}
    if not sets or not all(isinstance(one, Dataset) and one.Y is not None for one in sets.values()):
        raise ValueError("data must be a labelled Dataset, or a dict of them. Use Dataset(X, Y).")
    # Rows are taken by position, which a DataFrame would misread.
    return {
        str(name): Dataset(
            one.X.tocsr() if sparse.issparse(one.X) else np.asarray(one.X),
            check_labels(one.Y).astype(np.int32),
            Y_true=None
            if one.Y_true is None
            else check_labels(one.Y_true, "Y_true").astype(np.int32),
        )
        for name, one in sets.items()
    }


def _levels(noise: Any, sets: dict[str, Dataset]) -> dict[str, Levels]:
    by_name = noise if isinstance(noise, Mapping) else dict.fromkeys(sets, noise)
    if unknown := set(by_name) - set(sets):
        raise ValueError(f"noise names {min(unknown)!r}, which is not in data. Correct the name.")
    listed = {name: np.atleast_1d(np.array(by_name.get(name), dtype=object)) for name in sets}
    return {
        name: list(dict.fromkeys(np.asarray(level).item() for level in levels)) or [None]
        for name, levels in listed.items()
    }
