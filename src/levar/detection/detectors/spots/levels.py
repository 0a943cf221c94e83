"""An image at ever wider blurs, two to the octave. Each is a mean of the valid cells alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from levar.blocks.jit import kernel
from levar.blocks.threads import run_all
from levar.detection.blur import gaussian

_SIGMA = 0.85  # of each octave's first blur, in its cells: that of a spot 2 cells wide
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


Levels = Iterator[tuple[Level, np.ndarray, Level]]


def levels_of(planes: np.ndarray, shares: np.ndarray, step: int, widest: float) -> Levels:
    """For each width up to `widest` pixels: its level, that less the next, and a sharper level.

    `shares` says how much of each cell, of `step` pixels, is valid.
    """
    inside, sums = shares > 0, [*(planes * shares), shares]

    def level_of(sigma: float) -> Level:
        reached = sums[-1] > _LEAST_WEIGHT
        weights = np.where(reached, sums[-1], np.float32(np.nan))
        means = np.empty((len(planes), *weights.shape), np.float32)
        run_all(lambda k: np.divide(sums[k], weights, out=means[k]), range(len(planes)))
        return Level(means, inside & reached, sigma, step)

    sharper = [level_of(0)] * 3
    sums = run_all(partial(gaussian, sigma=math.sqrt(_SIGMA**2 - 1 / 12)), sums)
    level = level_of(_SIGMA)
    while _WIDTH * level.sigma * step <= max(widest, 2.1) and min(inside.shape) > 2:
        sums = run_all(partial(gaussian, sigma=level.sigma), sums)
        wider = level_of(math.sqrt(2) * level.sigma)
        yield level, level.planes - wider.planes, sharper[0]
        sharper, level = [*sharper[1:], level], wider
        if level.sigma > 1.5 * _SIGMA:
            sums, inside, step = [each[::2, ::2] for each in sums], inside[::2, ::2], 2 * step
            level = level_of(_SIGMA)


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
