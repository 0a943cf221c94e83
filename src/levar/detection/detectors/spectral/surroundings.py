"""How a pixel compares with what lies around it: its contrast, and the clutter that it is part of.

All work in float32, pass over NaN, treat the image's edge as NaN, and follow flips and transposes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from levar.blocks.jit import inlined, kernel, summing_kernel
from levar.detection.detectors.spectral.cells import Cells, Core, Point

SMALL = 6  # pixels: a target up to this size is compared with its nearer neighbours, too
LARGEST = 1e15  # its square fits in float32

_DIRECTIONS = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])
_RAYS = len(_DIRECTIONS)
_ORIENTATIONS = ((0, 1), (1, 2), (1, 1), (2, 1), (1, 0), (2, -1), (1, -1), (1, -2))
_ZERO, _ONE, _MISSING = np.float32(0), np.float32(1), np.float32(np.inf)


@dataclass(frozen=True)
class Scale:
    """The surroundings of targets up to about `size` pixels wide."""

    size: int

    @property
    def wide(self) -> bool:
        return self.size > SMALL

    @property
    def reach(self) -> int:
        return self.size + 6

    @property
    def rays(self) -> np.ndarray:
        """(direction, distance, 2): the offsets of the pixels that a pixel is compared with."""
        diagonal = max(self.reach / math.sqrt(2), self.size)  # it must leave a square, too
        lengths = np.where(_DIRECTIONS.all(axis=1), diagonal, self.reach)
        steps = np.rint(np.outer(lengths, [1] if self.wide else [0.25, 0.5, 1])).astype(int)
        return _DIRECTIONS[:, None] * steps[..., None]

    @property
    def line(self) -> int:
        """How far a line of clutter runs each way from its centre."""
        return round(self.reach * 5 / 6)

    @property
    def stride(self) -> int:
        """How many pixels apart a line is sampled."""
        return max(self.reach // 12, 1)

    @property
    def spread(self) -> int:
        """How far clutter counts beside its line."""
        return self.reach // 6

    @property
    def thinnest(self) -> int:
        """What has less than this radius is left to a finer scale."""
        return self.reach // 20

    @property
    def halo(self) -> int:
        """How far away a pixel can affect the clutter."""
        return 2 * self.line + self.spread + 2 * self.thinnest


def around(core: Core, halo: int) -> tuple[Core, Core]:
    """The window of `core` and its halo, and where the core lies in that."""
    starts = [max(side.start - halo, 0) for side in core]
    sides = list(zip(core, starts, strict=True))
    window = tuple(slice(start, side.stop + halo) for side, start in sides)
    return window, tuple(slice(side.start - start, side.stop - start) for side, start in sides)


def contrast_of(planes: np.ndarray, core: Core, scale: Scale) -> np.ndarray:
    """How far each pixel of `core` is from the direction that is most like it.

    Along each ray, take the mean squared difference (summed over `planes`) from its valid pixels;
    keep the least, or for a wide scale the mean of the two least. A ray whose last pixel is missing
    may not have left the target, so it counts only where all are like that. With no valid pixel on
    any ray, the contrast is 1.
    """
    out = np.empty(planes[0][core].shape, np.float32)
    _contrast(planes, scale.rays, scale.wide, core[0].start, core[1].start, out)
    return out


def bounded(planes: np.ndarray) -> np.ndarray:
    """A copy whose differences can be squared."""
    return np.clip(planes, -LARGEST, LARGEST, order="C")


def clutter_of(level: np.ndarray, core: Core, scale: Scale, middle: Point) -> np.ndarray:
    """For each pixel of `core`, the highest level that lasts all along a line through or beside it.

    This is a morphological opening. A line needs its centre and one end on valid pixels, so that an
    edge cannot make a line of a spot. The clutter is minus infinity where no line fits.
    An odd stride needs only the lines through the centres of cells of that side.
    """
    cells = Cells(scale.stride if scale.stride % 2 else 1, middle)
    stride, spread = scale.stride // cells.side, scale.spread // cells.side
    line = scale.line // cells.side
    canvas, inner = _canvas(
        cells.centres(level), cells.holding(core), 2 * line + spread, line + spread
    )
    flat = canvas.ravel()
    opened, *work = np.full((3, flat.size), _MISSING)
    for down, right in _ORIENTATIONS:
        step = stride * (down * canvas.shape[1] + right)  # in the flat canvas, that makes a line
        count = round(line // stride / math.hypot(down, right))
        lines = _least_along(flat, step, count, work)
        _negate_where_lines_fit(flat, step * count, lines)
        np.minimum(opened, _least_along(lines, step, count, work), out=opened)
    return cells.to_pixels(-_least_around(opened.reshape(canvas.shape), spread)[inner], core)


def whole_rays(valid: np.ndarray, core: Core, scale: Scale) -> np.ndarray:
    """For each pixel of `core`, how many of its rays end on a valid pixel."""
    padded = np.pad(valid, scale.reach).view(np.uint8)
    ends = [padded[down:, right:][core] for down, right in scale.rays[:, -1] + scale.reach]
    return reduce(np.add, ends)


def opening(image: np.ndarray, radius: int) -> np.ndarray:
    """A grey opening by a square: it removes bright things under 2 * radius + 1 pixels wide."""
    canvas, inner = _canvas(image, tuple(slice(0, side) for side in image.shape), 1, radius)
    missing = canvas == _MISSING
    for _ in range(2):  # the least around each pixel, and then the greatest of those
        canvas[missing] = _MISSING
        np.negative(_least_around(canvas, radius), out=canvas)
    canvas[missing] = np.nan
    return canvas[inner]


def _canvas(image: np.ndarray, core: Core, halo: int, margin: int) -> tuple[np.ndarray, Core]:
    """A copy of the image, infinite where missing; and where `core` lies in that.

    Where the image ends within `halo` of the core, a `margin` keeps steps from wrapping round.
    """
    sides = list(zip(core, image.shape, strict=True))
    pads = [(margin * (side.start < halo), margin * (side.stop + halo > n)) for side, n in sides]
    inner = (slice(s.start + pad, s.stop + pad) for s, (pad, _) in zip(core, pads, strict=True))
    return framed(image, pads, np.inf), tuple(inner)


def framed(image: np.ndarray, pads: Sequence[tuple[int, int]], missing: float) -> np.ndarray:
    """A padded copy, with the infinity `missing` in its frame and for NaN."""
    (top, bottom), (left, right) = pads
    height, width = image.shape
    out = np.empty((top + height + bottom, left + width + right), image.dtype)
    out[:top] = out[top + height :] = out[:, :left] = out[:, left + width :] = missing
    _copy_known(image, out.dtype.type(missing), top, left, out)
    return out


def _least_around(canvas: np.ndarray, radius: int) -> np.ndarray:
    work = list(np.empty((2, canvas.size), np.float32))
    across = _least_along(canvas.ravel(), 1, radius, work)
    return _least_along(across, canvas.shape[1], radius, work).reshape(canvas.shape)


def _least_along(flat: np.ndarray, step: int, count: int, work: list[np.ndarray]) -> np.ndarray:
    """The least of flat[p + k * step] for k from -count to count, in one of two `work` arrays."""
    done = 0
    while done < count:  # each sweep triples the length
        more, out = min(2 * done + 1, count - done), work[flat is work[0]]
        _least_of_three(flat, more * step, out)
        flat, done = out, done + more
    return flat


@kernel
def _copy_known(image: np.ndarray, missing: float, top: int, left: int, out: np.ndarray) -> None:
    for row in range(len(image)):
        line, target = image[row], out[top + row, left:]
        for i in range(len(line)):
            target[i] = missing if math.isnan(line[i]) else line[i]


@kernel
def _least_of_three(flat: np.ndarray, step: int, out: np.ndarray) -> None:
    middle, after, target = flat[step:], flat[2 * step :], out[step:]
    for i in range(len(after)):
        least = flat[i] if flat[i] < middle[i] else middle[i]
        target[i] = least if least < after[i] else after[i]
    for start, other in (0, step), (len(flat) - step, len(flat) - 2 * step):
        own, beside, end = flat[start:], flat[other:], out[start:]
        for i in range(step):
            end[i] = own[i] if own[i] < beside[i] else beside[i]


@kernel
def _negate_where_lines_fit(flat: np.ndarray, half: int, lines: np.ndarray) -> None:
    lines[:half] = lines[len(lines) - half :] = _MISSING
    centre, after, out = flat[half:], flat[2 * half :], lines[half:]
    for i in range(len(after)):
        unfit = (centre[i] == _MISSING) | ((flat[i] == _MISSING) & (after[i] == _MISSING))
        out[i] = _MISSING if unfit else -out[i]


@summing_kernel
def _contrast(
    planes: np.ndarray, rays: np.ndarray, two: bool, top: int, left: int, out: np.ndarray
) -> None:
    length, reach, forward = out.shape[1], rays[0, -1, 1], _RAYS // 2
    # A distance serves both of its pixels, so those along the forward rays are kept for some rows.
    kept = np.empty((forward, rays.shape[1], reach + 1, length + reach), np.float32)
    means, wholes = np.empty((_RAYS, length), np.float32), np.empty((_RAYS, length), np.float32)
    counts = np.empty(length, np.float32)
    for row in range(-reach, len(out)):
        for ray in range(forward):
            for k in range(rays.shape[1]):
                down, right = rays[ray, k, 0], rays[ray, k, 1]
                if row + down >= 0:
                    line = kept[ray, k, row % (down + 1), : length + abs(right)]
                    _squared_differences(planes, top + row, left - max(right, 0), down, right, line)
        if row < 0:
            continue
        for ray in range(_RAYS):
            totals, ends = means[ray], wholes[ray]
            for i in range(length):
                totals[i] = counts[i] = _ZERO
            for k in range(rays.shape[1]):
                down, right = rays[ray, k, 0], rays[ray, k, 1]
                upper = (row + min(down, 0)) % (abs(down) + 1)
                squares = kept[ray % forward, k, upper, max(right, 0) :]
                for i in range(length):
                    known = not math.isnan(squares[i])
                    totals[i] += squares[i] if known else _ZERO
                    counts[i] += _ONE if known else _ZERO
            for i in range(length):
                totals[i] = mean = totals[i] / counts[i]
                ends[i] = _MISSING if math.isnan(squares[i]) else mean
        own, target = planes[0, top + row, left:], out[row]
        for i in range(length):
            # In registers: updating them in arrays takes masked stores, which AMD makes slowly.
            least = second = cut_short = _MISSING
            for ray in range(_RAYS):
                whole, mean = wholes[ray, i], means[ray, i]
                higher = whole if least < whole else least
                second = higher if higher < second else second
                least = least if least < whole else whole
                cut_short = mean if mean < cut_short else cut_short
            found = least if least < _MISSING else cut_short
            found = (found + second) / np.float32(2) if two & (second < _MISSING) else found
            target[i] = found if found < _MISSING else _ONE + _ZERO * own[i]  # NaN stays


@inlined
def _squared_differences(
    planes: np.ndarray, row: int, left: int, down: int, right: int, out: np.ndarray
) -> None:
    """Of a run of pixels from the run so far `down` and `right`; NaN where either lies outside."""
    height, width = planes.shape[1:]
    first, last = max(-left - min(right, 0), 0), min(width - left - max(right, 0), len(out))
    if row < 0 or row + down >= height:
        last = first
    for i in range(len(out)):
        out[i] = _ZERO if first <= i < last else np.float32(np.nan)
    if first >= last:
        return
    flat, total, size = planes.ravel(), out[first:], height * width
    here = flat[row * width + left + first :]
    there = here[down * width + right :]
    fours = len(planes) // 4 * 4
    for k in range(0, fours, 4):  # four planes a sweep spare loads and stores of the total
        for i in range(last - first):
            squares = total[i]
            for j in range(4):
                at = np.uintp((k + j) * size + i)
                squares += (here[at] - there[at]) ** 2
            total[i] = squares
    for k in range(fours, len(planes)):
        for i in range(last - first):
            at = np.uintp(k * size + i)
            total[i] += (here[at] - there[at]) ** 2
