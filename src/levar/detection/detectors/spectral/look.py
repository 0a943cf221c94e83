"""Evidence by look: in the first components, at several sizes.

    evidence = contrast^0.7 * texture^0.3

The texture is the pooled AR leverage of the brightness. Each pixel keeps its best level.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import keep
from levar.blocks.field import Field, side_by_side
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.background.steps import runs_with_medians
from levar.detection.background.strips import sample_of
from levar.detection.detectors.ar import pooled_leverage
from levar.detection.detectors.spectral.clutter import TILE_PIXELS, Lines, from_middle
from levar.detection.detectors.spectral.contrast import (
    DIRECTIONS,
    Core,
    Framed,
    around,
    contrast_of,
    rays_of,
    whole_rays,
)
from levar.detection.detectors.spectral.morphology import opened
from levar.detection.detectors.spectral.whitening import Look
from levar.engine.projection import Projection
from levar.recipe.settings import Recipe

SMALL = 6  # pixels: a target up to this size is compared with its nearer neighbours, too
SIZES = (SMALL, 18, 40)
TEXTURE_SHARE = 0.3
WIDE_TEXTURE_SHARE = 0.25  # the inside of a wide target has an ordinary texture
USUAL_TEXTURE = 0.2  # the background's mean: that of pooled leverage in a scene with no target
WIDE_PENALTY = 0.6  # of the level: a few distant pixels differ by chance more than near ones do
DOUBT = 2.5  # the power of the share of a wide scale's rays that are whole, down to half of them

_MOST_ROUGHNESS = 5  # times the median around it: the most that a value adds to the mean
_LEAST_UNIT = 1e-9  # a constant ground has no leverage at all
_MOST_TEXTURE = 1e30  # it must fit in float32
_CORNER_RAYS = 3  # that end inside the image, from its corner
_SMALL_POINTS = np.array([0.25, 0.5, 1])  # along a ray, as shares of its length
_LINE_SHARE = 5 / 6  # of the reach, each way: a line is longer than any target of that size
_THIN_SHARE = 1 / 20  # of the reach: what has a smaller radius is left to a finer scale


@dataclass(frozen=True)
class Scale:
    """The surroundings of targets up to `size` pixels wide. They lie `margin` pixels beyond."""

    size: int
    margin: int = 6

    @property
    def wide(self) -> bool:
        return self.size > SMALL

    @property
    def reach(self) -> int:
        return self.size + self.margin

    @cached_property
    def rays(self) -> np.ndarray:
        diagonal = max(self.reach / math.sqrt(2), self.size)  # it must leave a square, too
        shares = np.ones(1) if self.wide else _SMALL_POINTS
        return rays_of(self.reach * shares, diagonal * shares)

    @property
    def lines(self) -> Lines:
        return Lines(round(self.reach * _LINE_SHARE))

    @property
    def thinnest(self) -> int:
        return int(self.reach * _THIN_SHARE)

    @property
    def halo(self) -> int:
        """How far away a pixel's evidence can affect the level."""
        return max(self.lines.halo + 2 * self.thinnest, self.reach)


def scales_for(target_size: int | None) -> list[Scale]:
    """From the smallest to the widest."""
    sizes = sorted({min(target_size, SMALL), target_size}) if target_size else SIZES
    return [Scale(size) for size in sizes]


def measure_contrasts(field: Field, to_look: Projection | None, scales: list[Scale]) -> Array:
    """(1 + scale, row, col): the brightness, and then the contrast at each scale.

    Without a projection `to_look`, the field holds the look already.
    """
    one = partial(_measure_tile, to_look, scales)
    halo = scales[-1].reach
    return map_tiles(one, field, halo, 1 + len(scales), np.float32, pixels=TILE_PIXELS)


