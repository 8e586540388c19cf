"""``fastml predict``."""

from argparse import Namespace
from typing import Any

import numpy as np
from scipy import sparse

from fastml import datasets
from fastml._estimator.classifier import MultilabelClassifier
from fastml._io.table.escaping import escape
from fastml._io.table.save import check_table_path, table_rows, write_table
from fastml._runtime.text_table import format_table
from fastml.cli._data import check_output, input_files, row_names
from fastml.cli._folder import predict_files
from fastml.cli._models import classifier_and_features, load_model_and_data
from fastml.cli._output import note, show, show_json
from fastml.metrics.scorers import label_scores


def run(arguments: Namespace) -> None:
    if arguments.scheduler:
        return predict_files(arguments, run)
    if arguments.output:
        check_table_path(arguments.output)
        check_output(arguments.output, [arguments.model, *input_files(arguments)])
    if arguments.ranked and (arguments.wide or arguments.scores):
        raise ValueError("--ranked has a layout of its own. Leave out --wide and --scores.")
    model, label_names, data = load_model_and_data(arguments, labelled=False)
    model, X = classifier_and_features(model, data.X)
    _require_own_hierarchy(model, data)
    predicted = _predict(arguments, model, X)
    kind = "probability" if hasattr(model, "predict_proba") else "score"
    if arguments.ranked:
        _show_ranked(arguments, data, predicted, kind, _renaming(model, label_names))
        return
    scores = np.empty((predicted.shape[0], 0))
    if arguments.scores:
        scores = label_scores(model, X, prefer_probabilities=True)
    names = label_names or [f"label_{j}" for j in range(predicted.shape[1])]
    result = datasets.Dataset(
        scores,
        predicted,
        feature_names=[f"{kind}:{name}" for name in names if arguments.scores],
        label_names=names,
        ids=row_names(data),
        id_name=_id_name(data),
    )
    tag_column = None if arguments.wide else "tags"
    if arguments.output:
        datasets.save(result, arguments.output, tag_column=tag_column)
        note(arguments, f"Wrote {len(scores):,} rows to {arguments.output}.")
    if arguments.json:
        records = []
        for row_id, on, own in zip(row_names(data), predicted.tolil().rows, scores, strict=True):
            record: dict[str, Any] = {"id": row_id, "tags": [names[j] for j in on]}
            if arguments.scores:
                record[kind] = dict(zip(names, own.tolist(), strict=True))
            records.append(record)
        show_json(records)
    elif not arguments.output:
        result.X = scores.round(4)
        header, *rows = table_rows(result, tag_column)
        show(format_table(header, rows, n_left=len(header)))


def _require_own_hierarchy(model: Any, data: datasets.Dataset) -> None:
    if data.hierarchy is None:
        return
    own = getattr(model, "hierarchy_", None)
    if own is None or set(data.hierarchy.for_labels(own.label_names).pairs) != set(own.pairs):
        raise ValueError(
            "The model was not fitted with this hierarchy, and would not keep to it. Give "
            "--hierarchy to `fastml fit`, and leave it out here."
        )


def _predict(arguments: Namespace, model: Any, X: Any) -> Any:
    """Ranked lists, or a sparse matrix."""
    options = {"top_k": arguments.top_k, "threshold": arguments.threshold}
    if isinstance(model, MultilabelClassifier) and not model._is_binary:
        return model.predict(X, output="ranked" if arguments.ranked else "sparse", **options)
    predicted = model.predict(X)
    if predicted.ndim != 2:
        raise ValueError(f"{arguments.model} predicts classes. Fit it to a matrix of labels.")
    if arguments.ranked or any(value is not None for value in options.values()):
        raise ValueError("--top-k, --threshold and --ranked need one of fastml's classifiers.")
    return sparse.csr_array(predicted)


def _renaming(model: Any, names: list[str] | None) -> dict[Any, str]:
    """From what the classifier calls each label to what the file does."""
    own = list(getattr(model, "label_names_", range(model.n_labels_)))
    return dict(zip(own, names or [f"label_{j}" for j in own], strict=True))


def _show_ranked(
    arguments: Namespace, data: datasets.Dataset, lists: Any, kind: str, names: dict[Any, str]
) -> None:
    """A row without any tag keeps one line, which is blank."""
    header = [_id_name(data), "tag", kind]
    pairs = list(zip(row_names(data), lists, strict=True))
    rows = [
        [row_id, names.get(tag, ""), "" if tag is None else f"{value:.4f}"]
        for row_id, own in pairs
        for tag, value in own or [(None, 0)]
    ]
    if arguments.output:
        lines = ([escape(row_id), escape(tag), value] for row_id, tag, value in [header, *rows])
        write_table(arguments.output, lines)
        note(arguments, f"Wrote the tags of {len(pairs):,} rows to {arguments.output}.")
    if arguments.json:
        records = []
        for row_id, own in pairs:
            tags = [names[tag] for tag, _ in own]
            values = {names[tag]: value for tag, value in own}
            records.append({"id": row_id, "tags": tags, kind: values})
        show_json(records)
    elif not arguments.output:
        show(format_table(header, rows, n_left=2))


def _id_name(data: datasets.Dataset) -> str:
    return data.id_name if data.id_name and data.id_name != "column_1" else "id"
