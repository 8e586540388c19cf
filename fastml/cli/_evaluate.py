"""``fastml evaluate``."""

from argparse import Namespace

from fastml import metrics
from fastml.cli._models import load_model_and_data
from fastml.cli._output import format_values, show, show_json
from fastml.metrics._scorers import label_scores


def run(arguments: Namespace) -> None:
    model, _, data = load_model_and_data(arguments, labelled=True)
    against, truth = ("observed", data.Y) if data.Y_true is None else ("truth", data.Y_true)
    results = metrics.evaluate(truth, label_scores(model, data.X), model.predict(data.X))
    if arguments.json:
        show_json(
            {
                "scored_against": against,
                "n_samples": data.X.shape[0],
                "n_tags_left_out": data.n_tags_left_out,
                **results,
            }
        )
    else:
        kind = "true" if against == "truth" else against
        show(f"Scored against the {kind} labels of {data.X.shape[0]:,} rows.")
        if data.n_tags_left_out:
            show(f"That leaves out {data.n_tags_left_out:,} tags whose labels the model lacks.")
        show("")
        show(format_values(results, ["metric", "value"]))
