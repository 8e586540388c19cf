"""Back-propagation of the pairwise exponential loss."""

import numpy as np

from fastml._core.arrays import Bools, Floats, Indices, Matrix

__all__ = ["backpropagate"]


def backpropagate(
    X: Matrix, Y: Bools, order: Indices, hidden: Floats, output: Floats, learning_rate: float
) -> None:
    """Take one gradient step for each row of the CSR `X` in `order`, updating both layers in place.

    The last row of each layer is its bias. Every row in `order` has a true and a false label.
    """
    for row in order:
        entries = slice(X.indptr[row], X.indptr[row + 1])
        columns = np.append(X.indices[entries], -1)
        x = np.append(X.data[entries], 1)
        h = np.append(np.tanh(x @ hidden[columns]), 1)
        scores = np.tanh(h @ output)
        on = Y[row]
        # The sum over pairs of exp(false - true) is a product of two sums.
        terms = np.exp(np.where(on, -scores, scores))
        slopes = terms * np.where(on, -terms[~on].sum(), terms[on].sum()) / (on.sum() * (~on).sum())
        output_errors = slopes * (1 - scores**2)
        hidden_errors = (output[:-1] @ output_errors) * (1 - h[:-1] ** 2)
        output -= learning_rate * np.outer(h, output_errors)
        hidden[columns] -= learning_rate * np.outer(x, hidden_errors)
