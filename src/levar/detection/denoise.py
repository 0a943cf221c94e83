"""Smoothing a score map, over its valid pixels only."""

from functools import partial

import numpy as np
from scipy import ndimage

from levar.base.arrays import Array
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.background.strips import strips_of
from levar.detection.blur import local_mean, padded, reach_of

_SIGMA = 1.0
_PATCH = 5  # pixels a side
_SEARCH = 5  # pixels: how far away non-local means looks for a like patch
_LAG = 3  # noise is measured between pixels this far apart: pooling makes nearer ones alike
_MEDIAN_STEP = 0.954  # between two Gaussian values, in their standard deviations


def denoise(score: Array, method: str) -> Array:
    """A smoother copy of a (row, col) score; lazy if the score is. NaN pixels stay NaN.

    Parameters
    ----------
    score
        The map to smooth.
    method
        "gaussian": the Gaussian-weighted mean, with a sigma of 1 pixel.
        "median": the median of 3 x 3 pixels, which also removes one-pixel anomalies.
        "nl-means": non-local means (Buades, Coll and Morel, 2005), given the noise that is
        measured in the score. It calms the background and keeps peaks.
    """
    if method == "gaussian":
        reach = reach_of(_SIGMA, score.shape)
        return map_tiles(partial(_gaussian, reach), Field.of(score), reach)
    if method == "median":
        return map_tiles(_median, Field.of(score), 1)
    if method != "nl-means":
        raise ValueError(f"denoise must be 'gaussian', 'median' or 'nl-means', not {method!r}.")
    field = Field.of(keep(score))  # it is read twice
    sample = strips_of(field).field.floats()[0]
    steps = abs(sample[:, _LAG:] - sample[:, :-_LAG])
    if not (steps > 0).any() or (noise := np.nanmedian(steps) / _MEDIAN_STEP) == 0:
        return field.data[0]
    non_local = partial(_non_local, np.nanmedian(sample), noise)
    return map_tiles(non_local, field, _SEARCH + _PATCH)


def _gaussian(reach: tuple[int, ...], tile: Tile, out: np.ndarray) -> None:
    values = tile.field.floats()[0]
    out[:] = local_mean(values, _SIGMA, reach, tile.core)
    out[np.isnan(values[tile.core])] = np.nan


def _median(tile: Tile, out: np.ndarray) -> None:
    values = padded(tile.field.floats()[0], tile.core, (1, 1), np.nan)
    missing = np.isnan(values)
    out[:] = ndimage.median_filter(np.where(missing, 0, values), 3)[1:-1, 1:-1]
    beside_missing = (ndimage.maximum_filter(missing, 3) & ~missing)[1:-1, 1:-1]
    windows = np.lib.stride_tricks.sliding_window_view(values, (3, 3))
    out[beside_missing] = np.nanmedian(windows[beside_missing].reshape(-1, 9), axis=1)
    out[missing[1:-1, 1:-1]] = np.nan


def _non_local(typical: float, noise: float, tile: Tile, out: np.ndarray) -> None:
    """A missing pixel counts as one of the `typical` score."""
    from skimage.restoration import denoise_nl_means

    values = (tile.field.floats()[0] - typical) / noise
    smooth = denoise_nl_means(np.nan_to_num(values), _PATCH, _SEARCH, h=1, sigma=1)
    smooth = np.where(np.isnan(values), np.nan, smooth.reshape(values.shape))
    out[:] = typical + noise * smooth[tile.core]
