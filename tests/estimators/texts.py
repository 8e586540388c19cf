"""Generated text, in which each label has words of its own."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize


def make_texts(n_rows, n_labels, n_words=1500):
    """Sparse features and sparse labels, two labels a row at most, of which few are common."""
    rng = np.random.default_rng(0)
    own_words = rng.integers(n_words, size=(n_labels, 5))
    labels = (n_labels * rng.random((n_rows, 2)) ** 2).astype(int)
    words = own_words[labels.repeat(4, axis=1), rng.integers(5, size=(n_rows, 8))]
    words = np.hstack([words, rng.integers(n_words, size=(n_rows, 6))])

    def counts(columns, width):
        starts = np.arange(n_rows + 1) * columns.shape[1]
        matrix = sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), (n_rows, width))
        matrix.sum_duplicates()
        return matrix

    return sparse.csr_array(normalize(counts(words, n_words))), counts(labels, n_labels) > 0
