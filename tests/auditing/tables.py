"""Tables whose false tags follow the features, and a simulated reviewer for them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fastml import datasets

NAMES = np.array(["ash", "beech", "cedar", "oak"])


def woods(n_rows=900, seed=0, is_clean=False):
    """A label is true above one threshold, and tagged above a lower one."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4)).round(4)
    strength = X + 0.3 * random.normal(size=X.shape)
    truth = strength > 0.8
    tags = truth if is_clean else strength > 0
    return pd.DataFrame(X, columns=list("wxyz")).assign(
        id=[f"{seed}-{row}" for row in range(n_rows)], tags=joined(tags), truth=joined(truth)
    )


def joined(Y):
    return [";".join(NAMES[row > 0]) for row in Y]


def load(frame):
    return datasets.load(frame.reset_index(drop=True), labels="tags", true_labels="truth")


def row_of(report, verdict):
    ids = report.data.ids
    return ids.index(verdict.id) if ids else int(verdict.id) - 1


def check(report, n_rows):
    truth = report.data.Y_true
    return [
        replace(one, true_tags=NAMES[truth[row_of(report, one)] > 0].tolist(), checked="all")
        for one in report.next_batch(n_rows)
    ]


def n_wrong(data):
    return np.sum(data.Y != data.Y_true)
