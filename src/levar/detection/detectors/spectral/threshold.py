"""The default thresholds, which describe the background's peaks, not the targets'.

Each starts above what Gaussian noise reaches. Speckle and real ground have longer tails, so it
rises until few peaks fall just short of it, compared with how many pass. As in the procedure of
Benjamini and Hochberg (JRSS B 57, 1995), what passes can only lower it, however strong or many
those are. All values here are levels, which are logarithms.
"""

import math
from dataclasses import dataclass

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.blocks.tiles import Tile, reduce_tiles
from levar.detection.detectors.spectral.clutter import TILE_PIXELS
from levar.detection.detectors.spectral.morphology import dilated, highest_neighbour

MISSES_AN_OBJECT = 0.2  # near misses that are allowed for each peak that passes
# The threshold is at most so many times further above the median peak than the upper quartile is.
# Otherwise a crowd of all strengths, down to the faintest, would pass for a tail.
LONGEST_TAIL = 9.0
CALM = 1.0  # lower peaks are those of flat sky or water, which say nothing of the land's tail

_PEAK_RADIUS = 5  # pixels, so that a small object has one peak
_STEP = 0.02  # between the thresholds that are tried


@dataclass(frozen=True)
class NearMisses:
    """Peaks that fall short by less than `gap`. So many are always `allowed`."""

    gap: float
    allowed: int

    def lowest_clear(self, peaks: np.ndarray, least: float, most: float) -> float:
        """The lowest threshold within the limits that has few among the sorted `peaks`."""
        tried = np.arange(least, most, _STEP)
        below = np.searchsorted(peaks, tried)
        misses = below - np.searchsorted(peaks, tried - self.gap)
        is_clear = misses <= self.allowed + MISSES_AN_OBJECT * (len(peaks) - below)
        return float(tried[is_clear].min(initial=most))


OF_THE_LOOK = NearMisses(0.8, 3)
# Lenient, since real ground is full of odd spectra. It acts on speckle, and in very large scenes.
OF_THE_SPECTRUM = NearMisses(0.15, 15)


def look_thresholds(level: Array, degrees_of_freedom: float) -> tuple[float, float]:
    """That of objects, and that of lone pixels, which a noisy sensor may raise much further."""
    least = _least_threshold(degrees_of_freedom)
    found = reduce_tiles(_peaks_and_pairs, Field.of(level), _PEAK_RADIUS + 1, pixels=TILE_PIXELS)
    of_pixels, of_pairs = (_above_tail(list(each), least) for each in zip(*found, strict=True))
    # In many components, chance seldom makes an object, so the tail is mostly real things.
    of_objects = least + (of_pairs - least) / degrees_of_freedom
    return of_objects, max(of_pixels, of_objects)


def spectrum_threshold(margin: Array) -> float:
    """That of a `margin` by spectrum, which is already measured from its local threshold."""
    found = reduce_tiles(_margin_peaks, Field.of(margin), _PEAK_RADIUS, pixels=TILE_PIXELS)
    peaks = _distinct(found)
    return OF_THE_SPECTRUM.lowest_clear(peaks, 0.0, peaks.max(initial=0.0))


def _least_threshold(degrees_of_freedom: float) -> float:
    """The level by look that Gaussian texture does not reach, with a margin for real ground."""
    return math.log(5 + 20 / degrees_of_freedom)


def _above_tail(found: list[np.ndarray], least: float) -> float:
    peaks = _distinct(found)
    if not len(peaks):
        return least
    median, quartile = np.quantile(peaks, [0.5, 0.75])
    most = max(median + LONGEST_TAIL * (quartile - median), least)
    return OF_THE_LOOK.lowest_clear(peaks, least, most)


def _distinct(found: list[np.ndarray]) -> np.ndarray:
    """The peaks of all tiles, sorted. Pixels that tie are one peak."""
    return np.unique(np.concatenate(found)).astype(float)


def _margin_peaks(tile: Tile) -> np.ndarray:
    return _peaks_in(tile.field.data[0], tile, -OF_THE_SPECTRUM.gap)


def _peaks_and_pairs(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """The peaks of the level, and those of what two touching pixels both reach."""
    (level,) = tile.field.data
    of_pairs = np.minimum(level, highest_neighbour(level))
    return _peaks_in(level, tile, CALM), _peaks_in(of_pairs, tile, CALM)


def _peaks_in(level: np.ndarray, tile: Tile, lowest: float) -> np.ndarray:
    own = level[tile.core]
    peaks = own[own == dilated(level, _PEAK_RADIUS)[tile.core]]
    return peaks[peaks > lowest]
