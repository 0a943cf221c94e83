"""Which axis of a 3-D array holds the bands."""

from collections.abc import Iterable

import numpy as np

from levar.base.arrays import Array

_FEW_BANDS = 32  # an image this narrow is rare
_MANY_BANDS = 500  # so is a camera with more bands than this
_SAMPLE_SIDE = 20
_LEAST_SAMPLE_SIDE = 16
_ROUNDING = 1e-9
_CLEARLY = 3  # on crops of real scenes, a wrong axis never led at all


def without(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return shape[:axis] + shape[axis + 1 :]


def stated_axis(
    shape: tuple[int, ...],
    band_counts: Iterable[int],
    grids: Iterable[tuple[int, ...]],
    unnamed: Iterable[int] = range(3),
) -> list[int]:
    """Those of the `unnamed` axes that agree with the wavelengths and the maps in the file."""
    counts = set(band_counts)
    maps = set(grids)
    clues = (
        [axis for axis in range(3) if without(shape, axis) in maps],
        [axis for axis in range(3) if shape[axis] in counts],
    )
    possible = list(unnamed)
    for clue in clues:
        possible = [axis for axis in possible if axis in clue] or possible
    return possible


def likely_axis(cube: Array, possible: list[int], usual: int | None) -> int | None:
    """The band axis by the shape, the format's `usual` one and the values; None if unclear."""
    shape = cube.shape
    axis = _by_shape(shape, possible, usual)
    if axis is not None:
        rows, columns = without(shape, axis)
        certain = rows == columns or shape[2 - axis] > _MANY_BANDS
        return axis if certain or _by_values(cube) in (axis, None) else None
    axis = _by_values(cube)
    if axis is None and usual is None:
        axis = next((end for end in (0, 2) if _is_beside_a_picture(shape, end)), None)
    return axis if axis in possible and axis != 1 else None


def _by_shape(shape: tuple[int, ...], possible: list[int], usual: int | None) -> int | None:
    ends = [axis for axis in possible if axis != 1]
    apart = [axis for axis in (0, 2) if _stands_apart(shape, axis)]
    if len(ends) == 1:  # the file points to one of two equal sides
        return ends[0] if ends[0] in (usual, *apart) or not apart else None
    if usual is not None:
        return usual if usual in apart or not apart else None
    return apart[0] if len(apart) == 1 else None


def _stands_apart(shape: tuple[int, ...], axis: int) -> bool:
    """Whether the other sides make a square, or this side is too short for an image."""
    side = shape[axis]
    others = without(shape, axis)
    if others[0] == others[1] != side:
        return True
    return 3 * side <= min(others) and (side <= _FEW_BANDS or shape[2 - axis] > _MANY_BANDS)


def _is_beside_a_picture(shape: tuple[int, ...], axis: int) -> bool:
    """Whether this side is short, and the others have a picture's proportions."""
    short, long = sorted(without(shape, axis))
    return shape[axis] <= min(_FEW_BANDS, short / 1.5) and short > max(_FEW_BANDS, long / 2 - 1)


def _by_values(cube: Array) -> int | None:
    """The axis that three patterns explain far better than the others, in a central sample.

    A scene's spectra are mixtures of a few materials, but its rows and columns all differ.
    """
    if min(cube.shape) < _LEAST_SAMPLE_SIDE:
        return None
    count = min(_SAMPLE_SIDE, *cube.shape)
    spans = [(side, count * min(side // count, 5)) for side in cube.shape]
    key = (slice((side - span) // 2, (side + span) // 2, span // count) for side, span in spans)
    sample = np.nan_to_num(np.asarray(cube[tuple(key)], float), posinf=0, neginf=0)
    sample /= np.abs(sample).max() or 1
    sample -= sample.mean()
    tables = (np.moveaxis(sample, axis, 0).reshape(count, -1) for axis in range(3))
    unexplained = [np.linalg.eigvalsh(table @ table.T)[:-3].sum() + _ROUNDING for table in tables]
    best, second, _ = np.argsort(unexplained).tolist()
    return best if unexplained[second] > _CLEARLY * unexplained[best] else None


def is_plainly_first(
    cube: Array, band_counts: Iterable[int], grids: Iterable[tuple[int, ...]]
) -> bool:
    """Whether an array from a script, where bands come first by custom, can be taken so."""
    possible = stated_axis(cube.shape, band_counts, grids)
    if 0 not in possible or 2 not in possible:
        return 0 in possible
    first, rows, columns = cube.shape
    if rows == columns or first < min(rows, columns, _LEAST_SAMPLE_SIDE):
        return True
    axis = likely_axis(cube, possible, None)
    return axis == 0 or (axis is None and first <= _FEW_BANDS and first < min(rows, columns))
