"""HDF5 files that NetCDF did not write, and the values of those that it did."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from levar.io.formats.on_disk import LazyArray, RawSource, Selection, Source, as_key
from levar.io.read.choices import Choices, FileContentError
from levar.labelled.variable import Variable, inherited, marks_gaps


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
            load_filters(self.path, dataset := file[self.name])
            return dataset[as_key(selection)]


def load_filters(path: Path, dataset: h5py.Dataset) -> None:
    """Make the filters that compressed `dataset` known to HDF5."""
    layout = dataset.id.get_create_plist()
    for code, _, _, name in map(layout.get_filter, range(layout.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            import hdf5plugin  # noqa: F401

        if not h5py.h5z.filter_avail(code):
            raise FileContentError(
                f"{path.name} is compressed with HDF5 filter {code} {name.decode()[:40]}, which "
                "levar lacks. Save it with gzip or Zstandard."
            )


def variables(path: Path, choices: Choices) -> list[Variable]:
    with h5py.File(path, "r") as file:
        found = _members(file)
        # Instruments keep such things as their map info in texts of their own.
        shared = {_short(item): np.ravel(item[()])[0] for item in found if _is_text(item)}
        groups = {"": shared | inherited(_attributes(file))}
        for group in (item for item in found if isinstance(item, h5py.Group)):
            above = groups[group.name.rpartition("/")[0]]
            groups[group.name] = above | inherited(_attributes(group))
        netcdf = path.suffix.lower() in (".nc", ".nc4")
        described = []
        for dataset in filter(_is_variable, found):
            attributes = groups[dataset.name.rpartition("/")[0]] | _attributes(dataset)
            if not netcdf and dataset.dtype.kind in "iuf" and marks_gaps(dataset.fillvalue):
                attributes.setdefault("_FillValue", dataset.fillvalue)
            array = array_of(path, dataset, choices)
            names = _axis_names(dataset)
            described.append(Variable(dataset.name.lstrip("/"), array, attributes, names, netcdf))
        return described


def _is_variable(item: Any) -> bool:
    """Numbers, or a text that carries the CRS; not NetCDF's empty dataset for a dimension."""
    wanted = _holds_numbers(item) or (_is_text(item) and "grid_mapping_name" in item.attrs)
    return wanted and "not a netCDF variable" not in str(item.attrs.get("NAME"))


def datasets(file: h5py.File) -> list[h5py.Dataset]:
    """Every dataset of numbers, in any group."""
    return list(filter(_holds_numbers, _members(file)))


def _members(file: h5py.File) -> list[Any]:
    found: list[Any] = []
    file.visititems(lambda _, item: found.append(item))
    return found


def _holds_numbers(item: Any) -> bool:
    if not (isinstance(item, h5py.Dataset) and item.size):
        return False
    return item.dtype.kind in "biufc" or item.dtype.names == ("real", "imag")


def _is_text(item: Any) -> bool:
    is_one = isinstance(item, h5py.Dataset) and item.size == 1
    return is_one and h5py.check_string_dtype(item.dtype) is not None


def _short(item: h5py.HLObject) -> str:
    return item.name.rpartition("/")[2]


def array_of(path: Path, dataset: h5py.Dataset, choices: Choices) -> np.ndarray | LazyArray:
    if dataset.ndim == 0 or (dataset.nbytes <= 2**16 and not choices.lazy):
        load_filters(path, dataset)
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
    return tuple(axis.label or (_short(axis[0]) if len(axis) else "") for axis in dataset.dims)
