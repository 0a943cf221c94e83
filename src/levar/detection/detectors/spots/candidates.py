"""The spots of one size: where they may be, how far they stand out, and their outlines."""

from dataclasses import replace

import numpy as np

from levar.blocks.jit import kernel
from levar.detection.detectors.spots.levels import Level
from levar.detection.detectors.spots.pigments import Pigments

RAYS = 16
SPOT = np.dtype(
    [("score", "d"), ("place", "d", 2), ("radii", "d", RAYS), ("pigment", int), ("contrast", "d")]
)
_LEAST_SCORE = 2.0
_LEAST_DETAIL = 0.012, 0.004  # of a peak in darkness and in redness; less cannot reach that score
# Lengths, in sigmas of the blur.
_INNER, _OUTER = 2.0, 4.2  # the two rings that a centre is compared with
_INNER_GAIN = 2.6  # a spot of this size has fallen by more than 1 / this at the inner ring
_AROUND = 2.5, 11.0  # the skin whose texture is measured
_LEAST_SEEN = 10  # of its points must be in the region
_LEAST_RADIUS = 0.75  # in pixels, so that every outline holds one
_STEPS = 14  # along a ray, out to the outer ring
# Depths, in units of pigment.
_FLOOR, _GREY_FLOOR = 0.02, 0.045  # the spread of the most even skin; and without help of colour
_VISIBLE = 0.013, 0.05  # a unit of score takes the first, and at the least width the second too
_RAGGED = 0.36  # a knot of hair varies around its centre by more than this share of its depth
_DARK_GAIN = 1.5  # a spot's depth is at most this many times what its darkness tells
_GREY_GAIN = 1.17  # darkness alone raises a score at most so much: a nostril has no pigment
_DETAIL_GAIN = 1.8  # makes the detail's noise about that of a centre less its ring

_angles = 2 * np.pi * np.arange(RAYS) / RAYS
_ray = np.c_[np.sin(_angles), np.cos(_angles)]
_RINGS = np.vstack([(0, 0), _INNER * _ray, _OUTER * _ray])
_PROFILES = (np.linspace(0, _OUTER, _STEPS + 1)[:, None, None] * _ray).reshape(-1, 2)
_turns = np.arange(128) * np.pi * (3 - np.sqrt(5))  # the golden angle spreads points evenly
_SPIRAL = np.linspace(*_AROUND, len(_turns))[:, None] * np.c_[np.sin(_turns), np.cos(_turns)]


