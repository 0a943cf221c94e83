"""Which flagged pixels belong to given objects, after the threshold or the score has changed."""

import numpy as np

from levar.base.arrays import Array
from levar.blocks.jit import kernel
from levar.objects.runs import ROW, Runs, locate
from levar.objects.scanning import values_at

_REACH = 64  # an object that has grown further than this many pixels is no longer the same
_MOST_GROWTH = 2**22  # pixels in all; more is a flood, too
_PROMINENCE = 0.25  # of the threshold's height over the background; lower bumps are noise
# A hill is nobody's yet, or another object's; else it has an object's number.
_FREE = -1
_OTHER = -2


def basins(
    flagged: Runs, objects: Runs, then: np.ndarray, others: Runs, score: Array, now: float
) -> Runs:
    """The part of `flagged` that is `objects`, with all that they have grown by.

    `then` has the threshold at which each of their runs was flagged. Where one has merged with
    `others`, or with a hill that is an object itself, they part along the valley of the score.
    """
    touched = flagged.connected_to(objects)
    if not (growth := touched - objects):
        return touched
    numbers, count = objects.components()
    grown = _not_flooded(touched.connected_to(growth), objects, numbers)
    if not 0 < (grown - objects).area <= _MOST_GROWTH:
        return touched & objects

    places = grown.positions()
    values = values_at(score, places)
    pixels = Runs(places, places + 1)
    own = pixels.touches(objects)
    owners = np.where(pixels.touches(others), _OTHER, _FREE)
    owners[own] = numbers[np.searchsorted(objects.stops, places[own], "right")]
    levels = np.empty(count)
    levels[numbers] = then
    ground = min(np.nanquantile(grown[:1].bounds(_REACH, score.shape).of(score), 0.1), now)
    _flood(places, values, np.argsort(-values, kind="stable"), owners, levels, now, float(ground))

    added = (owners >= 0) & ~own
    places = places[added]
    owners = owners[added]
    same = _still_the_same(objects, numbers, count, places, owners, score.shape)
    return (touched & objects) | Runs.of_positions(places[same[owners]])


def _not_flooded(grown: Runs, objects: Runs, numbers: np.ndarray) -> Runs:
    """Leave out what is so large that the threshold must have sunk into the background."""
    parts, count = grown.components()
    inner = grown & objects
    part = parts[np.searchsorted(grown.stops, inner.starts, "right")]
    first = np.unique(numbers[np.searchsorted(objects.stops, inner.starts, "right")], True)[1]
    room = np.bincount(part, inner.lengths, count)
    room += np.bincount(part[first], minlength=count) * (2 * _REACH + 1) ** 2
    return grown[(np.bincount(parts, grown.lengths, count) <= room)[parts]]


def _still_the_same(
    objects: Runs,
    numbers: np.ndarray,
    count: int,
    places: np.ndarray,
    owners: np.ndarray,
    shape: tuple[int, ...],
) -> np.ndarray:
    """For each object, whether what it gained lies within its reach, and fills at most half."""
    same = np.ones(count, bool)
    room = np.ones(count)
    ends = locate(objects.starts)[1:], locate(objects.stops - 1)[1:], locate(places)[1:]
    for first, last, gained, side in zip(*ends, shape[-2:], strict=True):
        low = np.full(count, side)
        high = np.zeros(count, np.int64)
        np.minimum.at(low, numbers, np.maximum(first - _REACH, 0))
        np.maximum.at(high, numbers, np.minimum(last + _REACH, side - 1))
        same[owners[(gained < low[owners]) | (gained > high[owners])]] = False
        room *= high - low + 1
    return same & (np.bincount(owners, minlength=count) <= room / 2)


@kernel
def _flood(
    places: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    owners: np.ndarray,
    levels: np.ndarray,
    now: float,
    ground: float,
) -> None:
    """Add the pixels from the highest down, each to its highest neighbour's hill, and join hills
    where they meet. A hill is named by its top pixel. `owners` ends up filled in for every pixel.
    """
    hills = np.full(len(places), -1)
    near = np.empty(9, np.int64)
    for pixel in order:
        hills[pixel] = pixel
        count = 0
        for row in (-ROW, 0, ROW):
            at = np.searchsorted(places, places[pixel] + row - 1)
            while at < len(places) and places[at] <= places[pixel] + row + 1:
                if hills[at] >= 0 and at != pixel:
                    near[count] = at
                    if values[at] > values[near[0]]:
                        near[0], near[count] = at, near[0]
                    count += 1
                at += 1
        for other in near[:count]:
            free = _top(hills, pixel)
            taken = _top(hills, other)
            if owners[free] != _FREE:
                free, taken = taken, free
            owner = owners[taken]
            valley = values[pixel]
            if owners[free] == _FREE and owner >= 0 and values[free] > valley:
                level = max(min(levels[owner], values[taken]), now)
                was_apart = valley <= levels[owner] < values[free]
                if was_apart or values[free] - valley > _PROMINENCE * (level - ground):
                    owners[free] = _OTHER
            if owners[free] == _FREE or owners[free] == owner:
                hills[free] = hills[taken] = free if values[free] > values[taken] else taken
                owners[free] = owner
    for pixel in range(len(places)):
        owners[pixel] = owners[_top(hills, pixel)]


@kernel
def _top(hills: np.ndarray, pixel: int) -> int:
    while hills[pixel] != pixel:
        hills[pixel] = hills[hills[pixel]]
        pixel = hills[pixel]
    return pixel
