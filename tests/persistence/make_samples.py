"""Adds a sample file, with its scores, for each model below that has none in the current format.

Samples are never rewritten: they stand for the files that users hold.
"""

import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

import fastml
from fastml.persistence._archive import FORMAT_VERSION
from fastml.preprocessing import TablePreprocessor

ROWS = np.arange(60)
X = np.sin(np.outer(ROWS, [1.0, 0.37, 2.1, 0.11])).round(3)
Y = ((X[:, :3] > 0.2) | (np.add.outer(ROWS, [0, 2, 3]) % 5 == 0)).astype(int)
INPUTS = {
    "dense": X,
    "sparse": sparse.csr_array(X * (X > 0.7)),
    "table": np.array(
        [
            [a if i % 7 else np.nan, "hl"[int(b > 0)], f"word{i % 9} and w{int(c > 0)} x y"]
            for i, (a, b, c, _) in enumerate(X)
        ],
        dtype=object,
    ),
}


def models():
    """By file name, whose last part names the input."""
    for cls in (getattr(fastml, name) for name in fastml.__all__):
        if hasattr(cls, "fit"):
            seed = {"random_state": 0} if "random_state" in cls().get_params() else {}
            yield f"{cls.__name__}.dense", cls(**seed)
            yield f"{cls.__name__}.sparse", cls(**seed)
    yield (
        "low-rank.dense",
        fastml.NoiseAwareClassifier(rank=9, random_state=np.random.RandomState(0)),
    )
    for scorer in "linear", "tree":
        yield f"{scorer}-scorer.dense", fastml.NoiseAwareClassifier(scorer=scorer, random_state=0)
    yield "hierarchy.dense", fastml.NoiseAwareClassifier(hierarchy=[(0, 1)], random_state=0)
    yield "deep-tree.dense", fastml.LabelTree(leaf_size=2, random_state=0)
    yield "pipeline.table", make_pipeline(TablePreprocessor(), fastml.PMLLD(random_state=0))


def output(model, name):
    if is_classifier(model):
        return model.decision_function(INPUTS[name.split(".")[1]])
    return model.label_distributions_


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for name, model in models():
        if not (path := folder / f"{name}.fastml").exists():
            model.fit(INPUTS[name.split(".")[1]], Y)
            fastml.save_model(model, path, label_names=["a", "b", "c"], for_prediction=False)
            np.save(folder / f"{name}.npy", output(model, name))
