"""No-data that a file does not declare: markers, fill and its blended rim, and dropped runs.

But for the markers, nothing here depends on the unit of the values or on their number type.
"""

from dataclasses import dataclass

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.blocks.lazy import computed, loaded
from levar.detection.flaws.summary import Summary

_LARGEST_FLOAT = float(np.finfo("f4").max)
_ROUNDED_FLOAT = float(np.float32(-3.4e38))
_NETCDF_FILL = float(np.float32(9.96921e36))
MARKERS = (
    *(-999, -9999, -99999, -32767, -32768),
    *(-_LARGEST_FLOAT, _LARGEST_FLOAT, _ROUNDED_FLOAT, _NETCDF_FILL),
)
_NEAR_MARKER = 0.01  # relative

_WIDEST_TARGET = 48  # pixels. Fill runs further along the frame, or a third of a shorter side.
_SHORTEST_RUN = 6  # fewer equal pixels happen by chance
_EDGE = 10  # pixels, over which the way from a constant into the scene is followed
_ABRUPT = 0.45  # of that way lies in one step, even after resampling; a lens blurs more
_MEASURED_TOO = 0.01  # of a constant's area: if so much of it lies within the scene, it is data
_STEPS = 3.5  # a jump of fewer quantisation steps is the next level of a smooth picture
_CRUMBS = 4  # pixels: bits this near to each other, as along a ragged edge, are one piece

_PROFILES = 250  # at most, in each of four directions
_WIDEST_RIM = 24  # pixels
_PAST_RIM = 8  # pixels, over which the scene's own changes are measured
_LEAST_CHANGES = 16
_RIM_CHANGE = 2.5  # times the upper quartile of those
_RIM_NEARNESS = 0.02  # of the way from the fill to the scene
_ROUNDING = 1e-6  # relative; resampling leaves not all of the fill equal

Places = tuple[np.ndarray, np.ndarray]  # rows and columns


@dataclass(frozen=True, eq=False)
class Fill:
    """The `area` that is no-data and its `value`, if any; and a constant that is `doubtful`."""

    area: np.ndarray | None = None
    value: float | None = None
    doubtful: float | None = None


def markers_in(values: Array, low: float, high: float) -> list[float]:
    """The standard no-data values in `values`, which span `low` to `high`.

    One does not count if measured values come near it, as those of air in a CT scan do.
    """
    found = []
    for marker in (each for each in MARKERS if low <= each <= high):
        is_near = abs(values / marker - 1) < _NEAR_MARKER
        equal, near = computed([(values == marker).sum(), is_near.sum()])
        if 2 * equal > near:
            found.append(float(marker))
    return found


def find_fill(summary: Summary) -> Fill:
    """Markers wherever they lie, and a constant that joins the frame and ends abruptly.

    Such a constant is only doubtful if the scene has the same value elsewhere, as where it is
    saturated, or if small things lie in it, whose background it may be.
    """
    mean = summary.mean
    areas = {each: loaded(mean == each) for each in markers_in(mean, summary.low, summary.high)}
    doubtful = None
    for value, seeds in _constants_at_frame(summary).items():
        if value in areas:
            continue
        equal = loaded(mean == value)
        area = _joined_to(seeds, equal)
        if not _ends_abruptly(profiles(mean, area, _EDGE) - value):
            continue
        is_measured = np.count_nonzero(equal) > (1 + _MEASURED_TOO) * np.count_nonzero(area)
        if is_measured or _has_small_pieces(loaded(summary.has_data) & ~area):
            doubtful = value
        else:
            areas[value] = area
    if not areas:
        return Fill(doubtful=doubtful)
    return Fill(np.logical_or.reduce(list(areas.values())), next(iter(areas)), doubtful)


def dropped_runs(summary: Summary) -> np.ndarray | None:
    """Where a sensor lost part of a line, if anywhere: zeros, one thin, longer than any target."""
    if summary.zeros < _WIDEST_TARGET:
        return None
    zeros = loaded(summary.mean == 0)
    runs = _thin_runs(zeros) | _thin_runs(zeros.T).T
    return runs if runs.any() else None


def blended_rim(mean: Array, gone: np.ndarray, value: float | None) -> np.ndarray | None:
    """The pixels beside those that are `gone` which resampling mixed with their `value`, if any.

    On the way into the scene, they change far more than those further in, or hardly leave it.
    """
    empty = gone
    if value and (nearly := loaded(abs(mean - value) < _ROUNDING * abs(value)) & ~gone).any():
        empty = _joined_to(gone, gone | nearly)
    lines = np.ma.masked_invalid(profiles(mean, empty, _WIDEST_RIM + _PAST_RIM))
    changes = abs(np.ma.diff(lines, axis=1))
    further_in = changes[:, _WIDEST_RIM:].compressed()
    if len(further_in) < _LEAST_CHANGES:
        return None
    mixed = np.ma.median(changes, axis=0) > _RIM_CHANGE * np.quantile(further_in, 0.75)
    if value is not None:
        away = np.ma.median(abs(lines - value), axis=0)
        mixed |= (away < _RIM_NEARNESS * away[-1])[:-1]
    depth = int(np.argmin(mixed[: _WIDEST_RIM + 1].filled(False)))
    if not depth:
        return None
    from scipy.ndimage import binary_dilation

    wider = binary_dilation(empty, np.ones((3, 3), bool))
    wider = binary_dilation(wider, iterations=depth - 1) if depth > 1 else wider
    return wider & loaded(~np.isnan(mean)) & ~gone


