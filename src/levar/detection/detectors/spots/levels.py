"""An image at ever wider blurs, two to the octave. Each is a mean of the valid cells alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from levar.blocks.jit import kernel
from levar.blocks.threads import run_all
from levar.detection.blur import gaussian

_LEAST_SIGMA = 0.85  # in pixels: that of a spot 2 pixels wide
_CELLS = 1.2  # to a sigma, at least; with fewer, a score depends on where the cells fall
_WIDTH = 2.355  # at half height, in sigmas
_LEAST_WEIGHT = 1e-3


@dataclass(frozen=True, eq=False)
class Level:
    """`planes` blurred by `sigma` cells of `step` pixels; the first cell lies at pixel 0, 0.

    They reach a little beyond the `inside` cells, and are NaN further out.
    """

    planes: np.ndarray
    inside: np.ndarray
    sigma: float
    step: int

    def at(self, places: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(place, offset, plane), interpolated. Places and offsets are in pixels."""
        out = np.empty((len(places), len(offsets), len(self.planes)), np.float32)
        _interpolate(self.planes, places / self.step, offsets / self.step, out)
        return out


Levels = Iterator[tuple[Level, Level, Level]]


def step_for(width: float) -> int:
    """The side of the largest cells, in pixels, that still show a spot of this width."""
    return max(int(width / _WIDTH / _CELLS), 1)


def levels_of(planes: np.ndarray, shares: np.ndarray, narrowest: float, widest: float) -> Levels:
    """For each width, in pixels: its level, that less the next, and a sharper level.

    `shares` says how much of each cell, of `step_for(narrowest)` pixels, is valid.
    """
    inside, sums, step = shares > 0, [*(planes * shares), shares], step_for(narrowest)
    first = max(narrowest / _WIDTH, _LEAST_SIGMA) / step

    def level_of(sigma: float) -> Level:
        reached = sums[-1] > _LEAST_WEIGHT
        weights = np.where(reached, sums[-1], np.float32(np.nan))
        means = np.empty((len(planes), *weights.shape), np.float32)
        run_all(lambda k: np.divide(sums[k], weights, out=means[k]), range(len(planes)))
        return Level(means, inside & reached, sigma, step)

    sharper = [level_of(0)] * 3
    sums = run_all(partial(gaussian, sigma=math.sqrt(first**2 - 1 / 12)), sums)
    level = level_of(first)
    while min(inside.shape) > 2:
        sums = run_all(partial(gaussian, sigma=level.sigma), sums)
        wider = level_of(math.sqrt(2) * level.sigma)
        detail = level.planes - wider.planes
        np.copyto(detail, np.nan, where=~level.inside)
        yield level, replace(level, planes=detail), sharper[0]
        if _WIDTH * wider.sigma * step > widest:
            return
        sharper, level = [*sharper[1:], level], wider
        if level.sigma >= 2 * _CELLS:
            sums, inside, step = [each[::2, ::2] for each in sums], inside[::2, ::2], 2 * step
            level = level_of(level.sigma / 2)


@kernel
def _interpolate(
    planes: np.ndarray, places: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    for n in range(len(places)):
        for k in range(len(offsets)):
            row, col = places[n, 0] + offsets[k, 0], places[n, 1] + offsets[k, 1]
            within = 0 <= row < planes.shape[1] - 1 and 0 <= col < planes.shape[2] - 1
            i, j = (int(row), int(col)) if within else (0, 0)
            down, right = row - i, col - j
            for plane in range(len(planes)):
                upper = planes[plane, i, j] * (1 - right) + planes[plane, i, j + 1] * right
                lower = planes[plane, i + 1, j] * (1 - right) + planes[plane, i + 1, j + 1] * right
                out[n, k, plane] = upper + down * (lower - upper) if within else np.nan
