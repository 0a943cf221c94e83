"""`ar3d`: pooled leverage of each voxel, with a support that also runs along the bands."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from levar.base.limits import check_memory
from levar.base.progress import checkpoint
from levar.blocks.chunks import in_memory
from levar.blocks.field import Field
from levar.blocks.threads import run_all
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.detectors import Scored
from levar.detection.detectors.ar import HOT, pooled_leverage
from levar.engine.channels import channel_mean
from levar.engine.gram import NothingToFitError
from levar.recipe.settings import Recipe

_SPIKE = 10 * HOT


def score(field: Field, recipe: Recipe) -> Scored:
    """A pixel's score is the root mean square of its voxels' scores."""
    check_memory(24 * field.channels * field.pixels, "ar3d", "var, or fewer bands")
    field = in_memory(field)
    recipe = _in_three_dimensions(recipe, field.channels)
    hot = _beside_spikes(field) if recipe.hot_pixel_guard else None
    cube = _standardised(field)
    voxels = pooled_leverage(Field.of(cube), recipe, hot)
    _level_bands(voxels.score)
    squares = np.einsum("bij,bij->ij", voxels.score, voxels.score)
    return replace(voxels, score=np.sqrt(squares / len(cube)), voxel_score=voxels.score)


def _beside_spikes(field: Field) -> np.ndarray | None:
    """The voxels around each lone pixel that is hot in the band mean, if there is any.

    A pixel that is hot in all bands takes too few of the model's directions to trip the guard.
    """
    if min(field.shape) < 3:
        return None
    try:
        mean = pooled_leverage(Field.of(channel_mean(field)), Recipe()).score
    except NothingToFitError:
        return None
    if not (mean > _SPIKE).any():
        return None
    square = np.ones((3, 3), bool)
    labels = ndimage.label(mean > HOT, square)[0]
    spikes = (mean > _SPIKE) & (np.bincount(labels.ravel())[labels] <= 2)
    checkpoint()
    around = np.broadcast_to(ndimage.binary_dilation(spikes, square), (field.channels, *mean.shape))
    return np.argwhere(around) if spikes.any() else None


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
