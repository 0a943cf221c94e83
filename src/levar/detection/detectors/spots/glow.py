"""Bright spots in a single band, such as puncta in fluorescence.

Their light adds up, and they crowd, so that many have no rim of their own to draw an outline at.
The score is therefore graded: the round detail of all widths, over the noise nearby.
"""

import numpy as np
from scipy import ndimage

from levar.detection.blur import gaussian
from levar.detection.detectors.spots.candidates import SPOT
from levar.detection.detectors.spots.levels import Level, Levels

_GRAIN = 1.5  # in pixels: detail of a smaller sigma is mostly noise
_FALL = 1.5  # wider detail is mostly what the spots lie in, so it counts less, by this power
_ROUND = 5.0  # a peak counts in full if it bends a third as much one way as the other
_NOISE, _FLOOR = 0.5, 0.003  # the unit: a share of the finest detail nearby, and the least
_AROUND = 12  # the sigma of "nearby", in cells


def add_glow(levels: Levels, corner: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Add the score to `image`, where the levels start at `corner`. Returns its peaks."""
    each = [(level, np.nan_to_num(detail.planes[0])) for level, detail, _ in levels]
    if not each:
        return np.empty(0, SPOT)
    finest, fine = each[0]
    glow, light = np.zeros((2, *fine.shape), np.float32)
    for level, detail in each:
        sigma, zoom = level.sigma * level.step, [finest.step / level.step] * 2
        weight = (finest.step / sigma) ** _FALL / (1 + (_GRAIN / sigma) ** 4)
        for total, part in ((glow, weight * detail * _roundness(level)), (light, detail)):
            total += ndimage.affine_transform(part, zoom, 0, fine.shape, order=1, mode="nearest")
    noise = gaussian(abs(fine) * finest.inside, _AROUND) / (gaussian(finest.inside, _AROUND) + 1e-9)
    glow = np.maximum(glow, 0) / np.hypot(_NOISE * noise, _FLOOR)
    zoom, start = [1 / finest.step] * 2, -corner / finest.step
    image += ndimage.affine_transform(glow, zoom, start, image.shape, order=1, mode="nearest")

    peaks = np.argwhere((glow > 1) & (glow == ndimage.maximum_filter(glow, 3)) & finest.inside)
    spots = np.zeros(len(peaks), SPOT)
    spots["score"], spots["place"] = glow[*peaks.T], peaks * finest.step + corner
    spots["contrast"] = 1 - np.exp(-abs(light[*peaks.T]))
    return spots[np.argsort(-spots["score"], kind="stable")]


def _roundness(level: Level) -> np.ndarray:
    """1 where the image bends in every direction, and 0 along a line or an edge."""
    down, across = np.gradient(level.planes[0])
    (a, b), c = np.gradient(down), np.gradient(across, axis=1)
    return np.nan_to_num(_ROUND * (a * c - b * b) / ((a + c) ** 2 + 1e-20)).clip(0, 1)
