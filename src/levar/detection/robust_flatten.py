"""Robust flattening: the spots are kept out of the background.

Plain flattening leaves a rim where shading is steep, and a halo around a strong spot.
Here the spots are first found roughly, on a coarse grid, and the rest stands for plain skin.
"""

import math
from functools import partial

import numpy as np
from scipy import ndimage

from levar.base.arrays import Array
from levar.base.progress import checkpoint, in_turn
from levar.blocks.chunks import in_memory
from levar.blocks.field import Field
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.blur import block_sums, local_mean, reach_of
from levar.detection.flatten import ROUNDING, check_scale

_CELLS_A_SCALE = 2.75
_ROUNDS = 3
# A spot's top and its foot, in deviations of the noise.
_PEAK = 4.0
_FOOT = 1.5
_SKIRT = 0.4  # of a peak: a spot is followed no lower, or it would spread over the shading
_HALO = 0.3  # how high a halo can be beside its spot; it halves as each round mends the fit
_VARIANCES = 0.1, 3.0  # of the typical one; beyond lie flat highlights, and spots
_POWERS = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))  # of the row and of the column
_RIDGE = (0, 1e-6, 1e-6, 1e-3, 1e-3, 1e-3)  # where the data cannot tell a bend, there is none
APRON = 2  # the cells beyond an image that `enlarge` needs


def flatten_around_spots(field: Field, scale: float) -> tuple[Field, Array]:
    """Each channel less its background, in units of the local noise; and where no spot is.

    The background is a local quadratic, with Gaussian weights of sigma `scale`, through the valid
    pixels that are not in a spot. The field is read into memory.
    """
    check_scale(scale)
    channels = in_memory(field).floats()
    plain = np.ones(field.shape, bool)
    for image in in_turn(channels, 0.5):
        plain &= ~_flatten_in_place(image, scale)
    return Field(channels), plain


