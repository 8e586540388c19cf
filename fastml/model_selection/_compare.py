"""A whole study in one call."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import sklearn
from sklearn.base import clone

from fastml._checks.validation import check_integer, check_n_jobs
from fastml._runtime.atomic import PathLike
from fastml._runtime.config import get_config
from fastml._runtime.progress import progress_bar
from fastml.datasets import Dataset
from fastml.datasets.generators.noise import Follows
from fastml.model_selection._cell import Cell, Protocol, Record
from fastml.model_selection._joblib import run_locally
from fastml.model_selection._plan import (
    Levels,
    check_data,
    for_each_set,
    name_methods,
    noise_levels,
    plan_cells,
)
from fastml.model_selection._store import ResultStore, cell_key
from fastml.model_selection.comparison import Comparison, check_own_metrics

_NOISE_KINDS = ("mean_candidates", "n_candidates", "false_candidate_rate", "drop_rate")


def compare(
    methods: Mapping[str, Any] | Sequence[Any],
    data: Dataset | Mapping[str, Dataset],
    *,
    noise: Levels | Mapping[str, Levels] | None = None,
    noise_kind: Literal[
        "mean_candidates", "n_candidates", "false_candidate_rate", "drop_rate"
    ] = "mean_candidates",
    noise_follows: Follows = "nothing",
    metrics: Mapping[str, Callable[[Any, Any, Any], float]] | None = None,
    recovery: bool = False,
    cv: Any = 5,
    groups: Any = None,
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
    A method that fails has its error and traceback recorded, and the rest go on.

    Parameters
    ----------
    methods : dict or list of scikit-learn estimators
        A list is named by class. Your own class is given all labels at once. One whose tags say
        that it takes a single label is fitted once for each, and a regressor is cut at 0.5.
        A `random_state` that is None is given the study's seed.
    data : Dataset, or a dict of them by name
    noise : list of numbers, or a dict of such lists by data set, optional
        The levels of added noise. None, also within a list, adds none.
    noise_kind : str, default="mean_candidates"
        The parameter of `datasets.add_label_noise` that the levels are for.
    noise_follows : {"nothing", "frequency", "cooccurrence", "features"}, default="nothing"
        Its `follows`. Such noise is drawn within each training fold.
    metrics : dict of functions by name, optional
        More metrics, each called with (true labels, scores, predicted labels). Higher is better,
        unless the name ends in "loss" or "error".
    recovery : bool, default=False
        Also measure how well each method recovers its training rows' true labels from the
        candidates, as "recovery_auc" and "recovery_average_precision".
    cv : int, splitter or "given", default=5
        A number means `MultilabelStratifiedKFold`, and "given" each set's own split.
    groups : array of shape (n_samples,), or a dict of them by data set, optional
        Given to the splitter, which keeps the rows of a group in one fold.
    n_repeats : int, default=1
        Repeats with other noise and, unless `cv` is a splitter that fixes them, other folds.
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
    named = name_methods(methods)
    sets = check_data(data)
    levels = noise_levels(noise, sets)
    grouped = for_each_set(groups, "groups", sets)
    own = check_own_metrics(metrics or {})
    protocol = Protocol(
        noise_kind, noise_follows, own, bool(recovery), get_config(), sklearn.get_config()
    )
    plan: list[tuple[Record, Cell]] = []
    for name, one in sets.items():
        plan += plan_cells(named, name, one, levels[name], protocol, cv, grouped.get(name), seeds)
    records = [record for record, _ in plan]
    jobs = {number: (record["dataset"], cell) for number, (record, cell) in enumerate(plan)}

    store = None if results_dir is None else ResultStore(results_dir)
    keys = {}
    if store is not None:
        keys = {number: cell_key(cell, record) for number, (record, cell) in enumerate(plan)}
        for number, key in keys.items():
            stored = store.read(key)
            if stored is not None:
                records[number] = stored
                del jobs[number]

    if client is None:
        results = run_locally(jobs, sets, check_n_jobs(n_jobs))
    else:
        from fastml.model_selection._dask import run_on_dask

        results = run_on_dask(jobs, sets, client)
    with progress_bar("cells", len(plan), len(plan) - len(jobs), verbose) as advance:
        for number, result in results:
            records[number] |= result
            if store is not None and result["error"] is None:
                store.write(keys[number], records[number])
            advance()
    failed = [record for record in records if record["error"]]
    if failed:
        warnings.warn(
            f"{len(failed)} of {len(records)} cells failed; see their 'error'. The first is "
            f"{failed[0]['method']} on {failed[0]['dataset']}: {failed[0]['error']}\n"
            + failed[0]["traceback"],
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
