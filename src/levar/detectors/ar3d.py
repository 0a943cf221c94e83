"""`ar3d`: pooled leverage of each voxel, with a support that also runs along the bands."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from levar.detectors import Scored
from levar.detectors.pooled import HOT, pooled_leverage
from levar.engine.channels import channel_mean
from levar.engine.field import Field
from levar.engine.gram import NothingToFitError
from levar.engine.lazy import in_memory
from levar.engine.threads import run_all
from levar.engine.tiles import Tile, map_tiles
from levar.limits import check_memory
from levar.progress import Progress, part
from levar.recipe import Recipe

_SPIKE = 10 * HOT


def score(field: Field, recipe: Recipe, progress: Progress) -> Scored:
    """A pixel's score is the root mean square of its voxels' scores."""
    check_memory(24 * field.channels * field.pixels, "ar3d", "var, or fewer bands")
    field = in_memory(field, part(progress, 0, 0.1))
    recipe = _in_three_dimensions(recipe, field.channels)
    hot = _beside_spikes(field, part(progress, 0.1, 0.1)) if recipe.hot_pixel_guard else None
    cube = _standardised(field, part(progress, 0.1, 0.2))
    voxels = pooled_leverage(Field.of(cube), recipe, part(progress, 0.2, 0.95), hot)
    _level_bands(voxels.score, part(progress, 0.95, 1))
    squares = np.einsum("bij,bij->ij", voxels.score, voxels.score)
    return replace(voxels, score=np.sqrt(squares / len(cube)), voxel_score=voxels.score)


def _beside_spikes(field: Field, progress: Progress) -> np.ndarray | None:
    """The voxels around each lone pixel that is hot in the band mean, if there is any.

    A pixel that is hot in all bands takes too few of the model's directions to trip the guard.
    """
    if min(field.shape) < 3:
        return None
    try:
        mean = pooled_leverage(Field.of(channel_mean(field, progress)), Recipe(), progress).score
    except NothingToFitError:
        return None
    if not (mean > _SPIKE).any():
        return None
    square = np.ones((3, 3), bool)
    labels = ndimage.label(mean > HOT, square)[0]
    spikes = (mean > _SPIKE) & (np.bincount(labels.ravel())[labels] <= 2)
    progress(1.0)
    around = np.broadcast_to(ndimage.binary_dilation(spikes, square), (field.channels, *mean.shape))
    return np.argwhere(around) if spikes.any() else None


def _level_bands(scores: np.ndarray, progress: Progress) -> None:
    """Bring every band's mean score to the mean of all, or the noisiest bands would drown the rest.

    Hot pixels are capped for this, and a band with next to no variation is not blown up.
    """
    valid = np.isfinite(scores[0])
    levels = np.array(run_all(lambda band: np.minimum(band[valid], HOT).mean(), scores, progress))
    if levels.any():
        scores *= (levels.mean() / np.maximum(levels, levels.mean() / 100))[:, None, None]


def _standardised(field: Field, progress: Progress) -> np.ndarray:
    """Each band at mean 0 and variance 1, so that the scene's mean spectrum is no anomaly."""
    cube = map_tiles(_copy, field, channels=field.channels, progress=part(progress, 0, 0.5))

    def one(band: np.ndarray) -> None:
        values = band[np.isfinite(band)]
        if len(values):
            spread = values.std() if np.ptp(values) else np.inf
            band -= values.mean()
            band /= spread

    run_all(one, cube, part(progress, 0.5, 1))
    return cube


def _copy(tile: Tile, out: np.ndarray) -> None:
    out[...] = tile.field.floats()


def _in_three_dimensions(recipe: Recipe, bands: int) -> Recipe:
    """An order for (row, col) gets order 1 along the bands, or 0 if there are too few."""
    if isinstance(recipe.order, tuple) and len(recipe.order) == 3:
        return recipe
    spatial = recipe.order if isinstance(recipe.order, tuple) else (recipe.order,) * 2
    return recipe.replace(order=(int(bands >= 3), *spatial))
