"""``fastml demo``: the methods on real images, with no files and no network."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from fastml import auditing, datasets, metrics
from fastml._runtime.extras import require
from fastml._runtime.text_table import format_table
from fastml.cli._review import serve
from fastml.multilabel import SWIM
from fastml.partial import PMLLD, NoiseAwareClassifier

_METRICS = ("average_precision", "ranking_loss", "one_error", "hamming_loss", "micro_f1")
_FALSE_CANDIDATE_RATE = 0.2


def run(arguments: Namespace) -> None:
    train, test = datasets.make_digit_mosaics(random_state=0)
    assert train.Y is not None
    candidates = datasets.add_label_noise(
        train.Y, false_candidate_rate=_FALSE_CANDIDATE_RATE, random_state=0
    )
    if arguments.review:
        _review(replace(train, Y=candidates))
        return
    print(
        f"Which digits are in each image? {len(candidates):,} training images hold "
        f"{train.Y.sum(axis=1).mean():.1f} handwritten digits each,\nbut are tagged with "
        f"{candidates.sum(axis=1).mean():.1f}. The models see only those tags, and are scored "
        f"against\nthe true digits of {len(test.X):,} other images.\n"
    )
    print("Preparing the kernels (they compile on the first run only)...\n", file=sys.stderr)
    models = [SWIM(), PMLLD(random_state=0), NoiseAwareClassifier(random_state=0)]
    for model in models[:2]:
        model.fit(train.X[:50], candidates[:50]).predict(test.X[:5])

    def row(name: str, scores: Any, predicted: Any, times: list[str]) -> list[str]:
        results = metrics.evaluate(test.Y, scores, predicted)
        return [name, *(f"{results[metric]:.3f}" for metric in _METRICS), *times]

    frequencies = np.tile(candidates.mean(axis=0) - 0.5, (len(test.X), 1))
    rows = [row("label frequency", frequencies, frequencies > 0, ["", ""])]
    for model in models:
        start = perf_counter()
        model.fit(train.X, candidates)
        fitted = perf_counter()
        scores = model.decision_function(test.X)
        times = [f"{fitted - start:.2f} s", f"{perf_counter() - fitted:.2f} s"]
        rows.append(row(type(model).__name__, scores, model.predict(test.X), times))
    header = ["method", *(metric.replace("_", " ") for metric in _METRICS), "fit", "predict"]
    print(format_table(header, rows))

    suspects = models[-1].suspect_labels()
    n_right = sum(not train.Y[suspect.row, suspect.label] for suspect in suspects)
    print(
        f"\nThe audit flags {len(suspects):,} training tags. {n_right:,} of them are indeed false, "
        f"out of {(candidates > train.Y).sum():,} false tags in all."
    )
    print("To check such tags yourself in the browser: fastml demo --review", file=sys.stderr)


def _review(data: datasets.Dataset) -> None:
    """Its verdicts go to a temporary folder."""
    require("flask", "review", "The review page")
    pillow = require("PIL.Image", "review", "The demo's images")
    report = auditing.audit(data)
    report._rows._shown = []  # the image says more than its pixels' values
    with TemporaryDirectory() as folder:

        def image_of(row: int) -> Path:
            path = Path(folder, f"{row}.png")
            if not path.exists():
                pixels = (255 - 255 * data.X[row].reshape(8, 24)).astype(np.uint8)
                pillow.fromarray(pixels).resize((480, 160), pillow.BICUBIC).save(path)
            return path

        review = auditing.Review(report, Path(folder, "verdicts.csv"))
        serve(review, title="Which digits are in the image?", image_of=image_of)
