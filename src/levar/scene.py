"""An image or cube, with what is known about it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levar.base.arrays import Array, as_array, as_mask, both, sliceable
from levar.base.limits import check_size
from levar.blocks.field import Field


@dataclass(frozen=True)
class Georeference:
    """Where the pixels lie on a map.

    `transform` is (a, b, c, d, e, f) in rasterio's order: x = a col + b row + c and
    y = d col + e row + f, at a pixel's upper left corner. `crs` is WKT.
    """

    transform: tuple[float, float, float, float, float, float]
    crs: str | None = None


class Scene:
    """An image (row, col) or a cube (band, row, col).

    Parameters
    ----------
    data
        The values as stored: bad bands and no-data values stay in them. Never changed.
    wavelengths
        The centre of each band, in nm.
    valid
        (row, col); False marks pixels without data. Kept as `declared_valid`.
    truth
        (row, col); nonzero marks known anomalies.
    channel_axis
        The band axis of a 3-D `data`, which is moved to the front.
    nodata
        The value that stands for "no data" in any band.
    good_bands
        One flag a band; False marks a band that is skipped by default.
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
        channel_axis: int = 0,
        nodata: float | None = None,
        good_bands: ArrayLike | None = None,
        georeference: Georeference | None = None,
        name: str = "image",
        path: Path | None = None,
        notes: tuple[str, ...] = (),
    ) -> None:
        self.data = as_array(data)
        if len(self.data.shape) not in (2, 3):
            raise ValueError(
                f"A scene is (row, col) or (band, row, col), not of shape {self.data.shape}."
            )
        if len(self.data.shape) == 3:
            self.data = bands_first(self.data, channel_axis)
        check_size(self.band_count, self.shape)
        self.wavelengths = self._per_band(wavelengths, float, "wavelengths")
        self.good_bands = self._per_band(good_bands, bool, "good_bands")
        self.declared_valid = None if valid is None else as_mask(valid, self.shape, "valid")
        self.truth = None if truth is None else as_mask(truth, self.shape, "truth")
        self.nodata = nodata
        self.georeference = georeference
        self.name = name
        self.path = path
        self.notes = notes

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns)."""
        return self.data.shape[-2], self.data.shape[-1]

    @property
    def band_count(self) -> int:
        return self.data.shape[0] if len(self.data.shape) == 3 else 1

    @cached_property
    def valid(self) -> Array | None:
        """True where every usable band has data, or None where that holds everywhere.

        The first use reads the whole scene. For a Dask or very large scene it is a Dask array.
        """
        if self._complete:
            return self.declared_valid
        from levar.blocks.chunks import settled
        from levar.engine.channels import channel_mean

        bands = self.unflagged_bands if len(self.unflagged_bands) else np.arange(self.band_count)
        valid = np.isfinite(settled(channel_mean(self.field(self.with_data(bands))), self.data))
        return None if isinstance(valid, np.ndarray) and valid.all() else valid

    @property
    def unflagged_bands(self) -> np.ndarray:
        """The indices of the bands that are not marked as bad."""
        everything = np.arange(self.band_count)
        return everything if self.good_bands is None else everything[self.good_bands]

    def field(self, bands: ArrayLike) -> Field:
        """The given bands (in rising order) as the engine reads them."""
        if len(self.data.shape) == 2:
            return Field.of(self.data, self.declared_valid, self.nodata)
        return Field(self.data, self.declared_valid, self.nodata, np.asarray(bands))

    def with_data(self, bands: np.ndarray) -> np.ndarray:
        """`bands` less those that are empty, or lack much of what the others cover."""
        if len(bands) == 1 or self._complete:
            return bands
        from levar.coverage import well_covered

        return bands[well_covered(self.field(bands))]

    def within(self, region: Array | None) -> "Scene":
        """The same scene, with no data outside `region`."""
        return self if region is None else self.replace(valid=both(self.declared_valid, region))

    def replace(self, **changes: Any) -> "Scene":
        """A scene that shares this one's arrays, but for the given constructor arguments."""
        kept = ("data", "wavelengths", "truth", "nodata", "good_bands", "georeference")
        arguments = {name: getattr(self, name) for name in (*kept, "name", "path", "notes")}
        return Scene(**{**arguments, "valid": self.declared_valid, **changes})

    def __repr__(self) -> str:
        rows, columns = self.shape
        return f"<Scene {self.name!r}: {rows} x {columns}, {self.band_count} band(s)>"

    @property
    def _complete(self) -> bool:
        """Whether the values have no way to say "no data"."""
        masked = np.ma.isMaskedArray(getattr(self.data, "_meta", self.data))
        return np.dtype(self.data.dtype).kind != "f" and self.nodata is None and not masked

    def _per_band(self, values: ArrayLike | None, dtype: type, name: str) -> np.ndarray | None:
        if values is None:
            return None
        array: np.ndarray = np.asarray(values, dtype=dtype).ravel()
        if len(array) != self.band_count:
            raise ValueError(f"{name} has {len(array)} entries for {self.band_count} bands.")
        return array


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
