"""From an `xarray.DataArray` to a scene, and from a score back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from levar.base import limits
from levar.base.arrays import Array, as_array, is_dask
from levar.georeference import Georeference
from levar.labelled import conventions
from levar.labelled.variable import RANGE_NAMES, Variable, role_of


@dataclass(frozen=True)
class Coordinates:
    """The axes of a score, the order in which its image had them, and their coordinates."""

    dims: tuple[str, ...]
    given_order: tuple[str, ...]
    coords: dict[str, Any]


def is_labelled(data: object) -> bool:
    """Tell a DataArray without paying for the import of xarray."""
    return all(hasattr(data, name) for name in ("dims", "coords", "encoding", "dtype"))


def scene_arguments(array: Any, channel_axis: int | None = None) -> dict[str, Any]:
    """The keywords of `Scene` for a DataArray. It is not changed, and a lazy one stays lazy."""
    if array.chunks is None and "source" in array.encoding and array.nbytes > limits.LAZY_BYTES:
        array = array.chunk("auto")
    if array.ndim < 2 or channel_axis not in (None, *range(-array.ndim, array.ndim)):
        fault = "An image needs rows and columns" if array.ndim < 2 else f"No axis {channel_axis}"
        raise ValueError(f"{fault}: the array has the dimensions {array.dims}.")
    dims = tuple(map(str, array.dims))
    notes = list[str]()
    from_netcdf = bool(re.search(r"\.nc4?$", str(array.encoding.get("source"))))
    attributes = dict(_attributes(array))
    # rioxarray gives the whole array the tags of its first band.
    first_only = "band" in array.dims and array.sizes["band"] > 1
    for name in ("wavelength", "bbl"):
        if first_only and np.size(conventions.listed(attributes.get(name, ()))) == 1:
            del attributes[name]
            if name not in array.coords:
                notes.append(f"The array has only its first band's {name}. For all, pass the file.")
    image = Variable(str(array.name or ""), as_array(array.data), attributes, dims, from_netcdf)
    others = [
        Variable(str(name), each.values, dict(each.attrs), tuple(map(str, each.dims)))
        for name, each in array.coords.items()
    ]
    axes = conventions.find_axes(image, others, channel_axis, notes)
    if axes is None:
        raise ValueError(
            f"Nothing says which of the dimensions {array.dims} holds the bands. Name it "
            '"band" or "wavelength", or pass channel_axis.'
        )
    data = axes.arranged(image.array)
    nodata, unify = image.missing()
    if unify:
        data = data.map_blocks(unify) if is_dask(data) else unify(data)
    kept = tuple(array.dims[axis] for axis in (*axes.planes, *axes.grid))
    spare = {dim: 0 for at, dim in enumerate(array.dims) if at not in axes.order}
    coords = array.isel(spare).coords
    with_colour = None if axes.planes else conventions.pixels_with_colour(data, nodata)
    return {
        **conventions.facts(image, conventions.beside(image, others, axes), axes, notes),
        "data": axes.with_band(data),
        "nodata": nodata if with_colour is None else None,
        "valid": with_colour,
        "name": image.name or "image",
        "notes": tuple(notes),
        "coordinates": Coordinates(
            kept,
            tuple(dim for dim in array.dims if dim in kept),
            {name: each.variable for name, each in coords.items() if {*each.dims} <= {*kept}},
        ),
    }


def aligned(
    flags: Any, coordinates: Coordinates | None = None, place: Georeference | None = None
) -> Any:
    """A mask that is a DataArray too, laid out as the scene is. Its no-data marks nothing."""
    if not is_labelled(flags):
        return flags
    own_dims = coordinates.dims if coordinates else ()
    spare = [dim for dim in flags.dims if flags.sizes[dim] == 1 and role_of(dim) == "band"]
    flags = flags.squeeze(spare)  # rioxarray gives even a mask a band axis
    if {*flags.dims} <= {*own_dims}:
        flags = flags.transpose(*own_dims, missing_dims="ignore")
    elif (coordinates or place) and [*map(role_of, flags.dims[-2:])] == ["col", "row"]:
        flags = flags.transpose(..., flags.dims[-1], flags.dims[-2])
    wanted = {name: each.values for name, each in coordinates.coords.items()} if coordinates else {}
    if place and place.transform and flags.ndim > 1:
        down, across = flags.dims[-2:]
        rows, columns = flags.shape[-2:]
        wanted.setdefault(down, place.xy([0, rows - 1], 0)[1])
        wanted.setdefault(across, place.xy(0, [0, columns - 1])[0])
    for dim in {*flags.dims} & {*flags.coords} & {*wanted}:
        if _run_against(flags[dim].values, wanted[dim], dim):
            flags = flags.isel({dim: slice(None, None, -1)})
    return np.nan_to_num(Variable("", flags.values, dict(_attributes(flags))).values)


def _run_against(own: np.ndarray, other: np.ndarray, name: str) -> bool:
    """Whether two coordinates run in opposite directions. They must not merely overlap."""
    (low, high), (start, end) = (sorted(each[[0, -1]].tolist()) for each in (own, other))
    if not (low < end and start < high):  # they are in other units, such as pixels
        return False
    shift = max(abs(low - start), abs(high - end)) if own.dtype.kind in "iuf" else 0
    if shift and shift > 0.6 * (high - low) / (len(own) - 1):  # corners may stand for centres
        raise ValueError(
            f"The mask or truth covers {name} from {low:.10g} to {high:.10g}, but the image from "
            f"{start:.10g} to {end:.10g}. Put it on the image's grid first."
        )
    return bool((own[0] < own[-1]) != (other[0] < other[-1]))


def _attributes(array: Any) -> Iterator[tuple[str, Any]]:
    """Its own, and what xarray moved to the encoding when it decoded the values."""
    yield from ((n, v) for n, v in array.encoding.items() if n == "grid_mapping")
    if "_FillValue" in array.encoding or array.encoding.get("dtype", array.dtype) != array.dtype:
        yield "_FillValue", np.nan
    scale = array.encoding.get("scale_factor", 1)
    offset = array.encoding.get("add_offset", 0)
    for name, value in array.attrs.items():
        if name in RANGE_NAMES and np.asarray(value).dtype.kind in "iu":  # as they were packed
            if str(array.encoding.get("_Unsigned")).lower() == "true":
                value = np.asarray(value) % np.float64(2 ** (8 * array.encoding["dtype"].itemsize))
            if (scale, offset) != (1, 0):
                slack = {"valid_min": -0.5, "valid_max": 0.5}.get(name, (-0.5, 0.5))
                value = np.add(value, slack) * scale + offset
        yield name, value


def as_xarray(
    score: Array, georeference: Georeference | None, coordinates: Coordinates | None
) -> Any:
    """The score with its image's own coordinates, or else with those of its place on the map."""
    import xarray

    planes = [f"plane_{at}" if score.ndim > 3 else "plane" for at in range(score.ndim - 2)]
    dims = (*planes, "y", "x")
    order = None
    coords = {}
    if coordinates and len(coordinates.dims) <= score.ndim:
        dims = (*planes[: score.ndim - len(coordinates.dims)], *coordinates.dims)
        order = coordinates.given_order
        coords = dict(coordinates.coords)
    if georeference and not any(dims[-1] in each.dims for each in coords.values()):
        coords |= _on_the_map(georeference, dict(zip(dims[-2:], score.shape[-2:], strict=True)))
    result = xarray.DataArray(score, coords, dims, name="score")
    if georeference and georeference.crs:
        about = {"crs_wkt": georeference.crs, "spatial_ref": georeference.crs}
        if georeference.transform:
            a, b, c, d, e, f = georeference.transform
            about["GeoTransform"] = " ".join(map(str, (c, a, b, f, d, e)))
        result = result.assign_coords(spatial_ref=((), 0, about))
        result.encoding["grid_mapping"] = "spatial_ref"  # as rioxarray and GDAL find it
    return result.transpose(..., *order) if order else result


def _on_the_map(place: Georeference, grid: dict[str, int]) -> dict[str, Any]:
    rows, cols = (np.arange(side) for side in grid.values())
    down, across = grid
    if place.transform is None:
        return {"longitude": ((*grid,), place.longitudes), "latitude": ((*grid,), place.latitudes)}
    if place.transform[1] or place.transform[3]:
        x, y = place.xy(rows[:, None], cols)
        return {"xc": ((*grid,), x), "yc": ((*grid,), y)}
    return {
        across: (across, place.xy(0, cols)[0], {"axis": "X"}),
        down: (down, place.xy(rows, 0)[1], {"axis": "Y"}),
    }
