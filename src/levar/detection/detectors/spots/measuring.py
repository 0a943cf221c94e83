"""A spot at a place that is given: by a click, or by another photograph of the same skin."""

import math
from dataclasses import replace

import numpy as np

from levar.detection.detectors.spots.candidates import LEAST_TEXTURE, REACH, depths_at, directions
from levar.detection.detectors.spots.levels import WIDTH_IN_SIGMAS, levels_of, step_for
from levar.detection.detectors.spots.outlines import draw
from levar.detection.detectors.spots.pigments import pigments_of
from levar.detection.detectors.spots.search import colours_of, covers, outlined, spots_in
from levar.detection.detectors.spots.sizes import sizes_of, skin_area
from levar.detection.flaws.findings import Flaws
from levar.detection.preparation import Prepared
from levar.detection.result import Detection
from levar.recipe.settings import Recipe
from levar.scene import Scene

_WINDOW = 2  # times the widest spot, on each side of a click
_SURE = 3.5  # a less significant spot has no outline to be trusted
_LEAST_DEPTH = 3 * LEAST_TEXTURE  # nor has a shallower one
_RINGS = 4  # of the places that are tried around a given one


def outline_at(
    scene: Scene, detection: Detection, row: float, col: float
) -> tuple[np.ndarray, str] | None:
    """The (row, col) pixels and the colour of the spot that covers this pixel, if there is one.

    It may be too faint for the `detection`, of a width or a colour that was not sought, or outside
    the region. Only the surroundings of the pixel are read.
    """
    recipe = detection.recipe.replace(pixel_size=detection.pixel_size)
    area = np.count_nonzero(~np.isnan(detection.score)) if recipe.pixel_size is None else 0
    sizes = sizes_of(recipe, int(area), scene.shape)
    narrowest, widest = sizes.searched
    reach = math.ceil(_WINDOW * widest)
    box = tuple(slice(max(int(at) - reach, 0), max(int(at) + reach, 0)) for at in (row, col))
    whole = replace(scene.field(detection.bands), mask=scene.declared_valid)
    field = replace(whole.window(box), wavelengths=whole.wavelengths)
    if not field.pixels:
        return None
    prepared = Prepared(scene, np.array(detection.bands), field, Flaws(field.pixels))
    bright = recipe.look_for == "bright"
    pigments, valid = pigments_of(prepared, bright, step_for(narrowest))
    if pigments is None:
        return None
    levels = levels_of(pigments.darkness, pigments.shares, narrowest, widest)
    spots = spots_in(pigments, levels, LEAST_TEXTURE, sizes.millimetre, bright)
    corner = np.array([side.start for side in box])
    spot = spots[covers(spots, (row, col) - corner) & (spots["significance"] > _SURE)][:1]
    if not len(spot):
        return None
    image = np.where(valid, 0.0, np.nan)
    draw(np.ones(1, np.float32), spot["place"].copy(), spot["radii"].copy(), image)
    return np.argwhere(image > 0) + corner, str(colours_of(spot, pigments, bright)[0])


def measure_at(
    prepared: Prepared, recipe: Recipe, places: np.ndarray, widths: np.ndarray, reach: float
) -> np.ndarray:
    """For each of `places`, the deepest spot of about its width within `reach`. All in pixels.

    Returns a row of depths and one of widths. The depth is a logarithm of light against the
    skin around, so exposure drops out, and is comparable between calls with the same widths.
    Where there is no spot, it is about 0 and the width is NaN. Outside the region, both are NaN.
    """
    recipe = recipe.replace(pixel_size=prepared.scene.pixel_size or recipe.pixel_size)
    narrowest, widest = sizes_of(recipe, skin_area(prepared, recipe), prepared.field.shape).searched
    pigments, _ = pigments_of(prepared, recipe.look_for == "bright", step_for(narrowest))
    measured = np.full((2, len(places)), np.nan)
    if pigments is None:
        return measured
    levels = levels_of(pigments.darkness, pigments.shares, narrowest, widest)
    rings = np.multiply.outer(np.linspace(0, reach, _RINGS + 1)[1:], directions(4 * _RINGS))
    offsets = np.vstack([(0, 0), rings.reshape(-1, 2)])
    # A level lies halfway, in logarithms, between the borders that part it from its neighbours.
    borders = [WIDTH_IN_SIGMAS * level.sigma * 2**0.25 for level in levels[:-1]]
    numbers = np.digitize(widths, borders)
    for number, level in enumerate(levels):
        chosen = np.flatnonzero(numbers == number)
        tried = places[chosen, None] + offsets
        depths = depths_at(level, tried.reshape(-1, 2)).reshape(tried.shape[:2])
        best = tried[np.arange(len(chosen)), np.nan_to_num(depths, nan=-np.inf).argmax(axis=1)]
        depth = np.fmax.reduce(depths, axis=1)
        spots = outlined(pigments, levels, number, best, REACH * level.sigma)
        measured[:, chosen] = depth, np.where(depth > _LEAST_DEPTH, spots["width"], np.nan)
    return measured
