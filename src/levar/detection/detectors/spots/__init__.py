"""Small round spots of a given colour, each found at its own size.

A spot's score is its depth in its pigment, over the spread of that in the skin around it, or
over the least that shows at its size if that is more. It is drawn at that score within its outline,
so a threshold picks spots and leaves their areas alone.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from levar.base.limits import check_memory
from levar.blocks.jit import kernel
from levar.blocks.lazy import count_in
from levar.blocks.threads import run_all
from levar.detection.detectors import Scored
from levar.detection.detectors.spots.candidates import RAYS, SPOT, spots_in, widths_of
from levar.detection.detectors.spots.glow import add_glow
from levar.detection.detectors.spots.levels import Levels, levels_of, step_for
from levar.detection.detectors.spots.pigments import Pigments, pigments_of
from levar.detection.facts import AtPoints
from levar.detection.light import logarithm, reduced
from levar.detection.preparation import Prepared
from levar.detection.skin import find_skin
from levar.engine.gram import NothingToFitError
from levar.recipe.settings import Recipe

THRESHOLD = 4.2
# The default widths: with a scale, or else as shares of the picture's side. A close-up shows pores
# that a whole face does not, so where there is a region, they follow its size.
_MILLIMETRES, _OF_SIDE, _OF_REGION = (1.0, 12.0), (0.0028, 0.05), (0.0075, 0.06)
_CUT = (0, 1, 4), (0, 1, 1.4)  # in sides: of the frame that skin touches, and the skin's size
_WIDEST_AT_LEAST = 24  # pixels, by default
_LEEWAY = 0.7  # of a least width that is only a guess: so narrow a spot counts if it is deep
_APART = 1.4  # radii: nearer than this, two spots are one
_STRIP_CELLS = 2**17
_NO_COLOUR = "Red and brown need colour, or bands with wavelengths, so all dark spots are marked."


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    field = prepared.field
    glowing = recipe.look_for == "bright" and field.channels == 1
    low, high = _wanted_widths(prepared, recipe, glowing)
    step = step_for(low)
    check_memory(110 * field.pixels / step**2, "Finding such small spots", "larger widths")
    pigments = pigments_of(prepared, recipe.look_for)
    means, shares, valid = reduced(field, step, pigments.mix)
    if not shares.any():
        raise NothingToFitError("No pixel is left to look for spots in. Check the region.")
    if all(np.array_equal(means[0], other) for other in means[1:]):
        pigments, means = pigments_of(prepared, recipe.look_for, grey=True), means[:1]

    box = _box(shares, 2 ** math.ceil(math.log2(max(high / step / 2, 1))))
    corner = np.array([(side.start + 0.5) * step - 0.5 for side in box])
    logs = logarithm(np.ascontiguousarray(means[:, *box]), shares[box] > 0, prepared.encoding.white)
    planes = np.tensordot(pigments.basis.astype(np.float32), logs, 1)
    levels = levels_of(planes, shares[box], low, high)
    image = np.empty(field.shape)
    strips = [slice(top, top + 256) for top in range(0, len(image), 256)]
    run_all(lambda rows: np.take([np.nan, 0.0], valid[rows], out=image[rows], mode="clip"), strips)
    if glowing:
        spots = add_glow(levels, corner, image)
    else:
        spots = _once_each(_search(levels, pigments, low, corner))
        wanted = [name in recipe.look_for or name == "dark" for name in pigments.names]
        widths = widths_of(spots)
        guessed = recipe.widths is None and recipe.pixel_size is None
        least = _LEEWAY * low if guessed and pigments.photograph else low
        spots = spots[(widths >= least) & (widths <= high) & np.take(wanted, spots["pigment"])]
        _draw(*(spots[name].copy() for name in ("score", "place", "radii")), image)

    rows, columns = spots["place"].T
    colours = np.take(pigments.names, spots["pigment"])
    known = {"colour": colours, "contrast": spots["contrast"], "kind": colours}
    facts = AtPoints({"row": rows, "col": columns, **known})
    return Scored(image, THRESHOLD, (_NO_COLOUR,) * ("dark" in pigments.names), facts=facts)


def _wanted_widths(prepared: Prepared, recipe: Recipe, glowing: bool) -> tuple[float, float]:
    """The narrowest and the widest spot to look for, in pixels."""
    field = prepared.field
    scale, widths = recipe.pixel_size, recipe.widths
    if widths is None and scale is not None and not glowing:
        widths = _MILLIMETRES
    if widths is not None:
        low, high = (width / (scale or 1) for width in widths)
    else:
        frame = math.sqrt(field.pixels)
        low, high = (share * frame for share in _OF_SIDE)
        if not glowing:
            side = max(math.sqrt(count_in(field)), frame * _close_up(prepared))
            low, high = max(low, _OF_REGION[0] * side), _OF_REGION[1] * side
        high = max(high, _WIDEST_AT_LEAST, 5 * low)
    if high < 2 or low > min(field.shape):
        raise ValueError(
            f"Spots {low:.3g} to {high:.3g} pixels wide cannot be found in an image of shape "
            f"{field.shape}. Check the widths and the pixel size."
        )
    return max(low, 0.5), min(high, max(field.shape))


def _close_up(prepared: Prepared) -> float:
    """From 0 up, as skin runs out of a photograph's frame, whatever part of it is scored."""
    if not prepared.in_colour:  # without colour, clothes pass for skin
        return 0.0
    skin = find_skin(replace(prepared.field, mask=None), True, prepared.encoding)
    cut = (skin[[0, -1]].sum() + skin[:, [0, -1]].sum()) / math.sqrt(skin.size)
    return float(np.interp(cut, *_CUT))


