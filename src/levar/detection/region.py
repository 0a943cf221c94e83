"""The part of an image to analyse: its skin or its bright part, less a margin."""

from functools import partial

import numpy as np

from levar.base.arrays import Array, as_mask
from levar.base.limits import as_integer
from levar.blocks.field import Field
from levar.blocks.lazy import loaded
from levar.blocks.tiles import Tile, map_tiles
from levar.engine.channels import channel_mean
from levar.photograph import Encoding
from levar.recipe.settings import Recipe
from levar.scene import Scene

_BELT = 0.6  # a belt has at most this share of the brightness of what lies on it
_ABOVE_BELT = 0.25
_WIDEST_HOLE = 0.01  # of the region's area


def automatic_region(scene: Scene, field: Field, recipe: Recipe, encoding: Encoding) -> np.ndarray:
    """The pixels of the scene's `field` that `recipe.region` names."""
    if recipe.region == "skin":
        from levar.detection.skin.region import find_skin

        return find_skin(scene, field, encoding)
    return bright(loaded(channel_mean(field)), recipe.brightness)


def bright(image: np.ndarray, levels: tuple[float, float] | None = None) -> np.ndarray:
    """The pixels between the `levels`; by default, those above a dark belt, or all if none shows.

    Small holes are filled, since a foreign body may be as dark as the belt.
    """
    from scipy import ndimage
    from skimage.filters import threshold_otsu

    valid = np.isfinite(image)
    if levels is None:
        sample = image[valid][:: np.count_nonzero(valid) // 2**18 + 1]
        if len(sample) == 0 or sample.min() == sample.max():
            return valid
        sample = sample.clip(*np.quantile(sample, [0.001, 0.99]))  # glints are no third class
        cut = threshold_otsu(sample)
        dark = sample[sample <= cut]
        light = sample[sample > cut]
        if len(light) == 0 or np.median(dark) > _BELT * np.median(light):
            return valid
        belt = np.median(dark)  # the cut lies near it, to keep what is in shade
        levels = belt + _ABOVE_BELT * (np.median(light) - belt), np.inf
    inside = (image >= levels[0]) & (image <= levels[1])
    inside = ndimage.binary_propagation(ndimage.binary_erosion(inside), mask=inside)  # less specks
    holes, _ = ndimage.label(~inside)
    small = np.bincount(holes.ravel()) <= _WIDEST_HOLE * np.count_nonzero(inside)
    return valid & (inside | small[holes])


def shrink(mask: Array, margin: int) -> np.ndarray:
    """The pixels of a 2-D `mask` that are more than `margin` pixels from every pixel outside it.

    The distance is Euclidean. The edge of the image is no outline, so nothing is lost there.
    """
    inside = np.asarray(as_mask(mask, np.shape(mask)))
    if inside.ndim != 2:
        raise ValueError(f"A region has rows and columns, not shape {inside.shape}.")
    margin = min(as_integer(margin, "margin"), sum(inside.shape))
    return map_tiles(partial(_shrink_tile, margin), Field.of(inside), margin, dtype=bool)


def _shrink_tile(margin: int, tile: Tile, out: np.ndarray) -> None:
    from scipy.ndimage import distance_transform_edt

    inside = tile.field.data[0]
    if inside.all() or not inside.any():
        out[...] = inside[tile.core]
    else:
        out[...] = distance_transform_edt(inside)[tile.core] > margin
