"""Writes model files beside a record of all that a user can get from them.

Run it with a release installed, from another folder. Files that exist are never rewritten: they
stand for the files that users hold. It uses only names that the last release had.
"""

import json
import pickle
import warnings
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import sklearn
from make_samples import INPUTS, X, Y
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import fastml
from fastml.cli import main
from fastml.model_selection import MultilabelStratifiedKFold
from fastml.persistence._archive import FORMAT_VERSION
from fastml.preprocessing import TablePreprocessor

INDEX = [f"row {i}" for i in range(len(X))]
TEXTS = [f"{row[2]} हिन्दी C++ 東京{i % 3}" for i, row in enumerate(INPUTS["table"])]
TABLE = pd.DataFrame({"size": X[:, 0], "kind": INPUTS["table"][:, 1], "text": TEXTS})
TRUTH = X[:, :3] > 0.2
DATA = {
    "dense": (X, Y),
    "sparse": (INPUTS["sparse"].astype(np.float32), Y.astype(bool)),
    "frame": (pd.DataFrame(X, INDEX, list("wxyz")), pd.DataFrame(Y, INDEX, list("abc"))),
    "vector": (X, np.array(["no", "yes"])[Y[:, 0]]),
    "table": (TABLE, Y),
}
ROW_METHODS = (
    *("decision_function", "predict", "predict_proba", "predict_distribution"),
    *("instance_weights", "explain", "transform"),
)
PLAIN_METHODS = ("suspect_labels", "cleaned_labels")
NOISE_ATTRIBUTES = (
    *("basis", "proba", "false_share", "false_share_interval"),
    *("missing_share", "missing_share_interval"),
)


def seeded(cls, **settings):
    return cls(**settings, **({"random_state": 0} if "random_state" in cls().get_params() else {}))


def fitted_models():
    """By file name, whose last part names the data."""
    noise_aware = fastml.NoiseAwareClassifier
    for cls in (getattr(fastml, name) for name in fastml.__all__):
        if hasattr(cls, "fit"):
            yield f"{cls.__name__}.frame", seeded(cls).fit(*DATA["frame"])
    model = fastml.BinaryRelevance(estimator=LogisticRegression())
    yield "BinaryRelevance-estimator.dense", model.fit(X, Y)
    for cls in noise_aware, fastml.PMLLD, fastml.SWIM, fastml.ParticleMAP, fastml.PMLLC:
        yield f"{cls.__name__}.vector", seeded(cls).fit(*DATA["vector"])
    for cls in noise_aware, fastml.InductiveSWIM, fastml.MLkNN:
        yield f"{cls.__name__}.sparse", seeded(cls).fit(*DATA["sparse"])
    verdicts = {(0, 0): False, (1, 0): True, (2, 1): True}
    model = seeded(noise_aware, false_candidate_rate=[0.1, 0.2, 0.3], untagged="ignore")
    yield "verified.dense", model.fit(X, Y, groups=np.arange(60) // 2, verified=verdicts)
    for n_random in 3, 40:
        verdicts = {row: np.flatnonzero(TRUTH[row]).tolist() for row in range(n_random + 2)}
        extras = {"verified": verdicts, "random_rows": list(range(n_random))}
        yield f"random-{n_random}.frame", seeded(noise_aware).fit(*DATA["frame"], **extras)
    yield "for-prediction.frame", seeded(noise_aware).fit(*DATA["frame"], **extras)
    for scorer in "linear", "tree":
        yield f"{scorer}-scorer.sparse", seeded(noise_aware, scorer=scorer).fit(*DATA["sparse"])
        model = seeded(noise_aware, scorer=scorer)
        yield f"{scorer}-verified.dense", model.fit(X, Y, **extras)
    yield "f1.dense", seeded(noise_aware, threshold="f1").fit(X, Y)
    yield "low-rank.dense", seeded(noise_aware, rank=9).fit(X, Y)
    model = seeded(noise_aware).fit(X, Y).set_params(estimator=Ridge())
    yield "refitted.dense", model.fit(X, Y)
    yield "paper.dense", seeded(fastml.PMLLD, alpha=1, threshold="virtual", lambda1=0).fit(X, Y)
    yield (
        "nested.frame",
        seeded(fastml.Thresholded, estimator=seeded(noise_aware), rule="f1").fit(*DATA["frame"]),
    )
    model = fastml.PLS().fit(X, Y)
    model.note = "set by its owner"
    yield "annotated.dense", model
    yield "scaled.frame", make_pipeline(StandardScaler(), seeded(fastml.PMLLD)).fit(*DATA["frame"])
    yield "preprocessor.table", TablePreprocessor().set_output(transform="pandas").fit(TABLE)
    search = GridSearchCV(
        make_pipeline(TablePreprocessor(), seeded(noise_aware)),
        {"noiseawareclassifier__min_examples": [5, 10]},
        scoring=fastml.metrics.get_scorer("average_precision"),
        cv=MultilabelStratifiedKFold(2, random_state=0),
    )
    yield "search.table", search.fit(TABLE, Y)


def plain(value):
    """As JSON values. A nested model counts by its class: its scores show in its owner's."""
    if hasattr(value, "toarray") or isinstance(value, np.ndarray | np.generic | pd.DataFrame):
        array = value.toarray() if sparse.issparse(value) else np.asarray(value)
        kind = "text" if array.dtype.kind in "OU" else array.dtype.name
        return {"type": type(value).__name__, "dtype": kind, "values": plain(array.tolist())}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.9g}") if np.isfinite(value) else str(value)
    return value if isinstance(value, str | int | None) else type(value).__name__


