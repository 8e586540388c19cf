"""Several raters' tags, as `y`."""

from typing import Any

from fastml._checks.validation import count_rows
from fastml._io.ratings.names import find_item_column, find_rater_column
from fastml._runtime.sharing import is_dask
from fastml.datasets import read_ratings
from fastml.tags import Ratings


def holds_ratings(y: Any) -> bool:
    """Whether it is `Ratings`, or a frame of them. A frame of flags may have a label "worker"."""
    if isinstance(y, Ratings):
        return True
    names = [str(name) for name in getattr(y, "columns", ())]
    rater = find_rater_column(names)
    if rater is None:
        return False
    is_flag = not is_dask(y) and set(y[rater]) <= {-1, 0, 1}
    item = find_item_column(names)
    return not is_flag or (item is not None and not set(y[item]) <= {-1, 0, 1})


def as_ratings(y: Any, X: Any) -> Ratings:
    """A frame names the rows by the index of `X`, or if that has none, by their positions."""
    if isinstance(y, Ratings):
        return y
    ids = X.index if hasattr(X, "iloc") else range(count_rows(X))
    return read_ratings(y.compute() if is_dask(y) else y, ids)
