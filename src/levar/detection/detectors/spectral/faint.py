"""Evidence for soft spots that are too faint for any one of their pixels to show them.

The brightness is smoothed, which is the matched filter for such a spot in white noise. Its
curvature along the flattest of four lines is high on a spot, and low on a slope or a ridge.
Smoothing gains nothing on a textured ground, so most images skip this step.
"""

import math
from functools import partial

import numpy as np

from levar.base.arrays import Array
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.blocks.lazy import computed
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.blur import local_mean
from levar.detection.detectors.spectral.clutter import TILE_PIXELS, Lines, from_middle
from levar.detection.detectors.spectral.contrast import rays_of
from levar.detection.detectors.spectral.morphology import Canvas, dilated
from levar.detection.detectors.spectral.whitening import Look

SIGMA = 1.3  # pixels: a spot that the optics blur, at the usual sampling
LEAST_RATIO = 25.0  # of a spot's evidence to its clutter, which white noise never reaches
STRONGEST = 4.0  # in mean squared steps. What curves more than this shows in single pixels.

_RADIUS = 4  # pixels from the centre of a spot to its ground: three sigma
SPREAD = _RADIUS + math.ceil(SIGMA)  # pixels that a strong one shows in, once smoothed
_SPIKE = 4.5  # the level by look of a single pixel that is strong enough to pass when smoothed
_HALO = 2 * _RADIUS
_ENDS = rays_of([_RADIUS], [_RADIUS / math.sqrt(2)])[:4, 0]  # one end of each of the four lines
_LINES = Lines(12)
_FLOOR_QUANTILE = 0.95  # of the curvature: so much is usual in this image
_LEAST_FLOOR = 0.3  # of the look's floor, which knows of rounding
_SAMPLE_SIDE = 64  # pixels, of the squares on which the usual curvature is measured
_SAMPLES_A_SIDE = 4


def faint_level(brightness: Array, look: Look) -> Array | None:
    """The (row, col) level of faint spots, or None if the ground is too rough to show any."""
    strongest = STRONGEST * look.brightness_weight
    least = _LEAST_FLOOR * look.floor * look.brightness_weight
    floor = max(_usual_curvature(brightness), least)
    if strongest + floor < LEAST_RATIO * floor:
        return None
    one = partial(_level_tile, floor, strongest, brightness.shape)
    halo = _LINES.halo + _HALO
    return keep(map_tiles(one, Field.of(brightness), halo, dtype=np.float32, pixels=TILE_PIXELS))


def faint_margin(level: np.ndarray, look_level: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """How far the faint `level` lies above its threshold.

    It is NaN near what the look has `flagged`, and near a noisy pixel that it has passed over,
    since smoothing spreads both.
    """
    margin = level - math.log(LEAST_RATIO)
    if (strong := flagged | (look_level > _SPIKE)).any():
        margin[dilated(strong, SPREAD) > 0] = np.nan
    return margin


def _usual_curvature(brightness: Array) -> float:
    """From squares all over the image. It is infinite if none has room to measure it."""
    tops, lefts = (
        np.linspace(0, max(side - _SAMPLE_SIDE, 0), min(-(-side // _SAMPLE_SIDE), _SAMPLES_A_SIDE))
        for side in brightness.shape
    )
    squares = [
        brightness[top : top + _SAMPLE_SIDE, left : left + _SAMPLE_SIDE]
        for top in tops.astype(int)
        for left in lefts.astype(int)
    ]
    row = np.hstack([np.pad(each, _RADIUS, constant_values=np.nan) for each in computed(squares)])
    curvature = _curvature(row)
    known = curvature[~np.isnan(curvature)]
    return float(np.quantile(known, _FLOOR_QUANTILE)) if len(known) else math.inf


def _level_tile(
    floor: float, strongest: float, shape: tuple[int, ...], tile: Tile, out: np.ndarray
) -> None:
    evidence = _curvature(tile.field.data[0])
    np.minimum(evidence, strongest, out=evidence)
    evidence /= floor
    evidence += 1
    np.log(evidence, out=evidence)
    out[...] = evidence[tile.core] - _LINES.clutter(evidence, tile.core, from_middle(tile, shape))


def _curvature(brightness: np.ndarray) -> np.ndarray:
    """The least squared distance of the smoothed brightness from the mean of two opposite sides."""
    height, width = brightness.shape
    whole = slice(0, height), slice(0, width)
    smooth = local_mean(brightness, SIGMA, (_RADIUS, _RADIUS), whole)
    smooth[np.isnan(brightness)] = np.nan
    canvas = Canvas(smooth, _RADIUS)
    values = canvas.values
    start, stop = canvas.span()
    twice = 2 * values[start:stop]
    least = canvas.blank()
    least[start:stop] = np.inf
    for step in _ENDS @ (canvas.width, 1):
        bend = values[start + step : stop + step] + values[start - step : stop - step]
        bend -= twice
        np.minimum(least[start:stop], np.square(bend, out=bend), out=least[start:stop])
    return canvas.inside(least) / 4
