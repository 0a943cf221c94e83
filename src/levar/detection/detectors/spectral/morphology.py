"""Grey-scale erosion, dilation and opening of float32 images, which pass over NaN.

See Soille, Morphological Image Analysis (2003). SciPy has all but the opening by slanting lines,
and is ten times slower.
"""

from functools import cache

import numpy as np

from levar.blocks.jit import kernel
from levar.engine.lanes import SINGLES, larger, load, repeat, smaller, store, where_known

# (down, right): the steps of lines at eight angles.
_ORIENTATIONS = np.array([(0, 1), (1, 2), (1, 1), (2, 1), (1, 0), (2, -1), (1, -1), (1, -2)])


class Canvas:
    """An image in a frame of NaN, as one line of `values`. Equal steps along that make a line."""

    def __init__(self, image: np.ndarray, margin: int) -> None:
        self.margin = margin
        self.height = len(image)
        self.width = image.shape[1] + 2 * margin
        self.values = self.blank()
        self.inside(self.values)[...] = image

    def blank(self) -> np.ndarray:
        size = (self.height + 2 * self.margin) * self.width
        return np.full(size + SINGLES, np.nan, np.float32)

    def span(self, reach: int = 0) -> tuple[int, int]:
        """From the first to the last place that lies within `reach` of the image."""
        first = (self.margin - reach) * (self.width + 1)
        return first, len(self.values) - SINGLES - first

    def inside(self, values: np.ndarray) -> np.ndarray:
        rows = values[:-SINGLES].reshape(-1, self.width)[self.margin :][: self.height]
        return rows[:, self.margin : self.width - self.margin]

    def in_square(self, values: np.ndarray, radius: int, highest: bool) -> np.ndarray:
        """The highest or the least of `values` around each pixel. The frame may be anything."""
        down = np.empty_like(values)
        out = np.empty_like(values)
        start, stop = self.span()
        steps = np.arange(-radius, radius + 1)
        _extremes(values, steps * self.width, start - radius, stop + radius, highest, down)
        _extremes(down, steps, start, stop, highest, out)
        return out

    def highest_neighbour(self, values: np.ndarray) -> np.ndarray:
        """The highest of the eight `values` around each pixel. The frame may be anything."""
        forward = np.array([1, self.width - 1, self.width, self.width + 1])
        out = np.empty_like(values)
        _extremes(values, np.concatenate([forward, -forward]), *self.span(), True, out)
        return out


def dilated(image: np.ndarray, radius: int) -> np.ndarray:
    """The highest valid value in the square around each pixel, or minus infinity."""
    canvas = Canvas(image, radius)
    return canvas.inside(canvas.in_square(canvas.values, radius, highest=True))


def opened(image: np.ndarray, radius: int) -> np.ndarray:
    """The image without its bright things under 2 * radius + 1 pixels wide. NaN stays NaN."""
    if radius == 0:
        return image
    canvas = Canvas(image, radius)
    eroded = canvas.in_square(canvas.values, radius, highest=False)
    np.minimum(eroded, canvas.values, out=eroded)  # which changes nothing but brings back the NaN
    result = canvas.in_square(eroded, radius, highest=True)
    return canvas.inside(np.minimum(result, canvas.values, out=result))


def opened_by_lines(image: np.ndarray, half_length: int, spread: int) -> np.ndarray:
    """The highest value that lasts all along a line through each pixel, or within `spread` of it.

    A line needs its centre and one end on valid pixels, so that the image's edge cannot make a
    line of a spot. The result is minus infinity where no line fits.
    """
    canvas = Canvas(image, half_length + spread)
    lines = canvas.blank()
    best = canvas.blank()
    steps = _ORIENTATIONS @ (canvas.width, 1)
    counts = _steps_in(half_length)
    _open_by_lines(canvas.values, steps, counts, canvas.span(), canvas.span(spread), lines, best)
    return canvas.inside(canvas.in_square(best, spread, highest=True))


def highest_neighbour(image: np.ndarray) -> np.ndarray:
    """The highest valid one of each pixel's eight neighbours, or minus infinity."""
    canvas = Canvas(image, 1)
    return canvas.inside(canvas.highest_neighbour(canvas.values))


@cache
def _steps_in(length: int) -> np.ndarray:
    """For each orientation, how many of its steps are about so long."""
    return np.rint(length / np.hypot(*_ORIENTATIONS.T)).astype(np.int64)


@kernel
def _extremes(
    values: np.ndarray, steps: np.ndarray, start: int, stop: int, highest: bool, out: np.ndarray
) -> None:
    for at in range(start, stop, SINGLES):
        found = repeat(np.float32(-np.inf if highest else np.inf))
        for k in range(len(steps)):
            other = load(values, at + steps[k])
            found = larger(other, found) if highest else smaller(other, found)
        store(out, at, found)


@kernel
def _open_by_lines(
    values: np.ndarray,
    steps: np.ndarray,
    counts: np.ndarray,
    inside: tuple[int, int],
    wanted: tuple[int, int],
    lines: np.ndarray,
    best: np.ndarray,
) -> None:
    missing = repeat(np.float32(np.nan))
    for k in range(len(steps)):
        step = steps[k]
        half = step * counts[k]
        for at in range(inside[0], inside[1], SINGLES):
            before = after = load(values, at)  # a NaN here stays
            for count in range(1, counts[k] + 1):
                before = smaller(load(values, at - count * step), before)
                after = smaller(load(values, at + count * step), after)
            least = smaller(before, after)
            if_cut = where_known(load(values, at + half), least, missing)
            store(lines, at, where_known(load(values, at - half), least, if_cut))
        for at in range(wanted[0], wanted[1], SINGLES):
            after = repeat(np.float32(-np.inf))
            before = larger(load(lines, at), larger(load(best, at), after))
            for count in range(1, counts[k] + 1):
                before = larger(load(lines, at - count * step), before)
                after = larger(load(lines, at + count * step), after)
            store(best, at, larger(before, after))
