"""The variables of a MATLAB file: SciPy reads up to version 7, and h5py reads version 7.3."""

import io
import struct
import zlib
from inspect import signature
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat, whosmat
from scipy.io.matlab import matfile_version, varmats_from_mat

from fastml._io.errors import damage_reported, file_error
from fastml._io.limits import check_cells, check_unpacked_size
from fastml._runtime.extras import require

_COMPRESSED = 15
_HDF5_MARK = b"\x89HDF"
# MATLAB puts a header of its own before HDF5's mark.
_HDF5_OFFSET = 512
_V5_HEADER_BYTES = 128
_V5_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
# zlib expands at most about a thousandfold, so a chunk unpacks to a few MB.
_CHUNK_BYTES = 4096


def read_variables(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        start = file.read(_HDF5_OFFSET + len(_HDF5_MARK))
    with damage_reported(path, "a MATLAB file"):
        if start.startswith(_HDF5_MARK) or start[_HDF5_OFFSET:] == _HDF5_MARK:
            return _read_hdf5(path)
        return _read_v5(path)


def _read_v5(path: Path) -> dict[str, Any]:
    _measure_compressed(path)
    with path.open("rb") as file:
        is_v5 = matfile_version(file)[0] == 1
        # One at a time: SciPy cannot list a MATLAB string, date or table, and calls each "None".
        parts = varmats_from_mat(file) if is_v5 else [("v4", io.BytesIO(path.read_bytes()))]
    streams = [stream for name, stream in parts if name not in ("", "None")]
    listed = [variable for stream in streams for variable in whosmat(stream)]
    check_cells(
        path, sum(prod(shape) for _, shape, kind in listed if kind not in ("sparse", "logical"))
    )
    # Cells and structs could hide any size, and hold nothing that is used.
    plain = [
        name for name, _, kind in listed if kind not in ("cell", "struct", "object", "function")
    ]
    as_arrays = {"spmatrix": False} if "spmatrix" in signature(loadmat).parameters else {}
    variables = loadmat(path, variable_names=plain, **as_arrays)
    return {name: variables.get(name, np.empty((), object)) for name, *_ in listed}


def _measure_compressed(path: Path) -> None:
    """SciPy unpacks in large steps, even to list the variables, so a bomb is caught before."""
    size = 0
    with path.open("rb") as file:
        order = _V5_BYTE_ORDERS.get(file.read(_V5_HEADER_BYTES)[_V5_HEADER_BYTES - 2 :])
        if order is None:
            return
        while len(tag := file.read(8)) == 8:
            kind, n_bytes = struct.unpack(f"{order}II", tag)
            end = file.tell() + n_bytes
            if kind == _COMPRESSED:
                unpacker = zlib.decompressobj()
                while chunk := file.read(min(end - file.tell(), _CHUNK_BYTES)):
                    size += len(unpacker.decompress(chunk))
                    check_unpacked_size(path, size)
            file.seek(end)


def _read_hdf5(path: Path) -> dict[str, Any]:
    h5py = require("h5py", "files", "Reading a MATLAB v7.3 file")
    n_cells = 0

    def member(group: Any, name: str) -> Any:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise file_error(path, f"'{name}' is a link. Save the values themselves.")
        return group[name]

    def values(dataset: Any) -> Any:
        nonlocal n_cells
        if dataset.external or dataset.is_virtual:
            raise file_error(
                path, f"'{dataset.name}' is kept in another file. Save it in this one."
            )
        if dataset.dtype.kind not in "biuf" or dataset.attrs.get("MATLAB_class") == b"char":
            return np.empty((), object)
        n_cells += prod(dataset.shape)
        check_cells(path, n_cells)
        return dataset[()].T  # MATLAB stores by columns

    def part(node: Any, name: str) -> Any:
        """A sparse matrix of zeros lacks some of its parts."""
        return values(member(node, name)) if name in node else np.empty(0)

    def variable(node: Any) -> Any:
        if isinstance(node, h5py.Dataset):
            return values(node)
        if "MATLAB_sparse" not in node.attrs:
            return np.empty((), object)
        data = part(node, "data")
        rows = part(node, "ir")
        starts = part(node, "jc")
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        return sparse.csc_array((data, rows.astype(np.int64), starts.astype(np.int64)), shape)

    with h5py.File(path, "r") as file:
        return {name: variable(member(file, name)) for name in file if not name.startswith("#")}
