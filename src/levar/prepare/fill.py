"""The guard against undeclared fill: a constant area that touches the border is no-data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from levar.arrays import Array, is_dask
from levar.engine.channels import channel_mean
from levar.engine.field import Field
from levar.engine.lazy import compute, keep
from levar.prepare.outline import Places, keep_joined, outline_of
from levar.progress import Progress, silent

_SHORTEST_RUN = 16  # equal pixels along the border; shorter runs happen by chance
_MARKERS = (-999, -9999, -99999, -32767, -32768, float(np.finfo("f4").min))  # never measured
_MOST_VALUES = 4
_RIM_SAMPLE = 2000
_GROUND_SHARE = 0.75
_LARGEST_SPOT = 400  # inner pixels; a larger piece that varies is an image, and the ground its fill


@dataclass(frozen=True, eq=False)
class Fill:
    """A constant `area`. If it is no fill but the ground of some spots, `ground` is its value."""

    area: np.ndarray
    ground: float | None


def find_fill(field: Field, whole_numbers: bool, progress: Progress = silent) -> Fill | None:
    """The constant area that touches the border of a 2-D field's valid pixels, if there is one.

    `whole_numbers` says that the data were stored as integers.
    """
    if field.lazy:
        image = channel_mean(field) if field.channels == 1 else keep(channel_mean(field), progress)
        sides = compute([image[0], image[-1], image[:, 0], image[:, -1]], progress)
        if not np.isnan(np.concatenate(sides)).any() and not _constant_runs(sides):
            return None
    elif _constant_runs(_first_band_outline(field)):
        image = channel_mean(field, progress)
    else:
        return None
    outline = outline_of(image == image, progress)
    values = _constant_runs(_values_at(image, outline, progress))
    if not values:
        return None

    seeds = np.concatenate([np.array(side) for side in outline], axis=1)
    fill, levels = np.zeros(field.shape, bool), []
    for value in values:
        area = _flags(image == value, progress)
        if value not in _MARKERS:
            keep_joined(area.view(np.uint8), seeds)
        if not _is_plateau(image, area, value, whole_numbers, progress):
            fill |= area
            levels.append(value)
    if not levels:
        return None
    is_ground = levels[0] not in _MARKERS and _is_ground(fill, image, progress)
    return Fill(fill, levels[0] if is_ground else None)


def _flags(flags: Array, progress: Progress) -> np.ndarray:
    progress(0.0)
    return np.ascontiguousarray(compute([flags], progress)[0] if is_dask(flags) else flags)


def _values_at(image: Array, places: list[Places], progress: Progress) -> list[np.ndarray]:
    if is_dask(image):
        return compute([image.vindex[each] for each in places], progress)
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
    return [plane[side][valid(side)] for side in outline_of(valid(...), silent)]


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


def _is_plateau(
    image: Array, area: np.ndarray, value: float, whole_numbers: bool, progress: Progress
) -> bool:
    """Whether the area is just one level of a smooth, coarsely rounded picture, such as a sky."""
    flat, places = area.ravel(), []
    for step in (1, area.shape[1]):
        changes = np.flatnonzero(flat[step:] != flat[:-step])
        changes = changes[:: len(changes) // _RIM_SAMPLE + 1]
        places.append(changes + step * flat[changes])
    rim = np.unravel_index(np.concatenate(places), area.shape)
    if not len(rim[0]):
        return True
    jumps = np.abs(_values_at(image, [rim], progress)[0] - value)
    jumps = jumps[jumps > 0]
    if not len(jumps):
        return True
    whole_numbers = whole_numbers or not (jumps % 1).any()
    one_level = max(1.001 * whole_numbers, 0.02 * abs(value))
    return bool(np.median(jumps) <= min(3.5 * jumps.min(), one_level))


def _is_ground(fill: np.ndarray, image: Array, progress: Progress) -> bool:
    """Whether all that the fill leaves is spots: then it is the ground that they lie on."""
    valid = _flags(image == image, progress)
    rest = valid & ~fill
    inner = rest[:-2] & rest[1:-1] & rest[2:]
    inner = inner[:, :-2] & inner[:, 1:-1] & inner[:, 2:]
    if np.count_nonzero(fill) < _GROUND_SHARE * np.count_nonzero(valid):
        return not inner.any()
    from scipy import ndimage

    # Empty lines are dropped to save memory, but for one beside each piece, to keep them apart.
    rows, columns = (ndimage.binary_dilation(inner.any(axis=axis)) for axis in (1, 0))
    labels = ndimage.label(inner[np.ix_(rows, columns)])[0]
    varies = _flags(image[1:-1, 1:-1] != image[2:, 2:], progress)[np.ix_(rows, columns)]
    sizes = np.bincount(labels[labels > 0], minlength=1)
    return bool((sizes[labels[varies]] <= _LARGEST_SPOT).all())
