"""A multi-label set made from the handwritten digits that scikit-learn ships."""

import numpy as np
from sklearn.utils import check_random_state

from fastml._checks.validation import check_integer
from fastml._core.arrays import Floats, Indices
from fastml._io.dataset import Dataset
from fastml._runtime.memory import require_memory

_SIDE = 8
_PANELS = 3
_DIGITS = 10
_FULL_INK = 16
_TRAINING_SHARE = 2 / 3


def make_digit_mosaics(
    n_train: int = 2000,
    n_test: int = 1000,
    *,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[Dataset, Dataset]:
    """Compose images of one to three different handwritten digits, labelled with those digits.

    An image is three 8 x 8 panels side by side, each blank or holding one of the images of
    `sklearn.datasets.load_digits`. No source image is used in both sets. Nothing is downloaded.

    Parameters
    ----------
    n_train : int, default=2000
        The number of training images.
    n_test : int, default=1000
        The number of test images.
    random_state : int, RandomState or None, default=None
        Pass an int for the same result on every call.

    Returns
    -------
    train, test : Dataset
        Each has 192 features from 0 to 1 and the labels "0" to "9".
        ``train.X[i].reshape(8, 24)`` is an image.

    Examples
    --------
    >>> train, test = make_digit_mosaics(random_state=0)
    >>> test
    Dataset(1000 rows, 192 features, 10 labels)
    """
    from sklearn.datasets import load_digits  # slow to import, and needed nowhere else

    n_train = check_integer(n_train, "n_train", low=1)
    n_test = check_integer(n_test, "n_test", low=1)
    require_memory(
        16 * (n_train + n_test) * _PANELS * _SIDE**2,
        f"Composing {n_train + n_test:,} images",
        "Ask for fewer images.",
    )
    random = check_random_state(random_state)
    source = load_digits()
    images = source.images / _FULL_INK
    train, test = np.split(random.permutation(len(images)), [int(_TRAINING_SHARE * len(images))])
    return (
        _compose(n_train, images[train], source.target[train], random),
        _compose(n_test, images[test], source.target[test], random),
    )


def _compose(
    n_rows: int, images: Floats, digits: Indices, random: np.random.RandomState
) -> Dataset:
    shown = random.random_sample((n_rows, _DIGITS)).argsort(axis=1)[:, :_PANELS]
    panel_order = random.random_sample((n_rows, _PANELS)).argsort(axis=1)
    is_filled = panel_order < random.randint(1, _PANELS + 1, size=(n_rows, 1))
    pixels = np.zeros((n_rows, _SIDE, _PANELS, _SIDE))
    Y = np.zeros((n_rows, _DIGITS), dtype=np.int32)
    for digit in range(_DIGITS):
        rows, panels = np.nonzero(is_filled & (shown == digit))
        pixels[rows, :, panels] = images[random.choice(np.flatnonzero(digits == digit), len(rows))]
        Y[rows, digit] = 1
    return Dataset(
        pixels.reshape(n_rows, -1),
        Y,
        feature_names=[f"pixel_{y}_{x}" for y, x in np.ndindex(_SIDE, _PANELS * _SIDE)],
        label_names=[str(digit) for digit in range(_DIGITS)],
    )
