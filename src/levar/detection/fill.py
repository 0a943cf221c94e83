"""The guard against undeclared fill: a constant area that touches the border is no-data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.base.progress import checkpoint
from levar.blocks.chunks import compute, keep
from levar.blocks.field import Field
from levar.blocks.jit import kernel
from levar.engine.channels import channel_mean

_SHORTEST_RUN = 16  # equal pixels along the border; shorter runs happen by chance
_MARKERS = (-999, -9999, -99999, -32767, -32768, float(np.finfo("f4").min))  # never measured
_MOST_VALUES = 4
_RIM_SAMPLE = 2000
_GROUND_SHARE = 0.75
_LARGEST_SPOT = 400  # inner pixels; a larger piece that varies is an image, and the ground its fill
Places = tuple[np.ndarray, ...]  # rows and columns


@dataclass(frozen=True, eq=False)
class Fill:
    """A constant `area`. If it is no fill but the ground of some spots, `ground` is its value."""

    area: np.ndarray
    ground: float | None


def find_fill(field: Field, whole_numbers: bool) -> Fill | None:
    """The constant area that touches the border of a 2-D field's valid pixels, if there is one.

    `whole_numbers` says that the data were stored as integers.
    """
    if field.lazy:
        image = channel_mean(field) if field.channels == 1 else keep(channel_mean(field))
        sides = compute([image[0], image[-1], image[:, 0], image[:, -1]])
        if not np.isnan(np.concatenate(sides)).any() and not _constant_runs(sides):
            return None
    elif _constant_runs(_first_band_outline(field)):
        image = channel_mean(field)
    else:
        return None
    outline = outline_of(image == image)
    values = _constant_runs(_values_at(image, outline))
    if not values:
        return None

    seeds = np.concatenate([np.array(side) for side in outline], axis=1)
    fill, levels = np.zeros(field.shape, bool), []
    for value in values:
        area = _flags(image == value)
        if value not in _MARKERS:
            keep_joined(area.view(np.uint8), seeds)
        if not _is_plateau(image, area, value, whole_numbers):
            fill |= area
            levels.append(value)
    if not levels:
        return None
    is_ground = levels[0] not in _MARKERS and _is_ground(fill, image)
    return Fill(fill, levels[0] if is_ground else None)


def _flags(flags: Array) -> np.ndarray:
    checkpoint()
    return np.ascontiguousarray(compute([flags])[0] if is_dask(flags) else flags)


def _values_at(image: Array, places: list[Places]) -> list[np.ndarray]:
    if is_dask(image):
        return compute([image.vindex[each] for each in places])
    return [image[each] for each in places]


def _first_band_outline(field: Field) -> list[np.ndarray]:
    """The values along the outline in one band, which rule out fill far sooner than the mean."""
    first = 0 if field.bands is None else field.bands[0]
    band = Field(field.data[first : first + 1], field.mask, field.nodata).window(())
    plane, mask = band.data[0], band.mask

    def valid(index: Any) -> np.ndarray:
        known = np.isfinite(plane[index])
        if band.nodata is not None:
            known &= plane[index] != np.float64(band.marker)
        return known if mask is None else known & mask[index]

    edges = np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]
    if all(valid(edge).all() for edge in edges):
        return [plane[edge] for edge in edges]
    return [plane[side][valid(side)] for side in outline_of(valid(...))]


def _constant_runs(sides: list[np.ndarray]) -> list[float]:
    """The values with the longest runs along the border."""
    longest: dict[float, int] = {}
    for side in (side[side == side] for side in sides):
        changes = side[1:] != side[:-1]
        if changes.all():
            continue
        starts = np.flatnonzero(np.append(True, changes))
        lengths = np.diff(starts, append=len(side))
        long = lengths >= max(min(_SHORTEST_RUN, len(side)), 6)
        long |= (lengths > 1) & np.isin(side[starts], _MARKERS)
        for value, length in zip(side[starts[long]].tolist(), lengths[long], strict=True):
            longest[value] = max(longest.get(value, 0), length)
    return sorted(longest, key=lambda value: (-longest[value], value))[:_MOST_VALUES]


def _is_plateau(image: Array, area: np.ndarray, value: float, whole_numbers: bool) -> bool:
    """Whether the area is just one level of a smooth, coarsely rounded picture, such as a sky."""
    flat, places = area.ravel(), []
    for step in (1, area.shape[1]):
        changes = np.flatnonzero(flat[step:] != flat[:-step])
        changes = changes[:: len(changes) // _RIM_SAMPLE + 1]
        places.append(changes + step * flat[changes])
    rim = np.unravel_index(np.concatenate(places), area.shape)
    if not len(rim[0]):
        return True
    jumps = np.abs(_values_at(image, [rim])[0] - value)
    jumps = jumps[jumps > 0]
    if not len(jumps):
        return True
    whole_numbers = whole_numbers or not (jumps % 1).any()
    one_level = max(1.001 * whole_numbers, 0.02 * abs(value))
    return bool(np.median(jumps) <= min(3.5 * jumps.min(), one_level))


def _is_ground(fill: np.ndarray, image: Array) -> bool:
    """Whether all that the fill leaves is spots: then it is the ground that they lie on."""
    valid = _flags(image == image)
    rest = valid & ~fill
    inner = rest[:-2] & rest[1:-1] & rest[2:]
    inner = inner[:, :-2] & inner[:, 1:-1] & inner[:, 2:]
    if np.count_nonzero(fill) < _GROUND_SHARE * np.count_nonzero(valid):
        return not inner.any()
    from scipy import ndimage

    # Empty lines are dropped to save memory, but for one beside each piece, to keep them apart.
    rows, columns = (ndimage.binary_dilation(inner.any(axis=axis)) for axis in (1, 0))
    labels = ndimage.label(inner[np.ix_(rows, columns)])[0]
    varies = _flags(image[1:-1, 1:-1] != image[2:, 2:])[np.ix_(rows, columns)]
    sizes = np.bincount(labels[labels > 0], minlength=1)
    return bool((sizes[labels[varies]] <= _LARGEST_SPOT).all())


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
