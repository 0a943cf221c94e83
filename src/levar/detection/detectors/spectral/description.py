"""What the detector says of its objects: their typical width, and how each one stands out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from levar.base.arrays import Array
from levar.blocks.chunks import as_dask
from levar.blocks.field import Field
from levar.blocks.threads import one_blas_thread
from levar.blocks.tiles import Tile, reduce_tiles, sum_tiles
from levar.detection.detectors.spectral.clutter import TILE_PIXELS
from levar.detection.detectors.spectral.contrast import rays_of
from levar.detection.detectors.spectral.morphology import highest_neighbour
from levar.detection.detectors.spectral.whitening import MOST_BANDS, Whitening
from levar.detection.facts import AtPoints, at_pixels
from levar.detection.preparation import Prepared

_LOWEST_SHARE = 0.5  # of the threshold: peaks are described down to here, for those who lower it
_MOST_VALUES = 2**22  # read from the cube, which is some thousands of peaks with their rings
_RING = rays_of([24], [8])[:, 0]  # partly far, to leave a wide object; partly near, to fit inside


@dataclass(frozen=True, eq=False)
class Peaks:
    rows: np.ndarray
    columns: np.ndarray
    scores: np.ndarray


def typical_width(score: Array, threshold: float) -> int | None:
    """The mean length of the flagged runs along rows and columns, or None if there are none."""
    area, runs = sum_tiles(partial(_count_runs, threshold), Field.of(score), 1, pixels=TILE_PIXELS)
    return round(2 * area / runs) if area else None


def facts_of(
    prepared: Prepared,
    whitening: Whitening,
    score: Array,
    threshold: float,
    is_by_spectrum: Callable[[Peaks], np.ndarray],
) -> AtPoints:
    """For each peak: whether the look or the spectrum gave its score, and its strongest band."""
    peaks = _peaks_above(score, _LOWEST_SHARE * threshold)
    by_spectrum = is_by_spectrum(peaks)
    field = prepared.field
    count = min(_MOST_VALUES // (field.channels * (1 + len(_RING))), len(peaks.rows))
    if not isinstance(field.data, np.ndarray):  # each peak may cost a whole chunk to read
        count = min(count, int((peaks.scores > threshold).sum()))
    differences = _differences(field, peaks.rows[:count], peaks.columns[:count])
    known = np.flatnonzero(~np.isnan(differences[0]))
    channels = _strongest_channels(differences[:, known], by_spectrum[known], whitening)

    facts = {"row": peaks.rows, "col": peaks.columns}
    facts["evidence"] = np.where(by_spectrum, "spectrum", "look")
    for name, values in ("peak_band", prepared.bands), ("peak_wavelength", field.wavelengths):
        if values is not None:
            facts[name] = np.full(len(peaks.rows), np.nan)
            facts[name][known] = values[channels]
    return AtPoints(facts)


def _count_runs(threshold: float, tile: Tile) -> np.ndarray:
    """How many pixels are flagged, and how many runs start along rows and columns."""
    flagged = np.pad(tile.field.data[0] > threshold, (1, 0))
    here = flagged[1:, 1:][tile.core]
    above = flagged[:-1, 1:][tile.core]
    left = flagged[1:, :-1][tile.core]
    starts = np.count_nonzero(here > above) + np.count_nonzero(here > left)
    return np.array([np.count_nonzero(here), starts])


def _peaks_above(score: Array, lowest: float) -> Peaks:
    """The local maxima, highest first."""
    found = reduce_tiles(partial(_peaks_tile, lowest), Field.of(score), 1, pixels=TILE_PIXELS)
    rows, columns, scores = (np.concatenate(each) for each in zip(*found, strict=True))
    order = np.lexsort((columns, rows, -scores))
    return Peaks(rows[order], columns[order], scores[order])


def _peaks_tile(lowest: float, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    score = tile.field.data[0].astype(np.float32)
    own = score[tile.core]
    rows, columns = np.nonzero((own > lowest) & (own >= highest_neighbour(score)[tile.core]))
    return rows + tile.origin[0], columns + tile.origin[1], own[rows, columns]


def _differences(field: Field, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(band, peak): each spectrum less the mean of its ring. NaN if none of that is valid."""
    offsets = np.vstack([(0, 0), _RING])
    all_rows = (rows[:, None] + offsets[:, 0]).clip(0, field.shape[0] - 1).ravel()
    all_columns = (columns[:, None] + offsets[:, 1]).clip(0, field.shape[1] - 1).ravel()
    if isinstance(field.data, np.ndarray):
        values = field.data[:, all_rows, all_columns][field.band_index]
    else:
        values = at_pixels(as_dask(field), all_rows, all_columns).T
    mask = None if field.mask is None else at_pixels(field.mask, all_rows, all_columns)
    spectra = Field(values, mask, field.nodata).floats().reshape(len(values), -1, len(offsets))
    own = spectra[..., 0]
    ring = spectra[..., 1:]
    with np.errstate(invalid="ignore"):
        return own - np.nansum(ring, axis=2) / np.count_nonzero(~np.isnan(ring[0]), axis=1)


def _strongest_channels(
    differences: np.ndarray, by_spectrum: np.ndarray, whitening: Whitening
) -> np.ndarray:
    """Where each of the (band, peak) `differences` is largest, against the background's steps.

    For a peak that stands out by its spectrum, what the leading components explain goes first.
    """
    steps = whitening.band_steps
    channels = _largest_in(differences, steps)
    if whitening.spectrum is not None and by_spectrum.any():
        to_leading = whitening.spectrum.components.of_bands[: whitening.spectrum.leading_count]
        with one_blas_thread():
            from_leading = steps @ np.linalg.pinv(to_leading @ steps)
            rest, rest_of_steps = (
                each - from_leading @ (to_leading @ each)
                for each in (differences[:, by_spectrum], steps)
            )
        channels[by_spectrum] = _largest_in(rest, rest_of_steps)
    return channels


def _largest_in(differences: np.ndarray, steps: np.ndarray) -> np.ndarray:
    spread = np.sqrt((_summed_nearby(steps) ** 2).mean(axis=1))
    spread[spread == 0] = spread.max() or 1.0  # a constant band says nothing of its noise
    sizes = np.abs(_summed_nearby(differences))
    return (sizes / spread[:, None]).argmax(axis=0)


def _summed_nearby(values: np.ndarray) -> np.ndarray:
    """Over about as many neighbouring bands as one of the detector's own averages holds."""
    reach = len(values) // MOST_BANDS // 2
    padded = np.pad(values, ((reach, reach), (0, 0)))
    return np.add.reduce([padded[first : first + len(values)] for first in range(2 * reach + 1)])
