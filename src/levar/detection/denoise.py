"""Smoothing a score map, over its valid pixels only."""

from functools import partial

import numpy as np

from levar.base.arrays import Array
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.blocks.jit import kernel
from levar.blocks.tiles import Tile, map_tiles, reduce_tiles
from levar.detection.blur import local_mean, padded, reach_of

_SIGMA = 1.0
_SEARCH, _PATCH = 5, 2  # non-local means compares 5 x 5 patches within 11 x 11 pixels
_LAG = 3  # pooling makes nearer pixels alike
_KEY_SHIFT = 48  # a float's leading 16 bits: its exponent, and 16 steps to the octave


def denoise(score: Array, method: str) -> Array:
    """A smoother copy of a (row, col) score; lazy if the score is.

    NaN pixels stay NaN, and have no effect on their neighbours.

    Parameters
    ----------
    score
        The map to smooth.
    method
        "gaussian": the Gaussian-weighted mean, with a sigma of 1 pixel.
        "median": the median of 3 x 3 pixels, which also removes one-pixel anomalies.
        "nl-means": non-local means, the mean of the pixels up to 5 away whose 5 x 5 patches look
        alike, given the noise measured in the score. It calms the background and keeps peaks.
    """
    if method == "gaussian":
        reach = reach_of(_SIGMA, score.shape)
        return map_tiles(partial(_gaussian, reach), Field.of(score), reach)
    if method == "median":
        return map_tiles(_median, Field.of(score), 1, pixels=2**15)
    if method != "nl-means":
        raise ValueError(f"denoise must be 'gaussian', 'median' or 'nl-means', not {method!r}.")
    field = Field.of(keep(score))  # it is read twice
    noise = _noise(field)
    if noise == 0:
        return field.data[0]
    smooth = partial(_non_local, noise)
    return map_tiles(smooth, field, _SEARCH + _PATCH)


def _gaussian(reach: tuple[int, ...], tile: Tile, out: np.ndarray) -> None:
    values = tile.field.floats()[0]
    out[:] = local_mean(values, _SIGMA, reach, tile.core)
    out[np.isnan(values[tile.core])] = np.nan


def _median(tile: Tile, out: np.ndarray) -> None:
    """Of three sorted columns, the median of the highest low, middle middle and lowest high."""
    values = padded(tile.field.floats()[0], tile.core, (1, 1), np.nan)
    low, middle, high = (
        (line[:, :-2], line[:, 1:-1], line[:, 2:])
        for line in _sorted(values[:-2], values[1:-1], values[2:])
    )
    highest_low = np.maximum(np.maximum(*low[:2]), low[2])
    lowest_high = np.minimum(np.minimum(*high[:2]), high[2])
    out[:] = _sorted(highest_low, _sorted(*middle)[1], lowest_high)[1]

    beside_nan = np.nonzero(np.isnan(out) & ~np.isnan(values[1:-1, 1:-1]))
    windows = np.lib.stride_tricks.sliding_window_view(values, (3, 3))
    ranked = np.sort(windows[beside_nan].reshape(-1, 9))
    each, count = np.arange(len(ranked)), np.count_nonzero(~np.isnan(ranked), axis=1)
    out[beside_nan] = (ranked[each, (count - 1) // 2] + ranked[each, count // 2]) / 2


def _sorted(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> tuple[np.ndarray, ...]:
    low, high = np.minimum(a, b), np.maximum(a, b)
    return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)


def _noise(field: Field) -> float:
    """The noise's deviation, from the median step between pixels, to about 3%."""
    counts = np.zeros(2**15, np.int64)
    for keys, tally in reduce_tiles(_count_steps, field, _LAG):
        counts[keys] += tally
    key = np.searchsorted(np.cumsum(counts), counts.sum() / 2)
    return float((np.int64(key) << _KEY_SHIFT).view(np.float64)) / 0.93


def _count_steps(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    values = padded(tile.field.floats()[0], tile.core, (0, _LAG), np.nan)
    steps = abs(values[:, _LAG:-_LAG] - values[:, 2 * _LAG :])
    tally = np.bincount(steps[np.isfinite(steps)].view(np.int64) >> _KEY_SHIFT)
    return np.flatnonzero(tally), tally[tally > 0]


def _non_local(noise: float, tile: Tile, out: np.ndarray) -> None:
    rim = _SEARCH + _PATCH
    values = padded(tile.field.floats()[0], tile.core, (rim + 1, rim), np.nan) / noise
    sums, weights = np.nan_to_num(values), np.ones(values.shape)
    _add_alike(values.ravel(), values.shape[1], sums.ravel(), weights.ravel())
    core = slice(rim + 1, -rim - 1), slice(rim, -rim)
    out[:] = np.where(np.isnan(values[core]), np.nan, noise * sums[core] / weights[core])


@kernel
def _add_alike(values: np.ndarray, width: int, sums: np.ndarray, weights: np.ndarray) -> None:
    """Add each pair of pixels to one another, with a weight that falls as their patches differ.

    `values` is a flattened image in units of its noise. The weight is close to exp(-excess),
    where the excess is the patches' mean squared difference less the 2 that noise explains.
    """
    rim = _PATCH * width + _PATCH
    band = 8 * width  # worked on at a time, to stay in the cache
    excess, columns, weight = np.empty(band + 2 * rim), np.empty(band + 2 * _PATCH), np.empty(band)
    for start in range(rim, len(values), band):
        for pair in range(1, 2 * _SEARCH * (_SEARCH + 1) + 1):
            down, across = divmod(pair + _SEARCH, 2 * _SEARCH + 1)
            shift = down * width + across - _SEARCH
            count = min(band, len(values) - rim - shift - start)
            if count <= 0:
                continue
            here, there = values[start - rim :], values[start - rim + shift :]
            for i in range(count + 2 * rim):
                squared = (here[i] - there[i]) ** 2
                excess[i] = squared - 2 if squared == squared else 0.0
            a, b, c, d = (
                excess[width:],
                excess[2 * width :],
                excess[3 * width :],
                excess[4 * width :],
            )
            for i in range(count + 2 * _PATCH):
                columns[i] = excess[i] + a[i] + b[i] + c[i] + d[i]
            for i in range(count):
                total = (
                    columns[i] + columns[i + 1] + columns[i + 2] + columns[i + 3] + columns[i + 4]
                )
                weight[i] = min(max(1 - total * (1 / 200), 0.0), 1.0) ** 8
            for to, source in ((start, start + shift), (start + shift, start)):
                own, other = sums[to:], values[source:]
                own_weights = weights[to:]
                for i in range(count):
                    known = other[i] == other[i]
                    own[i] += weight[i] * (other[i] if known else 0.0)
                    own_weights[i] += weight[i] if known else 0.0
