"""Contrast: how far a pixel is from the direction around it that is most like it.

An edge resembles one of its sides, and a road resembles itself further on. A target resembles
nothing. All arrays are float32, and NaN is missing, as is all that lies beyond the array.
"""

import math
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from levar.blocks.jit import inlined, summing_kernel

Core = tuple[slice, ...]

LARGEST = 1e15  # of a component, so that its square fits in float32

# (down, right). The first half point forward in memory, and the second half are their opposites.
DIRECTIONS = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])
_RAYS = len(DIRECTIONS)
_FORWARD = _RAYS // 2
_PLANES_AT_ONCE = 4  # in one sweep, which spares loads and stores of the total
_ZERO = np.float32(0)
_ONE = np.float32(1)
_INFINITE = np.float32(np.inf)


def rays_of(straight: ArrayLike, diagonal: ArrayLike) -> np.ndarray:
    """(direction, point, 2): offsets that lie so many rows or columns away, nearest first."""
    lengths = np.where(DIRECTIONS.all(axis=1, keepdims=True), diagonal, straight)
    return DIRECTIONS[:, None] * np.rint(lengths).astype(int)[..., None]


def around(core: Core, halo: int) -> tuple[Core, Core]:
    """The window of `core` and its halo, and where the core lies in that."""
    window = tuple(slice(max(side.start - halo, 0), side.stop + halo) for side in core)
    sides = zip(core, window, strict=True)
    return window, tuple(slice(side.start - at.start, side.stop - at.start) for side, at in sides)


def contrast_of(planes: np.ndarray, core: Core, rays: np.ndarray) -> np.ndarray:
    """The contrast of each pixel of `core` in the (component, row, col) `planes`.

    Along each ray, take the mean squared distance from its valid points, and keep the least.
    A single point often matches by chance, so for such rays keep the mean of the two least,
    if all are whole: near an edge, one ray may be all that reaches the pixel's own ground.
    A ray whose last point is missing may not have left the target, so it counts only where all
    are like that. With no valid point on any ray, the contrast is 1.
    """
    out = np.empty(planes[0][core].shape, np.float32)
    _contrast(np.ascontiguousarray(planes), rays, core[0].start, core[1].start, out)
    return out


def whole_rays(valid: np.ndarray, core: Core, rays: np.ndarray) -> np.ndarray:
    """For each pixel of `core`, how many of its rays end on a valid pixel."""
    reach = rays.max()
    padded = np.pad(valid, reach).view(np.uint8)
    return reduce(np.add, [padded[down:, right:][core] for down, right in rays[:, -1] + reach])


@summing_kernel
def _contrast(planes: np.ndarray, rays: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    width = out.shape[1]
    points = rays.shape[1]
    reach = rays[0, -1, 1]
    # A distance serves both of its pixels, so those along the forward rays are kept for some rows.
    kept = np.empty((_FORWARD, points, reach + 1, width + reach), np.float32)
    means = np.empty((_RAYS, width), np.float32)
    whole_means = np.empty((_RAYS, width), np.float32)  # infinite where the ray's end is missing
    counts = np.empty(width, np.float32)
    for row in range(-reach, len(out)):
        for ray in range(_FORWARD):
            for point in range(points):
                down = rays[ray, point, 0]
                right = rays[ray, point, 1]
                if row + down >= 0:
                    line = kept[ray, point, row % (down + 1), : width + abs(right)]
                    _squared_distances(planes, top + row, left - max(right, 0), down, right, line)
        if row < 0:
            continue
        for ray in range(_RAYS):
            mean = means[ray]
            whole_mean = whole_means[ray]
            for i in range(width):
                mean[i] = _ZERO
                counts[i] = _ZERO
            for point in range(points):
                down = rays[ray, point, 0]
                right = rays[ray, point, 1]
                upper_row = (row + min(down, 0)) % (abs(down) + 1)
                distances = kept[ray % _FORWARD, point, upper_row, max(right, 0) :]
                for i in range(width):
                    known = not math.isnan(distances[i])
                    mean[i] += distances[i] if known else _ZERO
                    counts[i] += _ONE if known else _ZERO
            for i in range(width):
                value = mean[i] / counts[i]
                mean[i] = value
                whole_mean[i] = _INFINITE if math.isnan(distances[i]) else value
        _most_alike(means, whole_means, points == 1, planes[0, top + row, left:], out[row])


@inlined
def _most_alike(
    means: np.ndarray, whole_means: np.ndarray, of_two: bool, own: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(out)):
        # In registers: updating them in arrays takes masked stores, which AMD makes slowly.
        least = second = least_cut_short = _INFINITE
        all_whole = True
        for ray in range(_RAYS):
            whole = whole_means[ray, i]
            mean = means[ray, i]
            all_whole &= whole < _INFINITE
            higher = whole if least < whole else least
            second = higher if higher < second else second
            least = least if least < whole else whole
            least_cut_short = mean if mean < least_cut_short else least_cut_short
        found = least if least < _INFINITE else least_cut_short
        found = (found + second) / np.float32(2) if of_two & all_whole else found
        out[i] = found if found < _INFINITE else _ONE + _ZERO * own[i]  # NaN stays NaN


@inlined
def _squared_distances(
    planes: np.ndarray, row: int, left: int, down: int, right: int, out: np.ndarray
) -> None:
    """Of a run of pixels from the run so far `down` and `right`; NaN where either lies outside."""
    count, height, width = planes.shape
    first = max(-left - min(right, 0), 0)
    last = min(width - left - max(right, 0), len(out))
    if row < 0 or row + down >= height:
        last = first
    for i in range(len(out)):
        out[i] = _ZERO if first <= i < last else np.float32(np.nan)
    if first >= last:
        return
    total = out[first:]
    size = height * width
    here = planes.ravel()[row * width + left + first :]
    there = here[down * width + right :]
    in_groups = count // _PLANES_AT_ONCE * _PLANES_AT_ONCE
    for group in range(0, in_groups, _PLANES_AT_ONCE):
        for i in range(last - first):
            squares = total[i]
            for plane in range(_PLANES_AT_ONCE):
                at = np.uintp((group + plane) * size + i)
                squares += (here[at] - there[at]) ** 2
            total[i] = squares
    for plane in range(in_groups, count):
        for i in range(last - first):
            at = np.uintp(plane * size + i)
            total[i] += (here[at] - there[at]) ** 2
