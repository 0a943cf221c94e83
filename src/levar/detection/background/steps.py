"""The steps between neighbouring pixels of a sample, and a fit of those that are background.

A step that is far longer than those around it is the edge of something, and stays out of the fit.
It is judged against its own stretch of ground and not the whole scene, or land beside a wide calm
sea would be all edges.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from levar.blocks.threads import run_all

RIDGE = 1e-8  # for a component that is constant over the background
ROUNDING_VARIANCE = 1 / 6  # of a difference of two values that are rounded to whole numbers

_RUN = 32  # pixels along a row, whose median step says how rough the ground is there
_FEW = 2048  # steps: enough for a median or a rounding step
_FEW_STEPS = 256  # enough for each band's spread
_RARE = 0.01  # the share of a band's values at either end that may be spots on a constant ground
_MEDIAN_SQUARE = 0.455  # of a standard normal


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of valid pixels in one direction, as indices into the flattened sample."""

    first: np.ndarray
    second: np.ndarray

    def steps(self, pixels: np.ndarray) -> np.ndarray:
        """(pair, component), from (pixel, component)."""
        return pixels.take(self.second, axis=0) - pixels.take(self.first, axis=0)


def pairs_in(valid: np.ndarray, rows: np.ndarray, apart: int = 1) -> list[Pairs]:
    """The `valid` pixels so far `apart` along a row, and those along a column.

    `rows` says which rows of the scene the sample holds. A direction with no pair is left out.
    """
    places = np.arange(valid.size).reshape(valid.shape)
    upper = np.flatnonzero(rows[apart:] - rows[:-apart] == apart)
    across = places[:, :-apart][valid[:, :-apart] & valid[:, apart:]]
    down = places[upper][valid[upper] & valid[upper + apart]]
    directions = [Pairs(across, across + apart), Pairs(down, down + apart * valid.shape[1])]
    if found := [pairs for pairs in directions if len(pairs.first)]:
        return found
    scattered = places[valid]  # no two are neighbours, so each is paired with the next
    return [Pairs(scattered, np.roll(scattered, 1))]


def few_steps(bands: np.ndarray) -> np.ndarray:
    """(band, step), from (band, pixel): steps to the next valid pixel, from all over the sample."""
    known = np.flatnonzero(~np.isnan(bands[0]))
    every = len(known) // _FEW_STEPS + 1
    return bands.take(np.roll(known, -1)[::every], axis=1) - bands.take(known[::every], axis=1)


def quantisation_steps(bands: np.ndarray) -> np.ndarray:
    """The grey level of each of the (band, pixel) `bands`: the least gap between common values.

    It is 0 for a constant ground with spots, or a band of two values: that gap is the targets' own.
    """
    known = np.flatnonzero(~np.isnan(bands[0]))
    values = np.sort(bands.take(known[:: len(known) // _FEW + 1], axis=1), axis=1)
    rare = int(_RARE * values.shape[1])
    common = values[:, rare : values.shape[1] - rare]
    gaps = np.diff(common, axis=1)
    least = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
    extent = np.fmax.reduce(bands, axis=1) - np.fmin.reduce(bands, axis=1)
    return np.where(extent > 1.5 * least, least, 0.0)


def step_whitener(
    pixels: np.ndarray,
    adjacent: list[Pairs],
    grey_levels: np.ndarray,
    size_of: Callable[[np.ndarray], np.ndarray],
    limits: tuple[float, ...],
) -> np.ndarray:
    """The matrix that whitens the background's steps. It is triangular, so it keeps their order.

    `pixels` is (pixel, component). Column b of `grey_levels` is what one grey level in band b does
    to the components. `size_of` measures steps, from their squared whitened components. The fit is
    made once for each of the `limits`, without the steps that are so many times the usual size.
    """
    steps = [pairs.steps(pixels) for pairs in adjacent]
    # Rounding is noise even where it has made the data flat, as in a JPEG.
    rounding = ROUNDING_VARIANCE * grey_levels @ grey_levels.T + RIDGE * np.eye(len(grey_levels))
    # The start uses medians, since a crowd would hide itself in any fit that included it.
    few = steps[0][:: len(steps[0]) // _FEW + 1]
    variances = np.median(few**2, axis=0) / _MEDIAN_SQUARE + rounding.diagonal()
    whitener = np.diag(variances**-0.5)
    for limit in limits:
        one_level = (whitener @ rounding @ whitener.T).diagonal() / ROUNDING_VARIANCE
        sizes = run_all(partial(_sizes, size_of, whitener, one_level), steps)
        roughness = roughness_of(sizes[0], adjacent[0], len(pixels))
        relative = [
            size / roughness[each.first] for size, each in zip(sizes, adjacent, strict=True)
        ]
        found = run_all(partial(_usual_products, limit), zip(steps, relative, strict=True))
        products, count = map(sum, zip(*found, strict=True))
        covariance = products / count + rounding
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    return whitener


def _sizes(
    size_of: Callable[[np.ndarray], np.ndarray],
    whitener: np.ndarray,
    one_level: np.ndarray,
    steps: np.ndarray,
) -> np.ndarray:
    squares = np.dot(steps, whitener.T)  # for a single column, @ is far slower
    squares *= squares
    squares += one_level
    return size_of(squares)


def _usual_products(limit: float, measured: tuple[np.ndarray, ...]) -> tuple[np.ndarray, int]:
    steps, sizes = measured
    usual = steps.compress(is_usual(sizes, limit), axis=0)
    return usual.T @ usual, len(usual)


def roughness_of(sizes: np.ndarray, pairs: Pairs, pixel_count: int) -> np.ndarray:
    """For each pixel of the sample, the median of the `sizes` of the steps in its run."""
    runs, medians = runs_with_medians(sizes)
    starts = pairs.first[:: runs.shape[1]][1 : len(runs)]
    return medians.repeat(np.diff(starts, prepend=0, append=pixel_count))


def runs_with_medians(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Neighbouring `values` as (run, value), less any left over; and each run's median."""
    length = min(_RUN, len(values))
    runs = values[: len(values) // length * length].reshape(-1, length)
    return runs, np.sort(runs, axis=1)[:, length // 2]


def is_usual(sizes: np.ndarray, limit: float) -> np.ndarray:
    middle = len(sizes) // 2
    return sizes <= limit * np.partition(sizes, middle)[middle]  # ten times as fast as np.median
