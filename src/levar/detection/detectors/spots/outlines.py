"""A spot's outline, which lies at half of its depth; and what is measured within that."""

import math

import numpy as np

from levar.blocks.jit import kernel
from levar.detection.detectors.spots.candidates import directions
from levar.detection.detectors.spots.levels import Grid

RAYS = 24
SPOT = np.dtype(  # lengths are in pixels
    [
        ("place", "d", 2),
        ("radii", "d", RAYS),
        ("width", "d"),  # of a disc of the same area
        ("depth", "d"),  # of the darkness, against the skin around
        ("edge", "d"),  # the distance over which it falls from three quarters of its depth to one
        ("tail", "d"),  # the share of its depth that its darkest ray keeps
        ("significance", "d"),
    ]
)
_RAYS = directions(RAYS)
_ALONG = np.linspace(0, 1, 19)  # the points of a ray, as shares of its reach
_DARKEST_WITHIN = 0.45  # of the reach: so far out may a pustule have its rim
_TAIL = 0.7  # and so far out a tail is followed
_LEAST_RADIUS = 0.75  # in pixels, so that every outline holds one
_OUTSIDE = 2.0  # times the outline: where the skin around a spot is read
_OFF_CENTRE = 1 - 1e-6


def outlines_at(image: Grid, blur: float, places: np.ndarray, reach: float) -> np.ndarray:
    """The `SPOT`s at these places, which have ended within `reach`. They have no significance yet.

    `image` has been blurred by a sigma of `blur`, which is taken out of the radii.
    """
    heights = _above_skin(image.at(places, reach * np.multiply.outer(_ALONG, _RAYS)))
    profile = _median_of_known(heights[:, _ALONG < _DARKEST_WITHIN])
    depths = profile.max(axis=1)
    heights = np.nan_to_num(heights)
    # Each ray starts from the darkest ring, which in a pustule is not the centre.
    start = profile.argmax(axis=1)
    inner, radii, outer = (
        reach * _ALONG[1] * _steps_down_to(heights, start, share * depths)
        for share in (0.75, 0.5, 0.25)
    )
    for even in (np.median, np.mean):  # one ray may follow a hair, or stop at a glint
        radii = even([np.roll(radii, turn, axis=1) for turn in (-1, 0, 1)], axis=0)
    spots = np.zeros(len(places), SPOT)
    spots["place"] = places
    spots["radii"] = np.sqrt(np.maximum(radii**2 - blur**2, _LEAST_RADIUS**2))
    spots["width"] = 2 * np.sqrt((spots["radii"] ** 2).mean(axis=1))
    spots["depth"] = depths
    spots["edge"] = (outer - inner).mean(axis=1)
    spots["tail"] = heights[:, _ALONG <= _TAIL].min(axis=1).max(axis=1) / np.maximum(depths, 1e-9)
    return spots


def _steps_down_to(heights: np.ndarray, start: np.ndarray, level: np.ndarray) -> np.ndarray:
    """(spot, ray): where each ray, from `start` on, first falls to its spot's level."""
    above = heights - level[:, None, None]
    above[:, -1] = np.minimum(above[:, -1], 0)
    started = np.arange(len(_ALONG)) > start[:, None]
    end = ((above <= 0) & started[..., None]).argmax(axis=1)[:, None]
    before = np.take_along_axis(above, end - 1, axis=1)[:, 0]
    after = np.take_along_axis(above, end, axis=1)[:, 0]
    return end[:, 0] - 1 + (before / np.maximum(before - after, 1e-12)).clip(0, 1)


def radii_towards(radii: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The radius of each outline along its ray that is nearest to its offset."""
    rays = np.rint(np.arctan2(*offsets.T) * RAYS / (2 * np.pi)).astype(int) % RAYS
    return radii[np.arange(len(radii)), rays]


def excess_within(image: Grid, places: np.ndarray, radii: np.ndarray, share: float) -> np.ndarray:
    """How much higher `image` is at this `share` of the way to each outline than around it."""

    def ring(size: float) -> np.ndarray:
        points = places[:, None] + size * radii[..., None] * _RAYS
        return image.at(points.reshape(-1, 2), np.zeros(2)).reshape(radii.shape)

    return _median_of_known(ring(share)) - _median_of_known(ring(_OUTSIDE))


def _above_skin(profiles: np.ndarray) -> np.ndarray:
    """(spot, point, ray), less the plane through the rays' ends."""
    ends = profiles[:, -1]
    skin = _median_of_known(ends)[:, None]
    tilt = np.nan_to_num(ends - skin) @ (2 / RAYS * _RAYS @ _RAYS.T)
    return profiles - skin[:, None] - _ALONG[:, None] * tilt[:, None]


def _median_of_known(values: np.ndarray) -> np.ndarray:
    """Along the last axis, and 0 where all are NaN. NumPy's nanmedian is slow, and warns."""
    middle = np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(np.sort(values), middle, axis=-1)[..., 0])


@kernel
def draw(scores: np.ndarray, places: np.ndarray, radii: np.ndarray, image: np.ndarray) -> None:
    """Fill each outline with its score, where `image` is 0. The scores are float32, and falling.

    A spot keeps a pixel clear of the higher ones, so that it stays an object of its own. The
    pixel at its centre is a little higher than the rest, so that it is the object's peak.
    """
    height, width = image.shape
    for n in range(len(scores)):
        row = places[n, 0]
        col = places[n, 1]
        reach = radii[n].max()
        for i in range(max(int(row - reach), 0), min(int(row + reach) + 1, height)):
            for j in range(max(int(col - reach), 0), min(int(col + reach) + 1, width)):
                distance = math.sqrt((i - row) ** 2 + (j - col) ** 2)
                if distance > reach or image[i, j] != 0:
                    continue
                ray = math.atan2(i - row, j - col) * RAYS / (2 * math.pi) + RAYS
                before = radii[n, int(ray) % RAYS]
                after = radii[n, int(ray + 1) % RAYS]
                free = distance <= before + ray % 1 * (after - before)
                for a in range(max(i - 1, 0), min(i + 2, height)):
                    for b in range(max(j - 1, 0), min(j + 2, width)):
                        free &= not image[a, b] > scores[n]
                if free:
                    at_centre = i == round(row) and j == round(col)
                    image[i, j] = scores[n] if at_centre else np.float32(scores[n] * _OFF_CENTRE)
