"""``fastml fit``."""

from argparse import Namespace

from fastml import datasets, save_model
from fastml.cli._data import check_output, load_for_fitting
from fastml.cli._models import find_method, fit_pipeline, schema_metadata
from fastml.cli._output import format_values, note, show, show_json


def run(arguments: Namespace) -> None:
    method = find_method(arguments.method)
    check_output(arguments.output, [*arguments.files, *arguments.verdicts])
    data = load_for_fitting(arguments, arguments.files)
    for spellings in datasets.find_case_variants(data):
        note(arguments, f"These are learned as separate labels: {', '.join(spellings)}.")
    pipeline = fit_pipeline(arguments, method, data)
    save_model(
        pipeline,
        arguments.output,
        label_names=data.label_names,
        metadata=schema_metadata(arguments, data),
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
