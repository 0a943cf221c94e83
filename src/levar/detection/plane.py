"""The score of one scene: region, bands, guards, detector, denoising."""

from dataclasses import replace

import numpy as np

from levar.base.arrays import is_dask
from levar.blocks.chunks import loaded_if_small
from levar.blocks.field import Field
from levar.detection.detectors import Scored, run_detector
from levar.detection.flaws.look import count_in
from levar.detection.flaws.survey import survey, unscored_note
from levar.detection.region import region_of
from levar.engine.channels import channel_mean
from levar.recipe.settings import DETECTORS, Recipe
from levar.scene import Scene


def score_plane(scene: Scene, bands: np.ndarray, recipe: Recipe) -> Scored:
    detector, field = DETECTORS[recipe.detector], scene.field(bands)
    if not is_dask(scene.data) and not (detector.band_mean and recipe.region == "all"):
        field = loaded_if_small(field)
    field, notes = _in_region(field, scene, recipe)
    repair = bool(recipe.in_force("repair"))
    found = survey(field, bool(recipe.in_force("fill_guard")), repair)
    if detector.band_mean and field.channels > 1:
        found = found.averaged(balanced=repair)
    field, ground, notes = found.field, found.ground, notes + found.notes
    del found  # it holds an image
    if not is_dask(scene.data):
        field = loaded_if_small(field)
    if ground is not None and not recipe.robust_flatten:
        # The background is known, and flattening would only put a halo around each spot.
        recipe = recipe.replace(flatten=None)
        if detector.band_mean:  # with no intercept, a flat spot is just more of a bright ground
            field = Field.of(channel_mean(field) - ground)
    scored = _flatten_and_score(field, recipe)
    score = scored.score
    if (method := recipe.in_force("denoise")) is not None:
        from levar.detection.denoise import denoise

        score = denoise(score, method)
    return replace(scored, score=score, notes=notes + scored.notes)


def _flatten_and_score(field: Field, recipe: Recipe) -> Scored:
    if recipe.flatten is None or not recipe.in_force("flatten"):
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


def _in_region(field: Field, scene: Scene, recipe: Recipe) -> tuple[Field, tuple[str, ...]]:
    """The field within its region, and notes on what its mask leaves out."""
    whole = field
    if recipe.region != "all":  # a pixel that lacks a band may belong to the subject too
        whole = survey(field).field
    field = field.within(region_of(whole, scene.region, recipe))
    declared = count_in(replace(field, mask=scene.declared_valid))
    notes = unscored_note(field.pixels - declared, field.pixels, "they are marked as not valid.")
    notes += unscored_note(declared - count_in(field), field.pixels, "they lie outside the region.")
    if recipe.margin and scene.region is None and recipe.region == "all":
        notes += (f"The margin of {recipe.margin} pixel(s) was not used: there is no region.",)
    return field, notes
