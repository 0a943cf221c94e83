"""The two local measures of the `spectral` detector: contrast and clutter.

Both pass over NaN, treat the image's edge as NaN, and follow flips and transposes.
"""

import math

import numpy as np

from levar.blocks.jit import inlined, kernel, summing_kernel
from levar.engine.lanes import LANES, load, smaller, store

_DIRECTIONS = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])
_ORIENTATIONS = ((0, 1), (1, 2), (1, 1), (2, 1), (1, 0), (2, -1), (1, -1), (1, -2))


def contrast_of(planes: np.ndarray, core: tuple[slice, ...], distances: np.ndarray) -> np.ndarray:
    """How far each pixel of `core` is from the direction that is most like it.

    In each of eight directions, take the mean squared difference (summed over `planes`) from the
    valid pixels at `distances`; keep the least. A direction whose last pixel is missing may not
    have left the target, so it counts only where all are like that. With no valid pixel at any of
    the distances, the contrast is infinite.
    """
    rows, cols = core
    out = np.empty((rows.stop - rows.start, cols.stop - cols.start))
    _contrast(planes, _DIRECTIONS[:, None] * distances[:, None], rows.start, cols.start, out)
    return out


def clutter_of(level: np.ndarray, reach: int, spread: int) -> np.ndarray:
    """The highest level that lasts all along a line that passes within `spread` of each pixel.

    This is a morphological opening, by lines that run `reach` pixels each way from their centre.
    A line needs its centre and one end on valid pixels, so that an edge cannot make a line of a
    spot. It is minus infinity where no line fits.
    """
    margin = reach + spread + LANES
    canvas = np.pad(level, margin, constant_values=np.nan)
    flat, width = canvas.ravel(), canvas.shape[1]
    # In the flat canvas a line is a constant step. The margin keeps lines from wrapping round.
    start = (margin - spread) * width
    span = start, flat.size - start
    work, opened = np.full((2, flat.size), np.inf)
    for down, right in _ORIENTATIONS:
        step, count = down * width + right, round(reach / math.hypot(down, right))
        work.fill(np.inf)
        _lower(flat, step, count, *span, work)
        _negate_where_lines_fit(flat, step * count, *span, work)
        _lower(work, step, count, *span, opened)  # the least of the negatives is the highest
    work.fill(np.inf)
    _lower(opened, 1, spread, *span, work)
    _lower(work, width, spread, *span, opened)
    return -opened.reshape(canvas.shape)[margin:-margin, margin:-margin]


@summing_kernel
def _contrast(planes: np.ndarray, rays: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    length = out.shape[1]
    squares, totals, counts = np.empty(length), np.empty(length), np.empty(length)
    cut_short = np.empty(length)
    for row in range(len(out)):
        least = out[row]
        for i in range(length):
            least[i] = cut_short[i] = np.inf
        for ray in range(len(rays)):
            for i in range(length):
                totals[i] = counts[i] = 0.0
            for k in range(rays.shape[1]):
                _squared_differences(planes, top + row, left, rays[ray, k], squares)
                for i in range(length):
                    known = not math.isnan(squares[i])
                    totals[i] += squares[i] if known else 0.0
                    counts[i] += 1.0 if known else 0.0
            for i in range(length):
                mean, whole = totals[i] / counts[i], not math.isnan(squares[i])
                least[i] = mean if whole & (mean < least[i]) else least[i]
                cut_short[i] = mean if mean < cut_short[i] else cut_short[i]
        for i in range(length):
            least[i] = least[i] if least[i] < np.inf else cut_short[i]


@inlined
def _squared_differences(
    planes: np.ndarray, row: int, left: int, offset: np.ndarray, out: np.ndarray
) -> None:
    """Of a run of pixels from the run at `offset`; NaN where that lies outside."""
    other, shift = row + offset[0], left + offset[1]
    first, last = max(-shift, 0), min(planes.shape[2] - shift, len(out))
    if not 0 <= other < planes.shape[1]:
        last = first
    for i in range(len(out)):
        out[i] = 0.0 if first <= i < last else np.nan
    for k in range(len(planes) if first < last else 0):
        here, there = planes[k, row, left + first :], planes[k, other, shift + first :]
        total = out[first:]
        for i in range(last - first):
            total[i] += (here[i] - there[i]) ** 2


@kernel
def _lower(flat: np.ndarray, step: int, count: int, start: int, stop: int, out: np.ndarray) -> None:
    """Lower out[p] to the least of flat[p + k * step], for k from -count to count."""
    for p in range(start, stop, LANES):
        least = load(out, p)
        for k in range(-count, count + 1):
            least = smaller(load(flat, p + k * step), least)
        store(out, p, least)


@kernel
def _negate_where_lines_fit(
    flat: np.ndarray, half: int, start: int, stop: int, lines: np.ndarray
) -> None:
    before, centre, after, out = (
        flat[start - half :],
        flat[start:],
        flat[start + half :],
        lines[start:],
    )
    for i in range(stop - start):
        unfit = math.isnan(centre[i]) | (math.isnan(before[i]) & math.isnan(after[i]))
        out[i] = np.inf if unfit else -out[i]
