"""`spectral`: what is unlike its surroundings in every direction, and does not go on for long.

    evidence = contrast^(2/3) * ar^(1/3)
    score    = evidence / clutter

`contrast` is the leverage of a pixel's spectral differences from its surroundings, `ar` the pooled
leverage of the brightness, and `clutter` the evidence that lasts along a line through the pixel.
Each pixel keeps its best score among surroundings of three sizes.
"""

from functools import partial

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.detectors import Scored
from levar.detection.detectors.ar import pooled_leverage
from levar.detection.detectors.spectral.cells import Core, Point
from levar.detection.detectors.spectral.outlines import outlined
from levar.detection.detectors.spectral.surroundings import (
    LARGEST,
    SMALL,
    Scale,
    around,
    bounded,
    clutter_of,
    contrast_of,
    opening,
    whole_rays,
)
from levar.detection.detectors.spectral.whitening import Whitening, whitening_of
from levar.detection.preparation import Prepared
from levar.recipe.settings import Recipe

SIZES = (SMALL, 18, 40)
AR_SHARE = 1 / 3
WIDE_AR_SHARE = 1 / 4  # the inside of a wide target has an ordinary texture
FLOOR = 0.1  # the unit of each leverage is its mean

_TILE_PIXELS = 2**15, 2**18  # at least and at most


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    field = prepared.field
    recipe = _with_room(recipe, field.shape)
    hint = recipe.target_size
    scales = [Scale(size) for size in (sorted({min(hint, SMALL), hint}) if hint else SIZES)]
    whitening = whitening_of(field)
    level, notes = _level(field, whitening, scales, recipe)
    final, threshold, width = outlined(level, whitening.freedom)
    return Scored(final, threshold, notes, target_size=hint or width)


def _with_room(recipe: Recipe, shape: tuple[int, ...]) -> Recipe:
    """The usual order 1 becomes 0 along an axis that has no room for it."""
    if max(shape) < 3:
        raise ValueError(f"The data have shape {shape}; spectral needs 3 pixels along a side.")
    if recipe.order != 1 or min(shape) >= 3:
        return recipe
    return recipe.replace(order=tuple(int(side >= 3) for side in shape))


def _level(
    field: Field, whitening: Whitening, scales: list[Scale], recipe: Recipe
) -> tuple[Array, tuple[str, ...]]:
    """The logarithm of the score, before objects are outlined."""
    pixels = int(np.clip(field.pixels * 2 // 3, *_TILE_PIXELS))  # two threads share a medium scene
    over = partial(map_tiles, dtype=np.float32, pixels=pixels)
    measure = partial(_measure_tile, scales)
    # The only full read of the cube.
    components = Field(whitening.components.of(field, np.float32))
    planes = keep(over(measure, components, scales[-1].reach, 1 + len(scales)))
    texture = pooled_leverage(Field.of(planes[0]), recipe, pattern_only=True)
    planes[0] = np.minimum(
        texture.score, LARGEST**2, out=None if is_dask(planes) else texture.score
    )
    compare = partial(_level_tile, scales, _floors(whitening, scales), field.shape)
    return keep(over(compare, Field(planes), scales[-1].halo)), texture.notes


def _floors(whitening: Whitening, scales: list[Scale]) -> np.ndarray:
    """What is added to the AR leverage and to each contrast, so that none has a veto."""
    floor = min(max(whitening.quantum, FLOOR), 1.0)  # one step of rounding is no evidence
    # With few components, a wide scale's few pixels often hold a match by chance.
    chance = 0.2 * whitening.variation / whitening.freedom**2
    return np.array([floor, *(floor + chance * scale.wide for scale in scales)], np.float32)


def _measure_tile(scales: list[Scale], tile: Tile, out: np.ndarray) -> None:
    """The brightness, and the contrast at each scale."""
    components = bounded(tile.field.data)
    brightness, *contrasts = out
    brightness[...] = components[0][tile.core]
    for contrast, scale in zip(contrasts, scales, strict=True):
        contrast[...] = contrast_of(components, tile.core, scale)


def _middle(shape: tuple[int, ...], tile: Tile) -> Point:
    """Where the middle of the image lies in the tile's window."""
    sides = zip(shape, tile.origin, tile.core, strict=True)
    return tuple((size - 1) / 2 - at + side.start for size, at, side in sides)


def _level_tile(
    scales: list[Scale],
    floors: np.ndarray,
    shape: tuple[int, ...],
    tile: Tile,
    out: np.ndarray,
) -> None:
    # In logarithms throughout.
    texture = np.log(tile.field.data[0] + floors[0])
    evidences = [
        _evidence(tile.field.data[number] + floors[number], texture, scale)
        for number, scale in enumerate(scales, 1)
    ]
    middle = np.array(_middle(shape, tile))
    for scale, whole in zip(scales, evidences, strict=True):
        window, core = around(tile.core, scale.halo)
        evidence = whole[window]
        if scale.wide:
            evidence = opening(evidence, scale.thinnest)
        clutter = clutter_of(evidence, core, scale, tuple(middle - [side.start for side in window]))
        clutter[np.isinf(clutter)] = 0  # no room: call it average
        if scale.wide:
            level = evidence[core] - clutter + _doubt(evidence, core, scale)
            np.maximum(out, level, out=out)
        else:
            np.subtract(evidence[core], clutter, out=out)


def _evidence(contrast: np.ndarray, texture: np.ndarray, scale: Scale) -> np.ndarray:
    """In place of `contrast`."""
    share = WIDE_AR_SHARE if scale.wide else AR_SHARE
    np.log(contrast, out=contrast)
    contrast *= 1 - share
    contrast += share * texture
    return contrast


def _doubt(evidence: np.ndarray, core: Core, scale: Scale) -> np.ndarray:
    """Near an edge, a wide thing may be the end of something long, so its level is lowered.

    With fewer whole rays than a corner has, a pixel could stand out because all end on a target.
    """
    counts = np.arange(9)
    costs = np.where(counts < 3, -np.inf, 2 * np.log(np.maximum(counts / 8, 0.5)))
    return costs.astype(np.float32).take(whole_rays(np.isfinite(evidence), core, scale))
