"""``fastml fit``."""

from argparse import Namespace

from fastml import datasets, save_model
from fastml.cli._data import check_output, read_options
from fastml.cli._models import find_method, fit_pipeline
from fastml.cli._output import format_values, note, show, show_json
from fastml.datasets._align import without_columns
from fastml.datasets._reread import load_labelled, options_to_remember


def run(arguments: Namespace) -> None:
    method = find_method(arguments.method)
    check_output(arguments.output, arguments.files)
    data = without_columns(
        load_labelled(arguments.files, **read_options(arguments)), arguments.ignore
    )
    for spellings in datasets.find_case_variants(data):
        note(arguments, f"These are learned as separate labels: {', '.join(spellings)}.")
    pipeline = fit_pipeline(arguments, method, data)
    metadata = {"read_options": options_to_remember(read_options(arguments), data)}
    save_model(
        pipeline,
        arguments.output,
        label_names=data.label_names,
        metadata=metadata,
        for_prediction=arguments.for_prediction,
    )
    summary = {
        "model": arguments.output,
        "method": method.__name__,
        "n_samples": data.X.shape[0],
        "n_features": data.X.shape[1],
        "n_labels": len(data.label_names),
    }
    if isinstance(rate := getattr(pipeline[-1], "false_candidate_rate_", None), float):
        summary["false_candidate_rate"] = rate
    if arguments.json:
        show_json(summary)
    else:
        show(format_values(summary, ["fitted", "value"]))
