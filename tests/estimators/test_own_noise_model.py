"""A noise model of one's own, through the public base class."""

import numpy as np
from numpy.testing import assert_array_equal

from fastml import NoiseAwareClassifier, datasets
from fastml.noise import NoiseModel


class ByLabel(NoiseModel):
    """Each label's tags are true as often as its other checked ones were."""

    def posterior(self, table, verdicts):
        rows, labels, is_true = verdicts.take(table.tags[verdicts.rows, verdicts.labels])
        n_true = np.bincount(labels, is_true, len(table.rates)) + 1
        n_checked = np.bincount(labels, minlength=len(table.rates)) + 2
        proba = np.where(table.tags, n_true / n_checked, 0.001)
        proba[rows, labels] = (n_true[labels] - is_true) / (n_checked[labels] - 1)
        return proba, len(rows) > 0


def test_it_gets_the_intervals_the_cleaning_and_the_updates():
    data = datasets.make_multilabel(800, random_state=0)
    tags = data.Y.copy()
    tags[:, -1] = 1
    verified = {row: np.flatnonzero(data.Y[row]) for row in range(80)}
    model = NoiseAwareClassifier(noise_model=ByLabel, random_state=0)
    model.fit(data.X, tags, verified=verified)
    low, high = model.noise_model_.false_share_interval
    assert low < 1 - data.Y.sum() / tags.sum() < high
    assert_array_equal(model.cleaned_labels()[80:], data.Y[80:] * [1, 1, 1, 1, 0])
    assert len(np.unique(model.noise_model_.update({}).proba)) == 2
