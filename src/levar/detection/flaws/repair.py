"""Mending values: each element's gain and offset, and a likely value for each missing one.

A missing value is its mean given the pixel's other bands, under a Gaussian (Buck, JRSS B 22, 1960).
That is fitted with medians in the gaps, and then once more with the first estimates there.
"""

import dataclasses
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from levar.base.limits import LAZY_BYTES
from levar.base.progress import checkpoint
from levar.blocks.chunks import as_dask
from levar.blocks.field import Field, has_data
from levar.blocks.threads import one_blas_thread
from levar.blocks.tiles import Tile, map_tiles
from levar.coverage import has_enough, may_lack_data
from levar.detection.background.components import Spectra, fit_spectra

_RIDGE = 1e-5  # of a band's variance, so that repeated bands can be inverted


class Correction(NamedTuple):
    """Each is (band, line). The gain is NaN where an element is dead."""

    gain: np.ndarray
    offset: np.ndarray


def values_of(field: Field, dtype: np.dtype | type = np.float64) -> np.ndarray:
    """A copy of a field in memory, with NaN for each value that is missing or outside its mask."""
    stored = field.data[field.band_index]
    values = np.ma.getdata(stored).astype(dtype, order="C")
    if may_lack_data(stored, field.nodata):
        np.copyto(values, np.nan, where=~has_data(stored, field.nodata))
    if field.mask is not None:
        np.copyto(values, np.nan, where=~field.mask)
    return values


def working_type(field: Field) -> np.dtype:
    """The smaller float that holds its values."""
    return np.dtype("f4" if np.can_cast(field.data.dtype, "f4") else "f8")


@dataclass(frozen=True, eq=False)
class Repair:
    """The `corrections` of the "columns" and the "rows", and the fit that estimates the rest."""

    corrections: dict[str, Correction] = dataclasses.field(default_factory=dict)
    spectra: Spectra | None = None
    precision: np.ndarray | None = None

    def fitted(self, values: np.ndarray) -> "Repair":
        """With a fit of `values`, which are corrected already, and may lack some bands."""
        missing = np.isnan(values)
        usable = _usable(values)
        guess = values.copy()
        for band, gaps in zip(guess, missing, strict=True):
            if gaps.any():
                band[gaps] = 0.0 if gaps.all() else np.median(band[~gaps])
        repair = self._fitted_to(guess, usable)
        if (missing & usable).any():
            checkpoint()
            repair = self._fitted_to(repair._completed(values.copy(), usable), usable)
        return repair

    def corrected(self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """`values` lie in the given rows and columns of the scene. They are overwritten."""
        for axis, (gain, offset) in self.corrections.items():
            lines = columns if axis == "columns" else rows
            view = values if axis == "columns" else values.swapaxes(1, 2)
            view *= gain[:, None, lines].astype(values.dtype)
            view += offset[:, None, lines].astype(values.dtype)
        return values

    def mended(self, field: Field, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The values of a field in memory, which lies in the given rows and columns."""
        values = values_of(field, working_type(field))
        usable = _usable(values)  # a dead element never costs a pixel its score
        return self._completed(self.corrected(values, rows, columns), usable)

    def of(self, field: Field) -> Field:
        """The mended field. If it is too large to copy, each block is mended as it is read."""
        dtype = working_type(field)
        if field.channels * field.pixels * dtype.itemsize > LAZY_BYTES:
            field = replace(field, data=as_dask(field), bands=None)
        data = map_tiles(self._mend_tile, field, 0, field.channels, dtype)
        return Field(data, field.mask, wavelengths=field.wavelengths)

    def _mend_tile(self, tile: Tile, out: np.ndarray) -> None:
        rows, columns = (at + np.arange(n) for at, n in zip(tile.origin, tile.shape, strict=True))
        out[...] = self.mended(tile.field, rows, columns)

    def _fitted_to(self, complete: np.ndarray, usable: np.ndarray) -> "Repair":
        complete[:, ~usable] = np.nan
        spectra = fit_spectra(complete)
        with one_blas_thread():
            precision = np.linalg.inv(spectra.covariance + _RIDGE * np.eye(len(complete)))
        return replace(self, spectra=spectra, precision=precision)

    def _completed(self, values: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """`values`, with the gaps of the `usable` pixels estimated in place."""
        if self.spectra is None or self.precision is None:
            return values
        incomplete = usable & np.isnan(values).any(axis=0)
        if not incomplete.any():
            return values
        centre = self.spectra.centre[:, None]
        spread = self.spectra.spread[:, None]
        known = values[:, incomplete]
        gaps = np.isnan(known)
        with one_blas_thread():
            pulls = -self.precision @ np.where(gaps, 0, (known - centre) / spread)
            estimates = centre + spread * _solved(self.precision, gaps, pulls)
        values[:, incomplete] = np.where(gaps, estimates, known)
        return values


def _solved(matrix: np.ndarray, gaps: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """For each column of `sides`, the solution of the equations that its `gaps` pick; else 0.

    Pixels that lack the same bands are solved together.
    """
    solutions = np.zeros(sides.shape)
    packed = np.ascontiguousarray(np.packbits(gaps, axis=0).T)
    _, patterns = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
    order = np.argsort(patterns)
    for pixels in np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1):
        bands = np.flatnonzero(gaps[:, pixels[0]])
        at = bands[:, None], pixels
        solutions[at] = np.linalg.solve(matrix[bands[:, None], bands], sides[at])
    return solutions


def _usable(values: np.ndarray) -> np.ndarray:
    return has_enough((~np.isnan(values)).sum(axis=0, dtype=np.uint16), len(values))
