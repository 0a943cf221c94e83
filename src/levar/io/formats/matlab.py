"""MATLAB files: v5 to v7 through SciPy, v7.3 through h5py."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from levar.io.read.choices import Choices
from levar.labelled.variable import Variable

USUAL_BAND_AXIS = 2

_HDF5_SIGNATURE = b"\x89HDF"
_MOST_SPARSE_PIXELS = 2**28


def variables(path: Path, choices: Choices) -> list[Variable]:
    """The arrays of numbers, with their axes in MATLAB's order."""
    with path.open("rb") as file:
        start = file.read(516)
        if _HDF5_SIGNATURE in (start[:4], start[512:]):
            return _version_73(path, choices)
        from scipy.io import loadmat

        file.seek(0)
        stored = loadmat(file)
    return [
        variable
        for name, value in stored.items()
        if not name.startswith("__")
        for variable in _unpacked(name, value)
    ]


def _unpacked(name: str, value: Any) -> Iterator[Variable]:
    """The arrays in a value, which may be a struct or a cell array."""
    if hasattr(value, "toarray"):  # a sparse truth map
        if value.shape[0] * value.shape[1] > _MOST_SPARSE_PIXELS:
            return
        value = value.toarray()
    if not isinstance(value, np.ndarray) or not value.size:
        return
    if value.dtype.kind in "biufc":
        yield Variable(name, value)
    elif value.dtype.names:
        for number, item in enumerate(value.ravel(order="F"), 1):
            prefix = name if value.size == 1 else f"{name}({number})"
            for field in value.dtype.names:
                yield from _unpacked(f"{prefix}.{field}", item[field])
    elif value.dtype.kind == "O":
        for number, item in enumerate(value.ravel(order="F"), 1):
            yield from _unpacked(f"{name}{{{number}}}", item)


def _version_73(path: Path, choices: Choices) -> list[Variable]:
    import h5py

    from levar.io.formats import hdf5

    found: list[Variable] = []
    with h5py.File(path, "r") as file:
        for dataset in hdf5.datasets(file):
            name = dataset.name.lstrip("/").replace("/", ".")
            if "." in name and "MATLAB_sparse" in dataset.parent.attrs:
                if name.endswith(".jc"):
                    found += _unpacked(name.removesuffix(".jc"), _sparse(dataset.parent))
            elif not (
                name.startswith("#subsystem#")
                or dataset.attrs.get("MATLAB_class") in (b"char", "char")
                or "MATLAB_empty" in dataset.attrs
            ):
                array = hdf5.array_of(path, dataset, choices)
                found.append(Variable(name, array.transpose(range(dataset.ndim)[::-1])))
    return found


def _sparse(group: Any) -> Any:
    """A sparse matrix of v7.3. One that is all zeros has only its column starts, `jc`."""
    from scipy.sparse import csc_array

    values, rows, starts = (np.asarray(group.get(name, [])) for name in ("data", "ir", "jc"))
    shape = (int(group.attrs["MATLAB_sparse"]), len(starts) - 1)
    matrix = csc_array((values, rows.astype(np.int64), starts.astype(np.int64)), shape)
    matrix.check_format()  # SciPy would otherwise trust the indices of a damaged file
    return matrix
