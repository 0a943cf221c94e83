"""`ar3d`: pooled leverage of each voxel, with a support that also runs along the bands."""

from dataclasses import replace

import numpy as np

from levar.detectors import Scored
from levar.detectors.pooled import TAIL, pooled_leverage
from levar.engine.field import Field
from levar.engine.lazy import in_memory
from levar.engine.threads import run_all
from levar.limits import check_memory
from levar.progress import Progress, part
from levar.recipe import Recipe


def score(field: Field, recipe: Recipe, progress: Progress) -> Scored:
    """A pixel's score is that of its most anomalous band."""
    check_memory(24 * field.channels * field.pixels, "ar3d", "var, or fewer bands")
    cube = _standardised(in_memory(field, part(progress, 0, 0.1)), part(progress, 0.1, 0.2))
    recipe = _in_three_dimensions(recipe, len(cube))
    voxels = pooled_leverage(Field.of(cube), recipe, part(progress, 0.2, 1), TAIL / len(cube))
    return replace(voxels, score=voxels.score.max(axis=0), voxel_score=voxels.score)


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
