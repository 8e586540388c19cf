"""``fastml compare``."""

from argparse import Namespace
from pathlib import Path

from fastml import model_selection
from fastml.cli._data import check_output, load_for_fitting
from fastml.cli._models import build_pipeline, find_method
from fastml.cli._output import note, show, show_json, shows_progress
from fastml.datasets._table.save import check_table_path
from fastml.model_selection._comparison import check_metric


def run(arguments: Namespace) -> None:
    check_metric(arguments.metric)
    if arguments.output:
        check_table_path(arguments.output)
        check_output(arguments.output, arguments.files)
    classes = {cls.__name__: cls for cls in map(find_method, arguments.methods)}
    parameters: dict[str, list[tuple[str, object]]] = {name: [] for name in classes}
    for key, value in arguments.param:
        owner, dot, name = key.partition(".")
        if not dot or find_method(owner).__name__ not in classes:
            raise ValueError(f"Write {key!r} as METHOD.NAME, with a method from --methods.")
        parameters[find_method(owner).__name__].append((name, value))
    stems = [Path(file).name.partition(".")[0] for file in arguments.files]
    sets = {
        stem if stems.count(stem) == 1 else file: load_for_fitting(arguments, [file])
        for stem, file in zip(stems, arguments.files, strict=True)
    }
    has_text = any(data.text_columns for data in sets.values())
    comparison = model_selection.compare(
        {name: build_pipeline(cls, parameters[name], has_text) for name, cls in classes.items()},
        sets,
        noise=arguments.noise,
        noise_kind=arguments.noise_kind,
        cv=arguments.cv,
        n_repeats=arguments.n_repeats,
        random_state=arguments.random_state,
        results_dir=arguments.results_dir,
        n_jobs=arguments.n_jobs,
        client=arguments.scheduler,
        verbose=shows_progress(arguments),
    )
    if all(record["error"] for record in comparison.records):
        raise ValueError(f"Every cell failed: {comparison.records[0]['error']}")
    if arguments.output:
        comparison.to_csv(arguments.output)
    if arguments.json:
        return show_json(comparison.records)
    against = " and the ".join(sorted({record["scored_against"] for record in comparison.records}))
    note(
        arguments,
        f"{arguments.metric}, against the {against}; then wins/ties/losses by corrected t-test.",
    )
    tables = [comparison.summary(arguments.metric)]
    if len(classes) > 1:
        tables.append(comparison.win_tie_loss(comparison.methods[0]))
    forms = (
        str(t) if arguments.format == "table" else getattr(t, f"to_{arguments.format}")()
        for t in tables
    )
    show("\n\n".join(forms))
