"""NetCDF, classic or 4, as xarray opens it. HDF5 from other writers is passed on."""

from pathlib import Path
from typing import Any

from levar.io.formats.on_disk import LazyArray, Selection, as_key
from levar.io.read.choices import Choices, FileContentError
from levar.labelled.variable import Variable, inherited

_REFUSED = {b"\x0e\x03\x13\x01": "HDF4", b"CDF\x05": "CDF-5"}


class ClassicSource:
    def __init__(self, path: Path, name: str, variable: Any) -> None:
        self.path = path
        self.name = name
        self.shape = variable.shape
        self.dtype = variable.dtype.newbyteorder("=")
        self.chunks = (*[1] * (variable.ndim - 1), *variable.shape[-1:])

    def read(self, selection: Selection) -> Any:
        import xarray

        with xarray.open_dataset(self.path, engine="scipy", decode_cf=False) as dataset:
            return dataset.variables[self.name][as_key(selection)].values.astype(self.dtype)


def variables(path: Path, choices: Choices) -> list[Variable]:
    with path.open("rb") as file:
        start = file.read(4)
    if start in _REFUSED:
        raise FileContentError(f"{path.name} is {_REFUSED[start]}. Save it as NetCDF-4 or GeoTIFF.")
    if start.startswith(b"CDF"):
        return _described(path, None, choices)
    import h5py

    from levar.io.formats import hdf5

    with h5py.File(path, "r") as file:
        if "_NCProperties" in file.attrs:
            return _described(path, file, choices)
    return hdf5.variables(path, choices)


def _described(path: Path, file: Any, choices: Choices) -> list[Variable]:
    """The values are read without xarray where possible, which would hold the file open."""
    import xarray

    from levar.io.formats import hdf5

    if file is None:
        groups = {"/": xarray.open_dataset(path, engine="scipy", decode_cf=False)}
    else:
        for stored in hdf5.datasets(file):
            hdf5.load_filters(path, stored)
        # open_groups overlooks decode_cf.
        steps = "mask_and_scale concat_characters decode_times decode_timedelta decode_coords"
        undecoded = dict.fromkeys(steps.split(), False)
        groups = xarray.open_groups(path, engine="h5netcdf", phony_dims="sort", **undecoded)
    found = []
    try:
        for group, dataset in groups.items():
            for short, each in dataset.variables.items():
                name = f"{group}/{short}".strip("/")
                # GDAL hangs the CRS on a single character.
                if (each.size > 1 and each.dtype.kind not in "biufcOU") or not each.size:
                    continue
                if each.ndim < 2 or each.size == 1:
                    array = each.values
                elif file is None:
                    array = LazyArray(ClassicSource(path, name, each))
                else:
                    array = hdf5.array_of(path, file[name], choices)
                attributes = inherited(groups["/"].attrs | dataset.attrs) | each.attrs
                found.append(Variable(name, array, attributes, each.dims, netcdf=True))
    finally:
        for dataset in groups.values():
            dataset.close()
    return found
