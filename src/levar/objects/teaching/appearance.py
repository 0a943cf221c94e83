"""What an object looks like, as a few numbers that mean the same in any image of one sensor."""

from typing import NamedTuple

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import compute
from levar.blocks.field import Field
from levar.blocks.threads import one_blas_thread
from levar.objects.outlines import Outlines
from levar.objects.runs import Runs
from levar.objects.spectra import measure_spectra
from levar.recipe.lesson import (
    BRIGHTNESS,
    CONTRAST,
    COUNT,
    DEPTH,
    ELONGATION,
    HEIGHT,
    ROUGHNESS,
    WIDTH,
)


class _Weights(NamedTuple):
    """Objects are alike within a distance of about 1, once their measures have these weights."""

    measures: dict[int, float]  # for the logarithm of each
    colour: float  # for the direction of the contrast, a vector of length 1
    ridge: float  # of the largest variance; it keeps the sensor's noise out of that direction


_IN_PICTURES = _Weights(
    {HEIGHT: 0.25, WIDTH: 0.8, ELONGATION: 1, DEPTH: 1, ROUGHNESS: 0.7, BRIGHTNESS: 1.2},
    colour=1.0,
    ridge=0.3,
)
# A spectrum says what a thing is made of, however little of it there is and whatever it lies on.
_IN_CUBES = _Weights(
    {HEIGHT: 0.1, WIDTH: 1.5, ELONGATION: 1, DEPTH: 0.25, ROUGHNESS: 0.25, BRIGHTNESS: 0.25},
    colour=1.6,
    ridge=0.01,
)
_MOST_PICTURE_BANDS = 8
# These are added before the logarithm, since differences below them mean nothing.
_FLOORS = {HEIGHT: 0.05, WIDTH: 0, ELONGATION: 0, DEPTH: 0.01, ROUGHNESS: 0.005, BRIGHTNESS: 0.01}
_BY_CHANCE = 1e-9  # the chance that noise alone gives a contrast that counts as real

_LAG = 3  # pixels; nearer ones share their noise, through the optics or by interpolation
_WHOLE = 2**16  # a scene of up to this many pixels is its own sample
_PATCHES = 64
_PATCH_SIDE = 24
_GRID = 2**16  # pixels in a sample of the score


class Appearances:
    """Measures objects in one scene, and places them so that near means alike.

    `score` says which pixels count, and what is `flagged` is no part of any surroundings.
    """

    def __init__(self, field: Field, score: Array, flagged: Runs) -> None:
        self._field = field
        self._score = score
        self._flagged = flagged
        pixels, differences = _sample(field, score)
        self._brightness = _length(pixels.mean(axis=1))
        self._units, variances, self._axes = _principal_axes(differences)
        self._noise = np.sqrt(variances)
        self._weights = _IN_PICTURES if field.channels <= _MOST_PICTURE_BANDS else _IN_CUBES
        self._spread = np.sqrt(variances + self._weights.ridge * variances[-1])

    def measure(self, outlines: Outlines, heights: np.ndarray) -> np.ndarray:
        """One row for each object, as a `Lesson` holds its examples."""
        spectra = measure_spectra(self._field, outlines, self._score, self._flagged)
        contrast = np.nan_to_num(spectra.inside - spectra.around)
        ground = _length(np.nan_to_num(spectra.around))
        rows = np.empty((outlines.count, CONTRAST + self._field.channels))
        rows[:, COUNT] = 1
        rows[:, HEIGHT] = np.fmax(heights, 0).clip(max=1e30)
        rows[:, WIDTH] = 2 * np.sqrt(outlines.areas / np.pi)
        rows[:, ELONGATION] = outlines.elongations
        rows[:, DEPTH] = _ratio(_length(contrast), ground)
        rows[:, ROUGHNESS] = _ratio(_length(np.nan_to_num(spectra.deviation)), ground)
        rows[:, BRIGHTNESS] = _ratio(ground, self._brightness)
        rows[:, CONTRAST:] = contrast
        return rows

    def points(self, rows: np.ndarray) -> np.ndarray:
        """(object, coordinate). A measure that is not known gives NaN."""
        weights = self._weights.measures
        known = np.where(rows[:, :CONTRAST] >= 0, rows[:, :CONTRAST], np.nan)
        measures = [weights[at] * np.log(known[:, at] + floor) for at, floor in _FLOORS.items()]
        colours = self._along_axes(rows) / self._spread
        colours /= np.maximum(_length(colours), 1e-30)[:, None]
        return np.column_stack([*measures, self._weights.colour * colours]).astype(np.float32)

    def are_real(self, rows: np.ndarray) -> np.ndarray:
        """Whether each object differs from its surroundings by more than noise can."""
        from scipy.special import chdtri

        areas = np.pi / 4 * rows[:, WIDTH] ** 2
        chi_square = areas * _length(self._along_axes(rows) / self._noise) ** 2
        return chi_square > chdtri(len(self._noise), _BY_CHANCE)

    def _along_axes(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, CONTRAST:] / self._units @ self._axes


def scores_on_a_grid(score: Array) -> tuple[np.ndarray, np.ndarray]:
    """The (row, col) and the score of an even sample of the pixels that have one."""
    coarse = max(round((score.size / _GRID) ** 0.5), 1)
    for step in (coarse, 1):  # a tiny region may slip through the grid
        grid = np.asarray(score[::step, ::step])
        if (known := ~np.isnan(grid)).any():
            return step * np.argwhere(known), grid[known]
    raise ValueError("No pixel has a score, so there is nothing to teach.")


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1)


def _ratio(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """It is at most 10, since ground that is black or has been subtracted gives no scale."""
    return first / np.maximum(np.maximum(second, first / 10), 1e-300)


def _sample(field: Field, score: Array) -> tuple[np.ndarray, np.ndarray]:
    """(band, pixel): some scored pixels, and the differences between pixels that are close."""
    boxes = _patches(score)
    patches = [(field.data[field.band_index, *box], score[box]) for box in boxes]
    if is_dask(field.data) or is_dask(score):
        patches = compute(patches)
    pixels = []
    differences = []
    for stored, scores in patches:
        values = Field(np.asanyarray(stored), ~np.isnan(scores), field.nodata).floats()
        pixels.append(values)
        differences.append(values[:, _LAG:] - values[:, :-_LAG])
        differences.append(values[:, :, _LAG:] - values[:, :, :-_LAG])
    return _known(pixels), _known(differences) / np.sqrt(2)


def _known(patches: list[np.ndarray]) -> np.ndarray:
    """The pixels of (band, row, col) patches that have values, or else one of zeros."""
    values = np.hstack([patch[:, ~np.isnan(patch[0])] for patch in patches])
    return values if values.size else np.zeros((len(values), 1))


def _patches(score: Array) -> list[tuple[slice, slice]]:
    if score.size <= _WHOLE:
        return [np.s_[:, :]]
    places, _ = scores_on_a_grid(score)
    corners = np.maximum(np.random.default_rng(0).choice(places, _PATCHES) - _PATCH_SIDE // 2, 0)
    return [np.s_[y : y + _PATCH_SIDE, x : x + _PATCH_SIDE] for y, x in corners.tolist()]


def _principal_axes(differences: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each band's deviation, and in those units the variances, rising, and their directions."""
    units = np.sqrt((differences**2).mean(axis=1))
    units[units == 0] = 1
    scaled = differences / units[:, None]
    with one_blas_thread():
        variances, axes = np.linalg.eigh(scaled @ scaled.T / scaled.shape[1])
    return units, np.maximum(variances, 1e-12), axes
