"""Putting examples into a lesson, and taking them out for another image of the same sensor."""

from collections.abc import Mapping

import numpy as np

from levar.objects.marks import DECISIONS
from levar.objects.teaching.appearance import Appearances
from levar.recipe.lesson import CONTRAST, COUNT, MOST_EXAMPLES, Lesson, as_lesson
from levar.scene import Scene

_MOST_NUMBERS = 20_000  # for each decision, which keeps a recipe of thousands of bands small
_DIGITS = 6
_LEAST_SHARED = 0.75  # of the bands that were taught
_ONE_BAND_WIDTH = 10  # nm, taken where there is no second band to tell the spacing


def lesson_of(
    scene: Scene,
    bands: np.ndarray,
    level: float,
    decided: Mapping[str, np.ndarray],
    before: Lesson | None,
    appearances: Appearances,
) -> Lesson:
    """The rows that were `decided` either way, added to those of the lesson `before`.

    An example that is decided again counts once, with its new decision.
    """
    new = {decision: _rounded(rows) for decision, rows in decided.items()}
    again = {row[COUNT + 1 :].tobytes() for rows in new.values() for row in rows}
    earlier = examples_in(before, bands) if before else [rows[:0] for rows in new.values()]
    known = scene.wavelengths
    entries = {
        "band_count": scene.band_count,
        "bands": bands,
        "wavelengths": () if known is None or np.isnan(known).any() else known[bands],
        "level": level,
    }
    for decision, old in zip(DECISIONS, earlier, strict=True):
        kept = [row for row in old if row[COUNT + 1 :].tobytes() not in again]
        entries[decision] = _thinned(np.vstack([*kept, new[decision]]), appearances)
    return as_lesson(entries)


def examples_in(lesson: Lesson, bands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the accepted and of the rejected examples, with their contrast in `bands`."""
    wanted = np.append(np.ones(CONTRAST, bool), np.isin(lesson["bands"], bands))
    accepted, rejected = (np.reshape(lesson[name], (-1, len(wanted))) for name in DECISIONS)
    return accepted[:, wanted], rejected[:, wanted]


def shared_bands(scene: Scene, used: np.ndarray, lesson: Lesson) -> np.ndarray:
    """The `used` bands that were taught. A ValueError if the scene is not of the same sensor."""
    if scene.stacked:
        raise ValueError("Teaching works on one image or cube, not on a stack.")
    taught = np.array(lesson["bands"])
    known = np.array(lesson["wavelengths"])
    advice = "Teach it again on this kind of image, or leave the lesson out (taught=None)."
    if scene.band_count != lesson["band_count"]:
        raise ValueError(
            f"The recipe was taught on {lesson['band_count']} band(s), but this image has "
            f"{scene.band_count}. {advice}"
        )
    if len(known) and scene.wavelengths is not None:
        own = scene.wavelengths[taught]
        spacing = np.median(abs(np.diff(known))) if len(known) > 1 else _ONE_BAND_WIDTH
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


def _rounded(rows: np.ndarray) -> np.ndarray:
    return np.reshape([float(f"{value:.{_DIGITS}g}") for value in rows.flat], rows.shape)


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
