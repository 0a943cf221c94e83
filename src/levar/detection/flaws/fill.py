"""Fill that a file does not declare, and the rim in which fill was blended with the scene."""

from dataclasses import dataclass

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.detection.flaws.look import Look
from levar.detection.flaws.outline import (
    computed,
    keep_joined,
    loaded,
    outline_of,
    profiles,
    run_starts,
    values_at,
)
from levar.detection.flaws.repair import values_of

_HIGHEST = float(np.finfo("f4").max)
_ROUNDED = np.array([-3.4e38, 9.96921e36], "f4").tolist()  # the second is NetCDF's
_MARKERS = (-999, -9999, -99999, -32767, -32768, -_HIGHEST, _HIGHEST, *_ROUNDED)  # never measured
_SATURATED = (255, 1023, 4095, 16383, 32767, 65535)
_BLANKS = (-1, 32767, 65535)  # besides 0, what fills a gap if the scene lies all to one side of it
_SHORTEST_RUN = 16  # equal pixels along the border; shorter runs happen by chance
_PAST_ANY_TARGET = 48  # pixels in a run
_CUBE_BANDS, _CUBE_RUN = 8, 8  # no spectrum of so many bands is all blank, but a target might be
_MOST_VALUES = 4
_GROUND_SHARE = 0.75
_LARGEST_SPOT = 400  # inner pixels; a larger piece that varies is an image, and the ground its fill
_WIDEST_RIM = 24


@dataclass(frozen=True, eq=False)
class Fill:
    """A constant `area`. If it is no fill but the ground of some spots, `is_ground`."""

    area: np.ndarray
    value: float
    is_ground: bool = False


def markers_in(values: Array, low: float, high: float) -> list[float]:
    """The usual no-data values in `values`, which span `low` to `high`.

    One does not count if measured values come near it, as those of air in a CT scan do.
    """
    found = []
    for marker in (each for each in _MARKERS if low <= each <= high):
        equal, near = computed([(values == marker).sum(), (abs(values / marker - 1) < 0.01).sum()])
        found += [float(marker)] * bool(2 * equal > near)
    return found


