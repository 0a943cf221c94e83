"""Grey-scale erosion, dilation and opening of float32 images, which pass over NaN.

See Soille, Morphological Image Analysis (2003). SciPy has all but the opening by slanting lines,
and is ten times slower. Inside this module an image lies on a canvas, where infinity is missing.
"""

import math
from collections.abc import Sequence

import numpy as np

from levar.blocks.jit import kernel

# (down, right): the steps of lines at eight angles.
_ORIENTATIONS = ((0, 1), (1, 2), (1, 1), (2, 1), (1, 0), (2, -1), (1, -1), (1, -2))
_MISSING = np.float32(np.inf)


def dilated(image: np.ndarray, radius: int) -> np.ndarray:
    """The highest valid value in the square around each pixel, or minus infinity."""
    canvas = _canvas(-image, radius)
    return -_inside(_eroded(canvas, radius), radius)


def opened(image: np.ndarray, radius: int) -> np.ndarray:
    """The image without its bright things under 2 * radius + 1 pixels wide. NaN stays NaN."""
    if radius == 0:
        return image
    eroded = -dilated(-image, radius)
    missing = np.isnan(image)
    eroded[missing] = np.nan
    result = dilated(eroded, radius)
    result[missing] = np.nan
    return result


def opened_by_lines(image: np.ndarray, half_length: int, spread: int) -> np.ndarray:
    """The highest value that lasts all along a line through each pixel, or within `spread` of it.

    A line needs its centre and one end on valid pixels, so that the image's edge cannot make a
    line of a spot. The result is minus infinity where no line fits.
    """
    margin = half_length + spread
    canvas = _canvas(image, margin)
    flat = canvas.ravel()
    # Negated, so that the same erosion serves as the dilation.
    negated = np.full(flat.size, _MISSING)
    work = list(np.empty((2, flat.size), np.float32))
    for down, right in _ORIENTATIONS:
        step = down * canvas.shape[1] + right  # on the flat canvas, equal steps make a line
        count = round(half_length / math.hypot(down, right))
        lines = _least_along(flat, step, count, work)
        _negate_where_lines_fit(flat, step * count, lines)
        np.minimum(negated, _least_along(lines, step, count, work), out=negated)
    return -_inside(_eroded(negated.reshape(canvas.shape), spread), margin)


def highest_neighbour(image: np.ndarray) -> np.ndarray:
    """The highest valid one of each pixel's eight neighbours, or minus infinity."""
    out = np.empty(image.shape, np.float32)
    _highest_neighbour(_canvas(image, 1, -_MISSING), out)
    return out


def _canvas(image: np.ndarray, margin: int, missing: np.float32 = _MISSING) -> np.ndarray:
    """A copy in a frame, which keeps steps along the flat canvas from wrapping round."""
    height, width = image.shape
    canvas = np.empty((height + 2 * margin, width + 2 * margin), np.float32)
    _copy_to_canvas(np.ascontiguousarray(image), missing, margin, canvas)
    return canvas


def _inside(canvas: np.ndarray, margin: int) -> np.ndarray:
    height, width = canvas.shape
    return canvas[margin : height - margin, margin : width - margin]


def _eroded(canvas: np.ndarray, radius: int) -> np.ndarray:
    work = list(np.empty((2, canvas.size), np.float32))
    across = _least_along(canvas.ravel(), 1, radius, work)
    return _least_along(across, canvas.shape[1], radius, work).reshape(canvas.shape)


def _least_along(flat: np.ndarray, step: int, count: int, work: Sequence[np.ndarray]) -> np.ndarray:
    """The least of flat[p + k * step] for k from -count to count, in one of two `work` arrays."""
    done = 0
    while done < count:
        more = min(2 * done + 1, count - done)  # each sweep can triple the length
        out = work[1] if flat is work[0] else work[0]
        _least_of_three(flat, more * step, out)
        flat = out
        done += more
    return flat


@kernel
def _copy_to_canvas(image: np.ndarray, missing: float, margin: int, canvas: np.ndarray) -> None:
    for row in range(len(canvas)):
        target = canvas[row]
        for i in range(len(target)):
            target[i] = missing
        if 0 <= row - margin < len(image):
            line = image[row - margin]
            inside = target[margin:]
            for i in range(len(line)):
                inside[i] = missing if math.isnan(line[i]) else line[i]


@kernel
def _least_of_three(flat: np.ndarray, step: int, out: np.ndarray) -> None:
    middle = flat[step:]
    after = flat[2 * step :]
    target = out[step:]
    for i in range(len(after)):
        least = flat[i] if flat[i] < middle[i] else middle[i]
        target[i] = least if least < after[i] else after[i]
    # The first and the last `step` values have a neighbour on one side only.
    for start, other in (0, step), (len(flat) - step, len(flat) - 2 * step):
        own = flat[start:]
        beside = flat[other:]
        end = out[start:]
        for i in range(step):
            end[i] = own[i] if own[i] < beside[i] else beside[i]


@kernel
def _negate_where_lines_fit(flat: np.ndarray, half: int, lines: np.ndarray) -> None:
    for i in range(half):
        lines[i] = _MISSING
        lines[len(lines) - 1 - i] = _MISSING
    centre = flat[half:]
    after = flat[2 * half :]
    out = lines[half:]
    for i in range(len(after)):
        unfit = (centre[i] == _MISSING) | ((flat[i] == _MISSING) & (after[i] == _MISSING))
        out[i] = _MISSING if unfit else -out[i]


@kernel
def _highest_neighbour(canvas: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        up = canvas[row]
        own = canvas[row + 1]
        down = canvas[row + 2]
        target = out[row]
        for i in range(len(target)):
            highest = own[i]
            for other in own[i + 2], up[i], up[i + 1], up[i + 2], down[i], down[i + 1], down[i + 2]:
                highest = other if other > highest else highest
            target[i] = highest
