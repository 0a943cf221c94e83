"""All the spots in maps of pigments: each once, with its outline and what is measured in that."""

import math

import numpy as np
from scipy.spatial import KDTree

from levar.blocks.threads import run_all
from levar.detection.detectors.spots.candidates import LEAST_SIGNIFICANCE, dark_spots, pustules
from levar.detection.detectors.spots.levels import Level
from levar.detection.detectors.spots.outlines import (
    SPOT,
    excess_within,
    outlines_at,
    radii_towards,
)
from levar.detection.detectors.spots.pigments import Pigments

_HEAD_LEVELS = 4  # a pustule's head is up to about 3 mm wide
_SHARPER = 3  # an outline is read so many levels under its spot's, where the blur is a third
_MOST_BLURRED = 2  # and in none above this, so that a wide mole keeps its sharp edge
_SOFT_MM = 4.5  # a spot whose edge is this wide counts 0.7, and less if wider: it may be shade
_HARMLESS_TAIL = 0.4  # with more, a spot counts less: the end of a hair or a crease has all of it
_APART = 1.2  # nearer than so many radii, two spots are one
_SHARP = 0.25  # of its width: the edge of a flat mole. That of a Gaussian is 0.39.
_SHARP_MM = 3.0  # nor is it wider than this, as that of a nose between its highlights is
_FLAT = 0.6  # such a mole has at least this share of the depth of any part of it
_CORE = 0.2  # of the way to the outline
_BODY = 0.7  # where a pustule has its rim


def spots_in(
    pigments: Pigments, levels: list[Level], texture: float, millimetre: float, bright: bool
) -> np.ndarray:
    """The `SPOT`s, most significant first. `texture` is the usual one. Lengths are in pixels."""
    jobs = [(dark_spots, number) for number in range(len(levels))]
    if not bright:
        jobs += [(pustules, number) for number in range(min(len(levels), _HEAD_LEVELS))]

    def search(job: int) -> np.ndarray:
        find, number = jobs[job]
        candidates = find(levels[number], texture, millimetre)
        spots = outlined(pigments, levels, number, candidates.places, candidates.reach)
        softness = np.hypot(1, spots["edge"] / millimetre / _SOFT_MM)
        closure = np.interp(spots["tail"], (_HARMLESS_TAIL, 1), (1, 0))
        spots["significance"] = candidates.significance * closure / softness
        return spots[spots["significance"] > LEAST_SIGNIFICANCE]

    found = run_all(search, range(len(jobs)))
    return _once_each(np.concatenate([np.empty(0, SPOT), *found]), millimetre)


def outlined(
    pigments: Pigments, levels: list[Level], number: int, places: np.ndarray, reach: float
) -> np.ndarray:
    """The `SPOT`s at these places, which were found in the level of this number."""
    if number >= _SHARPER:
        sharper = levels[min(number - _SHARPER, _MOST_BLURRED)]
        image = sharper.blurred
        sigma = sharper.sigma
    else:
        image = pigments.darkness
        sigma = 0.0
    blur = math.sqrt(sigma**2 + (image.step**2 - 1) / 4)  # with the cells' and interpolation's
    return outlines_at(image, blur, places, reach)


def colours_of(spots: np.ndarray, pigments: Pigments, bright: bool) -> np.ndarray:
    """For each spot "red" or "brown"; or, where there is no colour, "dark" or "bright"."""
    if pigments.redness is None:
        return np.full(len(spots), "bright" if bright else "dark")
    redness = excess_within(pigments.redness, spots["place"], spots["radii"], _BODY)
    return np.where(redness > 0, "red", "brown")


def contrasts_of(spots: np.ndarray, pigments: Pigments) -> np.ndarray:
    """The share of the light that each spot takes, where it is darkest."""
    core = excess_within(pigments.grey, spots["place"], spots["radii"], _CORE)
    body = excess_within(pigments.grey, spots["place"], spots["radii"], _BODY)
    return 1 - np.exp(-np.maximum(core, body).clip(0))


def covers(spots: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Whether each place lies in its spot, or just beside it."""
    offsets = places - spots["place"]
    return np.hypot(*offsets.T) <= _APART * radii_towards(spots["radii"], offsets) + 1


def _once_each(spots: np.ndarray, millimetre: float) -> np.ndarray:
    """Most significant first, less those that lie in a more significant one, or around it."""
    places = spots["place"]
    near = KDTree(places).query_ball_point(places, _APART * spots["radii"].max(axis=1) + 1)
    outer = np.repeat(np.arange(len(spots)), [len(each) for each in near])
    inner = np.array([other for each in near for other in each], int)
    same = covers(spots[outer], places[inner]) & (outer != inner)
    outer = outer[same]
    inner = inner[same]

    # A wide, flat mole also gives smaller spots along its edge. It takes over their significance.
    is_part = _is_part(spots[inner], spots[outer], millimetre)
    np.maximum.at(spots["significance"], outer[is_part], spots["significance"][inner[is_part]])
    order = np.lexsort((-spots["width"], -spots["significance"]))
    ranks = np.argsort(order)
    pairs = np.sort(np.column_stack([ranks[outer], ranks[inner]]), axis=1)
    kept = np.ones(len(spots), bool)
    for stronger, weaker in pairs[np.argsort(pairs[:, 0])].tolist():
        if kept[stronger]:
            kept[weaker] = False
    return spots[order[kept]]


def _is_part(inner: np.ndarray, outer: np.ndarray, millimetre: float) -> np.ndarray:
    is_sharp = outer["edge"] < np.minimum(_SHARP * outer["width"], _SHARP_MM * millimetre)
    return is_sharp & (outer["width"] > inner["width"]) & (outer["depth"] > _FLAT * inner["depth"])
