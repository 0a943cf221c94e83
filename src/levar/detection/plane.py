"""The score of one prepared image or cube: averaging, flattening, the detector, denoising."""

from dataclasses import replace

from levar.blocks.lazy import count_in
from levar.detection.detectors import Scored, run_detector
from levar.detection.preparation import prepare
from levar.engine.gram import NothingToFitError
from levar.recipe.settings import DETECTORS, Recipe
from levar.scene import Scene


def score_plane(scene: Scene, recipe: Recipe) -> Scored:
    """The detector's answer, with the bands that it used and the flaws that were found."""
    prepared = prepare(scene, recipe)
    if "skin" in prepared.flaws.unscored and not count_in(prepared.field):
        raise NothingToFitError(
            "No skin was found, so no pixel can be scored. Draw the region, and look at the whole "
            'image (region="all").'
        )
    if DETECTORS[recipe.detector].band_mean:
        prepared = prepared.averaged(balanced=bool(recipe.in_force("repair")))
    prepared = replace(prepared, known_mean=None)  # an image's worth of memory
    if (scale := recipe.in_force("flatten")) is None:
        scored = run_detector(prepared, recipe)
    elif not recipe.robust_flatten:
        from levar.detection.flatten import flatten

        scored = run_detector(replace(prepared, field=flatten(prepared.field, scale)), recipe)
    else:
        from levar.detection.detectors.ar_spots import score_spots
        from levar.detection.robust_flatten import flatten_around_spots

        field, plain = flatten_around_spots(prepared.field, scale)
        if recipe.detector == "ar":
            scored = score_spots(field, plain, recipe)
        else:
            scored = run_detector(replace(prepared, field=field), recipe)
    if (method := recipe.in_force("denoise")) is not None:
        from levar.detection.denoise import denoise

        scored = replace(scored, score=denoise(scored.score, method))
    notes = prepared.flaws.notes + scored.notes
    return replace(scored, notes=notes, bands=tuple(prepared.bands.tolist()), flaws=prepared.flaws)
