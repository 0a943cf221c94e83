"""What decided objects say about the others: their order, more like them, and a lesson."""

import time
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from levar.bands import asked_bands
from levar.base.progress import stage
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.detection.preparation import prepare
from levar.detection.result import Detection
from levar.detection.run import score_scene
from levar.evaluation.scores import as_score
from levar.objects.marks import DECISIONS, ERASED
from levar.objects.outlines import Outlines
from levar.objects.review import Review
from levar.objects.runs import Runs, locate
from levar.objects.scanning import runs_above, values_at
from levar.objects.segmentation import Segmentation, segment
from levar.objects.table import peak_places
from levar.objects.teaching.appearance import Appearances, scores_on_a_grid
from levar.objects.teaching.grouping import groups_of
from levar.objects.teaching.hills import clear_hills, hills_at
from levar.objects.teaching.learner import Examples, Learner, rarities
from levar.objects.teaching.lessons import Decided, examples_in, lesson_of, shared_bands
from levar.objects.teaching.rescoring import rescored
from levar.recipe.lesson import COUNT, HEIGHT, MOST_EXAMPLES, Lesson
from levar.recipe.settings import Recipe
from levar.scene import Scene

_FAINTEST = 0.25  # of the threshold's height above the ground; a lower hill is never lifted
_LOWEST_LEVEL = 0.1  # of the default threshold
_MOST_HILLS = 20_000  # below the threshold; only so many of the highest are looked at


@dataclass(frozen=True, eq=False)
class Measured:
    """Objects with what the learner needs of them. `rows` are as a `Lesson` has its examples."""

    tops: np.ndarray
    rows: np.ndarray
    points: np.ndarray
    lifts: np.ndarray  # the share of a lift that each gets: none for noise

    @cached_property
    def groups(self) -> np.ndarray:
        """For each object, the number of its group of lookalikes, from 0."""
        return groups_of(self.points, self.rows[:, HEIGHT])

    @cached_property
    def _learner(self) -> Learner:
        return Learner(self.points)

    def gains(self, examples: Examples) -> np.ndarray:
        """For each object, the logarithm of the factor on its score."""
        gains = self._learner.gains(examples)
        return np.minimum(gains, gains * self.lifts)


