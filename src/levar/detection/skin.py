"""Finding skin: what has its hue and is about as smooth as the smoothest of it.

Nothing is compared with a fixed tone or brightness. All lengths are in cells of a copy that is
about 340 cells a side, and all levels are natural logarithms of a photograph's stored values.
"""

import math
from functools import partial

import numpy as np
from scipy import ndimage

from levar.blocks.field import Field
from levar.blocks.threads import run_all
from levar.detection.blur import block_sums, gaussian
from levar.detection.light import logarithm, reduced
from levar.photograph import GAMMA, Encoding

_SIDE = 340
_RGB = (590, 700), (510, 580), (430, 500)  # in nm, to make a colour picture of a cube
_GRAIN, _FLAT = 0.003, 0.0032  # the roughness of no texture at all, and of rounding errors
_SMOOTH, _ROUGHER = 0.024, 2.6  # skin's roughness is under the first, or this many times its least
_LEEWAY = (-0.35, -0.1), (0.9, 1.7)  # hair and lashes are dark: what is not may be rougher
_DARK = 0.5  # below the skin nearby; shade comes on more slowly
# Against the skin nearby: redder by this, with at most this share of its yellow; and by this much
# on average, which a flushed nose is not.
_LIPS = 0.09, 0.75, 0.13
_BROWS = 0.12, 0.75  # darker than the skin nearby by this, with at most this share of its red
_MIDDLE, _BLANK = 0.35, 0.45  # of the way to the edge; and of the texture there
_EVEN = 1.5, 0.6  # a cell is skin if, within this sigma, this share is
_HAIR = 5  # a narrower gap in the skin is a single hair or a crease
_WALL = 0.0055  # where there is colour, nothing rougher is taken for a wall
_SMOOTHEST = 0.1  # the quantile that stands for the least roughness
_LEAST_HUE, _CAST = 0.02, 0.2  # shares of the image, and of its middle
_LEAST_PHOTOGRAPH = 0.1  # the share of an image that has texture
_GREY = 0.3  # with less of the red of the skin nearby, even shine is no skin
_OTHER_RED, _OTHER_LEVEL = (0.4, 2.5), 0.45  # against the main piece of skin
_LEAST_PIECE, _LEAST_LIPS, _WIDEST_SPOT = 0.03, 0.004, 0.01  # shares of the skin's area


def find_skin(field: Field, in_colour: bool, encoding: Encoding) -> np.ndarray:
    """The valid pixels that show skin, and not eyes, brows, lips, hair, clothes or background."""
    step = max(round(math.sqrt(field.pixels) / _SIDE), 1)
    means, shares, valid = reduced(field, step, _to_rgb(field, in_colour))
    known = shares > 0
    if min(known.shape) < 16 or not known.any():
        return valid
    logs = logarithm(means, known, encoding.white)
    logs *= encoding.gamma / GAMMA
    painted = _painted(logs, known)
    skin = _skin(logs, known & ~painted) & ~painted
    valid &= skin.repeat(step, 1)[:, : valid.shape[1]].repeat(step, 0)[: len(valid)]
    return valid


def _to_rgb(field: Field, in_colour: bool) -> np.ndarray:
    """Weights for red, green and blue; or three times the mean, where the bands have no colour."""
    if in_colour:
        return np.eye(3, field.channels)
    if (known := field.wavelengths) is not None:
        inside = np.array([(known >= low) & (known <= high) for low, high in _RGB])
        if inside.any(axis=1).all():
            return inside / inside.sum(axis=1, keepdims=True)
    return np.full((3, field.channels), 1 / field.channels)


