"""Finding flawed detector elements: dead and hot ones, and stripes.

An element is one band of one column, as in a pushbroom sensor. For rows, the scene is turned first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from levar.blocks.jit import kernel
from levar.coverage import has_enough

INSPECTED_ROWS = 32
_LEAST_ROWS = 14  # in which a flaw must show
_SIDE = 3  # an element is compared with those this far to each side, so three in a row can be dead
_FAR = np.float32(4)  # times what those two differ by
_USUALLY = 0.7  # of the rows, in which a dead element shows
_ALWAYS = 0.93  # of the rows, in which a stuck element or a lone stripe does
_TRACE = 0.4  # of the rows that make a flaw: with fewer, an element is ordinary
# How far the halves of a striped scene agree, and how far by chance in one column.
_AGREEMENT = 0.05
_CHANCE_AGREEMENT = 0.4
_ROUNDING = 0.5  # quantisation steps: what rounding can add to a value
_QUIETEST_ROWS = 0.15  # a quantile: even these rows show half of a sensor's stripes


@dataclass(frozen=True, eq=False)
class Elements:
    """`dead` is (band, col). Columns are `striped`, or `lost`: dead in too many bands to mend."""

    dead: np.ndarray
    lost: np.ndarray
    striped: np.ndarray


class _Counts(NamedTuple):
    """For each element (band, col), the rows in which something holds.

    It is `known`; `changes` from the row before; changes far less (`still`) or far more (`loud`)
    than the elements to its sides; lies far `apart` from them; is a `peak` between its neighbours;
    and lies above their mean, in the `upper` and the `lower` half. The last four count -1
    for below.
    """

    known: np.ndarray
    changes: np.ndarray
    still: np.ndarray
    loud: np.ndarray
    apart: np.ndarray
    peak: np.ndarray
    upper: np.ndarray
    lower: np.ndarray


def inspect(values: np.ndarray) -> Elements:
    """The flaws in (band, row, col) values from rows all over a scene, NaN where missing.

    An element is dead if it is stuck, flickers, or stays far from those beside it.
    """
    bands, rows, width = values.shape
    if rows <= _LEAST_ROWS or width <= 2 * _SIDE:
        return Elements(np.zeros((bands, width), bool), *np.zeros((2, width), bool))
    counts = _Counts(*np.zeros((len(_Counts._fields), bands, width), np.float32))
    _count(values, *counts)
    striped = (
        _halves_agree(counts)
        and _shows_in_every_row(values, counts)
        and np.median(_heights_in_steps(values)) > _ROUNDING
    )
    often = np.maximum(_USUALLY * counts.known, _LEAST_ROWS)
    apart = 0 if striped else abs(counts.apart)
    oddness = np.maximum(np.maximum(counts.still, counts.loud), apart) / often
    stuck = (counts.still >= often) & (counts.changes <= (1 - _ALWAYS) * counts.known)
    dead = stuck | ((oddness >= 1) & _in_few_bands(oddness))
    lost = ~has_enough(bands - dead.sum(axis=0), bands)
    # A lone stripe in all bands is evened out, which keeps what lies on it.
    peaked = abs(counts.peak) >= np.maximum(_ALWAYS * counts.known, _LEAST_ROWS)
    lone = 2 * peaked.sum(axis=0) > bands
    if lone.any():
        lone &= _heights_in_steps(values) > 2 * _ROUNDING
    return Elements(dead, lost, np.full(width, True) if striped else lone & ~lost)


def _in_few_bands(oddness: np.ndarray) -> np.ndarray:
    """Whether an element is odd alone or as one of a pair. A road shows in many bands."""
    beside = np.pad(oddness, ((1, 1), (0, 0)), mode="reflect")
    lesser = np.minimum(beside[2:], beside[:-2])
    greater = np.maximum(beside[2:], beside[:-2])
    alone = (lesser < 1 / 2) & ((greater < 1 / 2) | (greater >= 1))
    return alone & ((oddness > _TRACE).sum(axis=0) < len(oddness) / 4 + 1)


def _halves_agree(counts: _Counts) -> bool:
    """Whether the same elements stand out in the upper and in the lower rows.

    Stripes also make the elements beside them stand out the other way, which wider things do not.
    """
    upper = counts.upper
    lower = counts.lower
    beside = (upper[:, 1:] * lower[:, :-1] + upper[:, :-1] * lower[:, 1:]).sum()
    agreement = min((upper * lower).sum(), -beside) / max((counts.known**2).sum() / 4, 1)
    return bool(agreement > _AGREEMENT + _CHANCE_AGREEMENT / np.sqrt(upper.shape[1]))


def _shows_in_every_row(values: np.ndarray, counts: _Counts) -> bool:
    """Whether the pattern of the columns is the sensor's. A grid of spots has rows without it."""
    bends = np.sign(-np.diff(values, 2, axis=2))
    of_other_rows = (counts.upper + counts.lower)[:, None, 1:-1] - bends
    known = np.count_nonzero(~np.isnan(bends), axis=(0, 2))
    shown = np.nansum(bends * of_other_rows, axis=(0, 2))[known > 0] / known[known > 0]
    return bool(np.quantile(shown, _QUIETEST_ROWS) > shown.mean() / 2)


