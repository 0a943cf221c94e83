"""The two local measures of the `spectral` detector: contrast and clutter.

Both pass over NaN, treat the image's edge as NaN, and follow flips and transposes.
"""

import math

import numpy as np

from levar.engine.jit import kernel, summing_kernel
from levar.engine.lanes import LANES, load, smaller, store

_DIRECTIONS = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])
_ORIENTATIONS = ((0, 1), (1, 2), (1, 1), (2, 1), (1, 0), (2, -1), (1, -1), (1, -2))


def contrast_of(planes: np.ndarray, core: tuple[slice, ...], distances: np.ndarray) -> np.ndarray:
    """How far each pixel of `core` is from the direction that is most like it.

    In each of eight directions, take the mean squared difference (summed over `planes`) from the
    valid pixels at `distances`; keep the least. It is infinite where there is no such pixel.
    """
    rows, cols = core
    out = np.full((rows.stop - rows.start, cols.stop - cols.start), np.inf)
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
    channels, height, width = planes.shape
    length = out.shape[1]
    squares, totals, counts = np.empty(length), np.empty(length), np.empty(length)
    for row in range(len(out)):
        for ray in rays:
            for i in range(length):
                totals[i] = counts[i] = 0.0
            for offset in ray:
                other, shift = top + row + offset[0], left + offset[1]
                first, last = max(-shift, 0), min(width - shift, length)
                if not 0 <= other < height or first >= last:
                    continue
                for i in range(last - first):
                    squares[i] = 0.0
                for k in range(channels):
                    here, there = (
                        planes[k, top + row, left + first :],
                        planes[k, other, shift + first :],
                    )
                    for i in range(last - first):
                        squares[i] += (here[i] - there[i]) ** 2
                total, count = totals[first:], counts[first:]
                for i in range(last - first):
                    known = not math.isnan(squares[i])
                    total[i] += squares[i] if known else 0.0
                    count[i] += 1.0 if known else 0.0
            least = out[row]
            for i in range(length):
                mean = totals[i] / counts[i]
                least[i] = mean if mean < least[i] else least[i]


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
