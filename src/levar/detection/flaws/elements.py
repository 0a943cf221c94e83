"""Flawed detector elements: dead and hot ones, and stripes.

An element is one band of one column. For rows, the scene is turned first. Every function takes
(band, row, col) values from rows all over the scene, with NaN where one is missing.
"""

from dataclasses import dataclass

import numpy as np

from levar.base.progress import checkpoint
from levar.blocks.jit import kernel
from levar.blocks.threads import one_blas_thread
from levar.coverage import has_enough
from levar.detection.detectors.components import Spectra

ROWS = 32  # that are looked at
_SIDE = 3  # an element is compared with those this far to each side, so three in a row can be dead
_FACTOR = np.float32(4)
_USUALLY, _LEAST_ROWS = 0.7, 14  # the share of the rows in which a flaw must show, and how many
_MOSTLY, _ALWAYS = 0.85, 0.93  # for a lone stripe, and for a stuck element
_AGREEMENT, _BY_CHANCE = 0.05, 0.4  # the second falls with the root of the width
_TRACE = 0.4  # of the rows that make a flaw: with fewer, an element is ordinary
_LARGEST = 20.0  # in a band's standard deviations
_LEAST_NOISE = 0.002  # of the stripes' variance; it keeps shading wider than 20 columns or so


@dataclass(frozen=True, eq=False)
class Elements:
    """`dead` is (band, col). Columns are `striped`, or `lost`: dead in too many bands to mend."""

    dead: np.ndarray
    lost: np.ndarray
    striped: np.ndarray


def inspect(values: np.ndarray) -> Elements:
    """An element is dead if it is stuck, flickers, or stays far from those beside it."""
    bands, rows, width = values.shape
    if rows <= _LEAST_ROWS or width <= 2 * _SIDE:
        return Elements(np.zeros((bands, width), bool), *np.zeros((2, width), bool))
    known, changes, still, loud, apart, peak, upper, lower = _tallies(values)
    striped = _agreement(upper, lower, known) > _AGREEMENT + _BY_CHANCE / np.sqrt(width)
    often = np.maximum(_USUALLY * known, _LEAST_ROWS)
    apart = np.abs(apart)
    odd = np.maximum(np.maximum(still, loud), 0 if striped else apart) / often
    # A road shows in the next band too, and in many others.
    around = np.pad(odd, ((1, 1), (0, 0)), mode="reflect")
    lesser, greater = np.minimum(around[2:], around[:-2]), np.maximum(around[2:], around[:-2])
    alone = (lesser < 1 / 2) & ((greater < 1 / 2) | (greater >= 1))  # or one of a pair
    alone &= 4 * (odd > _TRACE).sum(axis=0) < bands + 4
    stuck = (still >= often) & (changes <= (1 - _ALWAYS) * known)
    dead = stuck | (odd >= 1) & alone
    lost = ~has_enough(bands - dead.sum(axis=0), bands)
    # A lone stripe in all bands is evened out, which keeps what lies on it.
    lone = 2 * (np.abs(peak) >= np.maximum(_MOSTLY * known, _LEAST_ROWS)).sum(axis=0) > bands
    return Elements(dead, lost, np.full(width, True) if striped else lone & ~lost)


def _agreement(upper: np.ndarray, lower: np.ndarray, known: np.ndarray) -> float:
    """From 0 to 1: how far the same elements stand out in the upper and in the lower rows.

    Stripes also make the elements beside them stand out the other way, which wider things do not.
    """
    beside = (upper[:, 1:] * lower[:, :-1] + upper[:, :-1] * lower[:, 1:]).sum()
    return float(min((upper * lower).sum(), -beside) / max((known**2).sum() / 4, 1))


