"""Finding skin: what has its hue, and is about as smooth as the smoothest of it.

Nothing is compared with a fixed tone or brightness. The units are those of `cells`.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from levar.bands import choose_bands
from levar.blocks.field import Field
from levar.detection.skin.cells import GRAIN, Cells, cells_of, enlarged, middle_of, nearby, smoothed
from levar.detection.skin.features import lips_in, moles_in, openings_in
from levar.photograph import Encoding, is_photograph
from levar.recipe.settings import Recipe
from levar.scene import Scene

_CELLS_ACROSS_IMAGE = 340
_CELLS_ACROSS_SKIN = 140  # at least; a face is then seen in cells of about 1.2 mm
_TOO_COARSE = 1.25  # cells that are so much larger than that are made again,
_MOST_REFINED = 3  # up to so many times smaller
_LEAST_SIDE = 16  # in pixels; a narrower image is taken whole
_RGB_NM = ((590, 700), (510, 580), (430, 500))  # to make a colour picture of a cube

_LEAST_COLOURED = 0.01  # of the image; with no such piece in the hues of skin, colour is not used
_SMOOTHEST = 0.1  # the quantile of roughness that stands for the smoothest skin
_BLANK = 0.45  # a wall has less than this share of that texture
_ROUNDING = 0.0002  # the texture that rounding to whole numbers gives
_WALL_RIM = 6  # so far from its edge, a wall seems to have texture
_SMOOTH = 0.02  # skin may always be as rough as this,
_ROUGHER = 2.8  # or so many times as rough as its smoothest part
# Hair and lashes are dark. So the limit is multiplied by the first leeway for what is about as
# light as the skin nearby, and by the second for what is darker.
_DARKER = (0.1, 0.35)
_LEEWAY = (1.7, 0.9)
_SHADING_SIGMA = 8

_LEAST_PIECE = 0.03  # of the main piece's area
_OTHER_COLOUR = 0.13  # a piece that differs by more from the main one is wood or cloth,
_OTHER_LEVEL = 0.7  # and one that differs by more in level is hair or a backdrop
_MAJORITY_SIGMA = 1.5
_MAJORITY = 0.6  # a cell is skin if this share of those around it are
_NARROWEST = 5  # a narrower strip is no skin
_WIDEST_HOLE = 0.004  # of the skin's area: a glint or a spot


def find_skin(scene: Scene, field: Field, encoding: Encoding) -> np.ndarray:
    """The pixels that show skin, and not eyes, brows, lips, hair, clothes or background.

    `field` holds the bands of the `scene` that are to be scored, and the pixels to look at.
    Colour is taken from the whole scene, if that has any.
    """
    if min(field.shape) < _LEAST_SIDE:
        return np.ones(field.shape, bool)
    source, to_rgb = _colours_of(scene, field)

    def skin_in_cells_of(step: int) -> np.ndarray:
        cells = cells_of(source, to_rgb, encoding, step)
        if cells is None:
            return np.ones(field.shape, bool)
        return enlarged(_skin(cells), step, field.shape)

    step = max(round(math.sqrt(field.pixels) / _CELLS_ACROSS_IMAGE), 1)
    skin = skin_in_cells_of(step)
    # Roughness depends on the size of the cells, which must not depend on how much room is shown.
    side = math.sqrt(np.count_nonzero(skin))
    finer = max(round(side / _CELLS_ACROSS_SKIN), math.ceil(step / _MOST_REFINED))
    return skin_in_cells_of(finer) if step > _TOO_COARSE * finer else skin


def _colours_of(scene: Scene, field: Field) -> tuple[Field, np.ndarray]:
    """Bands, and their weights in red, green and blue. With no colour, each is the mean."""
    if is_photograph(scene):
        return replace(scene.field(np.arange(3)), mask=field.mask), np.eye(3)
    if scene.wavelengths is not None:
        bands = choose_bands(scene, Recipe())
        nm = scene.wavelengths[bands]
        inside = np.array([(nm >= low) & (nm <= high) for low, high in _RGB_NM])
        if inside.any(axis=1).all():
            used = inside.any(axis=0)
            weights = inside[:, used] / inside.sum(axis=1, keepdims=True)
            return replace(scene.field(bands[used]), mask=field.mask), weights
    return field, np.full((3, field.channels), 1 / field.channels)


def _skin(cells: Cells) -> np.ndarray:
    possible = cells.has_hue
    coloured = _areas(possible).max() > _LEAST_COLOURED * cells.known.sum()
    possible = _less_walls(possible if coloured else cells.known, cells)
    if not possible.any():
        return possible
    sample = possible if coloured else middle_of(possible)
    limit = max(_SMOOTH, _ROUGHER * np.quantile(cells.roughness[sample], _SMOOTHEST))
    smooth = possible & (cells.roughness < limit) & (cells.slope < limit)
    plain, other = _main_pieces(smooth, cells, coloured)
    if not plain.any():
        return plain

    darker = nearby(plain, cells.level, _SHADING_SIGMA) - cells.level
    limits = limit * np.interp(darker, _DARKER, _LEEWAY)
    skin = possible & ~other & (cells.roughness < limits)
    # Without colour, only its edge tells where the skin ends.
    skin &= ~lips_in(cells, plain) if coloured else cells.slope < limits
    skin = smoothed(cells.known, skin, _MAJORITY_SIGMA) > _MAJORITY
    skin = _wide_parts(skin, plain, cells.known)
    skin |= moles_in(cells, plain, possible, skin)
    skin |= _areas(cells.known & ~skin) < _WIDEST_HOLE * skin.sum()
    return cells.known & skin & ~openings_in(cells, plain, skin)


def _less_walls(possible: np.ndarray, cells: Cells) -> np.ndarray:
    """A wall or a painted cover may have the hue of skin, but it has next to no texture."""
    texture = cells.roughness - GRAIN
    smoothest = np.quantile(texture[middle_of(possible)], _SMOOTHEST)
    blank = possible & (texture < _BLANK * (smoothest - _ROUNDING))
    walls = _areas(blank) > _LEAST_PIECE * cells.known.sum()
    return possible & ~ndimage.maximum_filter(walls, 2 * _WALL_RIM + 1)


def _main_pieces(smooth: np.ndarray, cells: Cells, coloured: bool) -> tuple[np.ndarray, np.ndarray]:
    """The large pieces that are like the one in the middle; and the other large ones."""
    pieces, count = ndimage.label(smooth)
    areas = np.bincount(pieces[smooth], minlength=count + 1)
    main = np.bincount(pieces[middle_of(smooth)], minlength=1).argmax()
    large = areas > _LEAST_PIECE * areas[main]
    sources = cells.level, cells.red, cells.yellow
    sums = np.array([np.bincount(pieces[smooth], each[smooth], count + 1) for each in sources])
    means = sums / np.maximum(areas, 1)
    level, red, yellow = means - means[:, [main]]
    alike = (abs(level) < _OTHER_LEVEL) & (np.hypot(red, yellow) < _OTHER_COLOUR)
    if not coloured:  # a wall can be just as grey as skin, but it fills a corner
        corners = pieces[[0, 0, -1, -1], [0, -1, 0, -1]]
        alike[corners] = corners == main
    return (large & alike)[pieces], (large & ~alike)[pieces]


def _wide_parts(skin: np.ndarray, plain: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A morphological opening of `skin`, less the pieces that hold next to no `plain` skin."""
    pieces, count = ndimage.label(ndimage.minimum_filter(skin | ~known, _NARROWEST) & known)
    held = np.bincount(pieces[plain & (pieces > 0)], minlength=count + 1)
    kept = held > _LEAST_PIECE * held.max()
    return skin & ndimage.maximum_filter(kept[pieces], _NARROWEST + 2)


def _areas(mask: np.ndarray) -> np.ndarray:
    """For each cell of `mask`, the area of its piece; elsewhere 0."""
    pieces, count = ndimage.label(mask)
    return np.bincount(pieces[mask], minlength=count + 1)[pieces]
