"""Simulated raters, who miss true labels and tick false ones at flat rates."""

import numpy as np
import pandas as pd

from fastml import datasets

N_ROWS = 600
DATA = datasets.make_multilabel(N_ROWS, n_features=6, n_labels=5, cardinality=1.2, random_state=0)
X = DATA.X
TRUTH = DATA.Y > 0
LABELS = ["a", "b", "c", "d", "<e>"]


def rater(seed, misses=0.25, strays=0.05, follows=TRUTH):
    draws = np.random.default_rng(seed).random(follows.shape)
    return np.where(follows, draws > misses, draws < strays)


PEOPLE = {"ann": rater(1), "bo": rater(2), "cy": rater(3)}


def frame_of(raters):
    parts = [
        pd.DataFrame(ticks.astype(int), columns=LABELS).assign(row=range(N_ROWS), rater=name)
        for name, ticks in raters.items()
    ]
    return pd.concat(parts, ignore_index=True)


def ratings_of(raters):
    return datasets.read_ratings(frame_of(raters), range(N_ROWS))


def n_wrong(labels):
    return np.count_nonzero(np.asarray(labels) != TRUTH)