class Teacher:
    """Learns from the objects of one image. A ValueError says why it cannot.

    Making it, `measured`, `more` and `under` read the scene. The rest is quick. Examples that the
    detection's recipe has already count as well.
    """

    def __init__(self, scene: Scene, detection: Detection) -> None:
        self._scene = scene
        self._before = detection.recipe.taught
        own = _untaught(scene, detection)
        self._own = own = replace(own, score=keep(as_score(own)))
        if not own.default_threshold > 0:
            raise ValueError("Teaching needs a score whose default threshold is above 0.")
        self._bands, field = _field(scene, own.recipe, self._before)
        flagged, _ = runs_above(own.score, own.default_threshold)
        self._appearances = Appearances(field, own.score, flagged)
        usual = np.median(scores_on_a_grid(own.score)[1])
        self._ground = float(np.clip(usual, 0, own.default_threshold / 2))
        self._last: Measured | None = None
        self._candidates = lru_cache(1)(self._find_candidates)

    def measured(self, found: Segmentation) -> Measured:
        """The objects of `found`, in the order of its table. Known ones are not read again."""
        tops = peak_places(found.table)
        last = self._last
        if last is not None and np.array_equal(last.tops, tops):
            return last
        known = np.isin(tops, () if last is None else last.tops)
        new = np.flatnonzero(~known)
        measures = self._measure(tops[new], found.outlines.only(new))
        rows = np.empty((len(tops), measures.shape[1]))
        rows[new] = measures
        if last is not None:
            order = np.argsort(last.tops)
            rows[known] = last.rows[order[np.searchsorted(last.tops[order], tops[known])]]
        self._last = last = self._prepared(tops, rows, np.ones(len(tops), bool))
        return last

    def ranks(self, objects: Measured, found: Segmentation, review: Review) -> np.ndarray:
        """For each of the measured `objects` of `found`, a number by which to put it first."""
        examples = self._examples(found.threshold, self._before, _decided(objects, found, review))
        return objects.rows[:, HEIGHT] * np.exp(objects.gains(examples))

    def more(self, found: Segmentation, review: Review, recipe: Recipe) -> Runs:
        """What `found` lacks and the review's examples lift, within the recipe's size limits."""
        decided = _decided(self.measured(found), found, review)
        examples = self._examples(found.threshold, self._before, decided)
        threshold = self._usable(found.threshold)
        outlines, peaks, candidates = self._candidates(threshold)
        gains = candidates.gains(examples)
        wanted = (gains > 0) & (peaks * np.exp(gains) > threshold)
        areas = outlines.areas
        wanted &= (areas >= recipe.min_area) & (areas <= (recipe.max_area or np.inf))
        taken = found.runs.grown() | review.pixels(found.score.shape, ERASED)
        wanted[outlines.owners[outlines.runs.touches(taken)]] = False
        return Runs.union([outlines.runs[wanted[outlines.owners]]])

    def lesson(self, found: Segmentation, review: Review) -> Lesson | None:
        """What the review's decisions teach, with what was taught before."""
        return self._lesson(_decided(self.measured(found), found, review), found.threshold)

    def lesson_at(
        self, accepted: np.ndarray, rejected: np.ndarray, threshold: float
    ) -> Lesson | None:
        """The same for the objects or hills at these positions, or else for their own pixels."""
        given = np.append(accepted, rejected)
        if len(unscored := given[np.isnan(values_at(self._own.score, given))]):
            raise ValueError(f"The position {_pixel(unscored)} has no score, so it is no example.")
        outlines, _, candidates = self._candidates(self._usable(threshold))
        order = np.argsort(outlines.runs.starts)
        decided = []
        for places in (accepted, rejected):
            run = outlines.runs[order].holding(places)
            tops = places.copy()
            tops[run >= 0] = candidates.tops[outlines.owners[order[run[run >= 0]]]]
            decided.append(np.array([*dict.fromkeys(tops.tolist())], np.int64))
        if len(both := np.intersect1d(decided[0], decided[1])):
            raise ValueError(f"The object at {_pixel(both)} is both accepted and rejected.")
        pixels = (Outlines.of_pixels(tops, np.arange(len(tops)), len(tops)) for tops in decided)
        return self._lesson([*map(self._measure, decided, pixels)], threshold)

    def under(self, lesson: Lesson) -> Detection:
        """The detector's own result, taught by `lesson`."""
        own = self._own
        threshold = lesson["level"] * own.default_threshold
        outlines, peaks, candidates = self._candidates(threshold)
        gains = candidates.gains(self._examples(threshold, lesson)).astype(float)
        edges = np.where(peaks > threshold, threshold, (peaks + self._ground) / 2)
        return replace(
            own,
            score=rescored(own.score, threshold, outlines, edges, peaks, gains),
            recipe=own.recipe.replace(taught=lesson),
            notes=(*own.notes, f"The score was taught by {lesson}."),
            untaught=own,
        )

    def _usable(self, threshold: float) -> float:
        """A threshold near 0, which lists all there is, says nothing of where objects belong."""
        return max(threshold, _LOWEST_LEVEL * self._own.default_threshold)

    def _faintest(self, threshold: float) -> float:
        return self._ground + _FAINTEST * (threshold - self._ground)

    def _find_candidates(self, threshold: float) -> tuple[Outlines, np.ndarray, Measured]:
        """The pixels, peaks and measures of what is above `threshold`, and of hills below it."""
        score = self._own.score
        found = segment(score, threshold=threshold)
        hills = clear_hills(score, self._ground, self._faintest(threshold), threshold, _MOST_HILLS)
        outlines = Outlines.joined([found.outlines, hills.outlines])
        tops = np.append(peak_places(found.table), hills.tops)
        peaks = np.append(found.table["peak"], hills.peaks)
        rows = self._measure(tops, outlines)
        return outlines, peaks, self._prepared(tops, rows, peaks > threshold)

    def _measure(self, tops: np.ndarray, outlines: Outlines) -> np.ndarray:
        """By their hills. What the score hardly shows is measured by its own outline."""
        hills = hills_at(self._own.score, self._ground, tops)
        heights = hills.peaks / self._own.default_threshold
        faint = ~(hills.peaks > self._faintest(self._own.default_threshold))
        chosen = np.arange(len(tops)) + len(tops) * faint
        return self._appearances.measure(
            Outlines.joined([hills.outlines, outlines]).only(chosen), heights
        )

    def _prepared(self, tops: np.ndarray, rows: np.ndarray, listed: np.ndarray) -> Measured:
        points = self._appearances.points(rows)
        lifts = self._appearances.are_real(rows) * rarities(points, listed)
        return Measured(tops, rows, points, lifts)

    def _examples(self, threshold: float, lesson: Lesson | None, *more: Decided) -> Examples:
        """Those of the `lesson`, if there is one, and `more`."""
        sources = [examples_in(lesson, self._bands), *more] if lesson else more
        accepted, rejected = map(np.vstack, zip(*sources, strict=True))
        rows = np.vstack([accepted, rejected])
        heights = rows[:, HEIGHT] * self._own.default_threshold / self._usable(threshold)
        return Examples(
            self._appearances.points(rows),
            np.log(np.maximum(heights, 1)),
            np.arange(len(rows)) < len(accepted),
            rows[:, COUNT],
        )

    def _lesson(self, decided: Decided, threshold: float) -> Lesson | None:
        if not any(map(len, decided)):
            return self._before
        level = self._usable(threshold) / self._own.default_threshold
        return lesson_of(self._scene, self._bands, level, decided, self._before, self._appearances)


