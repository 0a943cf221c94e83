"""Robust flattening: the spots are kept out of the background.

Plain flattening leaves a rim where shading is steep, and a halo around a strong spot.
Here the spots are first found roughly, on a coarse grid, and the rest stands for plain skin.
"""

import math

import numpy as np
from scipy import ndimage

from levar.arrays import Array
from levar.engine.field import Field
from levar.engine.lazy import in_memory
from levar.prepare.blur import block_sums, local_mean, reach_of
from levar.prepare.flatten import ROUNDING, check_scale
from levar.prepare.surface import APRON, enlarge, quadratic_surface
from levar.progress import Progress, part

_CELLS_A_SCALE = 2.75
_ROUNDS = 3
_PEAK, _FOOT = 4.0, 1.5  # a spot's top and its foot, in deviations of the noise
_SKIRT = 0.4  # of a peak: a spot is followed no lower, or it would spread over the shading
_HALO = 0.3  # how high a halo can be beside its spot; it halves as each round mends the fit
_VARIANCES = 0.1, 3.0  # of the typical one; beyond lie flat highlights, and spots


def flatten_around_spots(field: Field, scale: float, progress: Progress) -> tuple[Field, Array]:
    """Each channel less its background, in units of the local noise; and where no spot is.

    The background is a local quadratic, with Gaussian weights of sigma `scale`, through the valid
    pixels that are not in a spot. The field is read into memory.
    """
    check_scale(scale)
    channels = in_memory(field, part(progress, 0, 0)).floats()
    plain = np.ones(field.shape, bool)
    for number, image in enumerate(channels):
        report = part(progress, number / len(channels), (number + 1) / len(channels))
        plain &= ~_flatten_in_place(image, scale, report)
    return Field(channels), plain


def _flatten_in_place(image: np.ndarray, scale: float, progress: Progress) -> np.ndarray:
    """Returns the pixels that were taken for spots."""
    valid = ~np.isnan(image)
    step = min(math.ceil(scale / _CELLS_A_SCALE), max(min(image.shape) // 8, 1))
    counts = np.pad(block_sums(valid, step), APRON)

    def cell_means(values: np.ndarray) -> np.ndarray:
        return np.pad(block_sums(np.where(valid, values, 0), step), APRON) / np.maximum(counts, 1)

    # A cell on the rim is partly valid, so its mean belongs to a point off its centre.
    rows, columns = ((np.arange(side) % step + 0.5) / step - 0.5 for side in image.shape)
    down, across = cell_means(rows[:, None]), cell_means(columns)
    progress(0.0)
    means, shares = cell_means(image), counts / step**2
    level = np.median(means[counts > 0]) if valid.any() else 0.0
    centred, spots = means - level, np.zeros(means.shape, bool)
    for done in range(_ROUNDS + 1):
        weights = shares * np.where(spots, 1e-6, 1)
        report = part(progress, done / (_ROUNDS + 1), (done + 1) / (_ROUNDS + 1))
        background, *slopes = quadratic_surface(centred, weights, scale / step, report)
        centred = means - level - slopes[0] * down - slopes[1] * across
        report(1.0)
        if done < _ROUNDS and valid.any():
            spots = _spots(
                (centred - background) * shares, counts > 0, scale / step, _HALO / 2**done
            )

    image -= enlarge(background + level, step, image.shape)
    progress(1.0)  # each of these steps is a pass over the whole image
    image[abs(image) <= 1e3 * ROUNDING * abs(level)] = 0
    progress(1.0)
    variances = np.where((counts > 0) & ~spots, cell_means(image**2), np.nan)
    progress(1.0)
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
    typical, whole = np.median(known), tuple(slice(0, side) for side in variances.shape)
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
