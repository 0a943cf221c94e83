"""Mending values: each element's gain and offset, and a likely value for each missing one."""

from dataclasses import dataclass, replace

import numpy as np

from levar.base.limits import LAZY_BYTES
from levar.base.progress import checkpoint
from levar.blocks.chunks import as_dask
from levar.blocks.field import Field, has_data
from levar.blocks.jit import kernel, summing_kernel
from levar.blocks.threads import one_blas_thread
from levar.blocks.tiles import Tile, map_tiles
from levar.coverage import has_enough, may_lack_data
from levar.detection.detectors.components import Spectra, fit_spectra

_RIDGE = 1e-5
_ROUNDS = 3
_MOST_BORROWED = 3.0  # standard deviations: no copy is made of a target in the next pixel

Correction = tuple[np.ndarray, np.ndarray]  # gain and offset, (band, line); NaN where dead


def values_of(field: Field, dtype: np.dtype | type = np.float64) -> np.ndarray:
    """A copy of a field in memory, with NaN for each value that is missing or outside its mask."""
    stored = field.data[field.band_index]
    values = np.ma.getdata(stored).astype(dtype, order="C")
    if may_lack_data(stored, field.nodata):
        np.copyto(values, np.nan, where=~has_data(stored, field.nodata))
    if field.mask is not None:
        np.copyto(values, np.nan, where=~field.mask)
    return values


@dataclass(frozen=True, eq=False)
class Repair:
    """The corrections of the `columns` and the `rows`, and the fit that estimates the rest."""

    columns: Correction | None = None
    rows: Correction | None = None
    spectra: Spectra | None = None
    precision: np.ndarray | None = None

    def fitted(self, values: np.ndarray) -> "Repair":
        """With a fit of `values`, which are corrected already, and may lack some bands."""
        missing, usable = np.isnan(values), _usable(values)
        guess = values.copy()
        for band, gaps in zip(guess, missing, strict=True):
            if gaps.any() and not gaps.all():
                band[gaps] = np.median(band[~gaps])
        guess[missing.all(axis=(1, 2))] = 0.0
        repair = self
        for turn in range(_ROUNDS if (missing & usable).any() else 1):
            checkpoint()
            guess = repair._completed(values.copy(), usable) if turn else guess
            guess[:, ~usable] = np.nan
            spectra = fit_spectra(guess)
            with one_blas_thread():
                precision = np.linalg.inv(spectra.covariance + _RIDGE * np.eye(len(values)))
            repair = replace(self, spectra=spectra, precision=precision)
        return repair

    def corrected(self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """`values` lie in the given rows and columns of the scene. They are overwritten."""
        for correction, lines, view in (
            (self.columns, columns, values),
            (self.rows, rows, values.swapaxes(1, 2)),
        ):
            if correction is not None:
                gain, offset = (each[:, None, lines].astype(values.dtype) for each in correction)
                view *= gain
                view += offset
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
        data = map_tiles(self._mend_tile, field, 1, field.channels, dtype)
        return Field(data, field.mask, wavelengths=field.wavelengths)

    def _mend_tile(self, tile: Tile, out: np.ndarray) -> None:
        places = zip(tile.origin, tile.core, tile.field.shape, strict=True)
        lines = [np.arange(side) + at - core.start for at, core, side in places]
        out[...] = self.mended(tile.field, *lines)[:, *tile.core]

    def _completed(self, values: np.ndarray, usable: np.ndarray) -> np.ndarray:
        if self.spectra is None:
            return values
        missing = np.isnan(values)
        places = np.argwhere(usable & missing.any(axis=0))
        if len(places):
            fit = self.spectra.centre, self.spectra.spread, self.precision
            _estimate(values, missing, usable, places, *fit, False, values)
            _estimate(values.copy(), missing, usable, places, *fit, True, values)
        return values


def _usable(values: np.ndarray) -> np.ndarray:
    return has_enough((values == values).sum(axis=0, dtype=np.uint16), len(values))


def working_type(field: Field) -> np.dtype:
    """The smaller float that holds its values."""
    return np.dtype("f4" if np.can_cast(field.data.dtype, "f4") else "f8")


@summing_kernel
def _estimate(
    values: np.ndarray,
    missing: np.ndarray,
    usable: np.ndarray,
    places: np.ndarray,
    centre: np.ndarray,
    spread: np.ndarray,
    precision: np.ndarray,
    borrow: bool,
    out: np.ndarray,
) -> None:
    """Give the pixels at `places` the values that are likeliest beside those that they have.

    To `borrow` is to add what the same guess gets wrong in the four neighbours, whose own gaps
    must have been filled.
    """
    bands, height, width = values.shape
    spectrum, pulls, lenders = np.empty(bands), np.empty(bands), np.empty(bands)
    gaps, last, inverse, solved = np.zeros(bands, np.intp), 0, np.empty((0, 0)), False
    for place in range(len(places)):
        row, column, count = places[place, 0], places[place, 1], 0
        for band in range(bands):
            if missing[band, row, column]:
                solved &= gaps[count] == band
                gaps[count], pulls[count], lenders[count] = band, 0.0, 0.0
                count += 1
        if not solved or count != last:  # the next pixel often lacks the same bands
            inverse, solved, last = _inverse(precision, gaps[:count]), True, count
        for side in range(4 if borrow else 0):
            y, x = row + (side == 0) - (side == 1), column + (side == 2) - (side == 3)
            if not (0 <= y < height and 0 <= x < width and usable[y, x]):
                continue
            for band in range(bands):
                spectrum[band] = (values[band, y, x] - centre[band]) / spread[band]
            for k in range(count):
                if not missing[gaps[k], y, x]:
                    pull, weights = 0.0, precision[gaps[k]]
                    for band in range(bands):
                        pull += weights[band] * spectrum[band]
                    limit = _MOST_BORROWED * np.sqrt(weights[gaps[k]])
                    pulls[k] += max(min(pull, limit), -limit)
                    lenders[k] += 1
        for band in range(bands):
            spectrum[band] = (values[band, row, column] - centre[band]) / spread[band]
        for k in range(count):
            spectrum[gaps[k]] = 0.0
        for k in range(count):
            own, weights = 0.0, precision[gaps[k]]
            for band in range(bands):
                own += weights[band] * spectrum[band]
            # Bands that are missing together have one error between them, not one each.
            share = 1 / (inverse[k, k] * weights[gaps[k]])
            pulls[k] = share * pulls[k] / max(lenders[k], 1.0) - own
        for k in range(count):
            guess = 0.0
            for other in range(count):
                guess += inverse[k, other] * pulls[other]
            out[gaps[k], row, column] = centre[gaps[k]] + guess * spread[gaps[k]]


@kernel
def _inverse(matrix: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Of the `chosen` rows and columns of a positive definite matrix, by Gauss and Jordan."""
    count = len(chosen)
    work = np.empty((count, count))
    for i in range(count):
        for j in range(count):
            work[i, j] = matrix[chosen[i], chosen[j]]
    for pivot in range(count):
        scale, work[pivot, pivot] = 1 / work[pivot, pivot], 1.0
        for j in range(count):
            work[pivot, j] *= scale
        for i in range(count):
            if i != pivot:
                factor, work[i, pivot] = work[i, pivot], 0.0
                for j in range(count):
                    work[i, j] -= factor * work[pivot, j]
    return work