def score_taught(scene: Scene, recipe: Recipe, earlier: Scene | None = None) -> Detection:
    """The detector's score of a scene from `as_scene`, under the recipe's lesson if it has one."""
    if (lesson := recipe.taught) is None:
        return score_scene(scene, recipe, earlier)
    started = time.perf_counter()
    shared_bands(scene, asked_bands(scene, recipe), lesson)  # refuses before the work
    with stage(0.7):
        own = score_scene(scene, recipe.replace(taught=None), earlier)
    taught = Teacher(scene, replace(own, recipe=recipe, untaught=own)).under(lesson)
    return replace(taught, seconds=time.perf_counter() - started)


def _decided(objects: Measured, found: Segmentation, review: Review) -> Decided:
    """The review's latest examples."""
    listed = (found.rows_at(review.examples(decision)) for decision in DECISIONS)
    return [objects.rows[rows[rows >= 0][-MOST_EXAMPLES:]] for rows in listed]


def _pixel(places: np.ndarray) -> tuple[int, int]:
    """The (row, col) of the first of these positions."""
    return locate(int(places[0]))[1:]


def _untaught(scene: Scene, detection: Detection) -> Detection:
    if scene.stacked or detection.score.shape != scene.shape:
        raise ValueError(
            f"Teaching needs the score of one image or cube, but the score has shape "
            f"{detection.score.shape} and the image {scene.stacked + scene.shape}."
        )
    if detection.untaught is not None or detection.recipe.taught is None:
        return detection.untaught or detection
    # It was reopened from a file, which holds only the taught score.
    return score_scene(scene.within(detection.given_region), detection.recipe.replace(taught=None))


def _field(scene: Scene, recipe: Recipe, lesson: Lesson | None) -> tuple[np.ndarray, Field]:
    """The bands that count and that `lesson` knows, and their mended values."""
    # The score already says which pixels count, so the region need not be found again.
    prepared = prepare(scene, recipe.replace(region="all", margin=0))
    bands = prepared.bands if lesson is None else shared_bands(scene, prepared.bands, lesson)
    return bands, replace(prepared.field.with_bands(np.isin(prepared.bands, bands)), mask=None)