def can_explain(model):
    """Format 1 lacks a field that it needs, and a file for prediction lacks the audit."""
    if not hasattr(model, "noise_model_"):
        return False
    return model.scorer_ != "kernel" or hasattr(model, "_point_rows")


def observe(model, name):
    """Every public method's output and every public attribute."""
    rows, labels = DATA[name.split(".")[1]]
    calls = dict.fromkeys(ROW_METHODS, (rows[:6],)) | dict.fromkeys(PLAIN_METHODS, ())
    if name.startswith("for-prediction"):
        calls = {method: calls[method] for method in ROW_METHODS}
    if isinstance(model, fastml.NoiseAwareClassifier) and not can_explain(model):
        del calls["explain"]
    seen = {
        f"{method}()": getattr(model, method)(*arguments)
        for method, arguments in (calls | {"score": (rows, labels)}).items()
        if hasattr(model, method)
    }
    if name == "verified.dense":  # three verdicts moved it, so the cut of its day must be asked for
        seen["cleaned_labels()"] = model.cleaned_labels(max_confidence=0.5)
    seen |= {key: value for key, value in vars(model).items() if not key.startswith("_")}
    if noise := getattr(model, "noise_model_", None):
        seen["noise model"] = {key: getattr(noise, key) for key in NOISE_ATTRIBUTES}
    if isinstance(model, TablePreprocessor):
        seen["get_feature_names_out()"] = model.get_feature_names_out()
    if isinstance(model, Pipeline):
        seen["last step"] = {k: v for k, v in vars(model[-1]).items() if not k.startswith("_")}
    return plain(seen)


def write_tables():
    tags = [";".join(np.array(["rock", "live", "ballad"])[row == 1]) for row in Y]
    TABLE.assign(id=INDEX, tags=tags).to_csv("songs.csv", index=False, sep="\t", decimal=",")
    shows = pd.DataFrame(
        {
            "show_id": [f"s{i}" for i in range(len(X))],
            "size": X[:, 0],
            "day": [f"{1 + i % 28:02}/{1 + i % 5:02}/2024" for i in range(len(X))],
            "is_new": np.where(X[:, 1] > 0, "yes", "no"),
            "kind": np.where(X[:, 2] > 0, "high", "low"),
            "tags": tags,
        }
    )
    shows.to_csv("shows.csv", index=False)
    # Only the model can tell that these dates have the day first.
    shows[:12].to_csv("new-shows.csv", index=False)


# By model: the arguments of `fit`, and the file to predict.
COMMANDS = {
    "command-line": (["songs.csv", "--decimal", ","], "songs.csv"),
    "command-line-dates": (["shows.csv"], "new-shows.csv"),
}


def observe_commands(path):
    """What the command line prints for a model that it wrote. It needs `write_tables`."""
    seen = {}
    _, table = COMMANDS[path.stem]
    for command, *flags in ("predict", "--scores"), ("evaluate",):
        with redirect_stdout(StringIO()) as printed:
            assert main([command, str(path), table, "--json", "-q", *flags]) == 0
        seen[command] = json.loads(printed.getvalue())
    return plain(seen)


def write_records(folder):
    def record(path, seen):
        content = {"scikit-learn": sklearn.__version__, "seen": seen}
        path.with_suffix(".json").write_text(json.dumps(content, separators=(",", ":")) + "\n")

    folder.mkdir(exist_ok=True)
    for name, model in fitted_models():
        if not (path := folder / f"{name}.fastml").exists():
            is_for_prediction = name.startswith("for-prediction")
            fastml.save_model(model, path, for_prediction=is_for_prediction)
            if is_for_prediction:
                model = fastml.load_model(path)
            record(path, observe(model, name))
            if name in ("random-40.frame", "refitted.dense", "search.table"):
                path.with_suffix(".pickle").write_bytes(pickle.dumps(model))
    for name, (arguments, _) in COMMANDS.items():
        if not (path := folder / f"{name}.fastml").exists():
            with TemporaryDirectory() as scratch, chdir(scratch):
                write_tables()
                assert main(["fit", *arguments, "--labels", "tags", "-o", str(path)]) == 0
                record(path, observe_commands(path))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write_records(Path(__file__).resolve().with_name(f"records_{FORMAT_VERSION}"))
