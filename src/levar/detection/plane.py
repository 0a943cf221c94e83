"""The score of one prepared image or cube: averaging, flattening, the detector, denoising."""

from dataclasses import replace

from levar.blocks.lazy import count_in
from levar.detection.detectors import Scored, run_detector
from levar.detection.preparation import Prepared, prepare
from levar.engine.gram import NothingToFitError
from levar.recipe.settings import DETECTORS, Recipe
from levar.scene import Scene


def score_plane(scene: Scene, recipe: Recipe, earlier: Scene | None = None) -> Scored:
    """The answer to the question asked, with the bands that it used and the flaws found."""
    prepared = prepare(scene, recipe)
    if "skin" in prepared.flaws.unscored and not count_in(prepared.field):
        raise NothingToFitError(
            "No skin was found, so no pixel can be scored. Draw the region, and look at the whole "
            'image (region="all").'
        )
    if earlier is not None:
        from levar.detection.questions.since import score_since

        scored = score_since(prepared, earlier, recipe)
    elif recipe.like is not None:
        from levar.detection.questions.like import score_like

        scored = score_like(prepared, recipe.like)
    elif recipe.normal is not None:
        from levar.detection.questions.foreign import score_foreign

        scored = score_foreign(prepared, recipe.normal)
    else:
        if DETECTORS[recipe.detector].band_mean:
            prepared = prepared.averaged(balanced=bool(recipe.in_force("repair")))
        prepared = replace(prepared, known_mean=None)  # an image's worth of memory
        scored = _flatten_and_detect(prepared, recipe)
    if (method := recipe.in_force("denoise")) is not None:
        from levar.detection.denoise import denoise

        scored = replace(scored, score=denoise(scored.score, method))
    notes = prepared.flaws.notes + scored.notes
    bands = scored.bands or tuple(prepared.bands.tolist())
    return replace(scored, notes=notes, bands=bands, flaws=prepared.flaws)


def _flatten_and_detect(prepared: Prepared, recipe: Recipe) -> Scored:
    if (scale := recipe.in_force("flatten")) is None:
        return run_detector(prepared, recipe)
    if not recipe.robust_flatten:
        from levar.detection.flatten import flatten

        return run_detector(replace(prepared, field=flatten(prepared.field, scale)), recipe)
    from levar.detection.detectors.ar_spots import score_spots
    from levar.detection.robust_flatten import flatten_around_spots

    field, plain = flatten_around_spots(prepared.field, scale)
    if recipe.detector == "ar":
        return score_spots(field, plain, recipe)
    return run_detector(replace(prepared, field=field), recipe)
