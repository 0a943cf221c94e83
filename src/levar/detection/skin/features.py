"""What texture alone gets wrong: lips and nostrils are no skin, and a large mole is.

The units are those of `cells`. `plain` is the smooth skin that the rest is compared with.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from levar.detection.skin.cells import Cells, nearby

_NEAR = 8  # the sigma over which the skin around a mole is averaged
_FAR = 20  # and that around the lips
_WIDEST_MOLE = 50

_LIP_EDGE = 0.09  # lips are redder than the skin by this,
_LIP_MEAN = 0.13  # and by this on average, which a flushed nose is not;
_LIP_YELLOW = 0.75  # and they have at most this share of its yellow

_LEAST_AREA = 4  # anything smaller leaves no gap in the skin
_MOLE_DARKER = 0.4  # a mole's outline lies where it is this much darker than the skin,
_MOLE_RICHER = 0.25  # or this much richer in colour, which dark hair beside it is not
_MOLE_ROUNDNESS = 0.5  # its area, as a share of the disc that holds it
_MOLE_MARGIN = 6  # so far out its edge makes the skin seem rough
_EVEN = 0.3  # skin in that margin is no darker or lighter than this
_AROUND_DARK = 0.75  # the share of the margin that must be such skin, if only darkness tells
_AROUND_RICH = 0.4  # and if colour does

_BLACK = 0.8  # darker than the skin by this in every colour: a sixth of its light
_TWIN_AREA = 2.5  # a pair of nostrils or pupils differ in area by less than this factor,
_TWIN_DISTANCE = 7.5  # and are less than so many of their widths apart
_TO_GAP = 2.0  # times the distance between the two
_NOSTRIL_AREA = 40  # at most
_OPENING_MARGIN = 3  # the creases beside an opening go with it


def lips_in(cells: Cells, plain: np.ndarray) -> np.ndarray:
    usual_red = nearby(plain, cells.red, _FAR)
    usual_yellow = nearby(plain, cells.yellow, _FAR)
    redder = cells.red - cells.yellow - (usual_red - usual_yellow)
    lips = (redder > _LIP_EDGE) & (cells.yellow < _LIP_YELLOW * usual_yellow)
    pieces, count = ndimage.label(lips)
    return (np.bincount(pieces[lips], redder[lips] - _LIP_MEAN, count + 1) > 0)[pieces]


def moles_in(cells: Cells, plain: np.ndarray, possible: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """The moles that were left out of `skin`, with their margins. `possible` has its hue.

    A mole is as dark as an eye, and its edge is as rough. But it is round, and lies in even skin.
    """
    # The inside of a wide mole is smooth too, and must not stand for the skin around it.
    plain = plain & (nearby(plain, cells.level, _WIDEST_MOLE) - cells.level < _EVEN)
    darker = nearby(plain, cells.level, _NEAR) - cells.level
    colour = cells.red + cells.yellow
    richer = colour - nearby(plain, colour, _NEAR)
    even = possible & (abs(darker) < _EVEN)
    dark = cells.known & (darker > _MOLE_DARKER)
    rich = cells.known & (richer > _MOLE_RICHER) & (darker > 0)
    return _round(dark, even, skin, _AROUND_DARK) | _round(rich, even, skin, _AROUND_RICH)


def _round(marks: np.ndarray, even: np.ndarray, skin: np.ndarray, share: float) -> np.ndarray:
    """The round `marks` beside the `skin`, with their margins, if this `share` of those is even."""
    found = np.zeros_like(marks)
    pieces, count = ndimage.label(marks)
    left_out = np.bincount(pieces[marks & ~skin], minlength=count + 1)
    boxes = ndimage.find_objects(pieces)
    for number in np.flatnonzero(left_out >= _LEAST_AREA):
        box = tuple(
            slice(max(side.start - _MOLE_MARGIN, 0), side.stop + _MOLE_MARGIN)
            for side in boxes[number - 1]
        )
        mark = pieces[box] == number
        places = np.argwhere(mark)
        radius = np.hypot(*(places - places.mean(axis=0)).T).max() + 0.5
        if len(places) < _MOLE_ROUNDNESS * np.pi * radius**2 or not skin[box].any():
            continue
        distance = ndimage.distance_transform_edt(~mark)
        margin = (distance > 1) & (distance <= _MOLE_MARGIN)
        if (margin & even[box]).sum() > share * margin.sum():
            found[box] |= (distance <= 1) | (margin & even[box])
    return found


def openings_in(cells: Cells, plain: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """Nostrils, pupils and the corners of the mouth.

    They are nearly black, as a mole may be. But they come in pairs, or run out of the `skin`.
    """
    brightest = cells.logs.max(axis=0)
    black = cells.known & (nearby(plain, brightest, _NEAR) - brightest > _BLACK)
    pieces, count = ndimage.label(black, np.ones((3, 3)))
    areas = np.bincount(pieces[black], minlength=count + 1)
    is_opening = np.bincount(pieces[black & ~skin], minlength=count + 1) > 0
    # A brow or an eye that is left out already is no twin for a mole beside it.
    single = np.flatnonzero((areas >= _LEAST_AREA) & (~is_opening | (areas < _NOSTRIL_AREA)))
    if len(single) > 1:
        sums = [np.bincount(pieces[black], at, count + 1) for at in np.nonzero(black)]
        centres = np.column_stack(sums)[single] / areas[single, None]
        is_opening[single] |= _are_paired(centres, areas[single], cells.known & ~skin)
    return ndimage.maximum_filter(is_opening[pieces], 2 * _OPENING_MARGIN + 1)


def _are_paired(centres: np.ndarray, areas: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Whether each piece has a twin: of those of like area, each is the other's nearest.

    There must be `gaps` in the skin about as close, as a mouth or a brow makes. Two moles on a
    back have none.
    """
    apart = cdist(centres, centres)
    apart[areas[:, None] > _TWIN_AREA * areas] = np.inf
    apart = np.maximum(apart, apart.T)
    np.fill_diagonal(apart, np.inf)
    nearest = apart.argmin(axis=1)
    distances = apart.min(axis=1)
    mutual = nearest[nearest] == np.arange(len(centres))
    paired = mutual & (distances < _TWIN_DISTANCE * (areas * areas[nearest]) ** 0.25)
    for one in np.flatnonzero(paired):
        reach = _TO_GAP * distances[one]
        box = tuple(slice(max(int(at - reach), 0), int(at + reach) + 1) for at in centres[one])
        paired[one] = gaps[box].any()
    return paired
