"""`ar3d`: pooled leverage of each voxel, with a support that also runs along the bands."""

from dataclasses import replace

import numpy as np

from levar.base.limits import check_memory
from levar.blocks.chunks import in_memory
from levar.blocks.field import Field
from levar.blocks.threads import run_all
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.detectors import Scored
from levar.detection.detectors.ar import HOT, hot_rows, pooled_leverage
from levar.detection.preparation import Prepared
from levar.engine.channels import channel_mean
from levar.engine.gram import NothingToFitError
from levar.recipe.settings import Recipe


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    """A pixel's score is the root mean square of its voxels' scores."""
    field = prepared.field
    check_memory(24 * field.channels * field.pixels, "ar3d", "var, or fewer bands")
    field = in_memory(field)
    recipe = _in_three_dimensions(recipe, field.channels)
    hot = _hot_in_the_band_mean(field) if recipe.hot_pixel_guard else None
    cube = _standardised(field)
    voxels = pooled_leverage(Field.of(cube), recipe, hot)
    _level_bands(voxels.score)
    squares = np.einsum("bij,bij->ij", voxels.score, voxels.score)
    return replace(voxels, score=np.sqrt(squares / len(cube)), voxel_score=voxels.score)


def _hot_in_the_band_mean(field: Field) -> np.ndarray | None:
    """The voxels, in every band, that the band mean's model leaves out as hot.

    A pixel that is hot in all bands takes too few of the 3D model's directions to trip its guard.
    """
    try:
        pixels = hot_rows(Field.of(channel_mean(field))) if min(field.shape) >= 3 else None
    except NothingToFitError:
        return None
    if pixels is None:
        return None
    bands = np.arange(field.channels).repeat(len(pixels))
    return np.column_stack([bands, np.tile(pixels, (field.channels, 1))])


def _level_bands(scores: np.ndarray) -> None:
    """Bring every band's mean score to the mean of all, or the noisiest bands would drown the rest.

    Hot pixels are capped for this, and a band with next to no variation is not blown up.
    """
    valid = np.isfinite(scores[0])
    levels = np.array(run_all(lambda band: np.minimum(band[valid], HOT).mean(), scores))
    if levels.any():
        scores *= (levels.mean() / np.maximum(levels, levels.mean() / 100))[:, None, None]


def _standardised(field: Field) -> np.ndarray:
    """Each band at mean 0 and variance 1, so that the scene's mean spectrum is no anomaly."""
    cube = map_tiles(_copy, field, channels=field.channels)

    def one(band: np.ndarray) -> None:
        values = band[np.isfinite(band)]
        if len(values):
            spread = values.std() if np.ptp(values) else np.inf
            band -= values.mean()
            band /= spread

    run_all(one, cube)
    return cube


def _copy(tile: Tile, out: np.ndarray) -> None:
    out[...] = tile.field.floats()


def _in_three_dimensions(recipe: Recipe, bands: int) -> Recipe:
    """An order for (row, col) gets order 1 along the bands, or 0 if there are too few."""
    if isinstance(recipe.order, tuple) and len(recipe.order) == 3:
        return recipe
    spatial = recipe.order if isinstance(recipe.order, tuple) else (recipe.order,) * 2
    return recipe.replace(order=(int(bands >= 3), *spatial))
