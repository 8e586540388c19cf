"""Chooses the reader for each file."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeAlias

from fastml.datasets._arff import read_arff
from fastml.datasets._dataset import Dataset
from fastml.datasets._errors import file_error
from fastml.datasets._label_columns import LabelChoice, check_label_choice
from fastml.datasets._mat import read_mat
from fastml.datasets._stack import stack

PathLike: TypeAlias = str | os.PathLike[str]

_READERS: dict[str, Callable[[Path, LabelChoice | None], Dataset]] = {
    ".arff": read_arff,
    ".mat": read_mat,
}


def load(
    path: PathLike | Iterable[PathLike], *, labels: PathLike | Iterable[str] | int | None = None
) -> Dataset:
    """Read a multi-label data set from ARFF or MATLAB files.

    Parameters
    ----------
    path : path or list of paths
        An ``.arff`` or ``.mat`` file, or several with the same columns, whose rows are stacked.
        Of exactly two files, the first is the training set and sets `n_train`.
    labels : path, list of str or int, optional
        The label columns of an ARFF file: Mulan's XML file, their names, or a count (``n`` for
        the first n columns, ``-n`` for the last n, 0 for none). By default the XML file beside
        the ARFF file is used, or else MEKA's ``-C n`` in the relation's name.

    Returns
    -------
    Dataset
        Sparse files give a sparse `X`. Labels are in the file's column order, whatever their
        order in `labels`. Nominal features are one-hot, unless they are binary.

    Raises
    ------
    ValueError
        If a file is broken or ambiguous. The message gives the place, the cause and the cure.
    OSError
        If a file cannot be opened.

    Examples
    --------
    >>> data = load(["scene-train.arff", "scene-test.arff"])  # doctest: +SKIP
    >>> data  # doctest: +SKIP
    Dataset(2407 rows, 294 features, 6 labels, n_train=1211)
    """
    files = _check_paths(path)
    choice = check_label_choice(labels)
    return stack([_read(file, choice) for file in files], [str(file) for file in files])


def _check_paths(path: PathLike | Iterable[PathLike]) -> list[Path]:
    paths = list(path) if isinstance(path, Iterable) and not isinstance(path, str) else [path]
    files = [Path(one).expanduser() for one in paths if isinstance(one, str | os.PathLike)]
    if not files or len(files) < len(paths) or hasattr(path, "read"):
        raise ValueError(f"path must be a file's path or a list of such paths, not {path!r}.")
    return files


def _read(path: Path, labels: LabelChoice | None) -> Dataset:
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        problem = (
            f"the name must end in {' or '.join(_READERS)}, which tells the format. "
            "Unpack, convert or rename the file."
        )
        raise file_error(path, problem)
    return reader(path, labels)
