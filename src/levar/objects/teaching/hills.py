"""Hills in the score, each outlined at half its height, so that no threshold has a part in it.

Heights count from the `ground`, which is the score of an ordinary pixel.
"""

from typing import NamedTuple

import numpy as np

from levar.base.arrays import Array
from levar.base.progress import in_turn
from levar.blocks.jit import kernel
from levar.blocks.windows import windows
from levar.objects.outlines import Outlines
from levar.objects.runs import ROW, Runs, in_windows, locate, origin

_REACH = 40  # pixels from the top; a hill that goes on further is cut off there


class Hills(NamedTuple):
    """The position of each hill's top, the score there, and its pixels."""

    tops: np.ndarray
    peaks: np.ndarray
    outlines: Outlines

    def only(self, chosen: np.ndarray) -> "Hills":
        return Hills(self.tops[chosen], self.peaks[chosen], self.outlines.only(chosen))


def hills_at(score: Array, ground: float, tops: np.ndarray) -> Hills:
    """The hills whose tops are at these positions, in the same order."""
    groups = [group for group in in_windows(tops, windows(score)) if len(group)]
    parts = [_outlined(score, ground, tops[group], only_clear=False) for group in in_turn(groups)]
    return _joined(parts).only(np.argsort(np.concatenate([np.zeros(0, int), *groups])))


def clear_hills(score: Array, ground: float, low: float, high: float, most: int) -> Hills:
    """The `most` highest hills with tops above `low` and up to `high` that stand clear.

    Such a hill ends within reach, and meets nothing higher. So it touches no other, and no object
    above `high`.
    """
    hills = _joined([])
    for window in in_turn(windows(score)):
        values = window.of(score)
        rows, columns = np.nonzero((values > low) & (values <= high))
        places = origin(window) + rows * ROW + columns
        if len(places):
            hills = _joined([hills, _outlined(score, ground, places, only_clear=True)])
            hills = hills.only(np.lexsort((hills.tops, -hills.peaks))[:most])
    return hills


def _joined(parts: list[Hills]) -> Hills:
    tops = np.concatenate([np.zeros(0, np.int64), *(part.tops for part in parts)])
    peaks = np.concatenate([np.zeros(0), *(part.peaks for part in parts)])
    return Hills(tops, peaks, Outlines.joined(part.outlines for part in parts))


def _outlined(score: Array, ground: float, tops: np.ndarray, only_clear: bool) -> Hills:
    """The hills at `tops`, which lie in one block, in reading order."""
    wider = Runs(tops, tops + 1).bounds(_REACH, score.shape)
    values = np.ascontiguousarray(wider.of(score), float)
    _, rows, columns = locate(tops - origin(wider))
    pixels, areas = _flood(values - ground, rows, columns, only_clear)
    places = origin(wider) + pixels // values.shape[1] * ROW + pixels % values.shape[1]
    kept = areas > 0
    owners = np.repeat(np.arange(kept.sum()), areas[kept])
    outlines = Outlines.of_pixels(places, owners, int(kept.sum()))
    return Hills(tops[kept], values[rows[kept], columns[kept]], outlines)


@kernel
def _flood(
    score: np.ndarray, rows: np.ndarray, columns: np.ndarray, only_clear: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of each hill's pixels, hill after hill, and how many each has.

    With `only_clear`, a hill that does not stand clear has none. Of equal pixels, the first in
    reading order is the top.
    """
    height, width = score.shape
    visitor = np.full(score.shape, -1, np.int32)
    pixels = [np.int64(0) for _ in range(0)]
    areas = np.zeros(len(rows), np.int64)
    for hill in range(len(rows)):
        top = rows[hill] * width + columns[hill]
        peak = score[rows[hill], columns[hill]]
        first = len(pixels)
        pixels.append(top)
        visitor[rows[hill], columns[hill]] = hill
        done = first
        wanted = True
        while wanted and done < len(pixels):
            y, x = divmod(pixels[done], width)
            done += 1
            for i in range(max(y - 1, 0), min(y + 2, height)):
                for j in range(max(x - 1, 0), min(x + 2, width)):
                    if visitor[i, j] == hill or not score[i, j] > peak / 2 > 0:
                        continue
                    visitor[i, j] = hill
                    far = max(abs(i - rows[hill]), abs(j - columns[hill])) >= _REACH
                    higher = score[i, j] > peak or (score[i, j] == peak and i * width + j < top)
                    if only_clear and (far or higher):
                        wanted = False
                    elif not far:
                        pixels.append(i * width + j)
        if not wanted:
            del pixels[first:]
        areas[hill] = len(pixels) - first
    return np.array(pixels), areas
