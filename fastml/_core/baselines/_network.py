"""Back-propagation of the pairwise exponential loss."""

import numpy as np

from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._core.jit import kernel, subroutine


def backpropagate(
    X: Matrix, Y: Bools, order: Indices, hidden: Floats, output: Floats, learning_rate: float
) -> None:
    # In batches, so that Ctrl-C is handled between them.
    work = hidden.shape[1] * (X.nnz + len(Y) * Y.shape[1])
    for part in np.array_split(order, 1 + work // 10**8):
        _descend(X.data, X.indices, X.indptr, Y, part, hidden, output, learning_rate)


@kernel
def _descend(
    values: Floats,
    columns: Indices,
    starts: Indices,
    Y: Bools,
    order: Indices,
    hidden: Floats,
    output: Floats,
    rate: float,
) -> None:
    n_hidden = hidden.shape[1]
    n_labels = output.shape[1]
    h = np.ones(n_hidden + 1)
    hidden_steps = np.empty(n_hidden)
    scores = np.empty(n_labels)
    steps = np.empty(n_labels)
    for row in order:
        h[:n_hidden] = 0.0
        _add(h, 1.0, hidden[-1], n_hidden)
        for entry in range(starts[row], starts[row + 1]):
            _add(h, values[entry], hidden[columns[entry]], n_hidden)
        scores[:] = 0.0
        for unit in range(n_hidden + 1):
            if unit < n_hidden:
                h[unit] = np.tanh(h[unit])
            _add(scores, h[unit], output[unit], n_labels)
        sum_on = 0.0
        sum_off = 0.0
        n_on = 0.0
        for label in range(n_labels):
            scores[label] = np.tanh(scores[label])
            steps[label] = np.exp(-scores[label] if Y[row, label] else scores[label])
            sum_on += steps[label] * Y[row, label]
            sum_off += steps[label] * (not Y[row, label])
            n_on += Y[row, label]
        for label in range(n_labels):
            others = sum_off if Y[row, label] else -sum_on
            steps[label] *= rate * others / (n_on * (n_labels - n_on)) * (1 - scores[label] ** 2)
        for unit in range(n_hidden):
            backpropagated = 0.0
            for label in range(n_labels):
                backpropagated += output[unit, label] * steps[label]
            hidden_steps[unit] = backpropagated * (1 - h[unit] ** 2)
        for unit in range(n_hidden + 1):
            _add(output[unit], h[unit], steps, n_labels)
        _add(hidden[-1], 1.0, hidden_steps, n_hidden)
        for entry in range(starts[row], starts[row + 1]):
            _add(hidden[columns[entry]], values[entry], hidden_steps, n_hidden)


@subroutine
def _add(target: Floats, factor: float, vector: Floats, size: int) -> None:
    for index in range(size):
        target[index] += factor * vector[index]