def profiles(image: Array, area: np.ndarray, length: int) -> np.ndarray:
    """(n, length): values along some rows and columns that lead out of `area`.

    A profile goes on in NaN once it leaves the image or meets the area again.
    """
    starts = []
    ways = []
    for way in np.eye(2, dtype=int):
        here = area[: area.shape[0] - way[0], : area.shape[1] - way[1]]
        onward = area[way[0] :, way[1] :]
        for found, heading in (_where(here > onward) + way, way), (_where(here < onward), -way):
            starts.append(found[:: len(found) // _PROFILES + 1])
            ways.append(np.broadcast_to(heading, starts[-1].shape))
    wanted = np.concatenate(starts).T[..., None] + np.concatenate(ways).T[..., None] * range(length)
    if not wanted.size:
        return np.empty((0, length))
    rows = wanted[0].clip(0, area.shape[0] - 1)
    columns = wanted[1].clip(0, area.shape[1] - 1)
    ended = (rows != wanted[0]) | (columns != wanted[1]) | area[rows, columns]
    values = _values_at(image, (rows.ravel(), columns.ravel())).reshape(rows.shape)
    return np.where(np.logical_or.accumulate(ended, axis=1), np.nan, values)


def _constants_at_frame(summary: Summary) -> dict[float, Places]:
    """The values with a long run along the outline of the data, and where the outline has each."""
    sides = summary.sides
    if not any(np.isnan(side).any() or len(_long_runs(side)) for side in sides):
        return {}
    outline = _outline_of(summary.has_data)
    sides = [_values_at(summary.mean, places) for places in outline]
    values = np.concatenate(sides)
    rows, columns = np.concatenate(outline, axis=1)
    constants = np.unique(np.concatenate([_long_runs(side) for side in sides]))
    # Fill is black or white beside the scene. What lies between is a level of a smooth picture.
    candidates = dict.fromkeys([*constants[:1], *constants[-1:], *constants[constants == 0]])
    return {float(each): (rows[values == each], columns[values == each]) for each in candidates}


def _long_runs(side: np.ndarray) -> np.ndarray:
    """The value of each run of equal pixels that is too long for a target."""
    side = side[~np.isnan(side)]
    starts = np.flatnonzero(np.diff(side, prepend=np.nan))
    lengths = np.diff(starts, append=len(side))
    return side[starts[lengths >= np.clip(len(side) // 3, _SHORTEST_RUN, _WIDEST_TARGET)]]


def _outline_of(valid: Array) -> list[Places]:
    """The first valid pixel of each line, seen from the top, the bottom, the left and the right.

    A line that has none gives one of its ends.
    """
    rows, columns = map(np.arange, valid.shape)
    views = [valid, valid[::-1], valid.T, valid.T[::-1]]
    top, bottom, left, right = computed([view.argmax(axis=0) for view in views])
    return [(top, columns), (rows[-1] - bottom, columns), (rows, left), (rows, columns[-1] - right)]


def _joined_to(seeds: Places | np.ndarray, area: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    pieces, count = ndimage.label(area)
    joined = np.zeros(count + 1, bool)
    joined[pieces[seeds]] = True
    return joined[pieces]


def _ends_abruptly(departures: np.ndarray) -> bool:
    """Whether the scene starts at once, by (n, _EDGE) profiles less the constant.

    Clipped values, as in a shadow or after a background was subtracted, leave it gradually.
    """
    whole = abs(departures[~np.isnan(departures[:, -1])])
    if not len(whole):
        return False
    changes = abs(np.diff(whole, axis=1, prepend=0))
    jumps = changes.max(axis=1)
    is_abrupt = np.median(jumps / whole.max(axis=1)) > _ABRUPT
    return bool(is_abrupt and np.median(jumps) > _STEPS * changes[changes > 0].min())


def _has_small_pieces(rest: np.ndarray) -> bool:
    """Whether any piece of what the constant leaves is small enough to be a target in it."""
    from scipy import ndimage

    whole = rest.shape
    for axis in (0, 1):
        rest = np.logical_or.reduceat(rest, np.arange(0, whole[axis], _CRUMBS), axis=axis)
    pieces, count = ndimage.label(rest, np.ones((3, 3)))
    sizes = np.bincount(pieces[rest])[1:] * _CRUMBS**2
    return count > 1 and sizes.min() < _WIDEST_TARGET**2


def _thin_runs(area: np.ndarray) -> np.ndarray:
    """The long runs of `area` along its rows that have none of it above or below."""
    runs = np.zeros_like(area)
    rows = np.flatnonzero(np.count_nonzero(area[1:-1], axis=1) >= _WIDEST_TARGET) + 1
    if len(rows):
        from scipy.ndimage import grey_opening

        thin = area[rows] & ~area[rows - 1] & ~area[rows + 1]
        runs[rows] = grey_opening(thin, (1, _WIDEST_TARGET), mode="constant")
    return runs


def _where(flags: np.ndarray) -> np.ndarray:
    """`np.argwhere`, which is many times slower on a large image."""
    return np.column_stack(np.divmod(np.flatnonzero(flags), max(flags.shape[1], 1)))


def _values_at(image: Array, places: Places) -> np.ndarray:
    return loaded(image.vindex[places]) if is_dask(image) else image[places]
