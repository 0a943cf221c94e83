"""The outline of the valid pixels, and the areas that are joined to it."""

import numpy as np

from levar.arrays import Array, is_dask
from levar.engine.jit import kernel
from levar.engine.lazy import compute
from levar.progress import Progress

Places = tuple[np.ndarray, ...]  # rows and columns


def outline_of(valid: Array, progress: Progress) -> list[Places]:
    """The first valid pixel of each line, seen from the top, the bottom, the left and the right.

    A line that has none gives one of its ends.
    """
    rows, columns = map(np.arange, valid.shape)
    if is_dask(valid):
        views = valid, valid[::-1], valid.T, valid.T[::-1]
        top, bottom, left, right = compute([view.argmax(axis=0) for view in views], progress)
    else:
        height, width = valid.shape
        flat = valid.ravel()
        top = _depths(flat, 0, 1, width, width, height)
        bottom = _depths(flat, flat.size - width, 1, width, -width, height)
        left = _depths(flat, 0, width, height, 1, width)
        right = _depths(flat, width - 1, width, height, -1, width)
    return [(top, columns), (rows[-1] - bottom, columns), (rows, left), (rows, columns[-1] - right)]


@kernel
def _depths(
    flat: np.ndarray, start: int, apart: int, lines: int, step: int, length: int
) -> np.ndarray:
    """The steps to the first True along each line. NumPy's argmax would copy the whole image."""
    depths = np.empty(lines, np.intp)
    for line in range(lines):
        depth = 0
        while depth < length - 1 and not flat[start + line * apart + depth * step]:
            depth += 1
        depths[line] = depth
    return depths


@kernel
def keep_joined(area: np.ndarray, places: np.ndarray) -> None:
    """Clear the ones that are not joined to `places` (2, n), by a flood fill along rows."""
    rows, columns = area.shape
    # A seed is a row, and a span in it.
    seeds = [(places[0, k], places[1, k], places[1, k] + 1) for k in range(places.shape[1])]
    while seeds:
        row, column, stop = seeds.pop()
        line = area[row]
        while column < stop:
            if line[column] == 1:
                start = column
                while start > 0 and line[start - 1] == 1:
                    start -= 1
                column = start
                while column < columns and line[column] == 1:
                    line[column] = 2
                    column += 1
                if row > 0:
                    seeds.append((row - 1, start, column))
                if row + 1 < rows:
                    seeds.append((row + 1, start, column))
            column += 1
    for row in range(rows):
        for column in range(columns):
            area[row, column] >>= 1