def spots_in(
    level: Level, detail: Level, sharp: Level, pigments: Pigments, narrowest: float, rows: range
) -> np.ndarray:
    """The `SPOT`s that peak in these `rows` of `detail`, which is `level` less a wider blur.

    Their outlines are taken from `sharp`. In a photograph, a spot must be the deeper, the nearer
    its width is to `narrowest`: the eye, too, needs more contrast in what is small.
    """
    count, _, width = detail.planes.shape
    peaks = np.empty(((len(rows) + 1) * (width + 1) // 2, 2))
    places = level.step * peaks[: _find_peaks(detail.planes, rows.start, rows.stop, peaks)]
    sigma, directions = level.sigma * level.step, pigments.directions
    # A spot is darker too. A blotch of colour alone comes from JPEG, above all on dark skin.
    darkness = replace(level, planes=level.planes[:1]).at(places, sigma * _RINGS)
    deepest = _DARK_GAIN * _depths(darkness)[1] / directions[:, 0]
    likely = deepest.max(axis=1) > _LEAST_SCORE * _FLOOR
    places, deepest = places[likely], deepest[likely]

    rings, around = level.at(places, sigma * _RINGS), detail.at(places, sigma * _SPIRAL)
    seen = np.isfinite(around[..., :1]).sum(axis=1, keepdims=True)
    around[np.isnan(around)] = 0
    noise = _DETAIL_GAIN**2 * (around.swapaxes(1, 2) @ around) / np.maximum(seen, 1)
    noise = noise + pigments.least_noise(rings[:, 0, 0]) + (seen < _LEAST_SEEN) * np.eye(count)
    # For each pigment, the mix of the planes that shows it best against the texture around: this
    # is what sees through hair and shine.
    filters = np.linalg.solve(noise, directions.T[None])
    variances = 1 / (filters * directions.T).sum(axis=1)
    filters *= variances[:, None]
    pigment = rings @ filters.astype(np.float32)
    depths = np.minimum(_depth(pigment), deepest)
    # A very dark mole has little colour, and a neighbour of another colour misleads the filter.
    grey = _depth(rings[..., :1]) / np.sqrt(noise[:, 0, :1] + _GREY_FLOOR**2)
    scores = (depths / np.sqrt(variances + _FLOOR**2))[:, :2]
    scores = np.fmax(scores, np.minimum(grey, _GREY_GAIN * scores))
    # At the rim, less is known.
    known = np.isfinite(detail.at(places, sigma * _RINGS[-RAYS:])[..., 0]).mean(axis=1)

    kept = np.flatnonzero(np.fmax.reduce(scores, axis=1) * known > _LEAST_SCORE)
    spots = np.empty(len(kept), SPOT)
    spots["place"] = places[kept]
    spots["pigment"] = (depths / np.sqrt(variances))[kept].argmax(axis=1)
    profiles = sharp.at(places[kept], sigma * _PROFILES)
    profiles = profiles.reshape(len(kept), _STEPS + 1, RAYS, count)
    heights = _heights((profiles @ filters[kept, None, :, spots["pigment"], None])[..., 0])
    radii = sigma * _OUTER / _STEPS * _half_height(heights)
    blur = sharp.step**2 * (sharp.sigma**2 + 1 / 4) - 1 / 4  # with the cells' and interpolation's
    spots["radii"] = np.sqrt(np.maximum(radii**2 - blur, _LEAST_RADIUS**2))
    spots["contrast"] = 1 - np.exp(-abs(_heights(profiles[..., 0])[:, :2].mean(axis=(1, 2))))

    ragged = heights[:, 1 : _STEPS // 2].std(axis=2).mean(axis=1)
    ragged /= _RAGGED * abs(heights[:, :2].mean(axis=(1, 2))) + 1e-9
    scores = scores[kept] / np.hypot(1, ragged**3)[:, None]
    if pigments.photograph:  # other bands show what the eye does not
        both = (pigment[kept, :, :2] + rings[kept, :, :1] / directions[:2, 0]) / 2
        unit = _VISIBLE[0] + _VISIBLE[1] * (narrowest / widths_of(spots)) ** 2
        visible = (both[:, 0] - np.nanmean(both[:, -RAYS:], axis=1)) / unit[:, None]
        scores = np.minimum(scores, visible)
    spots["score"] = np.fmax.reduce(scores, axis=1) * known[kept]
    return spots[spots["score"] > _LEAST_SCORE]


def widths_of(spots: np.ndarray) -> np.ndarray:
    return 2 * np.sqrt((spots["radii"] ** 2).mean(axis=1))


def _depth(values: np.ndarray) -> np.ndarray:
    inner, outer = _depths(values)
    return np.minimum(outer, _INNER_GAIN * inner)


def _depths(values: np.ndarray) -> np.ndarray:
    """(ring, spot, plane): the least that a centre lies above the mean of two opposite points.

    A slope has no such depth, and a hair, a fold or an edge has none along its length.
    """
    falls = (values[:, :1] - values[:, 1:]).reshape(len(values), 2, 2, RAYS // 2, values.shape[2])
    one, other = falls.transpose(2, 3, 1, 0, 4)
    return np.fmin.reduce(np.fmin(one, other) + np.fmax(one, other), axis=0) / 2


def _heights(profiles: np.ndarray) -> np.ndarray:
    """(spot, step, ray), above the plane through the rays' ends; 0 where there is no skin."""
    ends = profiles[:, -1]
    ranked, count = np.sort(ends), np.isfinite(ends).sum(axis=1, keepdims=True)
    ground = np.nan_to_num(np.take_along_axis(ranked, count // 2 % RAYS, axis=1))
    tilt = np.nan_to_num(ends - ground) @ (2 / RAYS * _ray @ _ray.T)
    out = np.linspace(0, 1, _STEPS + 1)[:, None]
    return np.nan_to_num(profiles - ground[:, None] - out * tilt[:, None])


def _half_height(heights: np.ndarray) -> np.ndarray:
    """How many steps each ray takes to fall to half of the spot's height, evened out."""
    above = heights - heights[:, :2].mean(axis=(1, 2), keepdims=True) / 2
    above[:, -1] = np.minimum(above[:, -1], 0)
    last = (above[:, 1:] <= 0).argmax(axis=1)[:, None]
    before, after = (np.take_along_axis(above, last + k, axis=1)[:, 0] for k in (0, 1))
    steps = last[:, 0] + (before / np.maximum(before - after, 1e-12)).clip(0, 1)
    for even in (np.median, np.mean):  # one ray may follow a hair, or stop at a glint
        steps = even([np.roll(steps, turn, axis=1) for turn in (-1, 0, 1)], axis=0)
    return steps


@kernel
def _find_peaks(detail: np.ndarray, top: int, bottom: int, out: np.ndarray) -> int:
    """The peaks of the first two planes, each moved to the top of its parabolas; and how many."""
    count = 0
    for plane in range(min(len(detail), 2)):
        image, least = detail[plane], _LEAST_DETAIL[plane]
        for row in range(max(top, 1), min(bottom, len(image) - 1)):
            up, line, down = image[row - 1], image[row], image[row + 1]
            for i in range(1, len(line) - 1):
                peak = line[i]
                if not (peak > least and peak > line[i - 1] and peak >= line[i + 1]):
                    continue
                earlier, later = max(up[i - 1], up[i], up[i + 1]), max(down[i - 1], down[i])
                if peak > earlier and peak >= max(later, down[i + 1]):
                    out[count, 0] = row + (down[i] - up[i]) / (4 * peak - 2 * (up[i] + down[i]))
                    left, right = line[i - 1], line[i + 1]
                    out[count, 1] = i + (right - left) / (4 * peak - 2 * (left + right))
                    count += out[count, 0] + out[count, 1] > 0  # not NaN
    return count
