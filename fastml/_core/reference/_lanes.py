"""The scores of a tree's nodes."""

import numpy as np
from numpy.typing import NDArray

from fastml._core.arrays import Indices, Matrix


def child_scores(
    X: Matrix,
    weights: Matrix,
    intercepts: NDArray[np.float32],
    starts: Indices,
    rows: Indices,
    nodes: Indices,
    width: int,
) -> NDArray[np.float32]:
    """For each pair of a row and a node, the scores of the node's children, padded with -inf.

    The children of node k are the rows starts[k]:starts[k + 1] of `weights`.
    """
    out = np.full((len(rows), width), -np.inf, np.float32)
    for node in np.unique(nodes):
        pairs = nodes == node
        children = slice(starts[node], starts[node + 1])
        scores = (X[rows[pairs]] @ weights[children].T).toarray() + intercepts[children]
        out[pairs, : scores.shape[1]] = scores
    return out
