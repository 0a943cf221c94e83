"""The shapes of areas in an image, lazy or not: outlines, runs, and what lies beside them."""

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.base.progress import checkpoint
from levar.blocks.chunks import compute
from levar.blocks.jit import kernel

Places = tuple[np.ndarray, ...]  # rows and columns

_PROFILES = 250  # from each of the four sides


def computed(things: list[Array]) -> list[Array]:
    """Those that are lazy are computed together."""
    checkpoint()
    return compute(things) if any(map(is_dask, things)) else things


def ends_of(values: Array) -> list[Array]:
    """The least and the greatest, passing over NaN, and with no warning if all are NaN."""
    if not is_dask(values):
        return [end.reduce(values, axis=None) for end in (np.fmin, np.fmax)]
    import dask.array as da

    return [da.reduction(values, end.reduce, end.reduce, dtype=float) for end in (np.fmin, np.fmax)]


def loaded(flags: Array) -> np.ndarray:
    return np.ascontiguousarray(computed([flags])[0])


def values_at(image: Array, places: list[Places]) -> list[np.ndarray]:
    if is_dask(image):
        return compute([image.vindex[each] for each in places])
    return [image[each] for each in places]


def profiles(image: Array, area: np.ndarray, length: int) -> np.ndarray:
    """(n, length): values along rows and columns that lead out of `area`, until they end in NaN."""
    height, width = area.shape
    flat, starts, ways = area.ravel(), [], []
    for step, way in ((1, (0, 1)), (width, (1, 0))):
        changes = np.flatnonzero(flat[step:] != flat[:-step])
        changes = changes[(step > 1) | (changes % width < width - 1)]
        every = len(changes) // (2 * _PROFILES) + 1
        for sign, found in ((1, changes[flat[changes]] + step), (-1, changes[~flat[changes]])):
            starts.append(found[::every])
            ways.append(np.tile(np.multiply(sign, way), (len(starts[-1]), 1)))
    first, steps = np.divmod(np.concatenate(starts), width), np.concatenate(ways).T
    if not steps.size:
        return np.empty((0, length))
    wanted = np.array(first)[..., None] + steps[..., None] * np.arange(length)
    rows, columns = wanted[0].clip(0, height - 1), wanted[1].clip(0, width - 1)
    ended = (rows != wanted[0]) | (columns != wanted[1]) | area[rows, columns]
    values = values_at(image, [(rows.ravel(), columns.ravel())])[0].reshape(rows.shape)
    return np.where(np.logical_or.accumulate(ended, axis=1), np.nan, values)


def run_starts(area: np.ndarray, length: int, thin: bool = False) -> np.ndarray:
    """(2, n): where `area` starts to last for `length` pixels along a row or a column.

    A `thin` run has none of the area on either side of it.
    """
    found = []
    for turned in (False, True):
        lasts = area.T if turned else area
        if thin:
            beside = np.pad(lasts, ((1, 1), (0, 0)))
            lasts = lasts & ~beside[2:] & ~beside[:-2]
        reached = 1
        while reached < length:
            step = min(reached, length - reached)
            lasts, reached = lasts[:, step:] & lasts[:, :-step], reached + step
        if lasts.any():
            lasts[:, 1:] &= ~lasts[:, :-1].copy()
            found.append(np.array(np.nonzero(lasts))[:: -1 if turned else 1])
    return np.concatenate([np.empty((2, 0), np.intp), *found], axis=1)


def outline_of(valid: Array) -> list[Places]:
    """The first valid pixel of each line, seen from the top, the bottom, the left and the right.

    A line that has none gives one of its ends.
    """
    rows, columns = map(np.arange, valid.shape)
    if is_dask(valid):
        views = valid, valid[::-1], valid.T, valid.T[::-1]
        top, bottom, left, right = compute([view.argmax(axis=0) for view in views])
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
