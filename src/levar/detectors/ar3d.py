"""`ar3d`: pooled leverage of each voxel, with a support that also runs along the bands."""

from dataclasses import replace

import numpy as np

from levar.detectors import Scored
from levar.detectors.pooled import HOT, pooled_leverage
from levar.engine.field import Field
from levar.engine.lazy import in_memory
from levar.engine.threads import run_all
from levar.limits import check_memory
from levar.progress import Progress, part
from levar.recipe import Recipe


def score(field: Field, recipe: Recipe, progress: Progress) -> Scored:
    """A pixel's score is the root mean square of its voxels' scores."""
    check_memory(24 * field.channels * field.pixels, "ar3d", "var, or fewer bands")
    cube = _standardised(in_memory(field, part(progress, 0, 0.1)), part(progress, 0.1, 0.2))
    recipe = _in_three_dimensions(recipe, len(cube))
    voxels = pooled_leverage(Field.of(cube), recipe, part(progress, 0.2, 0.95))
    _level_bands(voxels.score)
    squares = np.einsum("bij,bij->ij", voxels.score, voxels.score)
    return replace(voxels, score=np.sqrt(squares / len(cube)), voxel_score=voxels.score)


def _level_bands(scores: np.ndarray) -> None:
    """Bring every band's mean score to the mean of all, or the noisiest bands would drown the rest.

    Hot pixels are capped for this, and a band with next to no variation is not blown up.
    """
    valid = np.isfinite(scores[0])
    levels = np.array(run_all(lambda band: np.minimum(band[valid], HOT).mean(), scores))
    if levels.any():
        scores *= (levels.mean() / np.maximum(levels, levels.mean() / 100))[:, None, None]


def _standardised(field: Field, progress: Progress) -> np.ndarray:
    """Each band at mean 0 and variance 1, so that the scene's mean spectrum is no anomaly."""
    cube = field.floats()

    def one(band: np.ndarray) -> None:
        values = band[np.isfinite(band)]
        if len(values):
            spread = values.std() if np.ptp(values) else np.inf
            band -= values.mean()
            band /= spread

    run_all(one, cube, progress)
    return cube


def _in_three_dimensions(recipe: Recipe, bands: int) -> Recipe:
    """An order for (row, col) gets order 1 along the bands, or 0 if there are too few."""
    if isinstance(recipe.order, tuple) and len(recipe.order) == 3:
        return recipe
    spatial = recipe.order if isinstance(recipe.order, tuple) else (recipe.order,) * 2
    return recipe.replace(order=(int(bands >= 3), *spatial))
