"""Where spots may be at each width, and how far they stand out from the skin's own texture.

Candidates are the peaks of a difference of Gaussians. Each is compared with opposite pairs of
points around it, and the least difference is its depth. A slope has no such depth, and a hair, a
crease or an edge has none along its length.
"""

import math
from dataclasses import dataclass

import numpy as np

from levar.detection.detectors.spots.levels import WIDTH_IN_SIGMAS, Level

# Lengths, in sigmas of the level.
REACH = 4.5  # where even a slanted spot has ended
_RING = 3.0  # where a round one has
_OUTLINE = 2.0  # just beyond its outline
_TEXTURE_FROM = 2.5
_TEXTURE_TO = 11.0
_RIM = (2.0, 2.5, 3.0, 3.5)  # of a pustule whose head is as wide as the level
_BEYOND_RIM = 8.0

_RIM_GAIN = 1.6  # a head hides the deepest part of its spot
_HEAD_SHARE = 0.5  # a rim counts up to this share of how much paler its head is
_DETAIL_OF_HEAD = 0.5  # fainter peaks of detail are not tried, which spares most of the work
_SPECK_MM = 2.5  # a spot this wide counts 0.7, and less if narrower, as pores and stubble are
_UNIT = 1.02  # of significance, in deviations of the texture
LEAST_SIGNIFICANCE = 2.5  # no threshold finds less
LEAST_TEXTURE = 0.006  # on smoother skin than this, what stands out would be too faint to see
_TEXTURE_LEVELS = 8  # from 1 to 11 mm
_SAMPLED_CELLS = 20_000
_AT_RIM_POWER = 4  # skin darkens towards an eye or a hairline, so little there is to be trusted


def directions(count: int) -> np.ndarray:
    """(count, 2): unit vectors at even angles. The second half are opposite to the first."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _annulus(count: int) -> np.ndarray:
    """Points that cover the skin around a spot evenly, as a sunflower's seeds do."""
    angles = np.arange(count) * np.pi * (3 - math.sqrt(5))
    radii = np.sqrt(np.linspace(_TEXTURE_FROM**2, _TEXTURE_TO**2, count))
    return radii[:, None] * np.column_stack([np.sin(angles), np.cos(angles)])


_CENTRE = np.zeros((1, 2))
_RAYS = directions(16)
_ANNULUS = _annulus(96)


@dataclass(frozen=True, eq=False)
class Candidates:
    """Places of one level, in pixels. Within `reach` pixels of each, its spot has ended."""

    places: np.ndarray
    significance: np.ndarray
    reach: float


def detail_sizes(levels: list[Level]) -> np.ndarray:
    """The median size of the detail at each of the first levels."""
    sizes = []
    for level in levels[:_TEXTURE_LEVELS]:
        detail = level.detail.values
        stride = max(math.isqrt(detail.size // _SAMPLED_CELLS), 1)
        sample = detail[::stride, ::stride]
        sample = abs(sample[~np.isnan(sample)])
        sizes.append(np.median(sample) if len(sample) else 0.0)
    return np.array(sizes)


def usual_texture(sizes: np.ndarray) -> float:
    """That of the whole image, which rises with a camera's contrast as a spot's depth does."""
    return max(float(sizes.sum()) / max(len(sizes), 1), LEAST_TEXTURE)


def dark_spots(level: Level, texture: float, millimetre: float) -> Candidates:
    """Those about as wide as the `level`. `texture` is the usual one; `millimetre` is in pixels."""
    places = level.detail.peaks(texture)
    evidence = depths_at(level, places) * _weight_of(level.sigma / millimetre)
    return _significant(level, places, evidence, texture, REACH * level.sigma)


def pustules(level: Level, texture: float, millimetre: float) -> Candidates:
    """Pale heads about as wide as the `level`, round which a dark rim closes."""
    weight = _RIM_GAIN * _weight_of(float(np.mean(_RIM)) * level.sigma / millimetre)
    least_head = LEAST_SIGNIFICANCE * texture / (weight * _HEAD_SHARE)
    places = level.detail.peaks(_DETAIL_OF_HEAD * least_head, sign=-1)
    rims = level.blurred.at(places, level.sigma * np.multiply.outer(_RIM, _RAYS)).max(axis=1)
    heads = (rims - level.blurred.at(places, _CENTRE)).min(axis=1)
    reach = _BEYOND_RIM * level.sigma
    depths = _least_of_pairs(rims - level.blurred.at(places, reach * _RAYS))
    evidence = np.minimum(depths, _HEAD_SHARE * heads) * weight
    return _significant(level, places, evidence, texture, reach)


def depths_at(level: Level, places: np.ndarray) -> np.ndarray:
    """How much darker each place is than the ring around it, in the direction where it is least."""
    ring = level.blurred.at(places, _RING * level.sigma * _RAYS)
    return _least_of_pairs(level.blurred.at(places, _CENTRE) - ring)


def _least_of_pairs(falls: np.ndarray) -> np.ndarray:
    """Of (place, ray): the least mean of two opposite rays. One may stand for a missing other.

    It is NaN if both are missing, since a shadow across a corner of the frame would be a spot.
    """
    one, other = np.split(falls, 2, axis=1)
    return (np.fmin(one, other) + np.fmax(one, other)).min(axis=1) / 2


def _weight_of(sigma_mm: float) -> float:
    width = WIDTH_IN_SIGMAS * sigma_mm
    return 1 / (_UNIT * math.hypot(1, _SPECK_MM / width))


def _significant(
    level: Level, places: np.ndarray, evidence: np.ndarray, texture: float, reach: float
) -> Candidates:
    likely = evidence > LEAST_SIGNIFICANCE * texture
    places = places[likely]
    noise = np.hypot(_texture_around(level, places), texture)
    on_skin = _share_on_skin(level, places, reach * _OUTLINE / REACH)
    significance = evidence[likely] / noise * on_skin**_AT_RIM_POWER
    kept = significance > LEAST_SIGNIFICANCE
    return Candidates(places[kept], significance[kept], reach)


def _texture_around(level: Level, places: np.ndarray) -> np.ndarray:
    """The root mean square of the pale detail. Texture goes both ways, but other spots are dark."""
    detail = level.detail.at(places, level.sigma * _ANNULUS)
    seen = np.count_nonzero(~np.isnan(detail), axis=1)
    return np.sqrt((np.fmin(detail, 0) ** 2).sum(axis=1) / np.maximum(seen, 1))


def _share_on_skin(level: Level, places: np.ndarray, radius: float) -> np.ndarray:
    """How much of a ring is valid, of the part that is in the frame."""
    grid = level.detail
    cells = (places[:, None] + radius * _RAYS - grid.corner) / grid.step
    framed = ((cells >= -0.5) & (cells < grid.values.shape)).all(axis=2).sum(axis=1)
    seen = np.count_nonzero(~np.isnan(grid.at(places, radius * _RAYS)), axis=1)
    return seen / np.maximum(framed, 1)
