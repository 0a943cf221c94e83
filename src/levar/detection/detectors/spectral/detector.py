"""`spectral`: what is unlike its surroundings in every direction, and does not go on for long.

A pixel can stand out by its look, by the rest of its spectrum, or as part of a faint spot. Each of
those is evidence over clutter, and has its own threshold. The score is the best of them, on the
scale of the look. docs/spectral.md walks through the steps.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from levar.base.arrays import Array
from levar.blocks.chunks import as_dask, keep, keep_all
from levar.blocks.field import Field, side_by_side
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.detectors import Scored
from levar.detection.detectors.spectral.clutter import TILE_PIXELS
from levar.detection.detectors.spectral.description import Peaks, facts_of, typical_width
from levar.detection.detectors.spectral.faint import SPREAD, faint_level, faint_margin
from levar.detection.detectors.spectral.look import Scale, look_level, measure_contrasts, scales_for
from levar.detection.detectors.spectral.outlines import STEPS, outlined
from levar.detection.detectors.spectral.spectrum import look_and_evidence, spectrum_margin
from levar.detection.detectors.spectral.threshold import (
    look_thresholds,
    spectrum_threshold,
)
from levar.detection.detectors.spectral.too_wide import coarse, too_wide_notes
from levar.detection.detectors.spectral.whitening import Whitening, whitening_of
from levar.detection.facts import at_pixels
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

    margin = None
    if whitening.spectrum is not None:
        margin = spectrum_margin(spectrum_evidence, whitening.spectrum)
    of_objects, of_lone_pixels = look_thresholds(level, look.degrees_of_freedom)
    threshold = float(f"{math.exp(of_objects):.2g}")  # as a user would type it
    of_spectrum = None if margin is None else spectrum_threshold(margin)
    merger = _Merger(threshold, of_lone_pixels - of_objects, faint is not None, of_spectrum)
    levels = side_by_side([each for each in (level, faint, margin) if each is not None])
    best = keep(map_tiles(merger.score_tile, levels, STEPS + 1 + SPREAD, pixels=TILE_PIXELS))

    notes += too_wide_notes(coarse_look, look, best, threshold, scales[-1].size)
    facts = None
    if field.channels > _PICTURE_BANDS:
        facts = facts_of(prepared, whitening, best, threshold, partial(merger.by_spectrum, margin))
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
        found = [measure_contrasts(Field(look), None, scales), coarse(look).copy(), evidence]
    else:
        if field.lazy:  # so that both of its uses share a read
            field = Field(as_dask(field), field.mask, field.nodata)
        to_look = whitening.look.components.projection
        mask = None if field.mask is None else coarse(field.mask)
        on_grid = Field(coarse(field.data), mask, field.nodata, field.bands)
        found = [measure_contrasts(field, to_look, scales), to_look.of(on_grid)]
    measured, coarse_look, *by_spectrum = keep_all(found) if field.lazy else found
    return measured, coarse_look, by_spectrum[0] if by_spectrum else None


@dataclass(frozen=True)
class _Merger:
    """Makes one score of the levels, in which each passes `threshold` where it passes its own."""

    threshold: float
    lone_penalty: float
    has_faint: bool
    spectrum_threshold: float | None

    def score_tile(self, tile: Tile, out: np.ndarray) -> None:
        """The tile holds the level by look, then any of faint spots, then any by spectrum."""
        levels = tile.field.data
        best = outlined(levels[0], self.lone_penalty)
        if self.has_faint:
            margin = faint_margin(levels[1], levels[0], best > math.log(self.threshold))
            np.fmax(best, self._as_look(margin), out=best)
        if self.spectrum_threshold is not None:
            np.fmax(best, self._as_look(levels[-1] - self.spectrum_threshold), out=best)
        out[...] = np.exp(best[tile.core])

    def by_spectrum(self, margin: Array | None, peaks: Peaks) -> np.ndarray:
        """Which of the `peaks` have their score from the `margin` by spectrum."""
        if margin is None:
            return np.zeros(len(peaks.scores), bool)
        own = at_pixels(margin, peaks.rows, peaks.columns) - self.spectrum_threshold
        return np.exp(self._as_look(own)) >= peaks.scores

    def _as_look(self, margin: np.ndarray) -> np.ndarray:
        return np.minimum(SHORT_POWER * margin, OTHER_POWER * margin) + math.log(self.threshold)


def _with_room(recipe: Recipe, shape: tuple[int, ...]) -> Recipe:
    """The usual order 1 becomes 0 along an axis that has no room for it."""
    if max(shape) < 3:
        raise ValueError(f"The data have shape {shape}; spectral needs 3 pixels along a side.")
    if recipe.order != 1 or min(shape) >= 3:
        return recipe
    return recipe.replace(order=tuple(int(side >= 3) for side in shape))
