"""Bright spots in a single band, such as puncta in fluorescence.

Their light adds up, and they crowd, so that many have no rim of their own to draw an outline at.
The score is therefore graded: the round detail of all widths, over the noise nearby.
"""

import numpy as np
from scipy import ndimage

from levar.detection.detectors.spots.levels import Level
from levar.detection.skin.cells import smoothed

_GRAIN = 1.5  # in pixels: detail of a smaller sigma is mostly noise
_FALL = 1.5  # wider detail is mostly what the spots lie in, so it counts less, by this power
_ROUND = 5.0  # a peak counts in full if it bends a third as much one way as the other
_NOISE = 0.5  # the score's unit is this share of the finest detail nearby,
_LEAST_NOISE = 0.003  # and no less than this
_AROUND = 12  # the sigma of "nearby", in cells


def add_glow(levels: list[Level], image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add the score to `image`. Returns the places of its peaks, and their contrasts."""
    if not levels:
        return np.empty((0, 2)), np.empty(0)
    finest = levels[0].detail
    shape = finest.values.shape
    glow = np.zeros(shape, np.float32)
    light = np.zeros(shape, np.float32)
    for level in levels:
        detail = np.nan_to_num(level.detail.values)
        zoom = [finest.step / level.detail.step] * 2
        weight = (finest.step / level.sigma) ** _FALL / (1 + (_GRAIN / level.sigma) ** 4)
        for total, part in ((glow, weight * detail * _roundness(level)), (light, detail)):
            total += ndimage.affine_transform(part, zoom, 0, shape, order=1, mode="nearest")
    inside = ~np.isnan(finest.values)
    noise = smoothed(inside, abs(np.nan_to_num(finest.values)), _AROUND)
    glow = np.maximum(glow, 0) / np.hypot(_NOISE * noise, _LEAST_NOISE)
    zoom = [1 / finest.step] * 2
    start = -finest.corner / finest.step
    image += ndimage.affine_transform(glow, zoom, start, image.shape, order=1, mode="nearest")

    peaks = np.argwhere((glow > 1) & (glow == ndimage.maximum_filter(glow, 3)) & inside)
    return peaks * finest.step + finest.corner, 1 - np.exp(-abs(light[*peaks.T]))


def _roundness(level: Level) -> np.ndarray:
    """1 where the image bends in every direction, and 0 along a line or an edge."""
    down, across = np.gradient(level.blurred.values)
    down_down, down_across = np.gradient(down)
    across_across = np.gradient(across, axis=1)
    determinant = down_down * across_across - down_across**2
    trace = down_down + across_across
    return np.nan_to_num(_ROUND * determinant / (trace**2 + 1e-20)).clip(0, 1)
