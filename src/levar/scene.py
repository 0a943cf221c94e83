"""An image or cube, with what is known about it."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levar.band_axis import is_plainly_first
from levar.base.arrays import Array, as_array, as_mask, both, sliceable
from levar.base.limits import check_size
from levar.base.points import checked_truth
from levar.blocks.field import Field
from levar.georeference import Georeference
from levar.labelled.xarrays import aligned, is_labelled, scene_arguments


class Scene:
    """An image (row, col), a cube (band, row, col), or a stack of cubes (..., band, row, col).

    Parameters
    ----------
    data
        The values as stored: bad bands and no-data values stay in them. Never changed.
        An `xarray.DataArray` brings its axes, wavelengths, no-data value and place.
    wavelengths
        The centre of each band, in nm.
    band_widths
        The full width of each band at half its maximum, in nm.
    valid
        (row, col); False marks pixels without data. Kept as `declared_valid`.
    truth
        (row, col); nonzero marks known anomalies. Or points: one (row, col) for each.
    channel_axis
        The band axis of `data`, which is moved in front of the rows. It is needed unless the bands
        are plainly there already.
    nodata
        The value that stands for "no data" in any band.
    good_bands
        One flag a band; False marks a band that is skipped by default.
    packing
        (band, 2): the scale and the offset that turn each band's values into what was measured.
        NaN where the values are packed, but by numbers that are not at hand.
    region
        (row, col); True marks the pixels that the user wants analysed. In a stack, this and
        `truth` may also have a map for each plane.
    pixel_size
        The width of a pixel in mm.
    display_bands
        The bands that the file wants shown: one, or red, green and blue.
    coordinates
        Those of an `xarray.DataArray`, for the way back.
    parts
        The files of its bands, where they were named one by one. It then has no `path`.
    camera_position
        (longitude, latitude) in degrees, where a photograph says that it was taken.
    calibration
        The references by which the values became reflectance: "white", "dark", both or none.
    georeference, name, path, notes
        The place on a map, a name to show, the file read, and remarks on how it was read.
    """

    def __init__(
        self,
        data: Array,
        wavelengths: ArrayLike | None = None,
        valid: Array | None = None,
        truth: Array | None = None,
        *,
        channel_axis: int | None = None,
        nodata: float | None = None,
        good_bands: ArrayLike | None = None,
        band_widths: ArrayLike | None = None,
        packing: ArrayLike | None = None,
        region: Array | None = None,
        pixel_size: float | None = None,
        display_bands: tuple[int, ...] | None = None,
        coordinates: Any = None,
        georeference: Georeference | None = None,
        camera_position: tuple[float, float] | None = None,
        calibration: tuple[str, ...] = (),
        name: str = "image",
        path: Path | None = None,
        parts: tuple[Path, ...] = (),
        notes: tuple[str, ...] = (),
    ) -> None:
        own_valid = None
        if is_labelled(data):  # what the caller says comes before what the array says
            own = scene_arguments(data, channel_axis)
            data = own["data"]
            channel_axis = own["channel_axis"]
            coordinates = own["coordinates"]
            wavelengths = own["wavelengths"] if wavelengths is None else wavelengths
            band_widths = own["band_widths"] if band_widths is None else band_widths
            packing = own["packing"] if packing is None else packing
            good_bands = own["good_bands"] if good_bands is None else good_bands
            if nodata is None:
                nodata = own["nodata"]
                own_valid = own["valid"]
            pixel_size = pixel_size or own["pixel_size"]
            georeference = georeference or own["georeference"]
            name = own["name"] if name == "image" else name
            notes = (*own["notes"], *notes)
        self.coordinates = coordinates
        self.georeference = georeference
        valid, truth, region = map(self.aligned, (valid, truth, region))
        self.data = as_array(data)
        if len(self.data.shape) < 2:
            raise ValueError(f"An image needs rows and columns, not shape {self.data.shape}.")
        if len(self.data.shape) > 2 and channel_axis is None:
            _refuse_unclear(self.data, [wavelengths, good_bands], [valid, truth, region])
        elif len(self.data.shape) > 2 and channel_axis is not None:
            self.data = bands_first(self.data, channel_axis, -3)
        check_size(self.band_count, self.shape)
        self.wavelengths = self._per_band(wavelengths, float, "wavelengths")
        self.band_widths = self._per_band(band_widths, float, "band_widths")
        self.packing = None
        if packing is not None:
            self.packing = np.broadcast_to(np.asarray(packing, float), (self.band_count, 2))
        self.good_bands = self._per_band(good_bands, bool, "good_bands")
        valid = None if valid is None else as_mask(valid, self.shape, "valid")
        self.declared_valid = both(valid, own_valid)
        self.truth = None if truth is None else checked_truth(truth, self._grid_of(truth))
        self.region = None if region is None else as_mask(region, self._grid_of(region))
        self.pixel_size = pixel_size
        self.camera_position = camera_position
        self.calibration = calibration
        self.display_bands = display_bands
        self.nodata = nodata
        self.name = name
        self.path = path
        self.parts = parts
        self.notes = tuple(notes)

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns)."""
        return self.data.shape[-2], self.data.shape[-1]

    @property
    def band_count(self) -> int:
        return self.data.shape[-3] if len(self.data.shape) > 2 else 1

    @property
    def stacked(self) -> tuple[int, ...]:
        """The axes of a stack, in front of the bands; () for one image or cube."""
        return tuple(self.data.shape[:-3])

    def plane(self, index: tuple[int, ...]) -> "Scene":
        """One image or cube of a stack, to be scored or fitted. It has no truth."""
        region: Array = self.region
        region = region[index] if np.ndim(region) > 2 else region
        return self.replace(data=sliceable(self.data)[index], region=region, truth=None)

    def plane_at(self, number: int = 0) -> "Scene":
        """The plane of a stack that has this number in an object table; or the one image itself."""
        if not self.stacked:
            return self
        return self.plane(tuple(map(int, np.unravel_index(number, self.stacked))))

    @property
    def allowed(self) -> Array | None:
        """The pixels that are declared valid and lie in the region; None for all."""
        return both(self.declared_valid, self.region)

    @cached_property
    def valid(self) -> Array | None:
        """True in the region where most usable bands have data; None if that is everywhere.

        The first use reads the whole scene. For a Dask or very large scene it is a Dask array.
        """
        if self._complete:
            return self.allowed
        if self.stacked:
            maps = [self.plane(index).valid for index in np.ndindex(self.stacked)]
            filled = [np.ones(self.shape, bool) if each is None else each for each in maps]
            return np.stack(filled).reshape(self.stacked + self.shape)
        from levar.blocks.chunks import settled
        from levar.coverage import has_enough, known_mean

        bands = self.unflagged_bands if len(self.unflagged_bands) else np.arange(self.band_count)
        field = self.field(self.with_data(bands))
        valid = settled(has_enough(known_mean(field)[1], field.channels), self.data)
        return None if isinstance(valid, np.ndarray) and valid.all() else valid

    @property
    def unflagged_bands(self) -> np.ndarray:
        """The indices of the bands that are not marked as bad."""
        everything = np.arange(self.band_count)
        return everything if self.good_bands is None else everything[self.good_bands]

    def field(self, bands: ArrayLike) -> Field:
        """The given bands (in rising order) as the engine reads them."""
        chosen = np.asarray(bands)
        flat = len(self.data.shape) == 2
        known = None if self.wavelengths is None else self.wavelengths[chosen]
        data = sliceable(self.data)[None] if flat else self.data
        return Field(data, self.allowed, self.nodata, None if flat else chosen, known)

    def with_data(self, bands: np.ndarray) -> np.ndarray:
        """`bands` less those that are empty, or lack much of what the others cover."""
        if len(bands) == 1 or self._complete:
            return bands
        from levar.coverage import well_covered

        return bands[well_covered(self.field(bands))]

    def aligned(self, flags: Any) -> Any:
        """A map that is an `xarray.DataArray` as an array that faces as the scene does."""
        return aligned(flags, self.coordinates, self.georeference)

    def within(self, region: Array | None) -> "Scene":
        """The same scene, with only the pixels in `region` to be analysed."""
        if region is None:
            return self
        region = self.aligned(region)
        return self.replace(region=both(self.region, as_mask(region, self._grid_of(region))))

    def replace(self, **changes: Any) -> "Scene":
        """A scene that shares this one's arrays, but for the given constructor arguments."""
        kept = {name: value for name, value in vars(self).items() if name != "valid"}
        kept |= {"valid": kept.pop("declared_valid"), "channel_axis": -3}
        return Scene(**kept | changes)

    def __repr__(self) -> str:
        rows, columns = self.shape
        planes = f", {math.prod(self.stacked)} planes" if self.stacked else ""
        return f"<Scene {self.name!r}: {rows} x {columns}, {self.band_count} band(s){planes}>"

    @property
    def _complete(self) -> bool:
        from levar.coverage import may_lack_data

        return not may_lack_data(self.data, self.nodata)

    def _grid_of(self, flags: Array) -> tuple[int, ...]:
        """The shape that a map must have: in a stack, one map may stand for every plane."""
        return self.shape if np.shape(flags) == self.shape else self.stacked + self.shape

    def _per_band(self, values: ArrayLike | None, dtype: type, name: str) -> np.ndarray | None:
        if values is None:
            return None
        array: np.ndarray = np.asarray(values, dtype=dtype).ravel()
        if len(array) != self.band_count:
            raise ValueError(f"{name} has {len(array)} entries for {self.band_count} bands.")
        return array


def _refuse_unclear(cube: Array, per_band: list[Any], maps: list[Any]) -> None:
    counts = [np.size(each) for each in per_band if each is not None]
    grids = [np.shape(each) for each in maps if each is not None]
    if len(cube.shape) > 3 or not is_plainly_first(cube, counts, grids):
        raise ValueError(
            f"An array of shape {cube.shape} needs channel_axis: {len(cube.shape) - 3} if the "
            "bands come before the rows, or -1 if they come last."
        )


def bands_first(data: Array, channel_axis: int, destination: int = 0) -> Array:
    """A view of `data` with the band axis moved; nothing is read or copied."""
    ndim = len(data.shape)
    if not isinstance(channel_axis, int | np.integer) or not -ndim <= channel_axis < ndim:
        raise ValueError(
            f"channel_axis={channel_axis!r} is not an axis of an array of shape {data.shape}."
        )
    if channel_axis % ndim == destination % ndim:
        return data
    return np.moveaxis(sliceable(data), channel_axis, destination)