@kernel
def _tallies(values: np.ndarray) -> np.ndarray:
    """(8, band, col): counts of rows, for each element.

    It is `known`; `changes` from the row before; changes far less (`still`) or far more (`loud`)
    than the elements to its sides; lies far `apart` from them; is a `peak` between its neighbours;
    and lies above their mean, in each half of the rows. The last four count -1 for below.
    """
    bands, rows, width = values.shape
    tallies = np.zeros((8, bands, width), np.float32)
    here = np.empty(width + 2 * _SIDE, values.dtype)
    step = np.empty(width + 2 * _SIDE, values.dtype)
    for band in range(bands):
        known, changes, still = tallies[0, band], tallies[1, band], tallies[2, band]
        loud, apart, peak = tallies[3, band], tallies[4, band], tallies[5, band]
        for row in range(rows):
            line, before = values[band, row], values[band, row - 1]
            for i in range(width):
                here[i + _SIDE], step[i + _SIDE] = line[i], abs(line[i] - before[i])
            for i in range(_SIDE):  # past an end, look further the other way
                last, inner = width + 2 * _SIDE - 1 - i, min(2 * _SIDE + 1 + i, width)
                here[i], step[i] = here[inner], step[inner]
                mirror = width + 2 * _SIDE - 1 - inner
                here[last], step[last] = here[mirror], step[mirror]
            for i in range(width):
                own, left, right = step[i + _SIDE], step[i], step[i + 2 * _SIDE]
                known[i] += np.float32(own + left + right >= 0)
                changes[i] += np.float32(own > 0)
                still[i] += np.float32((_FACTOR * own < left) & (_FACTOR * own < right))
                loud[i] += np.float32((own > _FACTOR * left) & (own > _FACTOR * right))
            half = tallies[6 + 2 * row // rows, band]
            for i in range(width):
                own, left, right = here[i + _SIDE], here[i], here[i + 2 * _SIDE]
                excess, gap = (own - left) + (own - right), _FACTOR * abs(left - right)
                apart[i] += np.float32(excess > gap + gap) - np.float32(excess < -gap - gap)
                left, right = here[i + _SIDE - 1], here[i + _SIDE + 1]
                bend, gap = (own - left) + (own - right), _FACTOR * abs(left - right)
                peak[i] += np.float32(bend > gap) - np.float32(bend < -gap)
                half[i] += np.float32(bend > 0) - np.float32(bend < 0)
    return tallies


def even_out(
    values: np.ndarray, found: Elements, spectra: Spectra
) -> tuple[np.ndarray, np.ndarray]:
    """The gain and the offset, each (band, col), that take stripes out.

    Both are found as steps from one column to the next, mostly where the scene is even. `values`
    are overwritten.
    """
    centre, spread = spectra.centre[:, None], spectra.spread[:, None]
    dead, columns = found.dead | found.lost, np.arange(len(found.lost))
    for band, gone, middle, unit in zip(values, dead, centre, spread, strict=True):
        # A dead element repeats the one before it, so that no step is lost.
        band[...] = (band[:, np.maximum.accumulate(np.where(gone, 0, columns))] - middle) / unit
    with one_blas_thread():
        directions = np.linalg.eigh(spectra.covariance)[1]
    gain, offset = np.ones(dead.shape), np.zeros(dead.shape)
    weights = np.ones((values.shape[1], len(columns) - 1))
    for turn in range(6):
        checkpoint()
        sums, misfit = _step_sums(values, weights)
        misfit = (np.roll(misfit, 1, axis=0) + misfit + np.roll(misfit, -1, axis=0)) / 3
        weights = 1 / (misfit + np.median(misfit) + 1e-6)
        if turn < 2:  # the weights must first learn where the targets and the edges are
            continue
        step, level, product, square = sums[1:] / np.maximum(sums[0], 1e-300)
        if turn % 2:
            shift = _stripes(step, directions)
            values -= shift[:, None]
            offset -= shift
        else:
            variance = square - level**2
            variance += 0.2 * variance.mean(axis=2, keepdims=True) + 1e-9
            factor = np.exp(-_stripes((product - step * level) / variance, directions).clip(-1, 1))
            values *= factor[:, None]
            gain, offset = gain * factor, offset * factor
    offset = centre * (1 - gain) + offset * spread
    if found.striped.all():
        return gain, offset
    # Lone stripes are brought into line with the columns beside them, which stay as they are.
    beside = np.pad([gain, offset], ((0, 0), (0, 0), (1, 1)), mode="reflect")
    scale, shift = (beside[..., 2:] + beside[..., :-2]) / 2
    gain, offset = gain / scale, (offset - shift) / scale
    return np.where(found.striped, gain, 1.0), np.where(found.striped, offset, 0.0)


@kernel
def _step_sums(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighted sums over each half of the rows, and how far each step is from its column's mean.

    The sums are (5, half, band, step): of 1, the step, the level, their product, the level squared.
    """
    bands, rows, steps = len(values), len(weights), weights.shape[1]
    sums, misfit = np.zeros((5, 2, bands, steps)), np.zeros((rows, steps))
    for band in range(bands):
        for row in range(rows):
            line, into = values[band, row], sums[:, 4 * row // rows % 2, band]
            for i in range(steps):
                step, level = line[i + 1] - line[i], (line[i + 1] + line[i]) / 2
                if abs(level) < _LARGEST:
                    weight, step = weights[row, i], max(min(step, _LARGEST), -_LARGEST)
                    into[0, i] += weight
                    into[1, i] += weight * step
                    into[2, i] += weight * level
                    into[3, i] += weight * step * level
                    into[4, i] += weight * level * level
        for row in range(rows):
            line, total, step_sum = values[band, row], sums[0, :, band], sums[1, :, band]
            for i in range(steps):
                usual = (step_sum[0, i] + step_sum[1, i]) / (total[0, i] + total[1, i])
                error = abs(line[i + 1] - line[i] - usual)
                if error >= 0:
                    misfit[row, i] += min(error, _LARGEST) ** 2 / bands
    return sums, misfit


def _stripes(steps: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(band, col): the stripes that (half, band, step) shows, by a Wiener filter.

    What the halves share is stripes, and where they differ is the scene. That is weighed in each
    of the scene's principal `directions`, so that little of the scene is taken out.
    """
    from scipy.fft import dct, idct

    with one_blas_thread():
        first, second = directions.T @ steps
        signal = np.maximum((first * second).mean(axis=1, keepdims=True), 0) / 2
        noise = ((first - second) ** 2).mean(axis=1, keepdims=True) / 4 + _LEAST_NOISE * signal
        bends = -np.diff((first + second) / 2, axis=1, prepend=0, append=0)
        response = 2 - 2 * np.cos(np.pi * np.arange(bends.shape[1]) / bends.shape[1])
        return directions @ idct(dct(bends) * signal / (signal * response + noise + 1e-300))
