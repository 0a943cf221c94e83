"""HDF5 files, NetCDF-4 among them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from levar.io.formats.on_disk import LazyArray, RawSource, Selection, Source, as_key
from levar.io.read.choices import Choices
from levar.io.read.variable import Variable


class Hdf5Source:
    """A dataset that only the HDF5 library can decode."""

    def __init__(self, path: Path, dataset: h5py.Dataset) -> None:
        self.path = path
        self.name = dataset.name
        self.shape = dataset.shape
        self.dtype = dataset.dtype
        self.chunks = dataset.chunks or (1, *dataset.shape[1:])
        self.linked = dataset.is_virtual or bool(dataset.external)  # the data lie in other files

    def read(self, selection: Selection) -> np.ndarray:
        with h5py.File(self.path, "r") as file:
            return file[self.name][as_key(selection)]


def variables(path: Path, choices: Choices) -> list[Variable]:
    with h5py.File(path, "r") as file:
        shared = _attributes(file)
        return [
            Variable(
                dataset.name.lstrip("/"),
                array_of(path, dataset, choices),
                {**shared, **_attributes(dataset)},
                _axis_names(dataset),
            )
            for dataset in datasets(file)
            # NetCDF keeps an empty dataset for each dimension.
            if "not a netCDF variable" not in str(dataset.attrs.get("NAME"))
        ]


def datasets(file: h5py.File) -> list[h5py.Dataset]:
    """Every dataset of numbers, in any group."""
    found: list[Any] = []
    file.visititems(lambda _, item: found.append(item))
    return [
        item
        for item in found
        if isinstance(item, h5py.Dataset)
        and item.size
        and (item.dtype.kind in "biufc" or item.dtype.names == ("real", "imag"))
    ]


def array_of(path: Path, dataset: h5py.Dataset, choices: Choices) -> np.ndarray | LazyArray:
    if dataset.ndim == 0 or (dataset.nbytes <= 2**16 and not choices.lazy):
        return np.asarray(dataset[()])  # cheaper than opening the file again
    source: Source
    plain = dataset.id.get_storage_size() == dataset.nbytes and dataset.id.get_offset()
    if plain and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype):
        source = RawSource(path, plain, dataset.shape, dataset.dtype)  # threads need not queue
    else:
        source = Hdf5Source(path, dataset)
    return LazyArray(source)


def _attributes(item: h5py.HLObject) -> dict[str, Any]:
    found = {}
    for name in item.attrs:
        with suppress(OSError, TypeError):  # of a type that NumPy lacks
            found[name] = item.attrs[name]
    return found


def _axis_names(dataset: h5py.Dataset) -> tuple[str, ...]:
    if not {"DIMENSION_LABELS", "DIMENSION_LIST"} & set(dataset.attrs):
        return ()
    return tuple(
        axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "")
        for axis in dataset.dims
    )
