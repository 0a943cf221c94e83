"""A Gaussian scale space, two levels to the octave, of the valid cells alone."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from levar.blocks.jit import inlined, kernel
from levar.blocks.threads import run_all
from levar.detection.blur import gaussian

WIDTH_IN_SIGMAS = 2.355  # of a Gaussian, at half of its height
_LEAST_SIGMA = 0.85  # in pixels: that of a spot 2 pixels wide
_CELLS_PER_SIGMA = 1.2  # at least; with fewer, a score depends on where the cells fall
_LEAST_WEIGHT = 0.05  # a blurred value with less of its weight on valid cells is missing


@dataclass(frozen=True, eq=False)
class Grid:
    """Values that lie `step` pixels apart, from the pixel `corner` on. NaN is missing."""

    values: np.ndarray
    step: int
    corner: np.ndarray

    def at(self, places: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(place, *offsets' shape): the values around each place, interpolated. All in pixels."""
        steps = offsets.reshape(-1, 2) / self.step
        out = np.empty((len(places), len(steps)), np.float32)
        _interpolate(self.values, (places - self.corner) / self.step, steps, out)
        return out.reshape(len(places), *offsets.shape[:-1])

    def peaks(self, least: float, sign: int = 1) -> np.ndarray:
        """(peak, 2): the pixels at which `sign * values` has a local maximum above `least`."""
        height, width = self.values.shape
        cells = np.empty(((height + 1) * (width + 1) // 4 + 1, 2))
        count = _find_peaks(self.values, np.float32(sign), least, cells)
        return self.corner + self.step * cells[:count]


@dataclass(frozen=True, eq=False)
class Level:
    """An image `blurred` by `sigma` pixels, and its `detail`: that less the next wider blur.

    The blur reaches a little beyond the valid cells, and the detail does not.
    """

    sigma: float
    blurred: Grid
    detail: Grid


def step_for(width: float) -> int:
    """The side of the largest cells, in pixels, that still show a spot of this width."""
    return max(int(width / WIDTH_IN_SIGMAS / _CELLS_PER_SIGMA), 1)


def levels_of(image: Grid, shares: np.ndarray, narrowest: float, widest: float) -> list[Level]:
    """The levels for spots of these widths, in pixels. `shares` says how valid each cell is."""
    step = image.step
    outside = shares == 0
    sigma = max(narrowest / WIDTH_IN_SIGMAS, _LEAST_SIGMA)
    own_variance = 1 / 12  # a cell is a mean over its square, which is a blur already
    sums = [np.where(outside, np.float32(0), image.values * shares), shares]
    sums = _blurred(sums, math.sqrt((sigma / step) ** 2 - own_variance))
    means = _means(*sums)
    levels: list[Level] = []
    while min(outside.shape) > 2 and (not levels or WIDTH_IN_SIGMAS * sigma <= widest):
        sums = _blurred(sums, sigma / step)
        wider = _means(*sums)
        detail = means - wider
        detail[outside] = np.nan
        levels.append(
            Level(sigma, Grid(means, step, image.corner), Grid(detail, step, image.corner))
        )
        means = wider
        sigma *= math.sqrt(2)
        if sigma >= 2 * _CELLS_PER_SIGMA * step:
            *sums, means, outside = (each[::2, ::2].copy() for each in (*sums, means, outside))
            step *= 2
    return levels


def _blurred(images: list[np.ndarray], sigma: float) -> list[np.ndarray]:
    return run_all(partial(gaussian, sigma=sigma), images)


def _means(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sums / np.where(weights > _LEAST_WEIGHT, weights, np.float32(np.nan))


@kernel
def _interpolate(
    values: np.ndarray, places: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    height, width = values.shape
    for n in range(len(places)):
        for k in range(len(offsets)):
            row = places[n, 0] + offsets[k, 0]
            col = places[n, 1] + offsets[k, 1]
            if not (-0.5 <= row < height and -0.5 <= col < width):
                out[n, k] = np.nan
                continue
            top = int(row)
            left = int(col)
            bottom = min(top + 1, height - 1)
            right = min(left + 1, width - 1)
            across = max(col - left, 0.0)
            upper = values[top, left] + across * (values[top, right] - values[top, left])
            lower = values[bottom, left] + across * (values[bottom, right] - values[bottom, left])
            out[n, k] = upper + max(row - top, 0.0) * (lower - upper)


@kernel
def _find_peaks(values: np.ndarray, sign: float, least: float, out: np.ndarray) -> int:
    """Writes each peak, moved to the top of its parabolas, and returns how many there are.

    A missing neighbour is no higher, so a spot that the frame cuts has a peak too.
    """
    height, width = values.shape
    count = 0
    for row in range(height):
        for col in range(width):
            peak = sign * values[row, col]
            if not peak > least:
                continue
            highest = True
            for i in range(max(row - 1, 0), min(row + 2, height)):
                for j in range(max(col - 1, 0), min(col + 2, width)):
                    other = sign * values[i, j]
                    # Of equal neighbours, the first is the peak.
                    highest &= not (other > peak or (other == peak and (i, j) < (row, col)))
                if not highest:
                    break
            if highest:
                out[count, 0] = row + _vertex(values[max(row - 1, 0) : row + 2, col])
                out[count, 1] = col + _vertex(values[row, max(col - 1, 0) : col + 2])
                count += 1
    return count


@inlined
def _vertex(line: np.ndarray) -> float:
    """How far from the middle of three values their parabola turns; 0 if one is missing."""
    if len(line) < 3:
        return 0.0
    shift = (line[2] - line[0]) / (4 * line[1] - 2 * (line[0] + line[2]))
    return shift if abs(shift) <= 0.5 else 0.0
