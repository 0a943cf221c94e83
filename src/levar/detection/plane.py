"""The score of one scene: region, bands, guards, detector, denoising."""

from dataclasses import replace

import numpy as np

from levar.base.arrays import Array, both, is_dask
from levar.blocks.chunks import compute, keep, loaded_if_small
from levar.blocks.field import Field
from levar.detection.detectors import Scored, run_detector
from levar.detection.fill import find_fill
from levar.engine.channels import channel_mean
from levar.recipe.settings import DETECTORS, Recipe
from levar.scene import Scene


def score_plane(scene: Scene, bands: np.ndarray, recipe: Recipe) -> Scored:
    detector, field = DETECTORS[recipe.detector], scene.field(bands)
    if detector.band_mean and field.channels > 1:
        field = Field.of(keep(channel_mean(field)))
    if not is_dask(scene.data):
        field = loaded_if_small(field)

    field = field.within(_region(field, scene.region, recipe))
    notes: tuple[str, ...] = ()
    if recipe.margin and scene.region is None and recipe.region == "all":
        notes = (f"The margin of {recipe.margin} pixel(s) was not used: there is no region.",)
    whole_numbers = np.dtype(scene.data.dtype).kind != "f"
    fill = find_fill(field, whole_numbers) if recipe.fill_guard else None
    if fill is not None and fill.ground is None:
        field = field.within(~fill.area)
        notes += (
            f"A constant area at the border ({np.count_nonzero(fill.area):,} pixels) was treated "
            "as no-data. Turn off the fill guard to score it.",
        )
    elif fill is not None and not recipe.robust_flatten:
        # The background is known, and flattening would only put a halo around each spot.
        recipe = recipe.replace(flatten=None)
        if detector.band_mean:  # with no intercept, a flat spot is just more of a bright ground
            field = Field.of(channel_mean(field) - fill.ground)
    scored = _flatten_and_score(field, recipe)
    score = scored.score
    if recipe.denoise is not None:
        from levar.detection.denoise import denoise

        score = denoise(score, recipe.denoise)
    return replace(scored, score=score, notes=notes + scored.notes)


def _flatten_and_score(field: Field, recipe: Recipe) -> Scored:
    if recipe.flatten is None:
        return run_detector(field, recipe)
    if not recipe.robust_flatten:
        from levar.detection.flatten import flatten

        return run_detector(flatten(field, recipe.flatten), recipe)
    from levar.detection.detectors.ar_spots import score_spots
    from levar.detection.robust_flatten import flatten_around_spots

    field, plain = flatten_around_spots(field, recipe.flatten)
    if recipe.detector == "ar":
        return score_spots(field, plain, recipe)
    return run_detector(field, recipe)


def _region(field: Field, mask: Array | None, recipe: Recipe) -> Array | None:
    if recipe.region == "all" and (mask is None or not recipe.margin):
        return None
    from levar.detection.region import foreground, shrink

    if recipe.region == "foreground":
        image = channel_mean(field)
        mask = both(mask, foreground(compute([image])[0] if is_dask(image) else image))
    return shrink(np.asarray(mask), recipe.margin) if recipe.margin else mask
