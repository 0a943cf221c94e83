"""A small copy of an image, with the level, the colour and the roughness of each cell.

Lengths are in cells. Levels and colours are natural logarithms of a photograph's stored values.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from levar.blocks.field import Field
from levar.blocks.threads import run_all
from levar.detection.blur import block_sums, gaussian
from levar.detection.light import logarithm, reduced
from levar.photograph import GAMMA, Encoding

GRAIN = 0.003  # the roughness of no texture at all
_FINE = 1.0  # the sigma that parts texture from shading
_SHADING = 1.5  # that over which a slope is taken
_PATCH = 2.0  # and that over which roughness is averaged
_CLIPPED = 0.98  # of white
_HIGHLIGHTS = 0.9  # the quantile of the level from which on cells show the colour of the light
_MIDDLE = 0.35  # of the way from the centre to the frame

# The hues of skin, from pink to olive, at any tone.
_LEAST_RED = 0.04
_LEAST_YELLOW = -0.3  # for each unit of red
_MOST_YELLOW = 1.7


@dataclass(frozen=True, eq=False)
class Cells:
    """(row, col) arrays. Only the `known` cells mean anything.

    Attributes
    ----------
    logs
        (colour, row, col): red, green and blue, not smoothed. White is about 0.
    clipped
        The same shape: whether the colour has reached white.
    level, slope
        The shading, and how fast it changes.
    red, yellow
        Red over green, and green over blue.
    roughness
        High where there is both fine texture and slope, as in the hair of the head. Hair on an
        arm is only texture, and shading is only slope.
    """

    known: np.ndarray
    logs: np.ndarray
    clipped: np.ndarray
    level: np.ndarray
    slope: np.ndarray
    red: np.ndarray
    yellow: np.ndarray
    roughness: np.ndarray

    def colour_of(self, where: np.ndarray) -> np.ndarray:
        """The mean red and yellow of these cells."""
        return np.array([self.red[where].mean(), self.yellow[where].mean()])

    @property
    def has_hue(self) -> np.ndarray:
        """Which cells have a colour that skin can have."""
        least = _LEAST_YELLOW * self.red
        most = _MOST_YELLOW * self.red
        return self.known & (self.red > _LEAST_RED) & (self.yellow > least) & (self.yellow < most)


def cells_of(field: Field, to_rgb: np.ndarray, encoding: Encoding, step: int) -> Cells | None:
    """Cells of `step` pixels, or None if none is valid. `to_rgb` mixes the bands into colours."""
    means, shares, _ = reduced(field, step, to_rgb)
    known = shares > 0
    if not known.any() or min(known.shape) < 2:
        return None
    clipped = means > _CLIPPED * encoding.white
    logs = logarithm(means, known, encoding.white) * (encoding.gamma / GAMMA)
    grey = np.log(np.exp(logs).mean(axis=0))  # a vivid camera leaves little but noise in blue
    mean = partial(smoothed, known)
    sources = [grey, logs[0] - logs[1], logs[1] - logs[2]]
    fine, red, yellow = run_all(partial(mean, sigma=_FINE), sources)
    level = mean(grey, _SHADING)
    slope = np.hypot(*np.gradient(level))
    both = np.log((abs(grey - fine) + GRAIN) * (slope + GRAIN)) / 2
    roughness = np.exp(mean(both, _PATCH))
    cells = Cells(known, logs, clipped, level, slope, red, yellow, roughness)
    return _white_balanced(cells)


def _white_balanced(cells: Cells) -> Cells:
    """With the highlights made no bluer than white, if that shows more skin in the middle."""
    usable = cells.known & ~cells.clipped.any(axis=0)
    if not usable.any():
        return cells
    highlights = usable & (cells.level >= np.quantile(cells.level[usable], _HIGHLIGHTS))
    balanced = replace(
        cells,
        red=cells.red - min(np.median(cells.red[highlights]), 0),
        yellow=cells.yellow - min(np.median(cells.yellow[highlights]), 0),
    )
    middle = middle_of(cells.known)
    return balanced if balanced.has_hue[middle].sum() > cells.has_hue[middle].sum() else cells


def middle_of(where: np.ndarray) -> np.ndarray:
    """The part of `where` that is nearest to the middle of the image."""
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in where.shape)
    distance = down[:, None] + across
    return where & (distance <= distance.min(where=where, initial=2) + _MIDDLE**2)


def smoothed(where: np.ndarray, values: np.ndarray, sigma: float) -> np.ndarray:
    """The Gaussian mean of the `values` that lie in `where`."""
    return gaussian(values * where, sigma) / (gaussian(where, sigma) + np.float32(1e-20))


def nearby(where: np.ndarray, values: np.ndarray, sigma: float) -> np.ndarray:
    """The same for a wide `sigma`. Far from `where`, it is the mean of it all."""
    step = 4
    whole = values[where].mean()
    sums = gaussian(block_sums((values - whole) * where, step), sigma / step)
    counts = gaussian(block_sums(where, step), sigma / step)
    return enlarged(whole + sums / (counts + 0.01), step, values.shape)


def enlarged(cells: np.ndarray, step: int, shape: tuple[int, ...]) -> np.ndarray:
    """Each cell as a square of `step`, cut to `shape`."""
    return cells.repeat(step, axis=1)[:, : shape[1]].repeat(step, axis=0)[: shape[0]]
