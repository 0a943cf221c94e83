"""`spectral`: what is unlike its surroundings in every direction, and does not go on for long.

A pixel can stand out by its look, by the rest of its spectrum, or as part of a faint spot. Each of
those is evidence over clutter, and has its own threshold. The score is the best of them, on the
scale of the look. docs/spectral.md walks through the steps.
"""

import math

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.chunks import keep_all
from levar.blocks.field import Field
from levar.detection.detectors import Scored
from levar.detection.detectors.spectral.description import facts_of, typical_width
from levar.detection.detectors.spectral.faint import faint_level, faint_margin
from levar.detection.detectors.spectral.look import Scale, look_level, measure_contrasts, scales_for
from levar.detection.detectors.spectral.outlines import outlined
from levar.detection.detectors.spectral.spectrum import look_and_evidence, spectrum_margin
from levar.detection.detectors.spectral.threshold import (
    look_thresholds,
    spectrum_threshold,
)
from levar.detection.detectors.spectral.too_wide import coarse, too_wide_notes
from levar.detection.detectors.spectral.whitening import Whitening, whitening_of
from levar.detection.preparation import Prepared
from levar.recipe.settings import Recipe

# Past its threshold, other evidence raises the score only by this power. So what a user can also
# see comes first in the list, and the rest are still in order.
OTHER_POWER = 0.25
SHORT_POWER = 4.0  # short of it, the score falls fast, so that noise does not blur the look's map
_PICTURE_BANDS = 3  # so few make no spectrum that is worth describing


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    field = prepared.field
    recipe = _with_room(recipe, field.shape)
    scales = scales_for(recipe.target_size)
    whitening = whitening_of(field)
    look = whitening.look
    measured, coarse_look, spectrum_evidence = _measure(field, whitening, scales)
    faint = faint_level(measured[0], look)
    level, notes = look_level(measured, scales, look, recipe)
    del measured  # the largest array

    of_objects, of_lone_pixels = look_thresholds(level, look.degrees_of_freedom)
    threshold = float(f"{math.exp(of_objects):.2g}")  # as a user would type it
    best = outlined(level, of_lone_pixels - of_objects)
    if faint is not None:
        margin = faint_margin(faint, level, best > threshold)
        best = np.fmax(best, _as_score(margin, threshold))
    spectrum_score = None
    if whitening.spectrum is not None:
        margin = spectrum_margin(spectrum_evidence, whitening.spectrum)
        spectrum_score = _as_score(margin - spectrum_threshold(margin), threshold)
        best = np.fmax(best, spectrum_score)

    notes += too_wide_notes(coarse_look, look, best, threshold, scales[-1].size)
    facts = None
    if field.channels > _PICTURE_BANDS:
        facts = facts_of(prepared, whitening, best, spectrum_score, threshold)
    size = recipe.target_size or typical_width(best, threshold)
    return Scored(best, threshold, notes, target_size=size, facts=facts)


def _measure(
    field: Field, whitening: Whitening, scales: list[Scale]
) -> tuple[Array, Array, Array | None]:
    """All that is needed of the cube, from one read of it.

    That is the look's contrasts, a coarse copy of the look, and any evidence by spectrum.
    """
    if whitening.spectrum is not None:
        look, evidence = look_and_evidence(field, whitening.look, whitening.spectrum)
    else:
        look = whitening.look.components.of(field, np.float32)
        evidence = None
    measured = measure_contrasts(look, scales)
    coarse_look = coarse(look).copy()
    if not is_dask(look):
        return measured, coarse_look, evidence
    if evidence is None:
        measured, coarse_look = keep_all([measured, coarse_look])
    else:
        measured, coarse_look, evidence = keep_all([measured, coarse_look, evidence])
    return measured, coarse_look, evidence


def _as_score(margin: Array, threshold: float) -> Array:
    """A score that passes the look's `threshold` where the `margin` of a level is above 0."""
    return threshold * np.exp(np.minimum(SHORT_POWER * margin, OTHER_POWER * margin))


def _with_room(recipe: Recipe, shape: tuple[int, ...]) -> Recipe:
    """The usual order 1 becomes 0 along an axis that has no room for it."""
    if max(shape) < 3:
        raise ValueError(f"The data have shape {shape}; spectral needs 3 pixels along a side.")
    if recipe.order != 1 or min(shape) >= 3:
        return recipe
    return recipe.replace(order=tuple(int(side >= 3) for side in shape))
