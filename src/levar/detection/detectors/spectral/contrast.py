"""Contrast: how far a pixel is from the direction around it that is most like it.

An edge resembles one of its sides, and a road resembles itself further on. A target resembles
nothing. All arrays are float32, and NaN is missing, as is all that lies beyond the array.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from levar.blocks.jit import kernel
from levar.blocks.threads import scratch
from levar.engine.lanes import (
    SINGLES,
    larger,
    load,
    multiply_add,
    repeat,
    smaller,
    store,
    where_known,
)

Core = tuple[slice, ...]

# (down, right). The first half point forward in memory, and the second half are their opposites.
DIRECTIONS = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])
_RAYS = len(DIRECTIONS)
_FORWARD = _RAYS // 2
_SPARE_ROWS = 2  # below a frame, since the last lanes of a row run over its end


def rays_of(straight: ArrayLike, diagonal: ArrayLike) -> np.ndarray:
    """(direction, point, 2): offsets that lie so many rows or columns away, nearest first."""
    lengths = np.where(DIRECTIONS.all(axis=1, keepdims=True), diagonal, straight)
    return DIRECTIONS[:, None] * np.rint(lengths).astype(int)[..., None]


def around(core: Core, halo: int) -> tuple[Core, Core]:
    """The window of `core` and its halo, and where the core lies in that."""
    window = tuple(slice(max(side.start - halo, 0), side.stop + halo) for side in core)
    sides = zip(core, window, strict=True)
    return window, tuple(slice(side.start - at.start, side.stop - at.start) for side, at in sides)


@dataclass(frozen=True, eq=False)
class Framed:
    """(component, row, col) `planes` with NaN around them, so that no ray from `core` leaves them.

    They last until this thread frames others. `known` is the part that holds the image.
    """

    planes: np.ndarray
    known: Core
    core: Core

    @classmethod
    def blank(cls, count: int, shape: tuple[int, ...], core: Core, reach: int) -> "Framed":
        """Room for the `core` of an image of `shape`, which has at most `reach` around that."""
        height, width = (side.stop - side.start + 2 * reach for side in core)
        size = count, height + _SPARE_ROWS, _in_whole_lanes(width)
        planes = scratch("framed", math.prod(size) // 2).view(np.float32).reshape(size)
        rows, columns = (
            slice(reach - side.start, reach - side.start + length)
            for side, length in zip(core, shape, strict=True)
        )
        planes[:, : rows.start] = planes[:, rows.stop :] = np.nan
        planes[:, rows, : columns.start] = planes[:, rows, columns.stop :] = np.nan
        inside = slice(reach, height - reach), slice(reach, width - reach)
        return cls(planes, (rows, columns), inside)

    @classmethod
    def of(cls, planes: np.ndarray, core: Core, reach: int) -> "Framed":
        framed = cls.blank(len(planes), planes.shape[1:], core, reach)
        framed.planes[:, *framed.known] = planes
        return framed


def contrast_of(planes: np.ndarray, core: Core, rays: np.ndarray) -> np.ndarray:
    """The contrast of each pixel of `core` in `planes`, which are those of a `Framed`.

    Along each ray, take the mean squared distance from its valid points, and keep the least.
    A single point often matches by chance, so for such rays keep the mean of the two least,
    if all are whole: near an edge, one ray may be all that reaches the pixel's own ground.
    A ray whose last point is missing may not have left the target, so it counts only where all
    are like that. With no valid point on any ray, the contrast is 1.
    """
    height, width = (side.stop - side.start for side in core)
    reach = rays.max()
    out = np.empty((height, _in_whole_lanes(width)), np.float32)
    # A distance serves both of its pixels, so those along the forward rays are kept for some rows.
    lines = rays.shape[1], _FORWARD, reach + 1, planes.shape[2] + SINGLES
    kept = scratch("distances", math.prod(lines) // 2).view(np.float32).reshape(lines)
    starts = np.empty(rays.shape[:2], np.int64)
    _contrast(planes, rays, core[0].start, core[1].start, width, kept, starts, out)
    return out[:, :width]


def whole_rays(valid: np.ndarray, core: Core, rays: np.ndarray) -> np.ndarray:
    """For each pixel of `core`, how many of its rays end on a valid pixel."""
    reach = rays.max()
    padded = np.pad(valid, reach).view(np.uint8)
    return reduce(np.add, [padded[down:, right:][core] for down, right in rays[:, -1] + reach])


def _in_whole_lanes(count: int) -> int:
    return -(-count // SINGLES) * SINGLES


@kernel
def _contrast(
    planes: np.ndarray,
    rays: np.ndarray,
    top: int,
    left: int,
    width: int,
    kept: np.ndarray,
    starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """`kept` is (point, forward ray, row, col), and its rows are used again and again."""
    count, height, stride = planes.shape
    points, _, rows, line = kept.shape
    reach = rows - 1
    zero = repeat(np.float32(0))
    one = repeat(np.float32(1))
    infinite = repeat(np.float32(np.inf))
    for row in range(top - reach, top + len(out)):
        for point in range(points):
            straight = rays[0, point, 1]
            slant = rays[1, point, 1]
            if row + max(straight, slant) < top:
                continue
            for ray in range(_RAYS):
                down = rays[ray, point, 0]
                upper = np.uintp(row + min(down, 0) + abs(down) + 1) % np.uintp(abs(down) + 1)
                first = ((point * _FORWARD + ray % _FORWARD) * rows + np.intp(upper)) * line
                starts[ray, point] = first + (0 if ray < _FORWARD else rays[ray, point, 1])
            for column in range((left - reach) // SINGLES * SINGLES, left + width + reach, SINGLES):
                a = b = c = d = zero
                for plane in range(count):
                    at = (plane * height + row) * stride + column
                    here = load(planes, at)
                    step = here - load(planes, at + straight)
                    a = multiply_add(step, step, a)
                    step = here - load(planes, at + slant * stride + slant)
                    b = multiply_add(step, step, b)
                    step = here - load(planes, at + straight * stride)
                    c = multiply_add(step, step, c)
                    step = here - load(planes, at + slant * stride - slant)
                    d = multiply_add(step, step, d)
                store(kept, starts[0, point] + column, a)
                store(kept, starts[1, point] + column, b)
                store(kept, starts[2, point] + column, c)
                store(kept, starts[3, point] + column, d)
        for column in range(left, left + width if row >= top else left, SINGLES):
            least = second = least_cut_short = infinite
            longest = zero
            for ray in range(_RAYS):
                total = known = distance = zero
                for point in range(points):
                    distance = load(kept, starts[ray, point] + column)
                    total = where_known(distance, total + distance, total)
                    known = where_known(distance, known + one, known)
                mean = total / known
                whole = where_known(distance, mean, infinite)
                second = smaller(larger(whole, least), second)
                least = smaller(whole, least)
                least_cut_short = smaller(mean, least_cut_short)
                longest = larger(whole, longest)
            found = where_known(least, least, least_cut_short)
            if points == 1:
                found = where_known(longest, (least + second) / (one + one), found)
            own = load(planes, row * stride + column)
            alone = multiply_add(zero, own, one)  # NaN stays NaN
            store(out, (row - top) * out.shape[1] + column - left, where_known(found, found, alone))
