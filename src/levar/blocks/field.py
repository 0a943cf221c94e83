"""Channels over a grid: what the engine reads."""

import math
from dataclasses import dataclass, replace

import numpy as np

from levar.base.arrays import Array, both, is_dask, sliceable
from levar.base.limits import LAZY_BYTES


def has_data(values: np.ndarray, nodata: float | None) -> np.ndarray:
    """Which values are data: finite, not masked, and not `nodata` as their type stores it."""
    plain = np.ma.getdata(values)
    known = np.isfinite(plain)
    if nodata is not None:
        known &= plain != np.float64(_as_stored(nodata, plain.dtype))
    return known & ~np.ma.getmaskarray(values) if np.ma.is_masked(values) else known


def _as_stored(nodata: float | None, dtype: np.dtype) -> float:
    if nodata is None:
        return np.nan
    with np.errstate(over="ignore"):
        return float(dtype.type(nodata) if dtype.kind == "f" else nodata)


@dataclass(frozen=True, eq=False)
class Field:
    """`data` is (channel, *grid), of any real type and layout, in memory or not.

    A pixel is valid where `mask` is True, and every channel in use is finite, not `nodata`
    and not masked. `bands` lists the channels in use, in rising order; None means all.
    `wavelengths` are theirs, in nm; tiles do not carry them.
    """

    data: Array
    mask: Array | None = None
    nodata: float | None = None
    bands: np.ndarray | None = None
    wavelengths: np.ndarray | None = None

    @classmethod
    def of(cls, array: Array, mask: Array | None = None, nodata: float | None = None) -> "Field":
        """A field with `array` as its only channel."""
        return cls(sliceable(array)[None], mask, nodata)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[1:])

    @property
    def channels(self) -> int:
        return self.data.shape[0] if self.bands is None else len(self.bands)

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.channels * self.pixels * np.dtype(self.data.dtype).itemsize

    @property
    def lazy(self) -> bool:
        """Whether work on it goes through Dask, and gives Dask arrays."""
        if not isinstance(self.data, np.ndarray) or is_dask(self.mask):
            return True
        return isinstance(self.data, np.memmap) and 8 * self.pixels > LAZY_BYTES

    @property
    def band_index(self) -> slice | list[int]:
        """The channels in use as an index: a slice where possible, which copies nothing."""
        if self.bands is None:
            return slice(None)
        first = int(self.bands[0])
        last = int(self.bands[-1])
        unbroken = last - first + 1 == len(self.bands)
        return slice(first, last + 1) if unbroken else self.bands.tolist()

    @property
    def marker(self) -> float:
        """The no-data value as the data's type stores it, or NaN, which equals nothing."""
        return _as_stored(self.nodata, np.dtype(self.data.dtype))

    def within(self, mask: Array | None) -> "Field":
        """The same field, with the pixels outside `mask` not valid."""
        return replace(self, mask=both(self.mask, mask))

    def with_bands(self, kept: np.ndarray) -> "Field":
        """The field with some of its channels: `kept` has a flag for each of those in use."""
        bands = np.arange(self.channels) if self.bands is None else self.bands
        known = None if self.wavelengths is None else self.wavelengths[kept]
        return Field(self.data, self.mask, self.nodata, bands[kept], known)

    def window(self, slices: tuple[slice, ...]) -> "Field":
        """A view of part of the grid. For fields in memory."""
        data = self.data[(slice(None), *slices)]
        mask = None if self.mask is None else self.mask[slices]
        if np.ma.is_masked(data):
            used = data[self.band_index].astype(np.result_type(data, "f4"))
            return Field(used.filled(np.nan), mask, self.nodata)
        return Field(np.asarray(data), mask, self.nodata, self.bands)

    def floats(self) -> np.ndarray:
        """A float64 copy, with NaN in every channel of a pixel that is not valid."""
        whole = self.window(())
        stored = whole.data[whole.band_index]
        values = stored.astype(np.float64, order="C")
        valid = has_data(stored, self.nodata).all(0)
        np.copyto(values, np.nan, where=~(valid if whole.mask is None else valid & whole.mask))
        return values


@dataclass(frozen=True, eq=False)
class Planes(Field):
    """A field whose `data` is a list of NumPy images, which spares a copy of them all."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data[0].shape

    @property
    def channels(self) -> int:
        return len(self.data)

    @property
    def lazy(self) -> bool:
        return False

    def window(self, slices: tuple[slice, ...]) -> Field:
        return Planes([plane[slices] for plane in self.data])


def side_by_side(planes: list[Array]) -> Field:
    """Images of one shape as a field whose tiles hold each of them, in `data`."""
    return Field(np.stack(planes)) if any(map(is_dask, planes)) else Planes(planes)