def has_dropouts(cube: np.ndarray) -> bool:
    """Whether lone zeros are strewn over most bands of a cube, far below what was measured."""
    if len(cube) < _CUBE_BANDS:
        return False
    cube = cube[:: max(len(cube) // 16, 1)].copy()  # so many bands tell as much as all
    zeros = cube == 0
    lone = zeros[:, 1:, 1:] & ~zeros[:, :-1, 1:] & ~zeros[:, 1:, :-1]
    lone &= 2 * zeros.sum(axis=0, dtype=np.uint16)[1:, 1:] < len(cube)
    if (count := np.count_nonzero(lone)) < _SHORTEST_RUN or lone.any(axis=(1, 2)).mean() < 0.5:
        return False
    # Clipped values, and low counts, have the next levels up for company.
    measured = cube[cube > 0]
    low = max(np.median(measured[::17]) / 20, 2 * (not (measured[::17] % 1).any()))
    return bool(np.count_nonzero(measured <= low) < count / 4)


def find_fill(look: Look) -> Fill | None:
    """Markers anywhere; constant areas that run along the border, or that no target could be."""
    image, sides, sample = look.image, look.sides, look.strips[0].field
    markers = markers_in(image, look.low, look.high)
    # What a dropped line could hold.
    blanks = [0.0] * (look.zeros >= _CUBE_RUN)
    blanks += [end for end in (look.low, look.high) if end in (*_BLANKS, *_SATURATED)]
    border = np.empty((2, 0), np.intp)
    if np.isnan(np.concatenate(sides)).any() or _constant_runs(sides):
        outline = outline_of(image == image)
        border, sides = np.concatenate(outline, axis=1), values_at(image, outline)
    at_border = _constant_runs(sides)
    areas = {value: loaded(image == value) for value in markers}
    for value in dict.fromkeys([*at_border, *blanks]):
        if value not in markers:
            area = loaded(image == value)
            seeds = [border] * (value in at_border) + _gaps(area, value, sample.channels)
            if sum(each.size for each in seeds):
                keep_joined(area.view(np.uint8), np.concatenate(seeds, axis=1))
                if not _is_plateau(profiles(image, area, 1) - value, value, sample):
                    areas[value] = area
    first = next(iter(areas), None)
    if first in at_border and not markers:
        everything = np.logical_or.reduce(list(areas.values()))
        if _is_ground(everything, image):
            return Fill(everything, first, is_ground=True)
    if areas and (white := _white_of(sample)) is not None:
        areas = {v: a for v, a in areas.items() if v in markers or _is_frame(image, a, v, white)}
    return Fill(np.logical_or.reduce(list(areas.values())), next(iter(areas))) if areas else None


def blended_rim(image: Array, gone: np.ndarray, value: float | None) -> np.ndarray | None:
    """The pixels beside those that are `gone` which resampling mixed with their `value`, if any.

    On the way into the scene, they change far more than those further in, or hardly leave it.
    """
    # Resampling rounds, so not all of the fill is left equal.
    empty = gone | loaded(abs(image - value) < 1e-6 * abs(value)) if value else gone
    lines = np.ma.masked_invalid(profiles(image, empty, _WIDEST_RIM + 8))
    steps = abs(np.ma.diff(lines, axis=1))
    if steps[:, _WIDEST_RIM:].count() < _SHORTEST_RUN:
        return None
    usual = np.quantile(steps[:, _WIDEST_RIM:].compressed(), 0.75)
    mixed = np.ma.median(steps, axis=0) > 2.5 * usual
    if value is not None:
        away = np.ma.median(abs(lines - value), axis=0)
        mixed |= (away < 0.02 * away[-1])[:-1]
    depth = int(np.argmin(mixed[: _WIDEST_RIM + 1].filled(False)))
    if not depth:
        return None
    from scipy.ndimage import binary_dilation

    wider = binary_dilation(empty, np.ones((3, 3), bool))
    wider = binary_dilation(wider, iterations=depth - 1) if depth > 1 else wider
    return wider & loaded(image == image) & ~gone


def _white_of(sample: Field) -> float | None:
    """The value of white in an 8-bit picture, however it is stored; else None."""
    if sample.channels > 4:
        return None
    values = values_of(sample)
    values = values[~np.isnan(values)]
    top = values.max(initial=0)
    white = 1.0 if top <= 1 else 255.0 if top <= 255 else 65535.0
    levels = values * (255 / white)
    whole = (abs(levels - levels.round().clip(0, 255)) < 1e-3).all()
    return white if whole and levels.max(initial=0) > 0.5 else None


def _gaps(area: np.ndarray, value: float, bands: int) -> list[np.ndarray]:
    """Places in the parts of `area` that cannot be targets, wherever they lie."""
    if value in (0, *_BLANKS) and bands >= _CUBE_BANDS:
        return [run_starts(area, _CUBE_RUN)]
    if value == 0:
        return [run_starts(area, _PAST_ANY_TARGET), run_starts(area, _SHORTEST_RUN, thin=True)]
    return [run_starts(area, _PAST_ANY_TARGET, thin=True)] if value in (-1, *_SATURATED) else []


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
        for value, length in zip(side[starts[long]].tolist(), lengths[long], strict=True):
            longest[value] = max(longest.get(value, 0), length)
    return sorted(longest, key=lambda value: (-longest[value], value))[:_MOST_VALUES]


def _is_plateau(jumps: np.ndarray, value: float, sample: Field) -> bool:
    """Whether an area with such `jumps` at its edge is one level of smooth, rounded values."""
    jumps = np.abs(jumps[np.abs(jumps) > 0])
    if not len(jumps):
        return True
    whole_numbers = not (values_of(sample)[0] % 1 > 0).any()
    one_level = max(1.001 * whole_numbers, 0.02 * abs(value))
    return bool(np.median(jumps) <= min(3.5 * jumps.min(), one_level))


def _is_frame(image: Array, area: np.ndarray, value: float, white: float) -> bool:
    """Whether a flat area of a picture is fill, and not sky or shadow.

    Fill is black or white, ends in a cliff, and has nothing lying in it. White that stays off the
    bottom edge is sky.
    """
    if not (value == 0 or (value == white and area[-1].any())):
        return False
    lines = np.ma.masked_invalid(profiles(image, area, 4))
    cliff, slope = (np.ma.median(abs(lines[:, 1] - other)) for other in (value, lines[:, 3]))
    if not cliff > 4 * slope + white / 50:
        return False
    from scipy import ndimage

    # In squares of 4 pixels, so that crumbs along a ragged edge stay joined to the scene.
    rest = loaded(image == image) & ~area
    for axis in (0, 1):
        rest = np.logical_or.reduceat(rest, np.arange(0, rest.shape[axis], 4), axis=axis)
    sizes = np.bincount(ndimage.label(rest, np.ones((3, 3)))[0][rest])[1:]
    return len(sizes) == 1 or bool(sizes.min() > (_PAST_ANY_TARGET // 4) ** 2)


def _is_ground(fill: np.ndarray, image: Array) -> bool:
    """Whether all that the fill leaves is spots: then it is the ground that they lie on."""
    valid = loaded(image == image)
    rest = valid & ~fill
    inner = rest[:-2] & rest[1:-1] & rest[2:]
    inner = inner[:, :-2] & inner[:, 1:-1] & inner[:, 2:]
    if np.count_nonzero(fill) < _GROUND_SHARE * np.count_nonzero(valid):
        return not inner.any()
    from scipy import ndimage

    # Empty lines are dropped to save memory, but for one beside each piece, to keep them apart.
    rows, columns = (ndimage.binary_dilation(inner.any(axis=axis)) for axis in (1, 0))
    labels = ndimage.label(inner[np.ix_(rows, columns)])[0]
    varies = loaded(image[1:-1, 1:-1] != image[2:, 2:])[np.ix_(rows, columns)]
    sizes = np.bincount(labels[labels > 0], minlength=1)
    return bool((sizes[labels[varies]] <= _LARGEST_SPOT).all())
