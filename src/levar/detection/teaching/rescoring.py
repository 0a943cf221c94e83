"""Raise what resembles the accepted examples, and sink what resembles the rejected."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from levar.base.arrays import Array
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.blocks.jit import kernel
from levar.blocks.threads import one_blas_thread
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.result import Detection
from levar.detection.teaching.looks import COLOUR_UNIT, FORM_UNIT, Looks
from levar.recipe.lesson import COUNT, FACTS, HEIGHT, WIDTH, Lesson
from levar.scene import Scene

FORM_SHARES = 0.5, 0.25  # of a likeness, in a picture and in a cube; the rest needs only the colour
RARITY, MOST_WEIGHT = 0.18, 4.5  # the most is reached where one rival in 250 is alike
AGAINST = 2.0  # a rejection weighs this much more than an acceptance
USUAL_SPAN, SPAN_LIMITS = 2.0, (0.4, 1.5)  # the logarithm of the threshold over the typical score
RIVALS_HELD = 0.85  # the share of them that acceptances must not lift
DOUBT = 3  # so many decisions lower other objects half as far as very many would
MARGIN = 0.3  # a rejection sinks its like this far, and by twice its own height over the threshold
PLAIN = 6  # times the threshold; a stronger object, with its blur, is lifted less
NOISE = 4  # times the typical score; a lower one is lifted less, unless an example is as faint

_PICTURE_COLOURS = 4
_MOST_STEPS = 24
_TILE_PIXELS, _BATCH = 2**17, 2**12
_LEAST_SHARED = 0.75  # of the bands that were taught


def with_lesson(scene: Scene, detection: Detection) -> Detection:
    """The last step of `detect`: what its recipe was taught, if anything."""
    if (lesson := detection.recipe.taught) is None:
        return detection
    started, recipe = time.perf_counter(), detection.recipe.replace(taught=None)
    own = replace(detection, score=keep(detection.score), recipe=recipe)
    looks = looks_of(scene, own, lesson["reach"], lesson)
    taught = rescored(own, looks, lesson)
    return replace(taught, seconds=own.seconds + time.perf_counter() - started)


def looks_of(scene: Scene, own: Detection, reach: int, lesson: Lesson | None) -> Looks:
    """Those of the bands that `own` used, as far as `lesson` knows them."""
    bands = shared_bands(scene, own.bands or scene.unflagged_bands, lesson)
    return Looks(scene, bands, own, reach)


def shared_bands(scene: Scene, used: Array, lesson: Lesson | None) -> np.ndarray:
    """The `used` bands that were taught. A ValueError if the scene is not of the same sensor."""
    if scene.stacked:
        raise ValueError("Teaching works on one image or cube, not on a stack.")
    if lesson is None:
        return np.asarray(used)
    taught, known = np.array(lesson["bands"]), np.array(lesson["wavelengths"])
    advice = "Teach it again on this kind of image, or leave the teaching out (taught=None)."
    if scene.band_count != lesson["band_count"]:
        raise ValueError(
            f"The recipe was taught on {lesson['band_count']} band(s), but this image has "
            f"{scene.band_count}. {advice}"
        )
    if len(known) and scene.wavelengths is not None:
        own = scene.wavelengths[taught]
        spacing = np.median(abs(np.diff(known))) if len(known) > 1 else 10
        if (moved := abs(own - known) > spacing / 2).any():
            at = moved.argmax()
            raise ValueError(
                f"The recipe was taught with band {taught[at]} at {known[at]:g} nm, but in this "
                f"image it is at {own[at]:g} nm. {advice}"
            )
    if len(bands := np.intersect1d(taught, used)) < _LEAST_SHARED * len(taught):
        raise ValueError(
            f"The recipe was taught on {len(taught)} band(s), but this run uses only {len(bands)} "
            f"of them. {advice}"
        )
    return bands


def rescored(own: Detection, looks: Looks, lesson: Lesson) -> Detection:
    """The detector's `own` result, taught."""
    steps = min(looks.reach, _MOST_STEPS)
    one = partial(_rescore_tile, Verdict(looks, lesson), looks.threshold, steps)
    with one_blas_thread():  # as for the looks, the score travels in the place of the mask
        score = map_tiles(one, Field(looks.everywhere, own.score), steps + 2, pixels=_TILE_PIXELS)
    return replace(
        own,
        score=score,
        recipe=own.recipe.replace(taught=lesson),
        notes=(*own.notes, f"The score was taught by {lesson}."),
        untaught=own,
    )


def _rescore_tile(
    verdict: "Verdict", threshold: float, steps: int, tile: Tile, out: np.ndarray
) -> None:
    own = np.ascontiguousarray(tile.field.mask, float)
    looks, gains = tile.field.data.reshape(-1, own.size), np.zeros(own.shape, np.float32)
    scored = np.flatnonzero(own > 0)
    few = len(scored) < own.size / 2
    for first in range(0, len(scored) if few else own.size, _BATCH):
        batch: Any = scored[first : first + _BATCH] if few else slice(first, first + _BATCH)
        gains.ravel()[batch] = verdict(looks[:, batch])
    _spare_the_plain(own, gains, PLAIN * threshold)
    # Some pixels of noise point the way of any example, and would cross the threshold as specks.
    evidence = np.fmin(own / verdict.noise, 1)
    np.multiply(gains, evidence**2, out=gains, where=gains > 0, casting="same_kind")
    score = own * np.exp(gains * (own > 0))
    _keep_whole(own, score, threshold / 2, steps)
    out[...] = score[tile.core]


