"""From the logarithm of a score to one whose threshold gives a short list of whole objects.

The threshold follows the scene's own peaks. Around a peak, the score is raised as far as the pixels
allow, so that ``score > threshold`` takes the rest of its object along, at any threshold.
"""

import math
from functools import partial

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.blocks.jit import kernel
from levar.blocks.tiles import Tile, map_tiles, sum_tiles
from levar.detection.detectors.spectral.surroundings import framed

LIFT = math.log(2)  # a pixel joins an object at half the threshold,
STEPS = 3  # if it lies this close to it
OWN_SHARE = 0.2  # of a raised pixel's level, so that a peak stays a peak

RANKS = (200, 50)  # the background's peaks through which its tail is drawn
FALSE_OBJECTS = 0.3  # in a scene, if that tail goes on

_CALM, _ENOUGH = 0.5, 2000  # a level, and the peaks above it that make a tail trusted
_BIN, _BINS = 0.01, 4000
_TILE_PIXELS = 2**16


def outlined(level: Array, freedom: float) -> tuple[Array, float, int | None]:
    """The score, its threshold, and the typical width of what lies above that."""
    field = Field.of(level)
    peaks, seconds = sum_tiles(_count_peaks, field, 1, pixels=_TILE_PIXELS)
    # Pairs of pixels have a threshold of their own, which noisy single pixels do not raise.
    highest = _BIN * np.flatnonzero(seconds).max(initial=0)
    of_pairs = _threshold(seconds, freedom, highest - 1)  # the strongest objects always show
    of_lone_pixels = max(_threshold(peaks, freedom, math.inf), of_pairs)
    threshold = float(f"{math.exp(of_pairs):.2g}")

    counts: list[np.ndarray] = []
    one = partial(_outline_tile, of_lone_pixels - of_pairs, threshold)
    score = map_tiles(one, field, STEPS + 2, pixels=_TILE_PIXELS, summaries=counts)
    area, runs = np.sum(counts, axis=0)
    return score, threshold, round(2 * area / runs) if area else None


def least_threshold(freedom: float) -> float:
    """A score above nearly all of a Gaussian texture, by simulation."""
    return 3 + 22 / freedom


def _threshold(counts: np.ndarray, freedom: float, most: float) -> float:
    """From the histogram of the peaks. All levels are logarithms."""
    gaussian = math.log(least_threshold(freedom))
    # The background's peaks thin out steadily. Where that stops, targets begin.
    start, width = round(gaussian / _BIN), round(0.5 / _BIN)
    coarse = np.add.reduceat(counts, np.arange(start - width, _BINS, width))
    end = start + width * np.argmax(coarse[1:] >= 0.9 * coarse[:-1])
    above = counts[:end][::-1].cumsum()
    low, high = _BIN * (end - np.searchsorted(above, RANKS))
    tail = high + (high - low) * math.log(RANKS[1] / FALSE_OBJECTS, RANKS[0] / RANKS[1])
    # In a small scene, or in many components, the tail is mostly the targets themselves.
    # Calm water has many low peaks, which tell nothing of the land's tail.
    trust = min(counts[round(_CALM / _BIN) : end].sum() / _ENOUGH, 1) / freedom**2
    return max(gaussian, min(gaussian + trust * (tail - gaussian), most))


def _count_peaks(tile: Tile) -> np.ndarray:
    """Histograms of the local maxima, and of the highest neighbour of each."""
    level = _framed(tile)
    own, second = level[1:-1, 1:-1][tile.core], _highest_neighbour(level)[1:-1, 1:-1][tile.core]
    at = divmod(np.flatnonzero((own >= second) & (own > 0)), own.shape[1])
    bins = [np.clip(values[at] / _BIN, 0, _BINS - 1).astype(int) for values in (own, second)]
    return np.array([np.bincount(each, minlength=_BINS) for each in bins])


def _outline_tile(handicap: float, threshold: float, tile: Tile, out: np.ndarray) -> np.ndarray:
    """Returns how many pixels are flagged, and in how many runs along rows and columns."""
    level = _framed(tile)
    raised = np.minimum(level, _highest_neighbour(level))  # a lone pixel raises nothing
    ceiling = level + np.float32(LIFT)
    for _ in range(STEPS):
        np.maximum(raised, np.minimum(_highest_neighbour(raised), ceiling), out=raised)
    own = tile.field.data[0]
    raised = (1 - OWN_SHARE) * raised[1:-1, 1:-1] + OWN_SHARE * own
    score = np.exp(np.maximum(raised, own - np.float32(handicap)))
    out[...] = score[tile.core]
    flagged = np.pad(score > threshold, (1, 0))
    here, above, left = (flagged[a:, b:][tile.core] for a, b in ((1, 1), (0, 1), (1, 0)))
    starts = np.count_nonzero(here > above) + np.count_nonzero(here > left)
    return np.array([np.count_nonzero(here), starts])


def _framed(tile: Tile) -> np.ndarray:
    """The tile in a frame of one pixel, with minus infinity for all that is missing."""
    return framed(tile.field.data[0], [(1, 1), (1, 1)], -np.inf)


@kernel
def _highest_neighbour(level: np.ndarray) -> np.ndarray:
    out = np.empty_like(level)
    out[0] = out[-1] = out[:, 0] = out[:, -1] = -np.inf
    for row in range(1, len(level) - 1):
        up, own, down, target = level[row - 1], level[row], level[row + 1], out[row, 1:]
        for i in range(len(own) - 2):
            highest = own[i]
            for other in own[i + 2], up[i], up[i + 1], up[i + 2], down[i], down[i + 1], down[i + 2]:
                highest = other if other > highest else highest
            target[i] = highest
    return out
