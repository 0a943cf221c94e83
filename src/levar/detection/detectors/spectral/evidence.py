"""`spectral`: what is unlike its surroundings in every direction, and does not go on for long.

    evidence = contrast^(2/3) * ar^(1/3)
    score    = evidence / clutter^0.8

`contrast` is the leverage of a pixel's spectral differences from its surroundings, `ar` the pooled
leverage of the band mean, and `clutter` the evidence that lasts along a line through the pixel.
"""

from functools import partial

import numpy as np

from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.detectors import Scored
from levar.detection.detectors.ar import hot_pixel_notes, pooled_leverage
from levar.detection.detectors.components import Components
from levar.detection.detectors.spectral.surroundings import clutter_of, contrast_of
from levar.detection.detectors.spectral.whitening import whitening_of
from levar.engine.channels import channel_mean
from levar.recipe.settings import Recipe

TARGET_SIZE = 6
MARGIN = 6  # how far past a target's width its surroundings reach
AR_SHARE = 1 / 3
CLUTTER_POWER = 0.8
FLOOR = 0.1  # added to each leverage, whose unit is its mean, so that neither has a veto

_TILE_PIXELS = 2**16


def score(field: Field, recipe: Recipe) -> Scored:
    reach = (recipe.target_size or TARGET_SIZE) + MARGIN
    order = _order(field.shape)
    whitening = whitening_of(field)

    measure = partial(_measure_tile, whitening.components, reach)
    pixels = min(_TILE_PIXELS, field.pixels * 2 // 3)  # a small scene, too, is shared by threads
    maps = map_tiles(measure, field, reach, 2, pixels=pixels)
    contrast, band_mean = keep(maps)  # the last read of a cube on disk
    texture = pooled_leverage(Field.of(band_mean), Recipe(order=order))

    cues = Field(np.stack([contrast, texture.score]))
    halo = 2 * reach + reach // 4
    final = map_tiles(partial(_score_tile, reach), cues, halo)
    notes = hot_pixel_notes(whitening.left_out) or texture.notes
    return Scored(final, _threshold(whitening.freedom), notes)


def _order(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Order 1, along each axis that has room for it."""
    if max(shape) < 3:
        raise ValueError(f"The data have shape {shape}; spectral needs 3 pixels along a side.")
    return tuple(int(side >= 3) for side in shape)


def _measure_tile(components: Components, reach: int, tile: Tile, out: np.ndarray) -> None:
    """The contrast and the band mean."""
    distances = np.array([round(reach / 4), round(reach / 2), reach])
    contrast = contrast_of(components.of(tile.field), tile.core, distances)
    out[0] = np.where(np.isinf(contrast), 1.0, contrast)  # no surroundings: call it average
    out[1] = channel_mean(tile.field.window(tile.core))


def _score_tile(reach: int, tile: Tile, out: np.ndarray) -> None:
    # In logarithms throughout.
    contrast, texture = np.log(tile.field.data + FLOOR)
    evidence = (1 - AR_SHARE) * contrast + AR_SHARE * texture
    clutter = clutter_of(evidence, reach, reach // 4)[tile.core]
    clutter = np.where(np.isinf(clutter), 0.0, clutter)  # no room for a line: call it average
    evidence = evidence[tile.core]
    np.exp(evidence - CLUTTER_POWER * np.minimum(clutter, evidence), out=out)


def _threshold(freedom: float) -> float:
    """Above all but about ten pixels in a million of a Gaussian texture, by simulation."""
    return round(2.5 + 16 / float(freedom), 1)
