"""``fastml evaluate``."""

from argparse import Namespace

from fastml import metrics
from fastml._text_table import format_table
from fastml.cli._models import classifier_and_features, load_model_and_data
from fastml.cli._output import format_values, note, show, show_json
from fastml.metrics._scorers import label_scores

# With more cells than this, only each row's best labels are ranked.
_MAX_CELLS, _N_RANKED = 2**27, 100


def run(arguments: Namespace) -> None:
    model, _, data = load_model_and_data(arguments, labelled=True)
    against, truth = ("observed", data.Y) if data.Y_true is None else ("truth", data.Y_true)
    model, X = classifier_and_features(model, data.X)
    n_labels = len(data.label_names)
    if (
        hasattr(model, "predict_top_k")
        and X.shape[0] * n_labels > _MAX_CELLS
        and n_labels > _N_RANKED
    ):
        note(arguments, f"Only each row's {_N_RANKED} best labels are ranked; the rest tie.")
        outputs = model.predict_top_k(X, _N_RANKED), model.predict(X, output="sparse")
    else:
        outputs = label_scores(model, X), model.predict(X)
    results, labels = metrics.evaluate(truth, *outputs), []
    if arguments.by_label:
        report = metrics.label_report(truth, *outputs, label_names=data.label_names).reset_index()
        labels = report.astype(object).where(report.notna(), None).to_dict("records")
    if arguments.json:
        show_json(
            {
                "scored_against": against,
                "n_samples": data.X.shape[0],
                "n_tags_left_out": data.n_tags_left_out,
                **results,
                **({"by_label": labels} if labels else {}),
            }
        )
    else:
        kind = "true" if against == "truth" else against
        show(f"Scored against the {kind} labels of {data.X.shape[0]:,} rows.")
        if data.n_tags_left_out:
            show(f"That leaves out {data.n_tags_left_out:,} tags whose labels the model lacks.")
        show("")
        show(format_values(results, ["metric", "value"]))
        if labels:
            labels.sort(key=lambda label: -label["support"])
            rows = [["-" if cell is None else cell for cell in one.values()] for one in labels]
            show("\n" + format_table(list(labels[0]), rows))
