"""The results folder: a JSON file for each finished cell, named by a hash of what decides it."""

import json
import sys
from pathlib import Path
from pickle import PicklingError

import joblib
from scipy import sparse

from fastml import __version__
from fastml._runtime.atomic import PathLike, atomic_write, check_writable
from fastml.datasets import Dataset
from fastml.model_selection._cell import Cell, Record

FORMAT = "fastml-cell"
FORMAT_VERSION = 1
_KEY_DIGITS = 40
_NEEDED = {"dataset", "noise", "method", "repeat", "fold", "error", "average_precision"}


class ResultStore:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        check_writable(self.folder / "cell.json")

    def read(self, key: str) -> Record | None:
        """The stored record. A file that is missing or damaged means computing it again."""
        return _read_cell(self.folder / f"{key}.json")

    def write(self, key: str, record: Record) -> None:
        content = {"format": FORMAT, "format_version": FORMAT_VERSION, "record": record}
        with atomic_write(self.folder / f"{key}.json") as file:
            file.write(json.dumps(content, indent=1).encode())


def load_results(results_dir: PathLike) -> list[Record]:
    """Every record in a folder that `compare` wrote to, under this or any earlier release.

    ``Comparison(records)`` gives their tables and tests. If the folder has served several studies,
    first keep the records of one, for example by their "fastml_version" or "seed".
    """
    folder = Path(results_dir).expanduser()
    records = []
    for path in sorted(folder.glob("[0-9a-f]" * _KEY_DIGITS + ".json")):
        record = _read_cell(path)
        if record is None:
            raise ValueError(f"{path} is damaged. Delete it, or run its study again.")
        records.append(record)
    if not records:
        raise FileNotFoundError(f"{folder} holds no results. Give the results_dir of a study.")
    return sorted(
        records, key=lambda r: (r["dataset"], r["noise"] or 0, r["method"], r["repeat"], r["fold"])
    )


def _read_cell(path: Path) -> Record | None:
    try:
        stored = json.loads(path.read_bytes())
        is_newer = stored["format_version"] > FORMAT_VERSION
        record = {} if is_newer else dict(stored["record"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    if is_newer:
        raise ValueError(f"{path} is from a newer fastml. Upgrade, or use another folder.")
    return record if record.keys() >= _NEEDED else None


def data_key(data: Dataset) -> str:
    X = data.X
    if sparse.issparse(X):
        X = (X.data, X.indices, X.indptr, X.shape)
    return joblib.hash((X, data.Y, data.Y_true), "sha1", coerce_mmap=True)


def cell_key(cell: Cell, place: Record) -> str:
    """`place` is the cell's record before it runs: its names, and the hash of its data."""
    parts = [cell.estimator, *cell.estimator.get_params().values()]
    packages = sorted({"sklearn", *(type(part).__module__.partition(".")[0] for part in parts)})
    versions = [str(getattr(sys.modules.get(name), "__version__", "")) for name in packages]
    try:
        return joblib.hash((vars(cell), repr(place), __version__, versions), "sha1")
    except (PicklingError, AttributeError, TypeError) as error:
        raise ValueError(
            f"{cell.estimator} cannot be recognised in a results folder ({error}). Replace any "
            "lambda or local function by one that a module defines."
        ) from None