@kernel
def _spare_the_plain(own: np.ndarray, gains: np.ndarray, plain: float) -> None:
    """Within two pixels of a score above `plain`, scale the lifts down."""
    given = gains.copy()
    for y in range(own.shape[0]):
        for x in range(own.shape[1]):
            if own[y, x] > plain > 0:
                for i in range(max(y - 2, 0), min(y + 3, own.shape[0])):
                    for j in range(max(x - 2, 0), min(x + 3, own.shape[1])):
                        gains[i, j] = min(gains[i, j], given[i, j] * plain / own[y, x])


@kernel
def _keep_whole(own: np.ndarray, score: np.ndarray, least: float, steps: int) -> None:
    """At any threshold above `least`, an object of the `own` score stays whole or goes whole.

    For that, a pixel sinks no lower than its highest neighbour stays.
    """
    held = np.minimum(score, own)
    sunk = np.argwhere((own > least) & (held < own))
    raised = np.empty(len(sunk))
    for _ in range(steps):
        for n, (y, x) in enumerate(sunk):
            raised[n] = held[y, x]
            for i in range(max(y - 1, 0), min(y + 2, own.shape[0])):
                for j in range(max(x - 1, 0), min(x + 2, own.shape[1])):
                    if held[i, j] > raised[n]:
                        raised[n] = min(held[i, j], own[y, x])
        for n, (y, x) in enumerate(sunk):
            held[y, x] = score[y, x] = raised[n]


def examples_in(looks: Looks, lesson: Lesson, kind: str) -> np.ndarray:
    """The rows of the "accepted" or "rejected" examples, with the bands that `looks` has."""
    rows = np.array(lesson[kind]).reshape(-1, FACTS + len(lesson["bands"]))
    return rows[:, np.append(np.ones(FACTS, bool), np.isin(lesson["bands"], looks.bands))]


def likeness(examples: np.ndarray, sized: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """(example, pixel), from 0 to 1. Only the examples that are `sized` have a form to match."""
    examples, looks = examples.T.astype(np.float32, order="C"), looks.astype(np.float32, order="C")
    alike = examples[:, :-2] / COLOUR_UNIT**2 @ looks[:-2]
    shares = np.float32(FORM_SHARES[len(looks) - 2 > _PICTURE_COLOURS]) * sized
    _with_forms(alike, examples, looks, shares, np.float32(FORM_UNIT) ** -2)
    return alike


@kernel
def _with_forms(
    cosines: np.ndarray, examples: np.ndarray, looks: np.ndarray, shares: np.ndarray, scale: float
) -> None:
    widths, elongations, zero, one = looks[-2], looks[-1], np.float32(0), np.float32(1)
    for k in range(len(examples)):
        line, width, elongation, share = cosines[k], examples[k, -2], examples[k, -1], shares[k]
        for i in range(len(line)):
            cosine = max(line[i], zero)
            apart = one + scale * ((widths[i] - width) ** 2 + (elongations[i] - elongation) ** 2)
            line[i] = cosine * np.sqrt(cosine) * (one - share + share / (apart * apart))


class Verdict:
    """Called with looks, (feature, pixel), it gives the logarithm of each score's factor.

    An example weighs more, the fewer pixels below the threshold resemble it. So a spectrum can move
    a score far, while "bright and small" in one band moves it little.
    """

    def __init__(self, looks: Looks, lesson: Lesson) -> None:
        accepted, rejected = (examples_in(looks, lesson, kind) for kind in ("accepted", "rejected"))
        rows = np.vstack([accepted, rejected])
        self._examples, self._sized, self._count = looks.of(rows), rows[:, WIDTH] > 0, len(accepted)
        faintest = accepted[:, HEIGHT].min(initial=1) * looks.threshold
        self.noise = float(max(min(NOISE * looks.typical, faintest / 2), 1e-30))
        # A score whose threshold lies close to its background is moved in smaller steps.
        span = np.log(max(looks.threshold, 1e-30) / looks.typical) / USUAL_SPAN
        step = np.clip(span, *SPAN_LIMITS)
        common = (likeness(self._examples, self._sized, looks.rivals) ** 3).mean(axis=1)
        rarity = np.minimum(-RARITY * np.log(common + 1e-9), 1)
        weights = step * MOST_WEIGHT * rarity
        # To reject a faint object says little about strong ones.
        depths = step * MARGIN + 2 * np.log(np.maximum(rejected[:, HEIGHT], 1))
        self._weights, self._depths = (
            each[:, None].astype(np.float32) for each in (weights, depths)
        )
        # One rejection of a rare spectrum is enough; one of a spot like any other is not.
        yes, no = float(accepted[:, COUNT].sum()), float(rejected[:, COUNT].sum())
        self._sure = no and no / (no + DOUBT * (1 - float(rarity[self._count :].min())))
        # Or else all that is somewhat like the accepted would cross the threshold with them.
        self._toll = max(float(np.quantile(self._net(looks.rivals), RIVALS_HELD)), 0.0)
        # Whoever has only accepted loses nothing, as there may be kinds that they have not seen.
        self._unlike = self._toll * min(yes, no) / (min(yes, no) + DOUBT)

    def __call__(self, looks: np.ndarray) -> np.ndarray:
        net = self._net(looks)
        return np.maximum(net - self._toll, np.minimum(net, 0) - self._unlike)

    def for_ranking(self, looks: np.ndarray) -> np.ndarray:
        """The same with the whole toll: to come last in a list loses an object nothing."""
        return self._net(looks) - self._toll

    def _net(self, looks: np.ndarray) -> np.ndarray:
        alike, count = likeness(self._examples, self._sized, looks), self._count
        deepest = (alike[count:] * self._depths).max(axis=0, initial=0)
        alike *= self._weights
        pro, contra = alike[:count].max(axis=0, initial=0), alike[count:].max(axis=0, initial=0)
        net = pro - AGAINST * np.maximum(contra - pro, 0)
        return np.maximum(np.maximum(net, self._sure * net), -deepest)