def _flatten_in_place(image: np.ndarray, scale: float) -> np.ndarray:
    """Returns the pixels that were taken for spots."""
    valid = ~np.isnan(image)
    step = min(math.ceil(scale / _CELLS_A_SCALE), max(min(image.shape) // 8, 1))
    counts = np.pad(block_sums(valid, step), APRON)

    def cell_means(values: np.ndarray) -> np.ndarray:
        return np.pad(block_sums(np.where(valid, values, 0), step), APRON) / np.maximum(counts, 1)

    # A cell on the rim is partly valid, so its mean belongs to a point off its centre.
    rows, columns = ((np.arange(side) % step + 0.5) / step - 0.5 for side in image.shape)
    down = cell_means(rows[:, None])
    across = cell_means(columns)
    checkpoint()
    means = cell_means(image)
    shares = counts / step**2
    level = np.median(means[counts > 0]) if valid.any() else 0.0
    centred = means - level
    spots = np.zeros(means.shape, bool)
    for done in range(_ROUNDS + 1):
        weights = shares * np.where(spots, 1e-6, 1)
        background, *slopes = quadratic_surface(centred, weights, scale / step)
        centred = means - level - slopes[0] * down - slopes[1] * across
        checkpoint()
        if done < _ROUNDS and valid.any():
            spots = _spots(
                (centred - background) * shares, counts > 0, scale / step, _HALO / 2**done
            )

    image -= enlarge(background + level, step, image.shape)
    checkpoint()  # each of these steps is a pass over the whole image
    image[abs(image) <= 1e3 * ROUNDING * abs(level)] = 0
    checkpoint()
    variances = np.where((counts > 0) & ~spots, cell_means(image**2), np.nan)
    checkpoint()
    image /= _to_pixels(_noise(variances, 2 * scale / step), step, image.shape)
    return _to_pixels(spots, step, image.shape)


def _spots(remainder: np.ndarray, valid: np.ndarray, scale: float, halo: float) -> np.ndarray:
    """The cells around each clear peak or pit of `remainder`, down to its foot.

    A peak below the share `halo` of a neighbouring pit is taken for the fit's answer to that pit.
    """
    smooth = ndimage.gaussian_filter(remainder, 0.5)
    noise = np.median(abs(smooth[valid])) / 0.675
    outside = np.pad(~valid[APRON:-APRON, APRON:-APRON], APRON)
    inland = ~ndimage.binary_dilation(outside)  # what is highest on the rim is shading
    radius = min(round(1.5 * scale), 50)
    spots = np.zeros(valid.shape, bool)
    for height in (smooth, -smooth):
        least = np.maximum(_PEAK * noise, -halo * ndimage.minimum_filter(height, 3 * radius | 1))
        peaks = (height > least) & (height == ndimage.maximum_filter(height, 3)) & inland
        nearest = ndimage.maximum_filter(height * peaks, 2 * radius + 1)
        foot = (height > np.maximum(_FOOT * noise, _SKIRT * nearest)) & valid | peaks
        spots |= ndimage.binary_dilation(peaks, np.ones((3, 3)), radius, foot)
    return ndimage.binary_dilation(spots)


def _noise(variances: np.ndarray, sigma: float) -> np.ndarray:
    """The deviation around each cell. Noise grows with brightness, and so varies with shading."""
    known = variances[variances > 0]
    if not len(known):
        return np.ones(variances.shape)
    typical = np.median(known)
    whole = tuple(slice(0, side) for side in variances.shape)
    local = local_mean(
        variances.clip(*np.multiply(_VARIANCES, typical)),
        sigma,
        reach_of(sigma, variances.shape),
        whole,
    )
    return np.sqrt(np.nan_to_num(local, nan=typical))


def _to_pixels(cells: np.ndarray, step: int, shape: tuple[int, ...]) -> np.ndarray:
    inner = cells[APRON:-APRON, APRON:-APRON]
    return inner.repeat(step, axis=1)[:, : shape[1]].repeat(step, axis=0)[: shape[0]]


def quadratic_surface(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """(height, slope down, slope across) of the fit in a Gaussian window of `sigma` pixels."""
    reach = min(int(4 * sigma), max(values.shape))
    fit = partial(_fit_tile, sigma, reach)
    field = Field(np.stack([weights, weights * values]))
    return map_tiles(fit, field, reach, 3, pixels=2**16)


def enlarge(cells: np.ndarray, step: int, shape: tuple[int, ...]) -> np.ndarray:
    """Cubic interpolation from cells of `step` pixels, with `APRON` more all round, to pixels."""
    place = (np.arange(step) + 0.5) / step - 0.5
    distance = abs(place[:, None] - np.arange(-APRON, APRON + 1))
    near = (distance**2 - 1) * (distance - 2) / 2
    far = -(distance - 1) * (distance - 2) * (distance - 3) / 6
    weights = np.where(distance < 1, near, np.where(distance < 2, far, 0))
    windows = partial(np.lib.stride_tricks.sliding_window_view, window_shape=2 * APRON + 1)
    wide = (windows(cells, axis=1) @ weights.T).reshape(len(cells), -1)[:, : shape[1]]
    return (weights @ windows(wide, axis=0).swapaxes(1, 2)).reshape(-1, shape[1])[: shape[0]]


def _fit_tile(sigma: float, reach: int, tile: Tile, out: np.ndarray) -> None:
    weights, weighted = tile.field.data
    moments = _moments(weights, 4, sigma, reach, tile.core)
    sums = _moments(weighted, 2, sigma, reach, tile.core)
    matrix = [[moments[a + c, b + d] for c, d in _POWERS] for a, b in _POWERS]
    right = [sums[power] for power in _POWERS]
    for term, ridge in enumerate(_RIDGE):
        matrix[term][term] = matrix[term][term] + ridge * moments[0, 0] + 1e-30
    # Gaussian elimination for all pixels at once, last term first, in the lower triangle.
    for term in reversed(range(1, len(_POWERS))):
        for row in range(term):
            factor = matrix[term][row] / matrix[term][term]
            right[row] = right[row] - factor * right[term]
            for column in range(row + 1):
                matrix[row][column] = matrix[row][column] - factor * matrix[term][column]
    for term in range(3):
        known = sum(matrix[term][earlier] * out[earlier] for earlier in range(term))
        out[term] = (right[term] - known) / matrix[term][term]
    out[1:] /= sigma


def _moments(
    image: np.ndarray, degree: int, sigma: float, reach: int, core: tuple[slice, ...]
) -> dict[tuple[int, int], np.ndarray]:
    """Gaussian-weighted sums of `image` times each power of the offset, in units of sigma."""
    from scipy.ndimage import correlate1d

    offset = np.arange(-reach, reach + 1) / sigma
    taps = [np.exp(-0.5 * offset**2) * offset**power for power in range(degree + 1)]
    sums = {}
    for down in range(degree + 1):
        rows = correlate1d(image, taps[down], 0, mode="constant")[core[0]]
        for across in range(degree + 1 - down):
            sums[down, across] = correlate1d(rows, taps[across], 1, mode="constant")[:, core[1]]
    return sums
