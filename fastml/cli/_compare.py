"""``fastml compare``."""

import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fastml import model_selection
from fastml._io.table.save import check_table_path
from fastml._runtime.text_table import printable
from fastml.cli._data import check_output, input_files, load_for_fitting
from fastml.cli._models import build_pipeline, find_method
from fastml.cli._output import note, show, show_json, shows_progress
from fastml.model_selection import Comparison, ResultTable
from fastml.model_selection.comparison import check_metric
from fastml.model_selection.recovery import RECOVERY_METRICS


def run(arguments: Namespace) -> None:
    if arguments.hierarchy:
        raise ValueError("compare fits and scores flat labels. Leave out --hierarchy.")
    own = {name.partition(":")[2]: _own_object(name) for name in arguments.metric if ":" in name}
    metrics = [name.rpartition(":")[2] for name in arguments.metric]
    for name in metrics:
        check_metric(name, own)
    files = {name: [name] if Path(name).exists() else name.split("+") for name in arguments.files}
    if arguments.output:
        check_table_path(arguments.output)
        joined = [file for parts in files.values() for file in parts]
        check_output(arguments.output, [*input_files(arguments), *joined])
    classes = {cls.__name__: cls for cls in map(_find_class, arguments.methods)}
    parameters: dict[str, list[tuple[str, object]]] = {name.lower(): [] for name in classes}
    for key, value in arguments.param:
        owner, dot, name = key.rpartition(":")[2].partition(".")
        if not dot or owner.lower() not in parameters:
            raise ValueError(f"Write {key!r} as METHOD.NAME, with a method from --methods.")
        parameters[owner.lower()].append((name, value))
    stems = [_stem(parts) for parts in files.values()]
    sets = {
        stem if stems.count(stem) == 1 else name: load_for_fitting(arguments, parts)
        for stem, (name, parts) in zip(stems, files.items(), strict=True)
    }
    has_text = any(data.text_columns for data in sets.values())
    warnings.filterwarnings("ignore", r"\d+ of \d+ cells failed")
    comparison = model_selection.compare(
        {
            name: build_pipeline(cls, parameters[name.lower()], has_text)
            for name, cls in classes.items()
        },
        sets,
        noise=arguments.noise,
        noise_kind=arguments.noise_kind,
        noise_follows=arguments.noise_follows,
        metrics=own,
        recovery=not set(metrics).isdisjoint(RECOVERY_METRICS),
        cv=arguments.cv,
        n_repeats=arguments.n_repeats,
        random_state=arguments.random_state,
        results_dir=arguments.results_dir,
        n_jobs=arguments.n_jobs,
        client=arguments.scheduler,
        verbose=shows_progress(arguments),
    )
    _show_failures(comparison.records)
    if all(record["error"] for record in comparison.records):
        raise ValueError(f"Every cell failed: {comparison.records[0]['error']}")
    if arguments.output:
        comparison.to_csv(arguments.output)
    if arguments.json:
        return show_json(comparison.records)
    against = " and the ".join(sorted({record["scored_against"] for record in comparison.records}))
    note(
        arguments,
        f"{', '.join(metrics)}, against the {against}; then wins/ties/losses by corrected t-test.",
    )
    texts = []
    for table in _tables(comparison, metrics, arguments.statistics):
        if arguments.format == "table":
            texts.append(str(table))
        else:
            texts.append(getattr(table, f"to_{arguments.format}")())
    show("\n\n".join(texts))


def _tables(comparison: Comparison, metrics: list[str], statistics: bool) -> Iterator[ResultTable]:
    first, *rivals = comparison.methods
    has_folds = bool(rivals) and any(r["fold"] or r["repeat"] for r in comparison.records)
    marked = first if statistics and has_folds else None
    yield comparison.summary(metrics, against=marked, mean_ranks=statistics)
    if has_folds:
        yield comparison.win_tie_loss(first)
    if statistics and rivals and len(comparison.settings) > 1:
        try:
            test = comparison.friedman(metrics[0])
        except ValueError as error:  # the tables above still stand
            warnings.warn(str(error), stacklevel=1)
            return
        results = {"Friedman": test, "Iman-Davenport": test.iman_davenport}
        rows = [[name, f"{one[0]:.2f}", f"{one[1]:.3g}"] for name, one in results.items()]
        yield ResultTable([metrics[0], "statistic", "p_value"], rows)
        yield test.against(first).table()
        yield comparison.wilcoxon(first, metrics[0]).table()


def _show_failures(records: list[dict[str, Any]]) -> None:
    """One traceback for each method that failed."""
    failed = [record for record in records if record["error"]]
    first_failures = {record["method"]: record for record in reversed(failed)}
    for method, record in first_failures.items():
        count = sum(other["method"] == method for other in failed)
        lines = [f"fastml: warning: {method}: {count} cells failed, first on {record['dataset']}:"]
        print(*map(printable, lines + record["traceback"].splitlines()), sep="\n", file=sys.stderr)


def _stem(files: list[str]) -> str:
    names = [Path(file).name.partition(".")[0] for file in files]
    if len(names) == 1:
        return names[0]
    return re.sub(r"[-_]?train$", "", names[0]) or names[0]


def _find_class(name: str) -> Any:
    cls = _own_object(name) if ":" in name else find_method(name)
    if not (isinstance(cls, type) and hasattr(cls, "get_params")):
        raise ValueError(f"{name} must be a class that inherits from sklearn.base.BaseEstimator.")
    return cls


def _own_object(name: str) -> Any:
    """The user's ``module:name``, which may be in the current folder."""
    sys.path.append(str(Path.cwd()))
    try:
        return resolve_name(name)
    except (AttributeError, ModuleNotFoundError, ValueError) as error:
        raise ValueError(
            f"Cannot find {name} ({error}). Run this in its module's folder."
        ) from None
