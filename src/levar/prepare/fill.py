"""The guard against undeclared fill: a constant area that touches the border is no-data."""

import numpy as np

from levar.arrays import Array, is_dask
from levar.engine.channels import channel_mean
from levar.engine.field import Field
from levar.engine.jit import kernel
from levar.engine.lazy import compute, keep
from levar.progress import Progress, silent

_SHORTEST_RUN = 16  # equal pixels along the border; shorter runs happen by chance
_MOST_VALUES = 4
_RIM_SAMPLE = 2000
_GROUND_SHARE = 0.75
_LARGEST_SPOT = 400  # inner pixels; a larger piece is an image, and the ground its fill


def find_fill(field: Field, whole_numbers: bool, progress: Progress = silent) -> Array | None:
    """Where a 2-D field holds undeclared fill, or None if nowhere.

    `whole_numbers` says that the data were stored as integers.
    """
    if field.lazy:
        image = channel_mean(field) if field.channels == 1 else keep(channel_mean(field), progress)
        sides = compute([image[0], image[-1], image[:, 0], image[:, -1]])
    else:
        first, last, whole = slice(1), slice(-1, None), slice(None)
        windows = ((first, whole), (last, whole), (whole, first), (whole, last))
        mean = channel_mean if field.channels > 1 else Field.floats
        sides = [mean(field.window(window)).ravel() for window in windows]
    values = _constant_runs(sides)
    if not values:
        return None
    if not field.lazy:
        image = channel_mean(field, progress)

    fill = np.zeros(field.shape, bool)
    for value in values:
        area = _flags(image == value)
        _keep_border_areas(area.view(np.uint8))
        if not _is_plateau(image, area, value, whole_numbers):
            fill |= area
    return None if not fill.any() or _is_ground(fill, _flags(image == image)) else fill


def _flags(flags: Array) -> np.ndarray:
    return np.ascontiguousarray(compute([flags])[0] if is_dask(flags) else flags)


def _constant_runs(sides: list[np.ndarray]) -> list[float]:
    """The values with the longest runs along the border."""
    longest: dict[float, int] = {}
    for side in sides:
        changes = side[1:] != side[:-1]
        if changes.all():
            continue
        starts = np.flatnonzero(np.append(True, changes))
        lengths = np.diff(starts, append=len(side))
        long = lengths >= max(min(_SHORTEST_RUN, len(side)), 6)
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
    jumps = np.abs((compute([image.vindex[rim]])[0] if is_dask(image) else image[rim]) - value)
    jumps = jumps[jumps > 0]
    if not len(jumps):
        return True
    one_level = max(1.001 * whole_numbers, 0.02 * abs(value))
    return bool(np.median(jumps) <= min(3.5 * jumps.min(), one_level))


def _is_ground(fill: np.ndarray, valid: np.ndarray) -> bool:
    """Whether all that the fill leaves is spots: then it is the ground that they lie on."""
    rest = valid & ~fill
    inner = rest[:-2] & rest[1:-1] & rest[2:]
    inner = inner[:, :-2] & inner[:, 1:-1] & inner[:, 2:]
    if np.count_nonzero(fill) < _GROUND_SHARE * np.count_nonzero(valid):
        return not inner.any()
    from scipy import ndimage

    # Empty lines are dropped to save memory, but for one beside each piece, to keep them apart.
    rows, columns = (ndimage.binary_dilation(inner.any(axis=axis)) for axis in (1, 0))
    labels = ndimage.label(inner[np.ix_(rows, columns)])[0]
    return bool(np.bincount(labels[labels > 0], minlength=1).max() <= _LARGEST_SPOT)


@kernel
def _keep_border_areas(area: np.ndarray) -> None:
    """Clear the ones that are not joined to the border, by a flood fill along rows."""
    rows, columns = area.shape
    seeds = [(0, 0, columns), (rows - 1, 0, columns)]  # a row, and a span in it
    for row in range(rows):
        seeds.append((row, 0, 1))
        seeds.append((row, columns - 1, columns))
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
