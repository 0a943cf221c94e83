"""Putting examples into a lesson, and taking them out for another image of the same sensor."""

from collections.abc import Sequence

import numpy as np

from levar.bands import layout_of, other_sensor
from levar.base.brief import significant
from levar.objects.marks import DECISIONS
from levar.objects.teaching.appearance import Appearances
from levar.recipe.lesson import CONTRAST, COUNT, MOST_EXAMPLES, Lesson, as_lesson
from levar.scene import Scene

Decided = Sequence[np.ndarray]  # the rows of the accepted examples, and those of the rejected

_MOST_NUMBERS = 20_000  # for each decision, which keeps a recipe of thousands of bands small
_DIGITS = 6
_LEAST_SHARED = 0.75  # of the bands that were taught


def lesson_of(
    scene: Scene,
    bands: np.ndarray,
    level: float,
    decided: Decided,
    before: Lesson | None,
    appearances: Appearances,
) -> Lesson:
    """The rows that were `decided` either way, added to those of the lesson `before`.

    An example that is decided again counts once, with its new decision.
    """
    new = [_rounded(rows) for rows in decided]
    again = {row[COUNT + 1 :].tobytes() for rows in new for row in rows}
    earlier = examples_in(before, bands) if before else [rows[:0] for rows in new]
    entries = layout_of(scene, bands) | {"level": level}
    for decision, old, rows in zip(DECISIONS, earlier, new, strict=True):
        kept = [row for row in old if row[COUNT + 1 :].tobytes() not in again]
        entries[decision] = _thinned(np.vstack([*kept, rows]), appearances)
    return as_lesson(entries)


def examples_in(lesson: Lesson, bands: np.ndarray) -> Decided:
    """Its examples, with their contrast in `bands`."""
    wanted = np.append(np.ones(CONTRAST, bool), np.isin(lesson["bands"], bands))
    return [np.reshape(lesson[name], (-1, len(wanted)))[:, wanted] for name in DECISIONS]


def shared_bands(scene: Scene, used: np.ndarray, lesson: Lesson) -> np.ndarray:
    """The `used` bands that were taught. A ValueError if the scene is not of the same sensor."""
    if scene.stacked:
        raise ValueError("Teaching works on one image or cube, not on a stack.")
    bands = np.intersect1d(lesson["bands"], used)
    problem = other_sensor(scene, lesson)
    if not problem and len(bands) < _LEAST_SHARED * len(lesson["bands"]):
        problem = f"this run uses only {len(bands)} of those {len(lesson['bands'])}"
    if problem:
        raise ValueError(
            f"The recipe was taught on other bands than this image's: {problem}. Teach it again "
            "on this kind of image, or leave the lesson out (taught=None)."
        )
    return bands


def _rounded(rows: np.ndarray) -> np.ndarray:
    return np.reshape([significant(value, _DIGITS) for value in rows.flat], rows.shape)


def _thinned(rows: np.ndarray, appearances: Appearances) -> np.ndarray:
    """The newest example and those least like each other. Each stands for the nearest others."""
    from scipy.spatial.distance import cdist

    most = int(np.clip(_MOST_NUMBERS // rows.shape[1], 1, MOST_EXAMPLES))
    if len(rows) <= most:
        return rows
    points = np.nan_to_num(appearances.points(rows))
    apart = cdist(points, points)
    np.fill_diagonal(apart, -1)  # so that none is taken twice, even among copies
    kept = [len(rows) - 1]
    while len(kept) < most:
        kept.append(int(apart[kept].min(axis=0).argmax()))
    thinned = rows[kept]
    thinned[:, COUNT] = np.bincount(apart[kept].argmin(axis=0), rows[:, COUNT], most)
    return thinned
