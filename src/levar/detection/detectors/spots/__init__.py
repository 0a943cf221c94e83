"""Roundish dark spots, each found at its own size. Darkness finds a spot, and colour names it.

A spot's score is the same all over its outline, so a threshold picks spots and leaves their areas
alone. Up to the default threshold, the score is the spot's significance: its depth over the
texture of the skin. So the default count does not follow the camera's contrast. Above that, it
rises with the depth and the width. So a higher threshold keeps only the moles.
"""

import math
from dataclasses import replace

import numpy as np

from levar.base.limits import check_memory
from levar.detection.detectors import Scored
from levar.detection.detectors.spots.candidates import detail_sizes, usual_texture
from levar.detection.detectors.spots.glow import add_glow
from levar.detection.detectors.spots.levels import levels_of, step_for
from levar.detection.detectors.spots.measuring import measure_at, outline_at
from levar.detection.detectors.spots.outlines import draw
from levar.detection.detectors.spots.pigments import Pigments, pigments_of
from levar.detection.detectors.spots.search import colours_of, contrasts_of, spots_in
from levar.detection.detectors.spots.sizes import Sizes, sizes_of, skin_area
from levar.detection.facts import AtPoints
from levar.detection.preparation import Prepared
from levar.detection.skin.quality import faults_of, sentence_on
from levar.engine.gram import NothingToFitError
from levar.recipe.settings import Recipe

__all__ = ["THRESHOLD", "measure_at", "outline_at", "score"]

THRESHOLD = 4.2
_CERTAIN = 2 * THRESHOLD  # the significance from which size and depth count in full
_WIDTH_POWER = 1.5  # at 2, wide shadows would lead the list; at 1, specks would pass moles
_FOUR_MM = 4  # the level of that width
_BYTES_PER_CELL = 80
_NO_COLOUR = "Red and brown need colour, or bands with wavelengths, so all dark spots are marked."


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    field = prepared.field
    bright = recipe.look_for == "bright"
    glowing = bright and field.channels == 1
    sizes = sizes_of(recipe, skin_area(prepared, recipe), field.shape, glowing)
    searched = (sizes.narrowest, sizes.widest) if glowing else sizes.searched
    step = step_for(searched[0])
    cells = field.pixels / step**2
    check_memory(_BYTES_PER_CELL * cells, "Finding such small spots", "larger widths")
    pigments, valid = pigments_of(prepared, bright, step)
    if pigments is None:
        raise NothingToFitError("No pixel is left to look for spots in. Check the region.")
    levels = levels_of(pigments.darkness, pigments.shares, *searched)
    image = np.where(valid, 0.0, np.nan)
    widths = (sizes.narrowest, sizes.widest)
    if glowing:
        places, contrasts = add_glow(levels, image)
        facts = _facts(places, np.full(len(places), "bright"), contrasts)
        return Scored(image, THRESHOLD, facts=facts, widths=widths)

    detail = detail_sizes(levels)
    spots = spots_in(pigments, levels, usual_texture(detail), sizes.millimetre, bright)
    spots = spots[_are_sought(spots, pigments, sizes, recipe.look_for)]
    scores = _scores_of(spots, sizes.millimetre)
    order = np.argsort(-scores, kind="stable")
    spots = spots[order]
    draw(scores[order], spots["place"].copy(), spots["radii"].copy(), image)
    facts = _facts(
        spots["place"], colours_of(spots, pigments, bright), contrasts_of(spots, pigments)
    )

    quality: tuple[str, ...] = ()
    if prepared.in_colour and not bright:
        quality = faults_of(
            replace(field, mask=prepared.scene.declared_valid),
            prepared.encoding,
            valid,
            sizes.millimetre,
            _sharpness(detail),
            is_automatic=recipe.region == "skin",
        )
    notes = sentence_on(quality)
    if pigments.redness is None and not bright:
        notes += (_NO_COLOUR,)
    return Scored(image, THRESHOLD, notes, facts=facts, widths=widths, quality=quality)


def _are_sought(spots: np.ndarray, pigments: Pigments, sizes: Sizes, look_for: str) -> np.ndarray:
    sought = (spots["width"] >= sizes.narrowest) & (spots["width"] <= sizes.widest)
    if look_for in ("red", "brown") and pigments.redness is not None:
        sought &= colours_of(spots, pigments, bright=False) == look_for
    return sought


def _scores_of(spots: np.ndarray, millimetre: float) -> np.ndarray:
    """float32, so that a score can be stored in that with no loss."""
    significance = spots["significance"]
    certainty = ((significance - THRESHOLD) / (_CERTAIN - THRESHOLD)).clip(0, 1)
    prominence = certainty * spots["depth"].clip(0) * (spots["width"] / millimetre) ** _WIDTH_POWER
    return (np.minimum(significance, THRESHOLD) + prominence).astype(np.float32)


def _sharpness(detail: np.ndarray) -> float:
    """The detail at 1 mm over that at 4 mm, if that is known."""
    known = len(detail) > _FOUR_MM and detail[_FOUR_MM] > 0
    return float(detail[0] / detail[_FOUR_MM]) if known else math.nan


def _facts(places: np.ndarray, colours: np.ndarray, contrasts: np.ndarray) -> AtPoints:
    rows, columns = places.T
    return AtPoints(
        {"row": rows, "col": columns, "colour": colours, "contrast": contrasts, "kind": colours}
    )