def _heights_in_steps(values: np.ndarray) -> np.ndarray:
    """How far each column lies from its neighbours, in quantisation steps, in its worst band.

    Rounding turns a smooth slope into stairs, which run as straight as stripes.
    """
    changes = abs(np.diff(values, axis=2))
    steps = changes.min(axis=(1, 2), where=changes > 0, initial=np.inf)
    bends = np.diff(np.pad(values, ((0, 0), (0, 0), (1, 1)), mode="reflect"), 2, axis=2)
    heights = abs(np.nansum(bends, axis=1)) / (2 * (~np.isnan(bends)).sum(axis=1).clip(1))
    return (heights / steps[:, None]).max(axis=0)


@kernel
def _count(
    values: np.ndarray,
    known: np.ndarray,
    changes: np.ndarray,
    still: np.ndarray,
    loud: np.ndarray,
    apart: np.ndarray,
    peak: np.ndarray,
    upper: np.ndarray,
    lower: np.ndarray,
) -> None:
    bands, rows, width = values.shape
    level = np.empty(width + 2 * _SIDE, values.dtype)
    step = np.empty(width + 2 * _SIDE, values.dtype)
    for band in range(bands):
        for row in range(rows):
            line = values[band, row]
            before = values[band, row - 1]
            for i in range(width):
                level[i + _SIDE] = line[i]
                step[i + _SIDE] = abs(line[i] - before[i])
            for i in range(_SIDE):  # past an end, look further the other way
                inner = min(2 * _SIDE + 1 + i, width)
                for each in level, step:
                    each[i] = each[inner]
                    each[-1 - i] = each[-1 - inner]
            for i in range(width):
                own = step[i + _SIDE]
                left = step[i]
                right = step[i + 2 * _SIDE]
                known[band, i] += np.float32(own + left + right >= 0)
                changes[band, i] += np.float32(own > 0)
                still[band, i] += np.float32((_FAR * own < left) & (_FAR * own < right))
                loud[band, i] += np.float32((own > _FAR * left) & (own > _FAR * right))
            half = upper[band] if 2 * row < rows else lower[band]
            for i in range(width):
                own = level[i + _SIDE]
                excess = (own - level[i]) + (own - level[i + 2 * _SIDE])
                gap = _FAR * abs(level[i] - level[i + 2 * _SIDE])
                apart[band, i] += np.float32(excess > gap + gap) - np.float32(excess < -gap - gap)
                bend = (own - level[i + _SIDE - 1]) + (own - level[i + _SIDE + 1])
                gap = _FAR * abs(level[i + _SIDE - 1] - level[i + _SIDE + 1])
                peak[band, i] += np.float32(bend > gap) - np.float32(bend < -gap)
                half[i] += np.float32(bend > 0) - np.float32(bend < 0)