def look_level(
    measured: Array, scales: list[Scale], look: Look, recipe: Recipe
) -> tuple[Array, tuple[str, ...]]:
    """The level by look, and the AR model's notes."""
    brightness, *contrasts = measured
    texture = pooled_leverage(Field.of(brightness), recipe, pattern_only=True)
    leverage = texture.score
    if is_dask(leverage):  # like the contrasts, with which it will share its chunks
        leverage = keep(_in_float32(leverage))
    # Rounding counts as background too, or on flat ground one grey level would be a texture.
    unit = _background_mean(leverage) / USUAL_TEXTURE + look.rounding_share
    one = partial(_level_tile, scales, look, unit, leverage.shape)
    planes = side_by_side([leverage, *contrasts])
    level = map_tiles(one, planes, scales[-1].halo, dtype=np.float32, pixels=TILE_PIXELS)
    return keep(level), texture.notes


def level_at(
    scale: Scale, evidence: np.ndarray, core: Core, origin: tuple[int, ...], freedom: float
) -> np.ndarray:
    """The level of `core`, from the log `evidence` around it. `origin` is as for its clutter."""
    evidence = opened(evidence, scale.thinnest)
    level = evidence[core] - scale.lines.clutter(evidence, core, origin)
    if scale.wide:
        level -= WIDE_PENALTY / freedom**2
        window, inner = around(core, scale.reach)
        valid = np.isfinite(evidence[window])
        if np.count_nonzero(valid) < math.prod(side + 2 * scale.reach for side in level.shape):
            level -= _doubt(whole_rays(valid, inner, scale.rays))
    return level


def _in_float32(leverage: Array) -> Array:
    return np.minimum(leverage, _MOST_TEXTURE).astype(np.float32)


def _background_mean(leverage: Array) -> float:
    """The unit of leverage is its mean, which a strong crowd would raise. This one it does not."""
    runs, medians = runs_with_medians(_in_float32(sample_of(leverage)))
    usual = np.minimum(runs, _MOST_ROUGHNESS * medians[:, None])
    return max(float(usual.mean(dtype=float)), _LEAST_UNIT)


def _doubt(whole_count: np.ndarray) -> np.ndarray:
    """Near an edge, where few rays are whole, a wide thing may be the end of a long one.

    With fewer than a corner has, a pixel could stand out because they all end on a target.
    """
    counts = np.arange(len(DIRECTIONS) + 1, dtype=np.float32)
    doubt = -DOUBT * np.log(np.maximum(counts / len(DIRECTIONS), 0.5))
    return np.where(counts < _CORNER_RAYS, np.inf, doubt).take(whole_count)


def _measure_tile(
    to_look: Projection | None, scales: list[Scale], tile: Tile, out: np.ndarray
) -> None:
    if to_look is None:
        framed = Framed.of(tile.field.data, tile.core, scales[-1].reach)
    else:
        framed = Framed.blank(to_look.count, tile.field.shape, tile.core, scales[-1].reach)
        to_look.write(tile.field, framed.planes[:, *framed.known])
    brightness, *contrasts = out
    brightness[...] = framed.planes[0][framed.core]
    for contrast, scale in zip(contrasts, scales, strict=True):
        contrast[...] = contrast_of(framed.planes, framed.core, scale.rays)


def _level_tile(
    scales: list[Scale],
    look: Look,
    unit: float,
    shape: tuple[int, ...],
    tile: Tile,
    out: np.ndarray,
) -> None:
    leverage, *contrasts = tile.field.data
    floor = np.float32(look.floor)  # so that neither factor has a veto
    with np.errstate(over="ignore"):
        texture = np.multiply(leverage, 1 / unit, dtype=np.float32)
    np.minimum(texture, _MOST_TEXTURE, out=texture)
    texture += floor
    log_texture = np.log(texture, out=texture)
    out[...] = -np.inf
    for contrast, scale in zip(contrasts, scales, strict=True):
        window, core = around(tile.core, scale.halo)
        share = WIDE_TEXTURE_SHARE if scale.wide else TEXTURE_SHARE
        evidence = np.add(contrast[window], floor, dtype=np.float32)
        np.log(evidence, out=evidence)
        # The weighted mean of the two, in place: fresh memory costs more than this arithmetic.
        evidence -= log_texture[window]
        evidence *= 1 - share
        evidence += log_texture[window]
        level = level_at(scale, evidence, core, from_middle(tile, shape), look.degrees_of_freedom)
        np.maximum(out, level, out=out)
