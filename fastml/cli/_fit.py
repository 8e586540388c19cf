"""``fastml fit``."""

from argparse import Namespace

import numpy as np

from fastml import datasets, save_model
from fastml.cli._data import check_output, input_files, load_for_fitting
from fastml.cli._folder import cluster, fit_files
from fastml.cli._models import find_method, fit_pipeline, schema_metadata
from fastml.cli._output import format_values, note, show, show_json


def run(arguments: Namespace) -> None:
    method = find_method(arguments.method)
    check_output(arguments.output, [*input_files(arguments), *arguments.verdicts])
    if arguments.scheduler:
        with cluster(arguments) as files:
            pipeline, data, parts, _ = fit_files(arguments, method, files)
        n_rows = parts.shape[0]
    else:
        data = load_for_fitting(arguments, arguments.files)
        for spellings in datasets.find_case_variants(data):
            note(arguments, f"These are learned as separate labels: {', '.join(spellings)}.")
        pipeline, data = fit_pipeline(arguments, method, data)
        n_rows = data.X.shape[0]
    pipeline[-1].label_names_ = np.array(data.label_names, dtype=object)
    save_model(
        pipeline,
        arguments.output,
        label_names=data.label_names,
        metadata=schema_metadata(data),
        for_prediction=not arguments.keep_audit,
    )
    summary = {
        "model": arguments.output,
        "method": method.__name__,
        "n_samples": n_rows,
        "n_features": data.X.shape[1],
        "n_labels": len(data.label_names),
    }
    rate = getattr(pipeline[-1], "false_candidate_rate_", None)
    if isinstance(rate, float):
        summary["false_candidate_rate"] = rate
    if arguments.json:
        show_json(summary)
    else:
        show(format_values(summary, ["fitted", "value"]))
