"""``fastml predict``."""

from argparse import Namespace

import numpy as np

from fastml import datasets
from fastml._text_table import format_table
from fastml.cli._data import check_output, row_names
from fastml.cli._models import load_model_and_data
from fastml.cli._output import note, show, show_json
from fastml.datasets._table.save import check_table_path, table_rows
from fastml.metrics._scorers import label_scores


def run(arguments: Namespace) -> None:
    if arguments.output:
        check_table_path(arguments.output)
        check_output(arguments.output, [arguments.model, *arguments.files])
    model, label_names, data = load_model_and_data(arguments, labelled=False)
    predicted = np.asarray(model.predict(data.X))
    if predicted.ndim != 2:
        raise ValueError(f"{arguments.model} predicts classes. Fit it to a matrix of labels.")
    kind = "probability" if hasattr(model, "predict_proba") else "score"
    scores = np.empty((len(predicted), 0))
    if arguments.scores:
        scores = label_scores(model, data.X, prefer_probabilities=True)
    names = label_names or [f"label_{j}" for j in range(predicted.shape[1])]
    result = datasets.Dataset(
        scores,
        predicted,
        feature_names=[f"{kind}:{name}" for name in names if arguments.scores],
        label_names=names,
        ids=row_names(data),
        id_name=data.id_name if data.id_name and data.id_name != "column_1" else "id",
    )
    tag_column = None if arguments.wide else "tags"
    if arguments.output:
        datasets.save(result, arguments.output, tag_column=tag_column)
        note(arguments, f"Wrote {len(predicted):,} rows to {arguments.output}.")
    if arguments.json:
        show_json(
            [
                {"id": row_id, "tags": [names[j] for j in np.flatnonzero(on)]}
                | ({kind: dict(zip(names, own.tolist(), strict=True))} if arguments.scores else {})
                for row_id, on, own in zip(row_names(data), predicted, scores, strict=True)
            ]
        )
    elif not arguments.output:
        result.X = scores.round(4)
        header, *rows = table_rows(result, tag_column)
        show(format_table(header, rows, n_left=len(header)))
