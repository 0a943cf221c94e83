"""A note on anything that stands out, but is wider than the run looks for.

The look is searched again on a coarse grid, where wide surroundings cost little.
"""

import math

import numpy as np

from levar.base.arrays import Array
from levar.base.limits import MAX_TARGET_SIZE
from levar.blocks.lazy import loaded
from levar.blocks.threads import run_all
from levar.detection.detectors.spectral.contrast import Framed, contrast_of
from levar.detection.detectors.spectral.look import WIDE_TEXTURE_SHARE, Scale, level_at
from levar.detection.detectors.spectral.morphology import opened
from levar.detection.detectors.spectral.whitening import Look

STEP = 8  # pixels between the points of the grid
# In steps: for 64, 104 and 208 pixels. Something wider still is a part of the scene, not a target.
_SCALES = tuple(Scale(size, margin=1) for size in (8, 13, 26))
_THINNEST = 2  # steps: the radius of what the default sizes find by themselves


def coarse(planes: Array) -> Array:
    """The points of the grid, in an image or in each of several planes."""
    top, left = (min(STEP // 2, side - 1) for side in planes.shape[-2:])
    return planes[..., top::STEP, left::STEP]


def too_wide_notes(
    coarse_look: Array, look: Look, score: Array, threshold: float, widest: int
) -> tuple[str, ...]:
    """On the strongest thing that is over `widest` pixels wide, and mostly not flagged."""
    planes = loaded(coarse_look)
    scales = [
        each for each in _SCALES if widest < STEP * each.size and each.size < max(planes.shape)
    ]
    if not scales:
        return ()
    levels = run_all(lambda scale: _level(planes, look, scale), scales)
    level = np.maximum.reduce(levels)
    stands_out = level > math.log(threshold)
    if not stands_out.any():
        return ()
    from scipy import ndimage

    labels, _ = ndimage.label(stands_out)
    flagged = loaded(coarse(score)) > threshold
    missed = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        own = labels[box] == label
        width = STEP * max(own.shape)
        if width > widest and flagged[box][own].mean() < 0.5:
            row, column = (STEP * (side.start + side.stop) // 2 for side in box)
            missed.append((level[box][own].max(), width, row, column))
    return (_note(*max(missed)[1:]),) if missed else ()


def _level(planes: np.ndarray, look: Look, scale: Scale) -> np.ndarray:
    whole = tuple(slice(0, side) for side in planes.shape[1:])
    framed = Framed.of(planes, whole, scale.reach)
    contrast = contrast_of(framed.planes, framed.core, scale.rays) + np.float32(look.floor)
    evidence = opened((1 - WIDE_TEXTURE_SHARE) * np.log(contrast), _THINNEST)
    return level_at(scale, evidence, whole, (0, 0), look.degrees_of_freedom)


def _note(width: int, row: int, column: int) -> str:
    reduction = math.ceil(width / (MAX_TARGET_SIZE + STEP))
    size = min(10 * math.ceil((width / reduction + STEP / 2) / 10), MAX_TARGET_SIZE)
    first = f"make the image {reduction} times smaller, and " if reduction > 1 else ""
    return (
        f"Something about {width} pixels wide stands out near row {row}, column {column}, but it "
        f"is wider than this run looks for. To find it, {first}set the target size to {size}."
    )