def _painted(logs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Wide areas of exactly one colour, such as a cover over a face; but none in a drawing."""
    same = [(change == 0).all(axis=0) for change in (np.diff(logs, axis=1), np.diff(logs, axis=2))]
    flat = known & np.pad(same[0][:, 1:] & same[1][1:], (1, 0), "edge")
    if not flat.any():
        return flat
    wide = ndimage.maximum_filter(_areas(flat) > _LEAST_PIECE * known.sum(), 7)
    return wide & ((known & ~wide & ~flat).sum() > _LEAST_PHOTOGRAPH * known.sum())


def _skin(logs: np.ndarray, known: np.ndarray) -> np.ndarray:
    mean, grey = partial(_mean, known), logs.mean(axis=0)
    sources = (grey, 1), (grey, 1.5), (logs[0] - logs[1], 1), (logs[1] - logs[2], 1)
    level, coarse, red, yellow = run_all(lambda source: mean(*source), sources)
    # Hair on an arm is only fine texture, and shading only a slope. Hair on a head is both.
    slope = np.sqrt(sum(change**2 for change in np.gradient(coarse)))
    rough = np.exp(mean(np.log((abs(grey - level) + _GRAIN) * (slope + _GRAIN)) / 2, 2))

    red, yellow = _without_cast(red, yellow, level, known)
    hue = known & _has_hue(red, yellow)
    coloured = hue.sum() > _LEAST_HUE * known.sum()
    hue = hue if coloured else known
    # A wall may have the hue too, but has next to no texture.
    least = np.quantile(rough[_middle(hue)], _SMOOTHEST)
    blank = rough < min(_GRAIN + _BLANK * (least - _FLAT), _WALL if coloured else np.inf)
    hue = hue & (_areas(hue & blank) < _LEAST_PIECE * known.sum())
    if coloured and hue.any():
        least = np.quantile(rough[hue], _SMOOTHEST)
    limit = max(_SMOOTH, _ROUGHER * least)
    smooth = hue & (rough < limit) & (slope < limit)
    plain, other = _main_pieces(smooth, red if coloured else None, level)
    if not plain.any():
        return plain

    darker = _nearby(plain, level, 8) - coarse
    skin = hue & ~other & (rough < limit * np.interp(-darker, *_LEEWAY)) & (darker < _DARK)
    if coloured:
        usual_red, usual_yellow = _nearby(plain, red, 20), _nearby(plain, yellow, 20)
        redder = red - yellow - (usual_red - usual_yellow)
        lips = (redder > _LIPS[0]) & (yellow < _LIPS[1] * usual_yellow)
        pieces, count = ndimage.label(lips)
        areas = np.bincount(pieces[lips], minlength=count + 1)
        strong = np.bincount(pieces[lips], redder[lips], count + 1) > _LIPS[2] * areas
        skin &= ~(strong & (areas > _LEAST_LIPS * plain.sum()))[pieces]
        skin &= (darker < _BROWS[0]) | (red > _BROWS[1] * usual_red)
        skin &= red > _GREY * usual_red

    # Keep the wide parts that hold plain skin, and what they enclose if it is no more than a spot.
    skin = mean(skin, _EVEN[0]) > _EVEN[1]
    skin = ndimage.minimum_filter(ndimage.maximum_filter(skin, _HAIR), _HAIR)
    pieces, count = ndimage.label(ndimage.minimum_filter(skin | ~known, 5) & known)
    held = np.bincount(pieces[plain & (pieces > 0)], minlength=count + 1)
    skin &= ndimage.maximum_filter((held > _LEAST_PIECE * held.max())[pieces], 7)
    return skin | (_areas(known & ~skin) < _WIDEST_SPOT * skin.sum())


def _has_hue(red: np.ndarray, yellow: np.ndarray) -> np.ndarray:
    """From pink to olive, at any tone. `red` is red over green; `yellow`, green over blue."""
    return (red > 0.04) & (red < 0.9) & (yellow > -red / 4 - 0.01) & (yellow < 1.7 * red)


def _without_cast(
    red: np.ndarray, yellow: np.ndarray, level: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """With the highlights made no bluer than white, if that shows much more skin in the middle."""
    highlights, middle = known & (level >= np.quantile(level[known], 0.95)), _middle(known)
    balanced = [each - min(np.median(each[highlights]), 0) for each in (red, yellow)]
    before, after = (_has_hue(a[middle], b[middle]).mean() for a, b in ((red, yellow), balanced))
    return (balanced[0], balanced[1]) if after > before + _CAST else (red, yellow)


def _main_pieces(
    smooth: np.ndarray, red: np.ndarray | None, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The large pieces that are like the one in the middle, in colour or level; and the others."""
    pieces, count = ndimage.label(smooth)
    areas = np.bincount(pieces[smooth], minlength=count + 1)
    main = np.bincount(pieces[_middle(smooth)], minlength=1).argmax()
    values = level if red is None else red
    means = np.bincount(pieces[smooth], values[smooth], count + 1) / np.maximum(areas, 1)
    if red is None:
        alike = abs(means - means[main]) < _OTHER_LEVEL
        corners = pieces[[0, 0, -1, -1], [0, -1, 0, -1]]
        alike[corners] = corners == main  # a wall can be just as grey as skin
    else:
        alike = (means > _OTHER_RED[0] * means[main]) & (means < _OTHER_RED[1] * means[main])
    large = areas > _LEAST_PIECE * areas[main]
    return (large & alike)[pieces], (large & ~alike)[pieces]


def _middle(where: np.ndarray) -> np.ndarray:
    """The part of `where` that is nearest to the middle of the image."""
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in where.shape)
    distance = down[:, None] + across
    return where & (distance <= distance.min(where=where, initial=2) + _MIDDLE**2)


def _mean(where: np.ndarray, values: np.ndarray, sigma: float) -> np.ndarray:
    return gaussian(values * where, sigma) / (gaussian(where, sigma) + np.float32(1e-20))


def _nearby(where: np.ndarray, values: np.ndarray, sigma: float) -> np.ndarray:
    """The mean of `values` in `where`: that close by, or that of it all if none is close."""
    whole, step = values[where].mean(), 4
    sums, counts = (
        gaussian(block_sums(each, step), sigma / step) for each in ((values - whole) * where, where)
    )
    means = (whole + sums / (counts + 0.01)).repeat(step, 0).repeat(step, 1)
    return means[: len(values), : values.shape[1]]


def _areas(mask: np.ndarray) -> np.ndarray:
    """For each pixel of `mask`, the area of its piece; elsewhere 0."""
    pieces, count = ndimage.label(mask)
    return np.bincount(pieces[mask], minlength=count + 1)[pieces]
