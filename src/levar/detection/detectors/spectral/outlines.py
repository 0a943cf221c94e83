"""From a level to a score in which ``score > threshold`` gives whole objects, at any threshold.

Around a peak, the score is raised as far as the pixels allow. This is hysteresis thresholding
(Canny, 1986), done once for all thresholds by a few steps of morphological reconstruction.
"""

import math
from functools import partial

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.detectors.spectral.morphology import highest_neighbour

LIFT = math.log(2)  # a pixel joins an object at half the threshold,
STEPS = 3  # if it lies this close to it
OWN_SHARE = 0.2  # of a raised pixel's level, so that a peak stays a peak

_TILE_PIXELS = 2**16


def outlined(level: Array, lone_penalty: float) -> Array:
    """The float64 score. The level of a pixel that stands alone is lowered by `lone_penalty`."""
    one = partial(_outline_tile, np.float32(lone_penalty))
    return map_tiles(one, Field.of(level), STEPS + 1, pixels=_TILE_PIXELS)


def _outline_tile(lone_penalty: np.float32, tile: Tile, out: np.ndarray) -> None:
    (level,) = tile.field.data
    raised = np.minimum(level, highest_neighbour(level))  # a lone pixel raises nothing
    ceiling = level + np.float32(LIFT)
    for _ in range(STEPS):
        np.maximum(raised, np.minimum(highest_neighbour(raised), ceiling), out=raised)
    own = level[tile.core]
    raised = (1 - OWN_SHARE) * raised[tile.core] + OWN_SHARE * own
    out[...] = np.exp(np.maximum(raised, own - lone_penalty))
