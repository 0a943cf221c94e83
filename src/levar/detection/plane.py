"""The score of one scene: region, bands, guards, detector, denoising."""

from dataclasses import replace

import numpy as np

from levar.arrays import Array, both, is_dask
from levar.detectors import Scored, detector_named
from levar.engine.channels import channel_mean
from levar.engine.field import Field
from levar.engine.lazy import compute, keep, loaded_if_small
from levar.prepare.fill import find_fill
from levar.progress import Progress, part
from levar.recipe import Recipe
from levar.scene import Scene


def score_plane(
    scene: Scene, bands: np.ndarray, mask: Array | None, recipe: Recipe, progress: Progress
) -> Scored:
    detector = detector_named(recipe.detector)
    field = scene.field(bands).within(mask)
    reading = 0.6 if field.lazy else 0.2
    if detector.band_mean and field.channels > 1:
        averaging = part(progress, 0, reading)
        field = Field.of(keep(channel_mean(field, averaging), averaging))
    if not is_dask(scene.data):
        field = loaded_if_small(field, part(progress, reading, reading))
    idle = part(progress, reading, reading)

    field = field.within(_region(field, mask, recipe, idle))
    notes: tuple[str, ...] = ()
    if recipe.margin and mask is None and recipe.region == "all":
        notes = (f"The margin of {recipe.margin} pixel(s) was not used: there is no region.",)
    whole_numbers = np.dtype(scene.data.dtype).kind != "f"
    fill = find_fill(field, whole_numbers, idle) if recipe.fill_guard else None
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
            field = Field.of(channel_mean(field, idle) - fill.ground)
    detected = 1.0 if recipe.denoise is None else 0.8
    scored = _flatten_and_score(field, recipe, part(progress, reading, detected))
    score = scored.score
    if recipe.denoise is not None:
        from levar.prepare.denoise import denoise

        score = denoise(score, recipe.denoise, part(progress, detected, 1))
    return replace(scored, score=score, notes=notes + scored.notes)


def _flatten_and_score(field: Field, recipe: Recipe, progress: Progress) -> Scored:
    detector = detector_named(recipe.detector)
    if recipe.flatten is None:
        return detector.score(field, recipe, progress)
    flattening, scoring = part(progress, 0, 0.5), part(progress, 0.5, 1)
    if not recipe.robust_flatten:
        from levar.prepare.flatten import flatten

        return detector.score(flatten(field, recipe.flatten, flattening), recipe, scoring)
    from levar.detectors.spots import score_spots
    from levar.prepare.spots import flatten_around_spots

    field, plain = flatten_around_spots(field, recipe.flatten, flattening)
    if recipe.detector == "ar":
        return score_spots(field, plain, recipe, scoring)
    return detector.score(field, recipe, scoring)


def _region(field: Field, mask: Array | None, recipe: Recipe, progress: Progress) -> Array | None:
    if recipe.region == "all" and (mask is None or not recipe.margin):
        return None
    from levar.prepare.region import foreground, shrink

    if recipe.region == "foreground":
        image = channel_mean(field, progress)
        mask = both(mask, foreground(compute([image], progress)[0] if is_dask(image) else image))
    return shrink(np.asarray(mask), recipe.margin, progress) if recipe.margin else mask
