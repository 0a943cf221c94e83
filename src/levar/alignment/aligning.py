"""Aligning two images from coarse to fine, with a verdict on whether they show the same thing."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from levar.alignment.corrections import flexible_correction, matched_windows, rigid_correction
from levar.alignment.matching import CELL, best_poses, cell_correlations, directions
from levar.alignment.warping import Alignment, Mapping, reduced
from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.engine.channels import channel_mean
from levar.georeference import Georeference

_WORKING_SIDE = 900  # pixels: larger images are matched in a reduced copy
_COARSEST_SIDE = 64
_REACH = 4  # pixels that are searched each way, at each level
_AROUND = 40  # pixels of that copy
_FINEST = 0.6  # pixels of the moving image: a finer level would only show its interpolation

# Of the windows that both images show, so many must match. Between two people, up to 2% do.
_LEAST_SHARE = 0.08
_LEAST_WINDOWS = 3

# The poses that are searched lie so close that a thumbnail still matches between them.
_SCALE_STEP = 1.1
_TURN_STEP = math.radians(7.5)
_UPRIGHT = math.radians(32)  # a camera is seldom turned by more
_SCALE_STEPS = 7  # each way: from half to twice the size


class MismatchError(ValueError):
    """Two images do not show the same thing, or too little of it to be aligned."""


def align(
    moving: Field | Array,
    fixed: Field | Array,
    *,
    flexible: bool = False,
    start: Alignment | None = None,
) -> Alignment:
    """Where each pixel of `fixed` lies in `moving`, by what the two show.

    Each is a (row, col) array or a field, whose bands are averaged. Pixels that are NaN or not
    valid take no part. They may differ in size, light and band, and by any shift and turn. One may
    be a part of the other, or show the same at half to twice the size in its frame.

    The alignment is rigid, as for ground, unless it is `flexible`, as for skin. Given a `start`,
    it only corrects that. Raises `MismatchError` unless the fine detail of the two then matches.
    """
    moving_grey, moving_step = _grey(moving)
    fixed_grey, fixed_step = _grey(fixed)
    starts: Iterable[Alignment]
    if start is None:
        searches = _searches(moving_grey, fixed_grey, fixed_step / moving_step)
        best = (best_poses(moving_grey, fixed_grey, poses, flexible) for poses in searches)
        starts = itertools.chain.from_iterable(best)
    else:
        starts = [start.reduced(fixed_step, moving_step)]
    for rough in starts:
        found, matched = _refined(moving_grey, fixed_grey, rough, flexible)
        if matched.sum() >= max(_LEAST_SHARE * len(matched), _LEAST_WINDOWS):
            if flexible:  # what has matched by now leads the skin beside it
                found, _ = _refined(moving_grey, fixed_grey, found, flexible, 2 * _COARSEST_SIDE)
            return Alignment(fixed.shape, found.nodes * moving_step, found.spacing * fixed_step)
    raise MismatchError(
        "The two images could not be aligned: they do not show the same place or person, or too "
        "little detail of it."
    )


def agreement_at(moved: Field, fixed: Field, places: np.ndarray) -> np.ndarray:
    """The correlation of two aligned images' fine detail around each of these (row, col) places."""
    moved_grey, step = _grey(moved)
    one, other = (directions(each, signed=True) for each in (moved_grey, _grey(fixed)[0]))
    found = []
    for row, col in (places / step).astype(int):
        around = np.s_[max(row - _AROUND, 0) : row + _AROUND, max(col - _AROUND, 0) : col + _AROUND]
        both = (one[around] != 0) & (other[around] != 0)
        first, second = (each[around][both] for each in (one, other))
        found.append(
            np.vdot(first, second).real / (np.linalg.norm(first) * np.linalg.norm(second) or 1)
        )
    return np.array(found)


def align_by_maps(
    moving: Georeference | None, fixed: Georeference | None, shape: tuple[int, ...]
) -> Alignment | None:
    """The alignment of a fixed image of this `shape`, or None unless both maps tell."""
    if moving is None or fixed is None or moving.transform is None:
        return None
    from pyproj.exceptions import ProjError

    own_crs = fixed.crs if fixed.transform else "EPSG:4326"
    if own_crs is None or moving.crs is None:
        return None

    def on_moving(places: np.ndarray) -> np.ndarray:
        x, y = fixed.xy(*(places.reshape(2, -1) - 0.5))
        pixels = moving.locate(x, y, None if own_crs == moving.crs else own_crs)
        return np.reshape(pixels, places.shape) + 0.5

    try:
        alignment = Alignment.of(on_moving, shape)
    except ProjError:
        return None
    return alignment if np.isfinite(alignment.nodes).all() else None


def _grey(image: Field | Array) -> tuple[np.ndarray, int]:
    """The mean of the bands, small enough to work on; and the step by which it was reduced."""
    field = image if isinstance(image, Field) else Field.of(image)
    step = math.ceil(math.sqrt(field.pixels) / _WORKING_SIDE)
    return np.asarray(reduced(Field.of(channel_mean(field)), step))[0], step


def _searches(
    moving: np.ndarray, fixed: np.ndarray, same_pixels: float
) -> Iterator[Iterator[tuple[float, float]]]:
    """Sets of poses, the likeliest first. `same_pixels` is the scale if one is cut from another."""
    same_frame = math.sqrt(moving.size / fixed.size)
    near = np.arange(-1, 2)
    yield itertools.product(same_frame * _SCALE_STEP**near, _TURN_STEP * near)
    quarter_turns = np.add.outer(np.arange(4) * math.pi / 2, _TURN_STEP * near).ravel()
    yield itertools.product([same_pixels], quarter_turns)
    scales = same_frame * _SCALE_STEP ** np.arange(-_SCALE_STEPS, _SCALE_STEPS + 1)
    turns = np.arange(-math.pi, math.pi, _TURN_STEP)
    upright = np.abs(turns) < _UPRIGHT
    yield itertools.product(scales, turns[upright])
    yield itertools.product(scales, turns[~upright])


def _refined(
    moving: np.ndarray,
    fixed: np.ndarray,
    alignment: Alignment,
    flexible: bool,
    coarsest_side: int = _COARSEST_SIDE,
) -> tuple[Alignment, np.ndarray]:
    """A better alignment, and which windows matched before its last correction."""
    scale = alignment.scale
    side = min(math.sqrt(fixed.size), math.sqrt(moving.size) / scale)
    finest = max(math.ceil(math.log2(_FINEST / scale)), 0)
    coarsest = max(int(math.log2(side / coarsest_side)), finest)
    levels = [*range(coarsest, finest - 1, -1)]
    if not flexible:
        levels.append(finest)  # a peak is placed best when it is near a whole pixel
    for level in levels:
        step = 2**level
        own = directions(reduced(Field.of(fixed), step)[0], flexible)
        moved = directions(alignment.reduced(step, 1).warp(Field.of(moving))[0], flexible)
        correlations = cell_correlations(moved, own, _REACH)
        if flexible:
            alignment = _corrected(alignment, flexible_correction(correlations), step, CELL * step)
        else:
            alignment = _corrected(alignment, rigid_correction(correlations), step)
    return alignment, matched_windows(correlations, moved, own)


def _corrected(
    alignment: Alignment, correction: Mapping, step: int, spacing: int | None = None
) -> Alignment:
    """`correction` was found in images that were reduced by `step`."""
    return Alignment.of(
        lambda places: alignment.mapping(step * correction(places / step)), alignment.shape, spacing
    )