def _box(shares: np.ndarray, grid: int) -> tuple[slice, ...]:
    """Around the valid cells. It starts on a `grid`, so that no level shifts with the region."""
    lines = (np.flatnonzero(shares.any(axis=axis)) for axis in (1, 0))
    return tuple(slice(max(at[0] // grid - 1, 0) * grid, at[-1] + grid + 1) for at in lines)


def _search(levels: Levels, pigments: Pigments, low: float, corner: np.ndarray) -> np.ndarray:
    found = [np.empty(0, SPOT)]
    for level, detail, sharp in levels:
        height, width = level.inside.shape
        rows = max(_STRIP_CELLS // width, 1)
        strips = [range(top, min(top + rows, height)) for top in range(0, height, rows)]
        found += run_all(partial(spots_in, level, detail, sharp, pigments, low), strips)
    spots = np.concatenate(found)
    spots["place"] += corner
    return spots


def _once_each(spots: np.ndarray) -> np.ndarray:
    """Highest first, less those that lie in a higher one, or around it."""
    spots = spots[np.argsort(-spots["score"], kind="stable")]
    places = spots["place"]
    near = KDTree(places).query_ball_point(places, _APART * widths_of(spots) / 2 + 1)
    kept = np.ones(len(spots), bool)
    for spot, others in enumerate(near):
        if kept[spot]:
            kept[spot] = not any(kept[other] for other in others if other < spot)
            kept[[other for other in others if other > spot and kept[spot]]] = False
    return spots[kept]


@kernel
def _draw(scores: np.ndarray, places: np.ndarray, radii: np.ndarray, image: np.ndarray) -> None:
    """Each spot within its outline, a pixel clear of the higher ones, and highest at its centre."""
    height, width = image.shape
    for n in range(len(scores)):
        row, col, reach = places[n, 0], places[n, 1], radii[n].max()
        for i in range(max(int(row - reach), 0), min(int(row + reach) + 1, height)):
            for j in range(max(int(col - reach), 0), min(int(col + reach) + 1, width)):
                down, right = i - row, j - col
                distance = math.sqrt(down**2 + right**2)
                if distance > reach or image[i, j] != 0:
                    continue
                ray = math.atan2(down, right) * RAYS / (2 * math.pi) + RAYS
                before, after = radii[n, int(ray) % RAYS], radii[n, int(ray + 1) % RAYS]
                free = distance <= before + ray % 1 * (after - before)
                for a in range(max(i - 1, 0), min(i + 2, height)):
                    for b in range(max(j - 1, 0), min(j + 2, width)):
                        free &= not image[a, b] > scores[n]
                if free:
                    image[i, j] = scores[n] * (1 - 1e-6 * distance / reach)
